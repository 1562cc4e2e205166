"""The specification for a series: the usual terms of the other columns, and those along time."""

from collections.abc import Callable

import numpy as np

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block
from steadfit._data.rows.canonical import Sample
from steadfit._model.calendar import Cycle, angle_columns
from steadfit._model.layout import Layout, hidden, lay_out
from steadfit._model.recording import Recording
from steadfit._model.spec import ModelSpec
from steadfit._model.terms.base import BasisTerm, Term
from steadfit._model.terms.season import Season
from steadfit._options import Options, given_periods
from steadfit._tuning.blocks import TuningRows
from steadfit._tuning.default import first_columns, noise_family, segments_for, specification
from steadfit._tuning.patches import PatchSearch
from steadfit._tuning.selection import usual_terms
from steadfit._tuning.series.detection import Series
from steadfit._tuning.series.patches import patches
from steadfit._tuning.series.pruning import pruned
from steadfit._tuning.series.start import SeriesStart, series_start
from steadfit._tuning.series.variogram import memory_terms

_NAMED_SENSORS = 30  # with more, the other columns' effects are the same for all
_LAID_OUT_ROWS, _LEAST_COLUMNS = 10_000, 4  # fewer columns get no more knots, as each is a state
_MEASURABLE = 0.04  # the least noise, over the fit's variance; a patch's is above the whole series'
_RADIUS = 1.0  # spreads of the other columns over which the curve may change
_LEAST_SHARE = 1e-3  # of the noise's variance, with which any term starts
# Initial values of the seasons: ranges in cycles and in spans, and κ, p and ε.
_DRIFT_RANGE, _LASTING_RANGE = 3.0, 3.0
_SHARP_SHAPE, _SMOOTH_SHAPE, _DRIFT_SHARE = (1.5, 1.5, 1e-3), (1.5, 2.0, 0.0), 0.1


def tune_series(
    options: Options,
    sample: Sample,
    columns: tuple[Column, ...],
    recording: Recording,
    series: Series,
    cycles: tuple[Cycle, ...],
    on_round: Callable[[], bool],
) -> tuple[ModelSpec, SeriesStart]:
    family = noise_family(options)._replace(measurable=_MEASURABLE)
    may_transform = family.transform and not len(recording.ties)
    found = series_start(sample, columns, series, may_transform, options.fit_intercept)
    series, timeline = found.series, found.series.timeline
    blocks = patches(series, timeline.places(sample.rows.x)[found.order], options.seed)
    chosen, ends = found.order[np.concatenate(blocks)], np.cumsum([*map(len, blocks)])
    rows, start = sample.rows.take(chosen), found.start
    start = start._replace(inliers=start.inliers[chosen], fitted=start.fitted[chosen])
    layout = _layout(sample.rows.take(slice(_LAID_OUT_ROWS)), columns, series, cycles)
    data = TuningRows.of(
        rows, np.split(np.arange(ends[-1]), ends[:-1]), layout, recording, timeline
    )
    terms = usual_terms(data, _RADIUS, cycles + series.cycles[:1])
    if not timeline.has_covariates(rows.x):
        terms = [term for term in terms if isinstance(term, BasisTerm)]
    terms = [term for term in terms if len(term.columns)]
    terms += _temporal_terms(series, found)
    search = PatchSearch(data, terms, start, family, options.fit_intercept)
    search.run(on_round)
    noise = search.noise()
    variance = noise.typical_variance + noise.fit_variance
    given = timeline.column in (given_periods(options, columns) or {})
    search.kernel = pruned(search.kernel, variance, len(found.order), given)
    return specification(search, options, sample, recording), found


def _layout(
    rows: Block, columns: tuple[Column, ...], series: Series, cycles: tuple[Cycle, ...]
) -> Layout:
    """Time keeps only its line."""
    X, y = rows.x, rows.y
    timeline, unseen = series.timeline, angle_columns(X, cycles)
    if len(timeline.sensors) > _NAMED_SENSORS:
        unseen += timeline.sensor_columns.tolist()
    major = first_columns(X, y, columns) & (np.arange(len(columns)) != timeline.column)
    segments = segments_for(max(int(major.sum()), _LEAST_COLUMNS), len(X))
    return lay_out(hidden(X, unseen), columns, segments, major)


def _temporal_terms(series: Series, found: SeriesStart) -> list[Term]:
    timeline, least = series.timeline, _LEAST_SHARE * found.start.variance + 1e-12
    terms: list[Term] = [*memory_terms(timeline, found.remainder, least), *found.terms]
    for cycle, variance in zip(series.cycles, found.season_variances, strict=True):
        size, lasting = variance + least, _LASTING_RANGE * timeline.span
        drift = min(_DRIFT_RANGE * cycle.length, timeline.span)
        terms.append(Season.along(timeline, cycle, size, _SHARP_SHAPE, lasting))
        terms.append(Season.along(timeline, cycle, _DRIFT_SHARE * size, _SMOOTH_SHAPE, drift))
        if len(timeline.sensors) > 1:
            terms.append(Season.along(timeline, cycle, size, _SHARP_SHAPE, np.inf, shared=True))
    return terms
