import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog, minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge

from steadfit import RobustKernelRegressor, losses
from steadfit._solvers.continuation import Stage
from tests.references import KERNELS, VALUES, gram, noisy_wave

SCALE, BANDWIDTH, RIDGE = 0.5, 0.6, 1e-3


@pytest.mark.parametrize(
    ("rows", "columns", "bandwidth", "ridge"),
    [(80, 2, 0.5, 1e-3), (900, 3, 0.7, 1e-8), (1500, 8, 0.2, 1e-6), (1500, 40, 2.0, 1e-7)],
)
def test_squared_loss_is_kernel_ridge(rng, rows, columns, bandwidth, ridge):
    X, y = noisy_wave(rng, rows, columns)
    weight, new = rng.integers(1, 4, rows), rng.uniform(size=(50, columns))
    ours = RobustKernelRegressor(
        "squared", bandwidth=bandwidth, regularization=ridge, clip=None, fit_intercept=False
    ).fit(X, y, weight)
    theirs = KernelRidge(alpha=weight.sum() * ridge, kernel="rbf", gamma=bandwidth**-2)
    expected = theirs.fit(X, y, weight).predict(new)
    np.testing.assert_allclose(ours.predict(new), expected, rtol=0, atol=1e-6 * y.std())


@pytest.mark.parametrize("name", ["stackloss", "phones", "hbk", "starsCYG"])
def test_linear_huber_matches_r(shared_data, name):
    table = pd.read_csv(shared_data / "classic" / f"{name}.csv")
    reference = pd.read_csv(shared_data / "classic" / "r_reference.csv", index_col=[0, 1])
    row = reference.sort_index().loc[name, "rlm_huber_tight"]
    model = RobustKernelRegressor(
        "huber", loss_scale=1.345 * row["scale"], kernel="linear", regularization=0
    ).fit(table.iloc[:, :-1], table.iloc[:, -1])
    expected = np.array(row["coef_intercept_first"].split(), dtype=float)
    np.testing.assert_allclose([model.intercept_, *model.coef_], expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("clip", [None, 0.9])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("loss", VALUES)
def test_no_worse_than_a_general_optimiser(loss, kernel, clip):
    X, y = noisy_wave(np.random.default_rng(len(loss) + len(kernel)), 40)
    K = gram(kernel, X, X, BANDWIDTH)
    sizes, vectors = np.linalg.eigh(K)
    root = vectors[:, sizes > 1e-10] * np.sqrt(sizes[sizes > 1e-10])

    def objective(norm, fitted):
        clipped = fitted if clip is None else np.clip(fitted, -clip, clip)
        return RIDGE * norm + VALUES[loss](y - clipped, SCALE).mean()

    start = np.append(np.zeros(root.shape[1]), np.median(y))
    slow = minimize(lambda p: objective(p[:-1] @ p[:-1], root @ p[:-1] + p[-1]), start, tol=1e-10)
    model = RobustKernelRegressor(
        loss, loss_scale=SCALE, kernel=kernel, bandwidth=BANDWIDTH, regularization=RIDGE, clip=clip
    ).fit(X, y)
    if kernel == "linear":
        reached = objective(model.coef_ @ model.coef_, X @ model.coef_ + model.intercept_)
    else:
        dual = model.dual_coef_
        reached = objective(dual @ K @ dual, K @ dual + model.intercept_)
    smooth_convex = clip is None and loss in ("squared", "huber")
    assert reached <= slow.fun * (1 + (1e-6 if smooth_convex else 1e-4))
    assert model.objective_ == pytest.approx(reached, rel=1e-6)


def test_linear_quantile_matches_a_linear_programme(rng):
    X, y = noisy_wave(rng, 150)
    model = RobustKernelRegressor(losses.Quantile(0.8), kernel="linear", regularization=0)
    cost = np.r_[0, 0, 0, np.full(150, 0.8), np.full(150, 0.2)] / 150
    equations = np.column_stack([X, np.ones(150), np.eye(150), -np.eye(150)])
    best = linprog(cost, A_eq=equations, b_eq=y, bounds=[(None, None)] * 3 + [(0, None)] * 300)
    assert model.fit(X, y).objective_ == pytest.approx(best.fun, rel=1e-5)


@pytest.mark.parametrize("loss", ["cauchy", "huber", "absolute", "welsch", "tukey"])
def test_the_size_of_a_far_outlier_does_not_matter(rng, loss):
    X, y = noisy_wave(rng, 100)
    model = RobustKernelRegressor(loss, loss_scale=SCALE, bandwidth=BANDWIDTH, regularization=RIDGE)
    fits = [model.fit(X, np.r_[far, y[1:]]).predict(X) for far in (1e7, 1e300)]
    np.testing.assert_allclose(*fits, atol=2e-3)


def test_running_out_of_steps_is_reported(rng, monkeypatch):
    monkeypatch.setattr(Stage, "effort", (1e-13, 1))
    model = RobustKernelRegressor("huber", loss_scale=0.01, bandwidth=0.3, regularization=1e-7)
    with pytest.warns(ConvergenceWarning, match="larger regularization"):
        model.fit(*noisy_wave(rng, 100))
    assert not model.converged_


@pytest.mark.parametrize("options", [{"solver": "exact"}, {"n_centers": 500_000}])
def test_too_large_a_problem_is_refused(options):
    X = np.arange(2e6)[:, None]
    with pytest.raises(MemoryError, match=r"GB .* Try"):
        RobustKernelRegressor(**options).fit(X, X[:, 0])
