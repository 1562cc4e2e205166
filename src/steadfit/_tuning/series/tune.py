"""The specification for a series: the usual terms of the other columns, and those along time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadfit._data.columns import Column
from steadfit._data.rows.canonical import Sample
from steadfit._linalg.backend import Floats
from steadfit._model.calendar import Cycle
from steadfit._model.kernel import Kernel
from steadfit._model.layout import Layout, hidden, lay_out
from steadfit._model.recording import Recording
from steadfit._model.spec import ModelSpec
from steadfit._model.terms.autoregressive import Autoregressive
from steadfit._model.terms.base import Term
from steadfit._model.terms.season import Season
from steadfit._options import Options
from steadfit._tuning.blocks import TuningRows
from steadfit._tuning.default import noise_family, segments_for, specification
from steadfit._tuning.marginal_likelihood import MarginalLikelihood
from steadfit._tuning.search import Search
from steadfit._tuning.selection import usual_terms
from steadfit._tuning.series.detection import Series
from steadfit._tuning.series.patches import patches
from steadfit._tuning.series.profiles import running_median
from steadfit._tuning.series.start import SeriesStart, series_start

_MOST_ROUNDS, _SLIGHT_GAIN = 20, 2.0
_NAMED_SENSORS = 30  # with more, the other columns' effects are the same for all
_RADIUS = 1.0  # spreads of the other columns over which the curve may change
_LEAST_SHARE = 1e-3  # of the noise's variance, with which any term starts
# Initial values. Shapes are κ and p; ranges are in steps, in spans and in cycles.
_SMOOTH_RANGE, _TREND_RANGE, _DRIFT_RANGE, _LASTING_RANGE = 3.0, 0.3, 3.0, 3.0
_WALK_RANGE, _WALK_STDS, _WALK = 1.0, (1.0, 0.2), 4.0
_SHARP_SHAPE, _SMOOTH_SHAPE, _DRIFT_SHARE = (1.5, 1.5, 1e-3), (1.5, 2.0, 0.0), 0.1
_OMITTED = 0.02  # of the variance of a held-out row: what the harmonics left out may add to it
_MOST_STATES = 600


class _PatchSearch(Search):
    """Its blocks are given, and stay as they are."""

    def schedule(self) -> list[tuple[int, int]]:
        return [(len(self.X), _MOST_ROUNDS)]

    def slight_gain(self) -> float:
        return _SLIGHT_GAIN if len(self.large) > 1 else super().slight_gain()

    def derivatives(
        self, blocks: list[MarginalLikelihood], fit_variance: Floats
    ) -> tuple[Floats, Floats, Floats]:
        # Short memory and noise trade off so freely that last round's score would oscillate.
        if len(self.rows.score):
            self.rows.rescore(self.noise_offsets, *self.latest)
        return super().derivatives(blocks, fit_variance)

    def divide(self, size: int) -> None:
        if not self.blocks:
            self.blocks = self.large
            self.covariances = self.covariances_of(self.kernel)


def tune_series(
    options: Options,
    sample: Sample,
    columns: tuple[Column, ...],
    recording: Recording,
    series: Series,
    angles: tuple[Cycle, ...],
    on_round: Callable[[], bool],
) -> tuple[ModelSpec, SeriesStart]:
    family, intercept, timeline = noise_family(options), options.fit_intercept, series.timeline
    found = series_start(sample.rows, columns, series, family.transform, intercept)
    blocks = patches(series, timeline.places(sample.rows.x)[found.order], options.seed)
    chosen, ends = found.order[np.concatenate(blocks)], np.cumsum([*map(len, blocks)])
    rows, start = sample.rows.take(chosen), found.start
    start = start._replace(inliers=start.inliers[chosen], fitted=start.fitted[chosen])
    layout = _layout(sample.rows.x[: max(len(chosen), 10_000)], columns, series, angles)
    data = TuningRows.of(rows, np.split(np.arange(ends[-1]), ends[:-1]), layout, recording)
    has_others = bool(len(layout.coordinate_column) or angles)
    terms = usual_terms(data, _RADIUS, angles + series.cycles[: int(has_others)])
    terms = [term for term in terms if len(term.columns)]
    terms += _temporal_terms(series, found)
    search = _PatchSearch(data, terms, start, family, intercept)
    search.run(on_round)
    noise = search.noise()
    rows_each = len(found.order) / len(timeline.sensors)
    search.kernel = _pruned(search.kernel, noise.typical_variance + noise.fit_variance, rows_each)
    return specification(search, options, sample, recording), found


def _layout(
    X: Floats, columns: tuple[Column, ...], series: Series, angles: tuple[Cycle, ...]
) -> Layout:
    """Time keeps only its line."""
    timeline, unseen = series.timeline, [angle.column for angle in angles]
    if len(timeline.sensors) > _NAMED_SENSORS:
        unseen += timeline.sensor_columns.tolist()
    major = np.arange(len(columns)) != timeline.column
    return lay_out(hidden(X, unseen), columns, segments_for(max(len(columns), 4), len(X)), major)


def _temporal_terms(series: Series, found: SeriesStart) -> list[Term]:
    """Share the remainder's variance among the terms by the time over which it changes."""
    timeline, noise, remainder = series.timeline, found.start.variance, found.remainder
    rows_each = len(remainder) // len(timeline.sensors)
    slow = running_median(remainder, max(rows_each // 8, 1))
    fast, least = remainder - slow, _LEAST_SHARE * noise + 1e-12
    memory = max(float(fast.var()) - noise, noise / 10, least)
    trend = float(slow.var()) + least
    walk = _walk_rate(remainder, rows_each) * rows_each * _WALK_RANGE / 2 + least
    reach = _correlation_length(fast, rows_each) * timeline.step
    terms: list[Term] = [
        Autoregressive.along(timeline, trend, 2, _TREND_RANGE * timeline.span),
        Autoregressive.along(timeline, walk, 1, _WALK_RANGE * timeline.span, _WALK_STDS),
        Autoregressive.along(timeline, memory / 2, 1, 2 * reach + timeline.step),
        Autoregressive.along(timeline, memory / 2, 3, reach / 2 + timeline.step),
    ]
    terms += found.terms
    for cycle, variance in zip(series.cycles, found.season_variances, strict=True):
        size, lasting = variance + least, _LASTING_RANGE * timeline.span
        drift = min(_DRIFT_RANGE * cycle.length, timeline.span)
        terms.append(Season.along(timeline, cycle, size, _SHARP_SHAPE, lasting))
        terms.append(Season.along(timeline, cycle, _DRIFT_SHARE * size, _SMOOTH_SHAPE, drift))
        if len(timeline.sensors) > 1:
            terms.append(Season.along(timeline, cycle, size, _SHARP_SHAPE, np.inf, shared=True))
    return terms


def _walk_rate(values: Floats, rows: int) -> float:
    """Return the largest variance for each row that the variogram allows a random walk.

    Chance often halves the variogram at long lags, where it rests on few independent steps.
    """
    lags = np.unique(np.geomspace(1, max(rows // 8, 1), 8).astype(int))
    rates = np.array([np.var(values[lag:] - values[:-lag]) / lag for lag in lags])
    return float(np.min(rates * np.exp(_WALK * np.sqrt(lags / rows))))


def _correlation_length(values: Floats, most: int) -> float:
    """Return the lag at which the autocorrelation has fallen to 1/e of that at lag 1."""
    lags = np.unique(np.geomspace(1, max(most // 8, 2), 20).astype(int))
    values = values[:200_000]
    products = np.array([values[lag:] @ values[:-lag] for lag in lags.clip(1, len(values) - 1)])
    return float(lags[np.argmax(np.append(products[:-1] < products[0] / np.e, True))])


def _pruned(kernel: Kernel, variance: float, rows: float) -> Kernel:
    """Leave out the harmonics that the rows could hardly tell from noise of this variance.

    One of variance a, seen in m rows before it drifts, lowers the squared error by about
    a² / (a + 2 · variance / m).
    """
    seasons = [term for term in kernel.terms if isinstance(term, Season)]
    if not seasons:
        return kernel
    gains = []
    for term in seasons:
        timeline = term.timeline
        seen = rows * (
            len(timeline.sensors) if term.shared else min(2 * term.range / timeline.span, 1)
        )
        gains.append(term.spectrum**2 / (term.spectrum + 2 * variance / seen))
    ranked = np.sort(np.concatenate(gains))
    count = max(
        np.searchsorted(np.cumsum(ranked), _OMITTED * variance), len(ranked) - _MOST_STATES // 2
    )
    least, each = ranked[count - 1] if count else -1, iter(gains)
    terms = []
    for term in kernel.terms:
        if not isinstance(term, Season):
            terms.append(term)
        elif (kept := next(each) > least).any():
            terms.append(term.only(kept))
    return replace(kernel, terms=tuple(terms))
