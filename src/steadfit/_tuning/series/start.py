"""A high-breakdown start for a series: a Hampel filter on what its seasons and columns leave."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block
from steadfit._data.rows.canonical import Sample
from steadfit._linalg.backend import Floats, Indices, Mask
from steadfit._linalg.quantiles import group_medians
from steadfit._model.calendar import YEAR, Cycle
from steadfit._model.terms.event import Event
from steadfit._model.terms.level import Level
from steadfit._model.terms.temporal import TemporalTerm
from steadfit._model.timeline import Timeline
from steadfit._model.transform import TargetTransform
from steadfit._tuning.series.changes import bursts, excursions, jumps, stuck_runs
from steadfit._tuning.series.detection import Series
from steadfit._tuning.series.events import find_events
from steadfit._tuning.series.profiles import WINDOW, AdditiveFit, profile, running_median, typical
from steadfit._tuning.series.timelines import with_amplitudes
from steadfit._tuning.start import Start

_SCALE_WINDOW, _WIDE_WINDOW = 31, 25  # rows
_MANY, _CLUSTERED = 0.12, 1.35  # a share of the rows, and their adjacent pairs over those of chance
_LOW_QUANTILE, _MEDIAN_OVER_LOW = 0.15, 3.6  # of Gaussian steps' sizes
_AGREEMENT = 4.0  # median absolute steps between rows: 3.8 deviations of white noise
_LOG_GAIN, _ROW_GAIN = 0.03, 0.5  # in log density: the mean that log y needs, and any row's most
_COMPARED_ROWS = 20_000
_FAR = 1e6


class SeriesStart(NamedTuple):
    """`start` and `faults` are for all the sample's rows. Sizes are in working units."""

    series: Series
    start: Start
    faults: Mask
    """The rows of stuck runs and dropouts."""
    order: Indices
    """The others that have a time and are no copies, in the timeline's order."""
    terms: list[TemporalTerm]
    """For the levels and the events."""
    season_variances: list[float]
    remainder: Floats
    """Of the ordered rows, without all of those, wrong values and the other columns' effects."""


def series_start(
    sample: Sample,
    columns: tuple[Column, ...],
    series: Series,
    may_transform: bool,
    intercept: bool,
) -> SeriesStart:
    rows, timeline = sample.rows, series.timeline
    order, faults = timeline.order(sample.independent.x), np.zeros(len(rows.y), dtype=bool)
    faults[order] = stuck_runs(series, rows.x[order], rows.y[order])
    order = order[~faults[order]]
    X, y = rows.x[order], rows.y[order]
    sensor, g = timeline.sensor(X), _transform(y, may_transform)
    z = g(y).clip(-_FAR, _FAR)
    if len(timeline.sensors) > 1:  # a transform changes their sizes
        series = series._replace(timeline=(timeline := with_amplitudes(timeline, sensor, z)))
    amplitude = timeline.amplitudes[sensor]

    explained, levels = _static_part(timeline, columns, Block(X, z, z), np.argsort(order))
    left, events, variances = _without_seasons(series, columns, X, (z - explained) / amplitude)
    local, inliers, step = _hampel(left, WINDOW)
    if _scattered_errors(left[:_COMPARED_ROWS]).any() and (wrong := _scattered_errors(left)).any():
        # So many wrong values have bent the seasons and the scale, so those are taken again.
        mended = np.where(wrong, z - (left - running_median(left, _WIDE_WINDOW)) * amplitude, z)
        left, events, variances = _without_seasons(
            series, columns, X, (mended - explained) / amplitude
        )
        local, inliers, step = _hampel(left, _WIDE_WINDOW)
        left, inliers = left + (z - mended) / amplitude, inliers & ~wrong
    if (garbage := bursts(left, sensor)).any():
        sound = np.flatnonzero(~garbage)
        local[garbage] = np.interp(np.flatnonzero(garbage), sound, left[sound])
    cleaned = np.where(inliers & ~garbage, left, local)

    places = timeline.places(X)
    at, sizes = jumps(cleaned, sensor, np.diff(places.imag, prepend=0) / timeline.step)
    brief, lasting = excursions(z, cleaned, sensor, at, sizes)
    brief |= garbage
    faults[order[brief]], at, sizes = True, at[lasting], sizes[lasting]
    remainder = cleaned - np.cumsum(np.bincount(at, sizes, len(z)))

    valid, fitted = np.zeros(len(rows.y), dtype=bool), np.full(len(rows.y), g.centre)
    valid[order], fitted[order] = inliers & ~brief, g.inverse(z - (left - local) * amplitude)
    start, unit = _standardised(g, rows.y, valid, fitted, step, intercept)
    terms: list[TemporalTerm] = [replace(term, size=term.size / unit**2) for term in events]
    if len(levels) or len(at):
        breaks = (places[at - 1] + places[at]) / 2
        terms.append(Level.along(timeline, levels / unit, breaks, sizes * amplitude[at] / unit))
    variances = [variance / unit**2 for variance in variances]
    return SeriesStart(
        series, start, faults, order[~brief], terms, variances, remainder[~brief] / unit
    )


def _hampel(values: Floats, window: int) -> tuple[Floats, Mask, float]:
    """Return the running median, which rows agree with it, and the usual step between rows."""
    local, steps = running_median(values, window), np.abs(np.diff(values, prepend=values[0]))
    scale = running_median(steps, _SCALE_WINDOW).clip(step := typical(steps))
    return local, np.abs(values - local) <= _AGREEMENT * scale, step


def _scattered_errors(values: Floats) -> Mask:
    """Mark the wrong values if they are many and fall at random, as no stormy stretch's do."""
    bound = _AGREEMENT * _MEDIAN_OVER_LOW * typical(np.diff(values), _LOW_QUANTILE)
    far = np.abs(values - running_median(values, _WIDE_WINDOW)) > bound
    return far & (
        _MANY < far.mean() < 0.5 and np.mean(far[1:] & far[:-1]) < _CLUSTERED * far.mean() ** 2
    )


def _transform(y: Floats, may_transform: bool) -> TargetTransform:
    """Return log y if consecutive rows differ by factors rather than amounts, or else plain y."""
    some = np.arange(1, len(y), -(-len(y) // _COMPARED_ROWS))
    middle = float(np.median(y[some]))
    plain = TargetTransform(middle, typical(y[some] - middle) or 1.0)
    if not may_transform:
        return plain
    local = running_median(y, WINDOW)[some]
    log = TargetTransform.logarithmic(local) if (np.sign(local) * middle > 0).all() else None
    if log is None:
        return plain

    def log_densities(g: TargetTransform) -> Floats:
        """Of the steps between rows, if they are Cauchy."""
        sizes = np.abs(g(y[some]) - g(y[some - 1])).clip(0, _FAR)
        scale = typical(sizes) + 1e-100
        jacobian = g.derivative(local) / g.unit
        return np.log(jacobian / scale) - np.log1p((sizes / scale) ** 2)

    gains = np.clip(log_densities(log) - log_densities(plain), -_ROW_GAIN, _ROW_GAIN)
    return log if gains.mean() > _LOG_GAIN else plain


def _static_part(
    timeline: Timeline, columns: tuple[Column, ...], rows: Block, shuffle: Indices
) -> tuple[Floats, Floats]:
    """Return the other columns' effects with each sensor's level, and those levels if several."""
    effects = np.zeros(len(rows.y))
    if timeline.has_covariates(rows.x):
        effects = AdditiveFit(rows.take(shuffle), columns)(rows.x, without=timeline.column)
    if len(timeline.sensors) == 1:
        return effects, np.zeros(0)
    sensor = timeline.sensor(rows.x)
    filled, levels = group_medians(sensor, rows.y - effects)
    return effects + levels[np.searchsorted(filled, sensor)], levels - levels.mean()


def _without_seasons(
    series: Series, columns: tuple[Column, ...], X: Floats, y: Floats
) -> tuple[Floats, list[Event], list[float]]:
    """Subtract each cycle's events and then its profile. Also return those terms and variances."""
    timeline, events, variances = series.timeline, list[Event](), []
    cycles, column = set(series.cycles), columns[series.timeline.column]
    if series.seasonal and column.kind == "date":  # holidays need no yearly season
        cycles.add(Cycle(timeline.column, YEAR, timeline.origin, column.zone))
    for cycle in sorted(cycles, key=lambda cycle: cycle.length):
        found, effect = find_events(timeline, cycle, X, y)
        events, y = events + found, y - effect
        if cycle in series.cycles:
            season = profile(timeline, cycle, X, y)
            y -= season
            variances.append(float(season.var()))
    return y, events, variances


def _standardised(
    g: TargetTransform, y: Floats, valid: Mask, fitted: Floats, step: float, intercept: bool
) -> tuple[Start, float]:
    """Return the start whose transform gives the valid rows a spread of 1, and its unit in g's."""
    if g.curvature:
        start = Start(valid, fitted, TargetTransform.logarithmic(y[valid]) or g, 0.0)
        unit = start.transform.curvature / g.curvature
    else:
        start = Start.of(y, valid, fitted, step * g.unit, intercept)
        unit = start.transform.unit / g.unit
    return start._replace(variance=(step / unit) ** 2 / 2), unit
