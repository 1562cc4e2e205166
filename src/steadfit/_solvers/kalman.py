"""The solver for a series: iteratively reweighted least squares, each step by a Kalman smoother.

A term of short memory can pass through a wrong value, which then has no residual to show. So under
the default loss a row's weight comes from its leave-one-out residual, by the tuner's E-step. Under
any other loss the steps minimise the objective itself.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from steadfit._data.rows.base import Block, add
from steadfit._linalg.backend import Floats, Indices, Mask
from steadfit._linalg.semiseparable import Smoothed
from steadfit._linalg.threads import parallel_map
from steadfit._model.noise import NoiseModel
from steadfit._model.recording import among
from steadfit._model.series import SeriesFunction
from steadfit._model.solution import Function, Solution, Status
from steadfit._model.spec import ModelSpec
from steadfit._model.volatility import Volatility
from steadfit._solvers.base import floored
from steadfit._solvers.probes import Probes, with_probes
from steadfit._solvers.state_space import UNSEEN, StateSpace, StaticFeatures
from steadfit._tuning.expectation import HeldOut, expectation
from steadfit._tuning.series.start import SeriesStart
from steadfit.losses import KinkedLoss, Rounded

# The most E-steps, and the share of the rows that may still lose or gain half their weight.
_E_STEPS, _LONG_E_STEPS = (5, 0.002), (2, 0.01)
_LONG_SERIES, _E_STEP_ROWS, _CHECKED_PARTS = 200_000, 10_000, 10
_WEIGHTED = 10  # a row of less than so many times the variance of f still draws the fit
_NEIGHBOURHOOD = 5  # rows, among which only the most surprising may lose its weight in one step
_MOST_STEPS, _TOLERANCE, _ROUNDING = 200, 1e-6, 1e-3
_LEAST_NOISE, _LEAST_CURVATURE = 1e-9, 1e-3  # the second of the mean
_MEAN_ROWS, _REGRESSED_ROWS = 300, 4000
_STEEPEST = 2.0  # the smoother damps the short memory, so its regression may need raising
_STRETCHES = 12  # of the span, which are dealt into two halves
_DELAYED_RIDGE = 0.5  # times the variance of the short memory


@dataclass(frozen=True)
class Smoothing:
    """The last step: the Gaussian rows with the probes among them, and what the smoother found."""

    space: StateSpace
    probes: Probes
    order: Indices
    """The sample's rows that were seen, in the timeline's order."""
    faults: Mask
    y: Floats
    noise: Floats
    found: Smoothed

    @property
    def fitted(self) -> Floats:
        return self.y - self.noise * self.found.dual

    def held_out(self) -> tuple[Floats, Floats]:
        """Return f and its variance at each row and probe, without that one."""
        total = 1 / self.found.precision
        return self.y - self.found.dual * total, np.maximum(total - self.noise, 0)

    def function(self) -> SeriesFunction:
        space, found = self.space, self.found
        static = space.static.coefficients(found.adjoint[: space.static_states])
        # Probes have a weight too slight to matter, unless it is left out of a sum that cancels.
        kept = ~space.trend_only
        rows = space.X[kept], found.dual[kept], np.zeros(len(space.kernel.temporal_terms))
        seen = np.bincount(self.probes.rows, minlength=len(kept)).astype(bool)[kept]
        delayed = space.static.coefficients(np.zeros(space.static_states))
        function = SeriesFunction(
            space.kernel, space.static.centres, *static, *rows, seen, *delayed
        )
        count = _REGRESSED_ROWS if function.timeline.has_covariates(space.X) else _MEAN_ROWS
        X = space.X[np.random.default_rng(0).permutation(self.probes.rows)[:count]]
        parts = function.temporal(X)
        function.means[:] = parts.mean(axis=0)
        if function.timeline.has_covariates(X):
            terms = space.kernel.temporal_terms
            fading = parts @ [term.component != "trend" and term.fades for term in terms]
            stretch = function.timeline.time(X) // (function.timeline.span / _STRETCHES)
            sums = _validated_ridge(space.static(X), fading, stretch % 2 == 0)
            dual, coef, intercept = space.static.coefficients(sums)
            function = replace(
                function, delayed_dual=dual, delayed_coef=coef, delayed_intercept=intercept
            )
        return function


def _validated_ridge(features: Floats, y: Floats, half: Mask) -> Floats:
    """Return a ridge regression, times the slope of each half on its prediction from the other."""
    ridge = (_DELAYED_RIDGE * y.var() + 1e-9) * np.eye(features.shape[1])
    sums = [(features[at].T @ features[at], y[at] @ features[at]) for at in (half, ~half)]
    first, second = (features @ np.linalg.solve(gram + ridge, moment) for gram, moment in sums)
    predicted = np.where(half, second, first)
    slope = np.clip(predicted @ y / (predicted @ predicted + 1e-300), 0, _STEEPEST)
    gram, moment = add(sums)
    return slope * np.linalg.solve(gram + ridge, moment)


class _Gaussian(NamedTuple):
    """For each row, the target and the noise variance of one that pulls the fit as it does."""

    y: Floats
    noise: Floats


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
    space = StateSpace(kernel, static, X, probes.trend_only)
    guess = spec.transform(start.start.fitted[order])

    def smoothed(gaussian: _Gaussian) -> Smoothing:
        y, noise = np.zeros(len(X)), np.full(len(X), UNSEEN)
        y[probes.rows], noise[probes.rows] = gaussian.y, gaussian.noise.clip(_LEAST_NOISE, UNSEEN)
        return Smoothing(space, probes, order, start.faults, y, noise, space.smooth(y, noise))

    working = spec.working(float(rows.weight.sum()), seen)
    if spec.noise is None:
        steps = _descent(spec, working, guess, smoothed)
    else:
        steps = _expectations(spec, spec.noise, seen, guess, inliers, smoothed)
    count, status = 0, Status.UNCONVERGED
    for smoothing, converged in steps:
        count, status = count + 1, Status.of(converged)
        if on_step(smoothing.function):
            status = Status.STOPPED
            break
    function, fitted = smoothing.function(), np.empty(len(rows.y))
    others = np.setdiff1d(np.arange(len(fitted)), order, assume_unique=True)
    fitted[order], fitted[others] = smoothing.fitted[probes.rows], function(rows.x[others])
    norm = float(smoothing.found.dual @ smoothing.fitted)
    value = objective(working, fitted[order], norm)
    return Solution(function, status, "kalman", count, value, norm, fitted), smoothing


def _descent(
    spec: ModelSpec, rows: Block, fitted: Floats, smoothed: Callable[[_Gaussian], Smoothing]
) -> Iterator[tuple[Smoothing, bool]]:
    """Yield each step of majorisation–minimisation, and whether it is the last."""
    objective, before = replace(spec.objective, rounding=_ROUNDING), np.inf
    if isinstance(objective.loss, KinkedLoss):
        objective = replace(objective, loss=Rounded(objective.loss, _ROUNDING))
    losses = objective.losses(rows, fitted)
    for _ in range(_MOST_STEPS):
        curvature = floored(losses.curvature, rows.weight)
        target = fitted - losses.gradient / curvature
        smoothing = smoothed(_Gaussian(target, 2 * objective.regularization / curvature))
        fitted = smoothing.fitted[smoothing.probes.rows]
        losses = objective.losses(rows, fitted)
        penalty = objective.regularization * float(smoothing.found.dual @ smoothing.fitted)
        gain, before = before - losses.total - penalty, losses.total + penalty
        if converged := abs(gain) <= _TOLERANCE * (losses.magnitude + penalty):
            break
        yield smoothing, False
    # The same fit from rows of the loss's own curvature, whose leverages are the right ones.
    second = objective.second_derivative(rows, fitted)
    noise = (2 * objective.regularization / floored(second, rows.weight, _LEAST_CURVATURE)).clip(
        _LEAST_NOISE, UNSEEN
    )
    yield (
        smoothed(_Gaussian(fitted + noise * smoothing.found.dual[smoothing.probes.rows], noise)),
        converged,
    )


def _expectations(
    spec: ModelSpec,
    noise: NoiseModel,
    rows: Block,
    guess: Floats,
    inliers: Mask,
    smoothed: Callable[[_Gaussian], Smoothing],
) -> Iterator[tuple[Smoothing, bool]]:
    """Yield the smoothing of the start's inliers, and that after each E-step."""
    recording, y = spec.recording, spec.transform(rows.y).clip(-1e30, 1e30)
    variance = noise.variance(rows.x, None, rows.weight)
    variance += among(rows.y, recording.ties) * noise.tie_variance
    # A row's pull is in proportion to its weight, whatever that says of its noise.
    share = rows.weight / (recording.replicate_weight or noise.typical_weight)
    share *= noise.of_weight(rows.weight)
    gaussian = _Gaussian(np.where(inliers, y, guess), np.where(inliers, variance / share, UNSEEN))
    parts = np.array_split(np.arange(len(y)), -(-len(y) // _E_STEP_ROWS))

    def of_part(
        before: Floats, mean: Floats, of_fit: Floats, volatility: Volatility, at: Indices
    ) -> tuple[Floats, Floats, float]:
        """Return the new targets and variances, and the share of the rows that changed much."""
        factor = volatility(rows.x[at])
        before, mean, of_fit, of_noise = (
            before[at],
            mean[at],
            factor * of_fit[at],
            factor * variance[at],
        )
        own = variance[at] / share[at]
        g, values = spec.transform, rows.y[at]
        error = g.standardise(values).clip(-1e30, 1e30) - g.standardise(g.inverse(mean))
        recorded = recording.sides(values), recording.replicates(rows.weight[at])
        seen = y[at] - mean, error, g.derivative(values), of_noise, of_fit
        found = expectation(noise, HeldOut(*seen, *recorded))[1]
        # The terms stay as they are, so where they dominate the noise must not outgrow them.
        precision = found.precision * share[at] * factor ** (of_fit / (of_fit + of_noise))
        after = 1 / (precision + 1 / UNSEEN)
        # A wrong value that still has weight makes its neighbours look wrong too.
        weighted = before < own + _WEIGHTED * of_fit
        surprise = weighted * np.abs(y[at] - mean) / np.sqrt(of_noise + of_fit)
        shadowed = weighted & (surprise < maximum_filter1d(surprise, _NEIGHBOURHOOD))
        after = np.where(shadowed, np.minimum(after, 2 * before), after)
        change = np.abs(1 / (after + of_fit) - 1 / (before + of_fit)) * (own + of_fit)
        target = np.where(after < UNSEEN / 2, y[at] + found.shift, mean)
        return target, after, float(np.mean(change > 0.5))

    most, settled = _E_STEPS if len(y) < _LONG_SERIES else _LONG_E_STEPS
    yield (smoothing := smoothed(gaussian)), True
    for _ in range(most):
        mean, of_fit = (each[smoothing.probes.rows] for each in smoothing.held_out())
        volatility = Volatility.of(spec, rows, mean, variance + of_fit)
        step = partial(of_part, gaussian.noise, mean, of_fit, volatility)
        # A long series is first checked in a few of its parts.
        some = parallel_map(step, parts[:: len(parts) // _CHECKED_PARTS + 1])
        if np.mean([changed for *_, changed in some]) < settled:
            return
        found = some if len(some) == len(parts) else parallel_map(step, parts)
        gaussian = _Gaussian(*map(np.concatenate, [*zip(*found, strict=True)][:2]))
        yield (smoothing := smoothed(gaussian)), True
