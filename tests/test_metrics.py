import numpy as np
import pytest

from steadfit import metrics


def test_values():
    y, prediction = [0, 1, 2, 1e300], [1, 1, 4, 0]
    expected = (np.log(2) + np.log(5) + 600 * np.log(10)) / 4
    assert metrics.cauchy_error(y, prediction, scale=1) == pytest.approx(expected)
    assert metrics.trimmed_rmse(y, prediction) == pytest.approx((5 / 3) ** 0.5)


@pytest.mark.parametrize("error", [metrics.cauchy_error, metrics.trimmed_rmse])
def test_the_true_curve_wins_under_noise_without_a_mean(rng, error):
    truth = np.sin(np.linspace(0, 6, 2000))
    y = truth + 0.2 * rng.standard_cauchy(2000)
    assert error(y, truth) < error(y, 0.8 * truth) < error(y, 0 * truth)


@pytest.mark.parametrize("error", [metrics.cauchy_error, metrics.trimmed_rmse])
def test_weights_are_counts(rng, error):
    y, prediction, counts = rng.normal(size=21), rng.normal(size=21), rng.integers(0, 4, 21)
    repeated = error(y.repeat(counts), prediction.repeat(counts))
    assert error(y, prediction, sample_weight=counts) == pytest.approx(repeated)
