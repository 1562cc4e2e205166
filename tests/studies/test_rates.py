import numpy as np
import pytest

from studies.default_rates import defaults
from studies.paper_rates import growing_bound, known_bound
from studies.support.rates import Curve, Target, measure

ROUGH = Target(dimension=1, smoothness=0.75)


def test_the_slope_and_its_error_match_simulated_straight_line_fits(rng):
    sizes, error = np.array([250, 1000, 8000]), np.array([0.3, 0.1, 0.2])
    noisy = -0.6 * np.log(sizes) + error * rng.normal(size=(5000, 3))
    slopes = np.polyfit(np.log(sizes), noisy.T, 1)[0]
    assert Curve(sizes, noisy[0], error).slope() == pytest.approx((slopes[0], slopes.std()), 0.03)


@pytest.mark.parametrize("method", [known_bound, growing_bound])
def test_the_papers_settings_come_near_the_rate(method):
    slope, _ = measure(method, ROUGH, {250: 4, 8000: 2}).slope()
    assert slope == pytest.approx(-0.6, abs=0.15)


def test_the_defaults_keep_up_with_the_rate():
    # Detail too fine to see in a tuning sample must still be found among many rows.
    slope, _ = measure(defaults, Target(1, 1.5), {250: 4, 16_000: 2}).slope()
    assert slope < -0.75 + 0.07
