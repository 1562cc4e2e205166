"""Leave-one-out fits, posterior variances and forecasts of a series, from its last smoothing."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from steadfit._data.rows.base import Block
from steadfit._data.rows.canonical import Sample
from steadfit._linalg.backend import Floats, Indices
from steadfit._model.series import SeriesFunction
from steadfit._model.solution import Solution
from steadfit._model.spec import ModelSpec
from steadfit._model.terms.autoregressive import Autoregressive
from steadfit._model.terms.level import Level
from steadfit._model.timeline import Places, between
from steadfit._model.volatility import Volatility
from steadfit._solvers.probes import GAP
from steadfit._solvers.smoothing import Smoothing
from steadfit._solvers.state_space import StaticFeatures

_NEAR = 2.0  # typical variances at a held-out row
_RARE = 0.05  # a less likely change of level lies outside any usual band
_AMBIGUOUS_STEPS, _AMBIGUOUS_SHARE = 20, 1 / 16
_FORECAST_SHARE, _MOST_ORIGINS = 0.5, 20  # of the span, at its end, which is forecast in stretches


@dataclass(frozen=True)
class SeriesVariance:
    """The variance of f, interpolated between the function's rows, which include the probes.

    Between two rows that have no probe between them it rises towards `held_out`. Other cells than
    the nearest row's add δᵀΣδ, for the change δ that they make in the static features.
    """

    function: SeriesFunction
    whitener: Floats
    intercept_std: float
    covariance: Floats
    """Σ"""
    at_rows: Floats
    held_out: Floats
    trend_places: Places
    of_trend: Floats
    volatility: Volatility

    @cached_property
    def _places(self) -> Places:
        return self.function.timeline.places(self.function.rows)

    def __call__(self, X: Floats, trend: bool = False) -> Floats:
        timeline, known = self.function.timeline, self._places
        places = timeline.places(X)
        before, after, share = between(known, places)
        if trend:
            low, high, along = between(self.trend_places, places)
            variance = (1 - along) * self.of_trend[low] + along * self.of_trend[high]
        else:
            variance = (1 - share) * self.at_rows[before] + share * self.at_rows[after]
            steps = (known[after] - known[before]).imag / timeline.step
            rise = sum(self.held_out[at] - self.at_rows[at] for at in (before, after)) / 2
            variance += (steps <= GAP) * rise * 2 * steps * share * (1 - share)
        if timeline.has_covariates(X):
            function = self.function
            nearest = function.rows[np.where(share < 0.5, before, after)]
            nearest[:, timeline.column] = X[:, timeline.column]
            parts = function.centres, self.whitener, self.intercept_std
            features = StaticFeatures(function.kernel.static, *parts)
            change = features(X) - features(nearest)
            variance += np.maximum(np.einsum("ij,ij->i", change @ self.covariance, change), 0)
        return np.where(timeline.known(X), variance + self._of_changes(places), self.typical)

    def total(self, X: Floats, of_noise: Floats | float, of_fit: Floats) -> Floats:
        """Return their sum, with the volatility on as much of it as a held-out row has."""
        near = np.minimum(of_fit, _NEAR * self.typical)
        return self.volatility(X) * (of_noise + near) + (of_fit - near)

    def _of_changes(self, places: Places) -> Floats:
        """Return what a change of level since the nearest row adds, if they are that frequent."""
        function, timeline = self.function, self.function.timeline
        variance = np.zeros(len(places))
        for term in function.kernel.temporal_terms:
            if isinstance(term, Level) and len(term.breaks):
                rate = len(term.breaks) / np.count_nonzero(function.seen) / timeline.step
                chance = -np.expm1(-rate * np.minimum(function.distance(places), timeline.span))
                variance += term.jump_variance * np.maximum(chance - _RARE, 0)
        return variance

    @cached_property
    def typical(self) -> float:
        """The median variance of f at a held-out row."""
        return float(np.median(self.held_out[self.function.seen]))


def leave_one_out(
    spec: ModelSpec, solution: Solution, smoothing: Smoothing, sample: Sample
) -> tuple[Floats, Floats, SeriesVariance]:
    """Return f and its variance without each of the sample's rows, and that elsewhere."""
    function = solution.function
    assert isinstance(function, SeriesFunction)
    space, found, at = smoothing.space, smoothing.found, smoothing.rows
    mean, variance = smoothing.held_out()
    # The sandwich estimate, where the loss is not a likelihood.
    gain = 1.0 if spec.noise else float(found.dual[at] @ found.dual[at] / found.precision[at].sum())
    at_rows = gain * variance * smoothing.noise * found.precision
    variance, size, trend = gain * variance, space.static_states, space.trend_only
    places = function.timeline.places(space.X[trend])
    rows, noise = sample.rows.take(smoothing.order), float(np.median(smoothing.noise[at])) * gain
    noise = spec.noise.variance(rows.x, None, rows.weight) if spec.noise else noise
    posterior = SeriesVariance(
        function,
        space.static.whitener,
        space.static.intercept_std,
        gain * (np.eye(size) - found.information[:size, :size]),
        at_rows[~trend],
        variance[~trend],
        places,
        variance[trend] + gain * _ambiguous(function),
        Volatility.of(spec, rows, mean[at], noise + variance[at]),
    )
    means, variances = np.full((2, len(sample.rows.y)), np.nan)
    means[smoothing.order], variances[smoothing.order] = mean[at], variance[at]
    others = np.flatnonzero(np.isnan(means))
    means[others], variances[others] = (
        function(sample.rows.x[others]),
        posterior(sample.rows.x[others]),
    )
    return means, variances, posterior


def steadied(spec: ModelSpec, posterior: SeriesVariance, rows: Block, mean: Floats) -> Block:
    """Return the rows with the residuals that they would have at a volatility of 1."""
    factor, g = posterior.volatility(rows.x), spec.transform
    moved = g.inverse(mean + (g(rows.y) - mean).clip(-1e30, 1e30) / np.sqrt(factor))
    return rows._replace(
        y=np.where((factor == 1) | (spec.recording.sides(rows.y) != 0), rows.y, moved)
    )


def _ambiguous(function: SeriesFunction) -> float:
    """Return the variogram of a rough trend at a short lag: so much of it may be short memory."""
    timeline = function.timeline
    lag = np.array([[min(_AMBIGUOUS_STEPS * timeline.step, _AMBIGUOUS_SHARE * timeline.span)]])
    return sum(
        term.size - term.stationary(lag, 0 * lag).item()
        for term in function.kernel.temporal_terms
        if isinstance(term, Autoregressive) and term.order == 1 and term.component == "trend"
    )


def forecasts(smoothing: Smoothing) -> tuple[Indices, Floats]:
    """Return the sample's later rows, and f at each from the rows before its stretch alone.

    A stretch is as long as the timeline's horizon.
    """
    space, timeline = smoothing.space, smoothing.space.kernel.temporal_terms[0].timeline
    places, rows = timeline.places(space.X), smoothing.rows
    count = int(np.clip(_FORECAST_SHARE * timeline.span / timeline.horizon, 1, _MOST_ORIGINS))
    to_go = (timeline.span - timeline.step / 2 - places.imag) / timeline.horizon
    stretch = np.floor(to_go).clip(-1, count)
    # Long stretches that are not tested are cut, to bound the memory.
    cuts = (np.diff(stretch) != 0) | (np.diff(places.real) != 0)
    cuts |= (stretch[1:] == count) & (np.arange(1, len(stretch)) % 2048 == 0)
    edges = np.r_[0, np.flatnonzero(cuts) + 1, len(stretch)].tolist()
    stretches = [slice(*pair) for pair in pairwise(edges)]
    values = np.concatenate([*space.forecasts(smoothing.y, smoothing.noise, stretches)])
    # A sensor that starts within a stretch has no past to go by.
    starts = np.repeat(edges[:-1], np.diff(edges))[rows]
    first = rows[np.searchsorted(places.real[rows], places.real[rows])]
    tested = (stretch[rows] >= 0) & (stretch[rows] < count) & (first < starts)
    return smoothing.order[tested], values[rows[tested]]
