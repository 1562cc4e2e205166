"""Whether a table is a time series, and if so along which column and for which sensors.

It is one if, after the other columns' effects, the target has a period along a column or remembers
its past. Any date may be a time, and so may an evenly spaced number or a number of a narrow table.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import trim_mean

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Floats, Indices
from steadfit._model.calendar import Cycle, duration
from steadfit._model.timeline import Timeline, sensor_keys
from steadfit._text import number
from steadfit._tuning.screening import normal_scores
from steadfit._tuning.series.periods import cycle_of, find_cycles
from steadfit._tuning.series.profiles import AdditiveFit, group_medians, typical, winsorised

_LEAST_TIMES, _NARROW_TABLE = 20, 3
_ON_LATTICE, _LATTICE_SLACK, _LEAST_FILL = (
    0.8,
    0.04,
    0.25,
)  # shares of gaps, of a step, of a lattice
_TRIMMED = 0.02  # of the times at each end, which may be wild
_SENSOR_ROWS, _SENSOR_GAIN = 8, 0.85  # a sensor's least rows, and the factor on its rows' steps
_EQUAL_AMPLITUDES = 4.0  # standard errors within which sensors share an amplitude
_SIGNIFICANT, _NOTABLE = 3.3, 0.2  # a z-score, and a correlation
# Second differences grow by 1 to 1.4 as their lag doubles under short memory, by 1 under white
# noise, and by 4 along a smooth curve.
_ROUGH = 1.12, 1.6
_CENTRES, _DETAIL, _VISIBLE = 2000, 1.5, 0.02  # what a kernel's centres resolve, and what is finer
_TESTED_ROWS, _LEAST_STEPS = 100_000, 1.9  # the steps are in a period
_REPEATED = 0.1  # a number that repeats more often than this within a sensor counts no steps
_UNLIKELY = 0.02  # the prior odds of a period in such a number, beside other columns
_ANGLE_CYCLES = 2.0  # a number that spans no more of its period is an angle


class Series(NamedTuple):
    timeline: Timeline
    cycles: tuple[Cycle, ...]
    seasonal: bool
    """Whether anything may recur, as holidays do."""


Periods = Mapping[int, tuple[float, ...]] | None
"""For some columns the periods that the user gave, or None to find them."""


def has_clock(X: Floats, columns: tuple[Column, ...], count: int) -> bool:
    return any(map(_is_clock, X.T, columns, [count] * len(columns)))


def _is_clock(values: Floats, column: Column, count: int) -> bool:
    """Whether a sample of `count` rows may be of a date, or of a number that counts steps."""
    distinct = np.unique(values[~np.isnan(values)])
    if column.kind != "number" or len(distinct) < _LEAST_TIMES:
        return column.kind == "date"
    step = float(np.quantile(gaps := np.diff(distinct), 0.01, method="lower"))
    dense = len(values) / 2 <= np.ptp(distinct) / step <= count / _LEAST_FILL
    return bool(dense) and _on_lattice(gaps, step)


def _is_angle(values: Floats, column: Column, lengths: tuple[float, ...]) -> bool:
    known = values[~np.isnan(values)]
    span = np.ptp(np.quantile(known, [_TRIMMED, 1 - _TRIMMED])) if len(known) else 0
    return column.kind != "date" and span <= _ANGLE_CYCLES * min(lengths)


def find_series(rows: Block, columns: tuple[Column, ...], periods: Periods) -> Series | None:
    """The rows are in random order."""
    numbers = [index for index, column in enumerate(columns) if column.kind != "category"]
    candidates = [at for at, lengths in (periods or {}).items() if lengths]
    angles = [at for at in candidates if _is_angle(rows.x[:, at], columns[at], (periods or {})[at])]
    candidates, numbers = (
        [at for at in each if at not in angles] for each in (candidates, numbers)
    )
    given = bool(candidates)
    counts = {index: _distinct(rows.x[:, index]) for index in candidates or numbers}
    if not given:
        most = max(len(column.levels) for column in columns) or _SENSOR_ROWS
        candidates = [
            index
            for index in numbers
            if counts[index] >= _LEAST_TIMES
            and (
                columns[index].kind == "date"
                or len(numbers) <= _NARROW_TABLE
                or _is_regular(rows.x[:, index], len(rows.y) / (2 * most))
            )
        ]
    candidates = [index for index in candidates if counts[index] > 2]
    if not candidates:
        return None
    rows = rows._replace(y=winsorised(rows.y))
    fit = AdditiveFit(rows, columns)
    for index in sorted(candidates, key=lambda at: (columns[at].kind != "date", -counts[at])):
        column, partial = columns[index], rows.y - fit(rows.x, without=index)
        timeline = _with_sensors(_timeline(index, rows.x[:, index]), rows.x, partial, columns)
        order = timeline.order(rows.x)
        X, sensor = rows.x[order], timeline.sensor(rows.x)[order]
        partial = partial[order] - group_medians(sensor, partial[order])[1][sensor]
        timeline = replace(timeline, amplitudes=_amplitudes(sensor, partial))
        partial /= timeline.amplitudes[sensor]
        alone = not timeline.has_covariates(X)
        is_clock = timeline.regular and np.mean(np.diff(timeline.places(X)) == 0) < _REPEATED
        if periods is None:
            likely = alone or is_clock or column.kind == "date"
            cycles = find_cycles(timeline, column, X, partial, 1 if likely else _UNLIKELY)
        else:
            cycles = tuple(cycle_of(timeline, column, p) for p in sorted(periods.get(index, ())))
            _refuse_aliased(timeline, column, cycles)
        if cycles:
            return Series(timeline, cycles, True)
        if column.kind == "date":
            # Beside other columns, the usual model does well with a smooth effect of the date.
            remembers = _is_correlated(partial if alone else rows.y[order] - fit(X))
        else:
            remembers = is_clock and _is_rough(partial, _SIGNIFICANT + (not alone))
        if remembers:
            return Series(timeline, (), periods is None)
    return None


def _refuse_aliased(timeline: Timeline, column: Column, cycles: tuple[Cycle, ...]) -> None:
    if cycles and timeline.regular and cycles[0].length < _LEAST_STEPS * timeline.step:
        spelled = duration if column.kind == "date" else number
        raise ValueError(
            f"periods gives {column.name!r} a period of {spelled(cycles[0].length)}, but its rows "
            f"are {spelled(timeline.step)} apart. A period must be at least two such steps."
        )


def _distinct(values: Floats) -> int:
    some = values[:_TESTED_ROWS]
    return len(np.unique(some[~np.isnan(some)]))


def _is_regular(values: Floats, least: float) -> bool:
    distinct = np.unique(values[~np.isnan(values)])
    return len(distinct) >= least and _spacing(np.diff(distinct))[1]


def _on_lattice(gaps: Floats, step: float) -> bool:
    steps = gaps[:_TESTED_ROWS].clip(0, 1e9 * step) / step
    return bool(
        np.mean(np.abs(steps - np.maximum(steps.round(), 1)) < _LATTICE_SLACK) > _ON_LATTICE
    )


def _spacing(gaps: Floats) -> tuple[float, bool]:
    """Return the usual step, and whether the gaps are multiples of it."""
    median, short = np.quantile(gaps, [0.5, 0.1], method="lower").tolist()
    for step in (median, short):
        if step >= _LEAST_FILL * median and _on_lattice(gaps, step):
            single = gaps[np.abs(gaps / step - 1) < 3 * _LATTICE_SLACK]
            return float(single.mean()) if np.ptp(single) else step, True
    return median, False


def _timeline(column: int, values: Floats) -> Timeline:
    distinct = np.unique(values[~np.isnan(values)].clip(-1e50, 1e50))
    step, regular = _spacing(np.diff(distinct))
    low, high = np.quantile(distinct, [_TRIMMED, 1 - _TRIMMED], method="nearest")
    bulk = distinct[np.abs(distinct - (low + high) / 2) <= 0.75 * (high - low)]
    return Timeline(column, float(bulk[0]), step, float(np.ptp(bulk)) + step, regular)


def _with_sensors(plain: Timeline, X: Floats, y: Floats, columns: tuple[Column, ...]) -> Timeline:
    """Add columns of labels for as long as consecutive rows of one label are more alike."""
    if len(columns) == 1:
        return plain
    order = plain.order(X)
    sample, some = X[:_TESTED_ROWS], order[len(order) // 2 :][:_TESTED_ROWS]
    some = order if len(order) <= 2 * _TESTED_ROWS else some
    free = [
        index
        for index, column in enumerate(columns)
        if index != plain.column
        and column.kind != "date"
        and not (np.nan_to_num(sample[:, index]) % 1).any()
        and 1 < _distinct(sample[:, index]) <= len(X) / _SENSOR_ROWS
    ]

    def roughness(chosen: list[int]) -> float:
        keys = sensor_keys(X[some][:, chosen])
        if len(np.unique(keys)) > len(some) / _SENSOR_ROWS:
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


def _amplitudes(sensor: Indices, y: Floats) -> Floats:
    """Return each sensor's typical step over that of all, shrunk to 1 where chance explains it."""
    if not sensor[-1]:
        return np.ones(1)
    steps = np.abs(np.diff(y, prepend=y[0]))
    ratios = np.log(group_medians(sensor, steps)[1].clip(1e-3 * typical(steps) + 1e-300))
    ratios -= np.median(ratios)
    distinct = np.abs(ratios) > _EQUAL_AMPLITUDES * 1.5 / np.sqrt(np.bincount(sensor))
    return np.exp(ratios * distinct)


def _is_correlated(residual: Floats) -> bool:
    scores = normal_scores(residual[:_TESTED_ROWS])
    correlation = float(np.mean(scores[1:] * scores[:-1]))
    return correlation > max(_NOTABLE, _SIGNIFICANT / len(scores) ** 0.5)


def _is_rough(y: Floats, deviations: float) -> bool:
    """Whether y has short memory, or more detail than a kernel's centres can hold."""

    def size(lag: int) -> float:
        second = np.abs(y[2 * lag :] - 2 * y[lag:-lag] + y[: -2 * lag])
        second = np.sort(second[:: len(y) // _TESTED_ROWS + 1])
        return float(second[: round(0.8 * len(second))].mean()) + 1e-9

    one, two, four = map(size, (1, 2, 4))
    least = max(_ROUGH[0], np.exp(deviations / len(y) ** 0.5))
    if two > least * one and four < _ROUGH[1] * two:
        return True
    lag = len(y) // _CENTRES
    return lag > 4 and size(lag) > max(_DETAIL * one, _VISIBLE)
