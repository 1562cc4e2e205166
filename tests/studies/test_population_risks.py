import numpy as np
import pytest

from steadfit.losses import Cauchy
from studies.population_risks import candidates, clipping_effect, location_variance, ratio_range
from studies.support.laws import CAUCHY, LAWS

each_law = pytest.mark.parametrize("law", LAWS, ids=lambda law: law.name)


@pytest.mark.parametrize(("sigma", "scale"), [(0.25, 1), (4, 1), (4, 10)])
def test_quadrature_matches_the_closed_form_under_cauchy_noise(sigma, scale):
    # The Cauchy density is a Poisson kernel: E log(σ² + (ε − t)²) = log((σ + scale)² + t²).
    misses = np.array([0.02, 0.5, 2])
    exact = sigma**2 * np.log1p(misses**2 / (sigma + scale) ** 2)
    assert CAUCHY.excess_risk(Cauchy(sigma), misses, scale) == pytest.approx(exact, rel=1e-6)
    assert ratio_range(CAUCHY, sigma, scale) == pytest.approx((misses**2 / exact)[[0, -1]])


def test_the_variance_under_cauchy_noise_meets_the_cramer_rao_bound_at_the_noise_scale():
    assert location_variance(CAUCHY, 1.0) == pytest.approx(2, rel=1e-4)


@each_law
def test_the_risk_rises_with_the_miss_on_either_side(law):
    misses = np.array([[0, 0.01, 1, 50], [0, -0.01, -1, -50]])
    assert np.all(np.diff(law.excess_risk(Cauchy(1.0), misses)) > 0)


@each_law
def test_clipping_never_raises_the_risk_unless_it_cuts_the_true_function(law):
    before, after = clipping_effect(law, 4.0, candidates(4), bound=1.0)
    assert np.all(after <= before)
    assert after[-1] < before[-1] / 2
    before, after = clipping_effect(law, 4.0, candidates(4)[:1], bound=0.25)
    assert after > before


@each_law
def test_the_two_risks_are_within_a_factor_of_three_from_sigma_4m(law):
    for sigma in (4, 32):
        least, greatest = ratio_range(law, sigma)
        assert 1 <= least <= greatest < 3
