"""The rate of convergence with nothing given."""

from steadfit import RobustKernelRegressor
from steadfit.datasets import Problem
from studies.support import rates
from studies.support.report import Report

REPEATS = {250: 16, 1000: 8, 4000: 4, 16_000: 3, 64_000: 3}


def defaults(problem: Problem) -> RobustKernelRegressor:
    return RobustKernelRegressor().fit(problem.X, problem.y)


def run() -> Report:
    return rates.report({"defaults": defaults}, REPEATS)
