"""The exact solver with fixed hyperparameters, beside KernelRidge, SVR and plain reweighting."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.datasets import make_friedman1
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from benchmarks.harness import header, isolated, row, timed, watched
from steadfit import RobustKernelRegressor

SIGMA, BANDWIDTH, RIDGE = 2.0, 2.0, 1e-6


def data(rows, features=8, seed=0):
    """Friedman 1 with standard Cauchy noise, and the true values."""
    X, truth = make_friedman1(rows, features, random_state=seed)
    return X, truth + np.random.default_rng(seed).standard_cauchy(rows), truth


def ours(bandwidth=BANDWIDTH, ridge=RIDGE):
    return RobustKernelRegressor(
        loss_scale=SIGMA, bandwidth=bandwidth, regularization=ridge, solver="exact"
    )


def model(name, rows):
    if name == "steadfit":
        return ours()
    if name == "SVR":  # the C at which its penalty matches ours
        return SVR(gamma=BANDWIDTH**-2, C=SIGMA / (2 * rows * RIDGE))
    return KernelRidge(kernel="rbf", gamma=BANDWIDTH**-2, alpha=rows * RIDGE)


def reweighting(X, y, bandwidth, ridge, goal):
    """Solve by Cholesky each round, to within 1e-6 of `goal` or until it stops improving."""
    gram, count = rbf_kernel(X, gamma=bandwidth**-2), len(y)
    fitted, objective = np.median(y), np.inf
    for _ in range(200):
        matrix = gram.copy()
        matrix.flat[:: count + 1] += count * ridge * (1 + ((y - fitted) / SIGMA) ** 2)
        factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        of_y, of_ones = cho_solve(factor, np.c_[y, np.ones(count)], check_finite=False).T
        intercept = of_y.sum() / of_ones.sum()
        dual = of_y - intercept * of_ones
        fitted = gram @ dual + intercept
        loss = SIGMA**2 * np.log1p(((y - fitted) / SIGMA) ** 2).mean()
        previous, objective = objective, loss + ridge * dual @ fitted
        if objective <= goal * (1 + 1e-6) or previous - objective < 1e-7 * objective:
            break
    return objective


def fit_at_10000(name):
    (X, y, _), (new, _, truth) = data(10_000), data(2000, seed=1)
    model(name, 100).fit(X[:100], y[:100])
    seconds, megabytes, fitted = watched(lambda: model(name, len(y)).fit(X, y))
    return seconds, megabytes, float(np.sqrt(np.mean((fitted.predict(new) - truth) ** 2)))


def predict_100000(name):
    (X, y, _), (new, _, _) = data(10_000), data(100_000, seed=1)
    fitted = model(name, len(y)).fit(X, y)
    return watched(lambda: fitted.predict(new))[:2]


def against_reweighting(label, rows, features, bandwidth, ridge, target):
    X, y, _ = data(rows, features)
    seconds, fitted = timed(lambda: ours(bandwidth, ridge).fit(X, y))
    theirs, objective = timed(lambda: reweighting(X, y, bandwidth, ridge, fitted.objective_))
    note = f"our objective ÷ its: {fitted.objective_ / objective:.6f}"
    row(label, "Cholesky reweighting", seconds, theirs, theirs / seconds, target, note)


def main():
    header("work", "against", "ours, s", "theirs, s", "speed-up", "target", "also")
    seconds, megabytes, error = isolated(fit_at_10000, "steadfit")
    theirs, size, _ = isolated(fit_at_10000, "KernelRidge")
    note = f"{megabytes:.0f} MB against {size:.0f} MB"
    row("10,000 rows", "KernelRidge", seconds, theirs, theirs / seconds, 3, note)
    theirs, _, their_error = isolated(fit_at_10000, "SVR")
    note = f"test RMSE {error:.3f} against {their_error:.3f}"
    row("10,000 rows", "SVR", seconds, theirs, theirs / seconds, 2, note)
    against_reweighting("10,000 rows", 10_000, 8, BANDWIDTH, RIDGE, 20)
    for rows, target in ((500, 0.5), (2000, 1)):
        X, y, _ = data(rows)
        seconds, theirs = (
            timed(lambda name=name, X=X, y=y: model(name, len(y)).fit(X, y), 20)[0]
            for name in ("steadfit", "KernelRidge")
        )
        row(f"{rows:,} rows", "KernelRidge", seconds, theirs, theirs / seconds, target, "")
    (seconds, megabytes), (theirs, size) = (
        isolated(predict_100000, name) for name in ("steadfit", "KernelRidge")
    )
    note = f"{megabytes:.0f} MB against {size:.0f} MB"
    row("predict 100,000", "KernelRidge", seconds, theirs, theirs / seconds, 3, note)
    against_reweighting("3,000 rows, λ = 1e-10", 3000, 8, BANDWIDTH, 1e-10, 1)
    against_reweighting("3,000 rows, γ = 0.5", 3000, 8, 0.5, RIDGE, 1)
    against_reweighting("3,000 rows, γ = 0.7, λ = 1e-9", 3000, 8, 0.7, 1e-9, 1)
    against_reweighting("3,000 rows, 100 features", 3000, 100, 6.0, RIDGE, 1)


if __name__ == "__main__":
    main()
