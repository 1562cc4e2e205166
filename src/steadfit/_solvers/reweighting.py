"""The two ways to weigh the rows of a series. Each yields its smoothings, and if they will do."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.ndimage import maximum_filter1d

from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Floats, Indices, Mask
from steadfit._linalg.threads import parallel_map
from steadfit._model.noise import NoiseModel
from steadfit._model.objective import Objective
from steadfit._model.recording import among
from steadfit._model.spec import ModelSpec
from steadfit._model.volatility import Volatility
from steadfit._solvers.base import floored, working_response
from steadfit._solvers.smoothing import LEAST_NOISE, Smoother, Smoothing
from steadfit._solvers.state_space import UNSEEN
from steadfit._tuning.expectation import HeldOut, expectation
from steadfit.losses import KinkedLoss, Rounded

Steps = Iterator[tuple[Smoothing, bool]]

_MOST_STEPS, _TOLERANCE, _ROUNDING = 200, 1e-6, 1e-3
_LEAST_CURVATURE = 1e-3  # of the mean
# The most E-steps, and the share of the rows that may still lose or gain half their weight.
_E_STEPS, _LONG_E_STEPS = (5, 0.002), (2, 0.01)
_LONG_SERIES, _PART_ROWS, _CHECKED_PARTS = 200_000, 10_000, 10
_WEIGHTED = 10  # a row of less than so many times the variance of f still draws the fit
_NEIGHBOURHOOD = 5  # rows, among which only the most surprising may lose its weight in one step


def descent(objective: Objective, rows: Block, fitted: Floats, smoother: Smoother) -> Steps:
    """Minimise the objective by majorisation: a row has the variance 2λ / (w ψ(r) / r)."""
    objective, before = replace(objective, rounding=_ROUNDING), np.inf
    if isinstance(objective.loss, KinkedLoss):
        objective = replace(objective, loss=Rounded(objective.loss, _ROUNDING))
    losses, ridge = objective.losses(rows, fitted), objective.regularization
    for _ in range(_MOST_STEPS):
        smoothing = smoother(*working_response(objective, rows, fitted, losses))
        fitted, penalty = smoothing.fitted, ridge * smoothing.squared_norm
        losses = objective.losses(rows, fitted)
        gain, before = before - losses.total - penalty, losses.total + penalty
        if converged := abs(gain) <= _TOLERANCE * (losses.magnitude + penalty):
            break
        yield smoothing, False
    # The same fit from rows of the loss's own curvature, whose leverages are the right ones.
    curvature = floored(objective.second_derivative(rows, fitted), rows.weight, _LEAST_CURVATURE)
    noise = np.clip(2 * ridge / curvature, LEAST_NOISE, UNSEEN)
    yield smoother(fitted + noise * smoothing.found.dual[smoothing.rows], noise), converged


class Expectations:
    """The tuner's E-step on the leave-one-out residuals of the whole series."""

    def __init__(self, spec: ModelSpec, noise: NoiseModel, rows: Block) -> None:
        self.spec, self.noise, self.rows = spec, noise, rows
        self.y, recording = spec.transform(rows.y).clip(-1e30, 1e30), spec.recording
        self.variance = noise.variance(rows.x, None, rows.weight)
        self.variance += among(rows.y, recording.ties) * noise.tie_variance
        # A row's pull is in proportion to its weight, whatever that says of its noise.
        self.share = rows.weight / (recording.replicate_weight or noise.typical_weight)
        self.share *= noise.of_weight(rows.weight)

    def steps(self, guess: Floats, inliers: Mask, smoother: Smoother) -> Steps:
        count = len(self.y)
        y = np.where(inliers, self.y, guess)
        noise = np.where(inliers, self.variance / self.share, UNSEEN)
        parts = np.array_split(np.arange(count), -(-count // _PART_ROWS))
        most, settled = _E_STEPS if count < _LONG_SERIES else _LONG_E_STEPS
        yield (smoothing := smoother(y, noise)), True
        for _ in range(most):
            mean, of_fit = (each[smoothing.rows] for each in smoothing.held_out())
            volatility = Volatility.of(self.spec, self.rows, mean, self.variance + of_fit)
            step = partial(self._of_part, noise, mean, of_fit, volatility)
            # A long series is first checked in a few of its parts.
            some = parallel_map(step, parts[:: len(parts) // _CHECKED_PARTS + 1])
            if np.mean([changed for *_, changed in some]) < settled:
                return
            found = some if len(some) == len(parts) else parallel_map(step, parts)
            y, noise = (np.concatenate([each[index] for each in found]) for index in (0, 1))
            yield (smoothing := smoother(y, noise)), True

    def _of_part(
        self, before: Floats, mean: Floats, of_fit: Floats, volatility: Volatility, at: Indices
    ) -> tuple[Floats, Floats, float]:
        """Return the new targets and variances, and the share of the rows that changed much."""
        rows, g, recording = self.rows.take(at), self.spec.transform, self.spec.recording
        y, before, mean, factor = self.y[at], before[at], mean[at], volatility(rows.x)
        of_fit, of_noise = factor * of_fit[at], factor * self.variance[at]
        error = g.standardise(rows.y).clip(-1e30, 1e30) - g.standardise(g.inverse(mean))
        recorded = recording.sides(rows.y), recording.replicates(rows.weight)
        seen = HeldOut(y - mean, error, g.derivative(rows.y), of_noise, of_fit, *recorded)
        found = expectation(self.noise, seen)[1]
        # The terms stay as they are, so where they dominate the noise must not outgrow them.
        precision = found.precision * self.share[at] * factor ** (of_fit / (of_fit + of_noise))
        after, full = 1 / (precision + 1 / UNSEEN), self.variance[at] / self.share[at]
        # A wrong value that still has weight makes its neighbours look wrong too.
        weighted = before < full + _WEIGHTED * of_fit
        surprise = weighted * np.abs(y - mean) / np.sqrt(of_noise + of_fit)
        shadowed = weighted & (surprise < maximum_filter1d(surprise, _NEIGHBOURHOOD))
        after = np.where(shadowed, np.minimum(after, 2 * before), after)
        change = np.abs(1 / (after + of_fit) - 1 / (before + of_fit)) * (full + of_fit)
        target = np.where(after < UNSEEN / 2, y + found.shift, mean)
        return target, after, float(np.mean(change > 0.5))
