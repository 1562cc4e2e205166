"""Tuning a fit, and measuring it against the true function."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from sklearn.base import clone

from steadfit import RobustKernelRegressor
from steadfit.datasets import Problem


class Range(NamedTuple):
    """A parameter's search: from `start`, first by a factor of `step`, five steps each way."""

    start: float
    step: float


def tuned(
    model: RobustKernelRegressor,
    training: Problem,
    ranges: dict[str, Range],
    error: Callable[[RobustKernelRegressor], float],
    most_fits: int,
) -> RobustKernelRegressor:
    """Return the fit with the least error that a search over the parameters' logarithms meets."""
    tried = []

    def attempt(steps: np.ndarray) -> float:
        values = {
            name: float(start * step**count)
            for (name, (start, step)), count in zip(ranges.items(), steps, strict=True)
        }
        fit = clone(model).set_params(**values).fit(training.X, training.y)
        tried.append((error(fit), fit))
        return tried[-1][0]

    # A grid with this resolution and reach would need hundreds of fits.
    options = {"maxfev": most_fits, "initial_tr_radius": 1.0, "final_tr_radius": 0.1}
    bounds = [(-5, 5)] * len(ranges)
    minimize(attempt, np.zeros(len(ranges)), method="COBYQA", bounds=bounds, options=options)
    return min(tried, key=lambda pair: pair[0])[1]


def l2_risk(
    model: RobustKernelRegressor, fresh: Problem, bounds: tuple[float, float] = (-np.inf, np.inf)
) -> float:
    return float(np.mean((np.clip(model.predict(fresh.X), *bounds) - fresh.truth) ** 2))


def mean_and_error(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean over the last axis and its standard error."""
    values = np.asarray(values)
    return values.mean(axis=-1), values.std(axis=-1, ddof=1) / np.sqrt(values.shape[-1])
