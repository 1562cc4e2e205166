"""Tables that are nearly free of noise, on which λ is close to the rounding of the kernel."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from steadfit import RobustKernelRegressor
from steadfit._solvers.exact import Exact
from tests.references import noisy_wave, rmse, wave


def simulation(rng, rows):
    """Sensors that respond strongly to one state and weakly to another, which is the target."""
    state, wear = rng.integers(1, 10, rows) / 9, rng.uniform(size=(2, rows))
    X = np.column_stack(
        [state**k * (1 + 0.05 * (np.cos(k) * wear[0] + np.sin(2 * k) * wear[1])) for k in range(6)]
    )
    return X, wear[0]


def smooth(rng, rows):
    X = rng.uniform(size=(rows, 2))
    return X, np.sin(3 * X[:, 0]) + 2 * X[:, 1]


def check(rng, make, rows, most, **options):
    X, truth = make(rng, rows + 500)
    y = truth[:rows] + 1e-7 * rng.standard_normal(rows)
    wrong = np.arange(rows) < rows // 20
    y[wrong] += rng.uniform(2, 10, wrong.sum())
    model = RobustKernelRegressor(**options).fit(X[:rows], y)
    assert model.converged_
    assert np.abs(model.predict(X[rows:]) - truth[rows:]).mean() < most * truth.std()
    assert model.outliers_[wrong].all()
    assert model.outliers_[~wrong].mean() < 0.01


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("rows", [300, 2600])
@pytest.mark.parametrize("make", [simulation, smooth])
def test_the_default_fit_on_any_count_of_threads(make, rows, threads, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: threads)
    with threadpool_limits(threads):
        check(np.random.default_rng([rows, threads]), make, rows, 2e-3)


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (400, {"kernel": "gaussian"}),
        (1500, {"kernel": "gaussian"}),
        (1500, {"kernel": "gaussian", "loss": "tukey"}),
        (1500, {"loss": "huber"}),
        (1500, {"solver": "nystrom"}),
        (14_000, {}),
    ],
)
def test_other_kernels_losses_and_solvers(rng, rows, options):
    check(rng, smooth, rows, 1e-4, **options)


def test_what_few_centres_miss_is_not_taken_for_wrong_values(rng):
    def product(rng, rows):
        X = rng.uniform(size=(rows, 3))
        return X, X[:, 0] * X[:, 1] + X[:, 2] ** 2

    check(rng, product, 400, 4e-4, n_centers=30)


@pytest.mark.parametrize(("seed", "threads"), [(0, 2)])
def test_naval(shared_data, seed, threads, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(shared_data.parent / "yardstick")
    problem = __import__("large").split(pd.read_csv(shared_data / "naval.csv"), seed)
    with threadpool_limits(threads):
        model = RobustKernelRegressor().fit(problem.x, problem.y)
    assert problem.error(model.predict(problem.x_test)) < 1e-3


@pytest.mark.parametrize("rows", [300, 2300])
def test_a_solver_that_goes_astray_gives_way_to_the_tuners_fit(rng, rows, monkeypatch):
    finish = Exact.finish
    monkeypatch.setattr(Exact, "finish", lambda self, point, *rest: finish(self, -point, *rest))
    X, y = noisy_wave(rng, rows)
    model = RobustKernelRegressor(solver="exact")
    if rows > 2000:  # the tuner has not seen every row
        with pytest.warns(ConvergenceWarning):
            model.fit(X, y)
    else:
        model.fit(X, y)
    assert rmse(model.predict(X), wave(X)) < 0.07
    assert model.outliers_.mean() < 0.15


@pytest.mark.parametrize("loss", ["squared", "cauchy", "huber"])
@pytest.mark.parametrize("ridge", [1e-19, 1e-40])
def test_a_given_ridge_that_rounding_defeats_is_reported(rng, loss, ridge):
    model = RobustKernelRegressor(loss, loss_scale=0.3, bandwidth=3.0, regularization=ridge)
    with pytest.warns(ConvergenceWarning, match="larger regularization"):
        model.fit(*noisy_wave(rng, 300))
    assert not model.converged_
