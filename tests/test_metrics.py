import numpy as np
import pytest
from sklearn.metrics import median_absolute_error, r2_score

from steadfit import RobustKernelRegressor, metrics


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


@pytest.mark.parametrize(
    "error", [metrics.cauchy_error, metrics.trimmed_rmse, metrics.median_absolute_error]
)
def test_each_output_is_scored_without_its_gaps(rng, error):
    y, prediction = rng.normal(size=(2, 20, 3))
    y[:5, 0] = y[:, 2] = np.nan
    expected = (error(y[5:, 0], prediction[5:, 0]) + error(y[:, 1], prediction[:, 1])) / 2
    assert error(y, prediction) == pytest.approx(expected)
    with pytest.raises(ValueError, match="no target to score"):
        error(y[:, 2], prediction[:, 2])
    with pytest.raises(ValueError, match=r"targets have shape \(20, 3\)"):
        error(y, prediction[:, 0])


@pytest.mark.parametrize("multioutput", ["raw_values", "uniform_average", [0.2, 0.8]])
def test_the_median_error_is_that_of_scikit_learn(rng, multioutput):
    y, prediction = rng.normal(size=(2, 20, 2))
    for weight in None, rng.integers(1, 4, 20):
        given = {"multioutput": multioutput, "sample_weight": weight}
        expected = median_absolute_error(y, prediction, **given)
        assert metrics.median_absolute_error(y, prediction, **given) == pytest.approx(expected)


def test_r_squared_leaves_out_the_gaps(rng):
    X, weight = rng.normal(size=(30, 1)), rng.integers(1, 4, 30)
    y = X + rng.normal(size=(30, 2))
    y[:5, 0] = np.nan
    model = RobustKernelRegressor("squared", kernel="linear").fit(X, y)
    first, second = model.predict(X).T
    expected = (
        r2_score(y[5:, 0], first[5:], sample_weight=weight[5:]),
        r2_score(y[:, 1], second, sample_weight=weight),
    )
    assert model.score(X, y, weight) == pytest.approx(np.mean(expected))
