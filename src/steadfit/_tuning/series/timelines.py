"""Reading a timeline off a column: its step, its span and its sensors."""

from dataclasses import replace

import numpy as np
from scipy.stats import trim_mean

from steadfit._data.columns import Column
from steadfit._linalg.backend import Floats, Indices
from steadfit._linalg.quantiles import group_medians
from steadfit._model.timeline import Timeline, sensor_keys
from steadfit._tuning.series.profiles import typical

LEAST_TIMES, SENSOR_ROWS, TESTED_ROWS = 20, 8, 100_000
# Times are regular if this share of their gaps lie this near a whole number of steps, and the
# median gap is no more than so many steps.
_ON_LATTICE, _LATTICE_SLACK, _SPARSEST = 0.8, 0.04, 4
_TRIMMED, _BULK = 0.02, 0.75  # times further than 0.75 trimmed ranges from the middle are wild
_SENSOR_GAIN = 0.85  # the factor on the steps between rows that shows a column to name sensors
_EQUAL_AMPLITUDES = 6.0  # over √rows: sensors whose log amplitudes differ by less share one
_LEAST_AMPLITUDE = 1e-3


def timeline_of(
    index: int, X: Floats, y: Floats, columns: tuple[Column, ...]
) -> tuple[Timeline, Indices, Floats]:
    """Also return its order, and y in that order, centred and scaled for each sensor."""
    timeline = _with_sensors(_plain(index, X[:, index]), X, y, columns)
    order = timeline.order(X)
    sensor = timeline.sensor(X)[order]
    if not sensor[-1]:
        return timeline, order, y[order]
    y = y[order] - group_medians(sensor, y[order])[1][sensor]
    timeline = with_amplitudes(timeline, sensor, y)
    return timeline, order, y / timeline.amplitudes[sensor]


def with_amplitudes(timeline: Timeline, sensor: Indices, y: Floats) -> Timeline:
    """Give each sensor its median step between ordered rows, over that of the median sensor."""
    steps = np.abs(np.diff(y, prepend=y[0]))
    filled, medians = group_medians(sensor, steps)
    sizes = np.log(medians.clip(_LEAST_AMPLITUDE * typical(steps) + 1e-300))
    sizes -= np.quantile(sizes, 0.5, method="higher")
    distinct = np.abs(sizes) > _EQUAL_AMPLITUDES / np.sqrt(np.bincount(sensor)[filled])
    logs = np.bincount(filled, sizes * distinct, len(timeline.sensors))
    return replace(timeline, amplitudes=np.exp(logs))


def is_clock(values: Floats, column: Column, count: int) -> bool:
    """Whether a sample of `count` rows may be of a date, or of a number that counts steps."""
    distinct = np.unique(values[~np.isnan(values)])
    if column.kind != "number" or len(distinct) < LEAST_TIMES:
        return column.kind == "date"
    step = float(np.quantile(gaps := np.diff(distinct), 0.01, method="lower"))
    dense = len(values) / 2 <= np.ptp(distinct) / step <= count * _SPARSEST
    return bool(dense) and _on_lattice(gaps, step)


def count_distinct(values: Floats) -> int:
    some = values[:TESTED_ROWS]
    return len(np.unique(some[~np.isnan(some)]))


def is_regular(values: Floats, least: float) -> bool:
    distinct = np.unique(values[~np.isnan(values)])
    return len(distinct) >= least and _spacing(np.diff(distinct))[1]


def _on_lattice(gaps: Floats, step: float) -> bool:
    steps = gaps[:TESTED_ROWS].clip(0, 1e9 * step) / step
    return bool(
        np.mean(np.abs(steps - np.maximum(steps.round(), 1)) < _LATTICE_SLACK) > _ON_LATTICE
    )


def _spacing(gaps: Floats) -> tuple[float, bool]:
    """Return the usual step, and whether the gaps are multiples of it."""
    median, short = np.quantile(gaps, [0.5, 0.1], method="lower").tolist()
    for step in (median, short):
        if step * _SPARSEST >= median and _on_lattice(gaps, step):
            single = gaps[np.abs(gaps / step - 1) < 3 * _LATTICE_SLACK]
            return float(single.mean()) if np.ptp(single) else step, True
    return median, False


def _plain(column: int, values: Floats) -> Timeline:
    distinct = np.unique(values[~np.isnan(values)].clip(-1e50, 1e50))
    step, regular = _spacing(np.diff(distinct))
    low, high = np.quantile(distinct, [_TRIMMED, 1 - _TRIMMED], method="nearest")
    bulk = distinct[np.abs(distinct - (low + high) / 2) <= _BULK * (high - low)]
    return Timeline(column, float(bulk[0]), step, float(np.ptp(bulk)) + step, regular)


def _with_sensors(plain: Timeline, X: Floats, y: Floats, columns: tuple[Column, ...]) -> Timeline:
    """Add columns of labels for as long as consecutive rows of one label are more alike."""
    if len(columns) == 1:
        return plain
    order = plain.order(X)
    sample, some = X[:TESTED_ROWS], order[len(order) // 2 :][:TESTED_ROWS]
    some = order if len(order) <= 2 * TESTED_ROWS else some
    free = [
        index
        for index, column in enumerate(columns)
        if index != plain.column
        and column.kind != "date"
        and not (np.nan_to_num(sample[:, index]) % 1).any()
        and 1 < count_distinct(sample[:, index]) <= len(X) / SENSOR_ROWS
    ]

    def roughness(chosen: list[int]) -> float:
        keys = sensor_keys(X[some][:, chosen])
        if len(np.unique(keys)) > len(some) / SENSOR_ROWS:
            return np.inf
        steps = np.abs(np.diff(y[some][np.argsort(keys, kind="stable")]))
        return float(trim_mean(steps, 0.1))

    chosen: list[int] = []
    while free:
        best = min(free, key=lambda index: roughness([*chosen, index]))
        if not roughness([*chosen, best]) < _SENSOR_GAIN * roughness(chosen):
            break
        chosen.append(best)
        free.remove(best)
    if not chosen:
        return plain
    keys = np.unique(sensor_keys(X[order][:, chosen]))
    timeline = replace(plain, sensor_columns=np.array(chosen), sensors=keys)
    gaps = np.diff(timeline.places(X[timeline.order(X)]))
    gaps = gaps.imag[(gaps.real == 0) & (gaps.imag > 0)]
    if not len(gaps):
        return plain
    step, regular = _spacing(gaps)
    return replace(timeline, step=step, regular=regular and plain.regular)
