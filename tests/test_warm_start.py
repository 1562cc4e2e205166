import numpy as np
import pytest

from steadfit import RobustKernelRegressor
from tests.references import rmse


def table(rng, rows):
    X = rng.uniform(size=(rows, 2))
    truth = np.sin(6 * X[:, 0]) * X[:, 1]
    return X, truth + 0.05 * rng.standard_t(3, rows) + 5 * (rng.uniform(size=rows) < 0.05), truth


@pytest.mark.parametrize(("loss", "rows"), [("cauchy", 550), ("huber", 550), ("cauchy", 4400)])
def test_a_grown_table_keeps_its_tuning_and_is_fitted_as_well(rng, loss, rows):
    (X, y, truth), old = table(rng, rows), slice(rows * 10 // 11)
    model = RobustKernelRegressor(loss, warm_start=True).fit(X[old], y[old])
    bandwidth, cold = model.bandwidth_, RobustKernelRegressor(loss).fit(X, y)
    assert (model.fit(X, y).bandwidth_ == bandwidth).all()
    assert rmse(model.predict(X), truth) < 1.15 * rmse(cold.predict(X), truth)
    assert np.mean(model.outliers_ == cold.outliers_) > 0.98


@pytest.mark.parametrize("change", ["regime", "units", "size", "columns", "loss"])
def test_anything_else_is_tuned_afresh(rng, change):
    X, y, _ = table(rng, 330)
    old = slice(100 if change == "size" else 300)
    model = RobustKernelRegressor(warm_start=True).fit(X[old], y[old])
    if change == "regime":
        X[300:, 0], y[300:] = X[300:, 0] / 10 + 1, y[300:] + 30
    X, y = X[:, : 1 if change == "columns" else 2], y * (1000 if change == "units" else 1)
    loss = "tukey" if change == "loss" else "cauchy"
    cold = RobustKernelRegressor(loss).fit(X, y)
    np.testing.assert_allclose(model.set_params(loss=loss).fit(X, y).predict(X), cold.predict(X))
