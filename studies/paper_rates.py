"""The rate of convergence with the paper's settings: σ = 4M, and λ and γ by validation."""

import numpy as np

from steadfit import RobustKernelRegressor
from steadfit.datasets import Problem
from steadfit.metrics import cauchy_error
from studies.support import rates
from studies.support.fits import Range, tuned
from studies.support.report import Report

REPEATS = {250: 16, 1000: 10, 4000: 6, 16_000: 3, 64_000: 3}
CENTRES = 600


def validated(problem: Problem, bound: float) -> RobustKernelRegressor:
    """Fit to two thirds of the rows, and choose γ and λ by the Cauchy risk on the rest."""
    rows, dimension = problem.X.shape
    parts = zip(*(np.split(column, [2 * rows // 3]) for column in problem), strict=True)
    training, validation = (Problem(*part) for part in parts)
    model = RobustKernelRegressor(
        loss_scale=4 * bound, clip=bound, kernel="gaussian", n_centers=CENTRES
    )
    # The search is not told the smoothness: it starts where a Lipschitz function would want it.
    ranges = {
        "bandwidth": Range(rows ** (-1 / (2 + dimension)), 2),
        "regularization": Range(4 / rows, 4),
    }

    def error(fit: RobustKernelRegressor) -> float:
        return cauchy_error(validation.y, fit.predict(validation.X), scale=4 * bound)

    return tuned(model, training, ranges, error, most_fits=12)


def known_bound(problem: Problem) -> RobustKernelRegressor:
    return validated(problem, 1.0)


def growing_bound(problem: Problem) -> RobustKernelRegressor:
    return validated(problem, len(problem.y) ** 0.1)


def run() -> Report:
    return rates.report({"M = 1": known_bound, "M = n^0.1": growing_bound}, REPEATS)
