import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1

from steadfit import RobustKernelRegressor
from tests.references import gram, wave


@pytest.mark.parametrize("solver", ["exact", "nystrom"])
@pytest.mark.parametrize("wrong", [10, 100])
def test_errors_of_eight_deviations_are_found_and_little_else(rng, solver, wrong):
    X = pd.DataFrame(rng.uniform(size=(500, 2)), columns=["a", "b"], index=np.arange(500)[::-1])
    y = wave(X.to_numpy()) + 0.1 * rng.standard_normal(500)
    y[:wrong] += 0.8 * rng.choice([-1, 1], wrong)
    model = RobustKernelRegressor(solver=solver).fit(X, y)
    assert model.outliers_[:wrong].all()
    assert model.outliers_[wrong:].mean() <= 0.01
    table = model.diagnose(X, y)
    assert table.index.equals(X.index)
    np.testing.assert_array_equal(table["flag"], model.outliers_)
    np.testing.assert_allclose(table["residual"], y - model.predict(X))


def test_the_score_of_a_new_row_is_in_deviations_of_the_noise(rng):
    X = rng.uniform(size=(500, 2))
    model = RobustKernelRegressor().fit(X, wave(X) + 0.1 * rng.standard_normal(500))
    new = model.diagnose(X[:2], model.predict(X[:2]) + np.array([0.1, -1.0]))
    np.testing.assert_allclose(new["score"], [1, 10], rtol=0.2)
    assert model.noise_law().std() == pytest.approx(1, abs=0.15)


def test_a_row_cannot_hide_by_pulling_the_fit_to_itself(rng):
    X = np.linspace(0, 1, 200)[:, None]
    y = wave(X) + 0.01 * rng.standard_normal(200)
    y[100] += 1
    model = RobustKernelRegressor("squared", kernel="laplace", bandwidth=1.0, regularization=1e-9)
    table = model.fit(X, y).diagnose(X, y)
    assert abs(table["residual"][100]) < 0.01
    assert table["flag"][100]


def test_held_out_predictions_are_those_of_refits(rng):
    X, y = rng.uniform(size=(40, 2)), rng.normal(size=40)
    options = {"bandwidth": 0.5, "regularization": 1e-3, "clip": None, "fit_intercept": False}
    ((seen, prediction, _),) = RobustKernelRegressor("squared", **options).fit(X, y).held_out()
    K = gram("gaussian", X, X, 0.5)
    for row, rest in enumerate(~np.eye(40, dtype=bool)):
        expected = K[row, rest] @ np.linalg.solve(K[rest][:, rest] + 0.04 * np.eye(39), y[rest])
        assert prediction[seen == y[row]] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("loss", ["cauchy", "tukey", "welsch"])
@pytest.mark.parametrize(
    ("name", "known"),
    [("hbk", range(1, 11)), ("phones", range(15, 21)), ("starsCYG", [11, 20, 30, 34])],
)
def test_classic_outliers(shared_data, loss, name, known):
    table = pd.read_csv(shared_data / "classic" / f"{name}.csv")
    model = RobustKernelRegressor(loss, kernel="linear").fit(table.iloc[:, :-1], table.iloc[:, -1])
    flagged = set(np.flatnonzero(model.outliers_) + 1)
    assert flagged >= set(known)
    assert len(flagged) <= len(known) + 2


def test_noise_that_varies_is_not_flagged(shared_data):
    table = pd.read_csv(shared_data / "classic" / "mcycle.csv")
    assert RobustKernelRegressor().fit(table[["times"]], table["accel"]).outliers_.mean() <= 0.03


def test_idle_features_have_no_importance(rng):
    X, y = make_friedman1(400, random_state=1)
    shares = RobustKernelRegressor().fit(X, y + 0.5 * rng.standard_cauchy(400)).feature_importances_
    # Friedman 1's total Sobol indices, as shares of their sum
    np.testing.assert_allclose(shares[:5], [0.25, 0.25, 0.09, 0.33, 0.08], atol=0.05)
    assert shares[5:].sum() < 0.02
