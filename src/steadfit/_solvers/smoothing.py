"""One run of the Kalman smoother over Gaussian rows, and the function that it gives."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from steadfit._data.rows.base import add
from steadfit._linalg.backend import Floats, Indices, Mask
from steadfit._linalg.semiseparable import Smoothed
from steadfit._model.series import SeriesFunction
from steadfit._solvers.state_space import UNSEEN, StateSpace

LEAST_NOISE = 1e-9

_MEAN_ROWS, _REGRESSED_ROWS = 300, 4000
# The regression of the short memory on the other columns.
_RIDGE = 0.5  # times the variance of the short memory
_STRETCHES = 12  # of the span, which are dealt into two halves
_STEEPEST = 2.0  # the smoother damps the short memory, so its regression may need raising


class Smoother(NamedTuple):
    space: StateSpace
    rows: Indices
    """Where the rows with a target lie among the space's, which include the probes."""
    order: Indices
    """Which of the sample's rows they are."""

    def __call__(self, y: Floats, noise: Floats) -> "Smoothing":
        """Fit the rows as Gaussian ones of these targets and variances."""
        targets, variances = np.zeros(len(self.space.X)), np.full(len(self.space.X), UNSEEN)
        targets[self.rows], variances[self.rows] = y, noise.clip(LEAST_NOISE, UNSEEN)
        return Smoothing(*self, targets, variances, self.space.smooth(targets, variances))


@dataclass(frozen=True)
class Smoothing:
    """A `Smoother`'s fields, then the targets, variances and results of its rows and probes."""

    space: StateSpace
    rows: Indices
    order: Indices
    y: Floats
    noise: Floats
    found: Smoothed
    faults: Mask = field(default_factory=lambda: np.zeros(0, dtype=bool))
    """Which of the sample's rows were left out as stuck runs and the like."""

    @property
    def fitted(self) -> Floats:
        """f at the rows."""
        return (self.y - self.noise * self.found.dual)[self.rows]

    @property
    def squared_norm(self) -> float:
        return float(self.found.dual[self.rows] @ self.fitted)

    def held_out(self) -> tuple[Floats, Floats]:
        """Return f and its variance at each row and probe, without that one."""
        total = 1 / self.found.precision
        return self.y - self.found.dual * total, np.maximum(total - self.noise, 0)

    def function(self) -> SeriesFunction:
        space, found, size = self.space, self.found, self.space.static_states
        static = space.static.centres, *space.static.coefficients(found.adjoint[:size])
        # Probes have a weight too slight to matter, unless it is left out of a sum that cancels.
        kept, seen = ~space.trend_only, np.bincount(self.rows, minlength=len(space.X)) > 0
        temporal = space.X[kept], found.dual[kept], np.zeros(len(space.kernel.temporal_terms))
        delayed = space.static.coefficients(np.zeros(size))
        function = SeriesFunction(space.kernel, *static, *temporal, seen[kept], *delayed)

        regress = function.timeline.has_covariates(space.X)
        count = min(_REGRESSED_ROWS if regress else _MEAN_ROWS, len(self.rows))
        X = space.X[np.random.default_rng(0).choice(self.rows, count, replace=False)]
        parts = function.temporal(X)
        function.means[:] = parts.mean(axis=0)
        if not regress:
            return function
        fading = parts @ [term.fades for term in space.kernel.temporal_terms]
        stretch = function.timeline.time(X) // (function.timeline.span / _STRETCHES)
        sums = _validated_ridge(space.static(X), fading, stretch % 2 == 0)
        dual, coef, intercept = space.static.coefficients(sums)
        return replace(function, delayed_dual=dual, delayed_coef=coef, delayed_intercept=intercept)


def _validated_ridge(features: Floats, y: Floats, half: Mask) -> Floats:
    """Return a ridge regression, times the slope of each half on its prediction from the other."""
    ridge = (_RIDGE * y.var() + LEAST_NOISE) * np.eye(features.shape[1])
    sums = [(features[at].T @ features[at], y[at] @ features[at]) for at in (half, ~half)]
    first, second = (features @ np.linalg.solve(gram + ridge, moment) for gram, moment in sums)
    predicted = np.where(half, second, first)
    slope = np.clip(predicted @ y / (predicted @ predicted + 1e-300), 0, _STEEPEST)
    gram, moment = add(sums)
    return slope * np.linalg.solve(gram + ridge, moment)
