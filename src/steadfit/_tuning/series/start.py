"""A high-breakdown start for a series: a Hampel filter on what its seasons and columns leave."""

from typing import NamedTuple

import numpy as np

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Floats, Indices, Mask
from steadfit._model.calendar import DAY, WEEK
from steadfit._model.timeline import Places
from steadfit._model.transform import TargetTransform
from steadfit._tuning.series.changes import excursions, jumps, stuck_runs
from steadfit._tuning.series.detection import Series
from steadfit._tuning.series.holidays import find_holidays
from steadfit._tuning.series.profiles import (
    WINDOW,
    AdditiveFit,
    group_medians,
    profile,
    running_median,
    typical,
)
from steadfit._tuning.start import Start

_SCALE_WINDOW = 31  # rows
_AGREEMENT = 4.0  # median absolute steps between rows: 3.8 deviations of white noise
_LOG_GAIN = 0.03  # in log density for each row
_COMPARED_ROWS = 20_000
_DAILY, _HOLIDAY_WINDOW = 0.1, 21  # a step this near a day, and rows
_FAR = 1e6


class SeriesStart(NamedTuple):
    """`start` and `faults` are for all the sample's rows. The rest is in working units."""

    start: Start
    faults: Mask
    """The rows of stuck runs and dropouts."""
    order: Indices
    breaks: Places
    level_variance: float
    season_variances: list[float]
    holidays: Indices
    holiday_variance: float
    remainder: Floats
    """Of the ordered rows, without wrong values, seasons, levels and the other columns' effects."""


def series_start(
    rows: Block, columns: tuple[Column, ...], series: Series, may_transform: bool, intercept: bool
) -> SeriesStart:
    timeline, order = series.timeline, series.timeline.order(rows.x)
    places = timeline.places(rows.x[order])
    faults = np.zeros(len(rows.y), dtype=bool)
    faults[order] = stuck_runs(rows.y[order], np.diff(places.real, prepend=-1) != 0)
    if faults.any():
        order, places = order[~faults[order]], places[~faults[order]]
    X, y, sensor = rows.x[order], rows.y[order], places.real.astype(np.intp)
    first, amplitude = np.diff(sensor, prepend=-1) != 0, timeline.amplitudes[sensor]
    g = _transform(y, may_transform)
    z = g(y).clip(-_FAR, _FAR)

    explained = np.zeros(len(z))
    if len(columns) > 1:
        shuffle = np.argsort(order)
        fit = AdditiveFit(Block(X, z, z).take(shuffle), columns)
        explained += fit(X, without=timeline.column)
    filled, medians = group_medians(sensor, z - explained) if sensor[-1] else ([0], np.zeros(1))
    explained += medians[np.searchsorted(filled, sensor)]
    seasons, holidays, of_holidays = [], np.zeros(0, np.intp), np.zeros(len(z))
    column = columns[timeline.column]
    is_daily = column.kind == "date" and abs(timeline.step / DAY - 1) < _DAILY and series.seasonal
    # Holidays are sought after the week's season and before the year's, which would blur them.
    for cycle in [
        *(each for each in series.cycles if each.length <= WEEK),
        None,
        *(each for each in series.cycles if each.length > WEEK),
    ]:
        left = (z - explained) / amplitude
        if cycle is not None:
            seasons.append(profile(timeline, cycle, X, left))
            explained += seasons[-1] * amplitude
        elif is_daily:
            residual = left - running_median(left, _HOLIDAY_WINDOW)
            holidays, of_holidays = find_holidays(X[:, timeline.column], column.zone, residual)
            explained += of_holidays * amplitude
    left = (z - explained) / amplitude
    local, steps = running_median(left, WINDOW), np.abs(np.diff(left, prepend=left[0]))
    step = typical(steps)
    inliers = np.abs(left - local) <= _AGREEMENT * np.maximum(
        running_median(steps, _SCALE_WINDOW), step
    )
    cleaned = np.where(inliers, left, local)

    at, sizes = jumps(cleaned, first, np.diff(places.imag, prepend=0) / timeline.step)
    brief, lasting = excursions(z, sensor, at, sizes)
    faults[order[brief]], inliers = True, inliers & ~brief
    at, sizes = at[lasting], sizes[lasting]
    shifts = np.cumsum(np.bincount(at, sizes, len(z)))

    all_inliers, fitted = np.zeros(len(rows.y), dtype=bool), np.full(len(rows.y), g.centre)
    all_inliers[order], fitted[order] = inliers, g.inverse(explained + local * amplitude)
    if g.curvature:
        final = TargetTransform.logarithmic(y[inliers]) or g
        start = Start(all_inliers, fitted, final, 0.0)
        unit = final.curvature / g.curvature
    else:
        start = Start.of(rows.y, all_inliers, fitted, step * g.unit, intercept)
        unit = start.transform.unit / g.unit
    levels = np.append(
        sizes * amplitude[at], (medians - medians.mean())[: len(medians) * (len(medians) > 1)]
    )
    return SeriesStart(
        start._replace(variance=(step / unit) ** 2 / 2),
        faults,
        order[~brief],
        (places[at - 1] + places[at]) / 2,
        float(np.mean(levels**2)) / unit**2 if len(levels) else 0.0,
        [float(season.var()) / unit**2 for season in seasons],
        holidays,
        float(of_holidays @ of_holidays / max(np.count_nonzero(of_holidays), 1)) / unit**2,
        (cleaned - shifts)[~brief] / unit,
    )


def _transform(y: Floats, may_transform: bool) -> TargetTransform:
    """Return log y if consecutive rows differ by factors rather than amounts, or else plain y."""
    some = np.arange(1, len(y), -(-len(y) // _COMPARED_ROWS))
    middle = float(np.median(y[some]))
    plain = TargetTransform(middle, typical(y[some] - middle) or 1.0)
    if not may_transform:
        return plain
    local = running_median(y, WINDOW)[some]
    log = TargetTransform.logarithmic(local) if (local * middle > 0).all() else None
    if log is None:
        return plain

    def log_density(g: TargetTransform) -> float:
        """Of the steps between rows, if they are Cauchy."""
        sizes = np.abs(g(y[some]) - g(y[some - 1])).clip(0, _FAR)
        scale = typical(sizes) + 1e-100
        jacobian = g.derivative(local) / g.unit
        return float(np.mean(np.log(jacobian / scale) - np.log1p((sizes / scale) ** 2)))

    return log if log_density(log) > log_density(plain) + _LOG_GAIN else plain
