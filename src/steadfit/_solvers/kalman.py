"""The solver for a series: iteratively reweighted least squares, each step by a Kalman smoother.

A term of short memory can pass through a wrong value, which then has no residual to show. So under
the default loss a row's weight comes from its leave-one-out residual, by the tuner's E-step. Under
any other loss the steps minimise the objective itself.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadfit._data.rows.base import Block
from steadfit._model.solution import Function, Solution, Status
from steadfit._model.spec import ModelSpec
from steadfit._solvers.probes import with_probes
from steadfit._solvers.reweighting import Expectations, descent
from steadfit._solvers.smoothing import Smoother, Smoothing
from steadfit._solvers.state_space import StateSpace, StaticFeatures
from steadfit._tuning.series.start import SeriesStart


def solve_series(
    spec: ModelSpec,
    rows: Block,
    start: SeriesStart,
    on_step: Callable[[Callable[[], Function]], bool],
) -> tuple[Solution, Smoothing]:
    """`rows` are all those of the sample."""
    kernel, order, objective = spec.kernel, start.order, spec.objective
    seen, inliers = rows.take(order), start.start.inliers[order]
    variance = start.start.variance
    if spec.noise:
        variance = spec.noise.typical_variance + spec.noise.fit_variance
    static = StaticFeatures.of(kernel.static, rows.x, variance, spec.fit_intercept)
    X, probes = with_probes(kernel.temporal_terms[0].timeline, seen.x)
    smoother = Smoother(StateSpace(kernel, static, X, probes.trend_only), probes.rows, order)
    guess = spec.transform(start.start.fitted[order])
    working = spec.working(float(rows.weight.sum()), seen)
    if spec.noise is None:
        steps = descent(objective, working, guess, smoother)
    else:
        steps = Expectations(spec, spec.noise, seen).steps(guess, inliers, smoother)
    count, status = 0, Status.UNCONVERGED
    for smoothing, converged in steps:
        count, status = count + 1, Status.of(converged)
        if on_step(smoothing.function):
            status = Status.STOPPED
            break
    function, fitted = smoothing.function(), np.empty(len(rows.y))
    others = np.setdiff1d(np.arange(len(fitted)), order, assume_unique=True)
    fitted[order], fitted[others] = smoothing.fitted, function(rows.x[others])
    norm = smoothing.squared_norm
    value = objective(working, fitted[order], norm)
    return Solution(function, status, "kalman", count, value, norm, fitted), replace(
        smoothing, faults=start.faults
    )
