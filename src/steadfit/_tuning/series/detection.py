"""Whether a table is a time series, and if so along which column and for which sensors.

It is one if, after the other columns' effects, the target has a period along a column or remembers
its past. Any date may be a time, and so may an evenly spaced number or a number of a narrow table.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Floats
from steadfit._model.calendar import Cycle, angle_columns, duration
from steadfit._model.timeline import Timeline
from steadfit._text import number
from steadfit._tuning.screening import normal_scores
from steadfit._tuning.series.periods import LEAST_STEPS, cycle_of, find_cycles
from steadfit._tuning.series.profiles import AdditiveFit, profile, winsorised
from steadfit._tuning.series.timelines import (
    LEAST_TIMES,
    SENSOR_ROWS,
    TESTED_ROWS,
    count_distinct,
    is_regular,
    timeline_of,
)

_NARROW_TABLE, _FEW_COLUMNS, _MOST_TRIED = 3, 5, 4  # numbers, columns and candidates
_SIGNIFICANT, _NOTABLE = 3.3, 0.2  # a z-score, and a correlation
# Second differences grow by 1.1 to 1.4 as their lag doubles under short memory, by 1 under white
# noise, and by 4 along a smooth curve.
_ROUGH = 1.12, 1.6
_CENTRES, _DETAIL, _VISIBLE = 2000, 1.5, 0.02  # what a kernel's centres resolve, and what is finer
_FARTHEST = 1000  # spans in a given period, or such periods in a step of scattered times
_REPEATED = 0.1  # a number that repeats more often than this within a sensor counts no steps
_UNLIKELY = 0.02  # the prior odds of a period in such a number, beside other columns


class Series(NamedTuple):
    timeline: Timeline
    cycles: tuple[Cycle, ...]
    seasonal: bool
    """Whether anything may recur, as holidays do."""
    temporal: bool
    """Whether it needs temporal terms. A table of many columns may need only its cycles."""


Periods = Mapping[int, tuple[float, ...]] | None
"""For some columns the periods that the user gave, or None to find them."""


def find_series(rows: Block, columns: tuple[Column, ...], periods: Periods) -> Series | None:
    """The rows are in random order."""
    if not (candidates := _candidates(rows.x, columns, periods or {})):
        return None
    rows = rows._replace(y=winsorised(rows.y))
    fit = AdditiveFit(rows, columns)
    for index in candidates:
        column, partial = columns[index], rows.y - fit(rows.x, without=index)
        timeline, order, partial = timeline_of(index, rows.x, partial, columns)
        X, is_date = rows.x[order], column.kind == "date"
        alone = not timeline.has_covariates(X)
        counts = timeline.regular and np.mean(np.diff(timeline.places(X)) == 0) < _REPEATED
        automatic = periods is None or (bool(periods) and index not in periods)
        if automatic:
            odds = 1 if alone or counts or is_date else _UNLIKELY
            cycles = find_cycles(timeline, column, X, partial, odds)
        else:
            cycles = tuple(cycle_of(timeline, column, p) for p in (periods or {}).get(index, ()))
            _refuse_unseen(timeline, column, cycles)
        if not (is_date or cycles):
            remembers = counts and _is_rough(partial, _SIGNIFICANT + (not alone))
        elif len(columns) - len(timeline.sensor_columns) > _FEW_COLUMNS or not (cycles or alone):
            # Beside other columns, the usual model does well with a smooth effect of the time.
            residual = rows.y[order] - fit(X)
            for cycle in cycles:
                residual -= profile(timeline, cycle, X, residual)
            remembers = (is_date or counts) and _is_correlated(residual)
        else:
            remembers = bool(cycles) or _is_correlated(partial)
        if cycles or remembers:
            return Series(timeline, cycles, automatic or bool(cycles), bool(remembers))
    return None


def _candidates(
    X: Floats, columns: tuple[Column, ...], periods: Mapping[int, tuple[float, ...]]
) -> list[int]:
    """Return the columns that may be the time: dates first, then those of most values."""
    given = [Cycle(index, lengths[-1]) for index, lengths in periods.items() if lengths]
    angles = [index for index in angle_columns(X, given) if columns[index].kind != "date"]
    numbers = [
        at for at, each in enumerate(columns) if each.kind != "category" and at not in angles
    ]
    counts = {index: count_distinct(X[:, index]) for index in numbers}
    found = [cycle.column for cycle in given if counts.get(cycle.column, 0) > 2]
    sensors = max(len(column.levels) for column in columns) or SENSOR_ROWS
    found = found or [
        index
        for index in numbers
        if counts[index] >= LEAST_TIMES
        and (
            columns[index].kind == "date"
            or len(numbers) <= _NARROW_TABLE
            or is_regular(X[:, index], len(X) / (2 * sensors))
        )
    ]
    return sorted(found, key=lambda at: (columns[at].kind != "date", -counts[at]))[:_MOST_TRIED]


def _refuse_unseen(timeline: Timeline, column: Column, cycles: tuple[Cycle, ...]) -> None:
    spelled = duration if column.kind == "date" else number
    least = timeline.step * (LEAST_STEPS if timeline.regular else 1 / _FARTHEST)
    for length in (cycle.length for cycle in cycles):
        if not least <= length <= _FARTHEST * timeline.span:
            raise ValueError(
                f"periods gives {column.name!r} a period of {spelled(length)}, which its rows "
                f"cannot show: they are {spelled(timeline.step)} apart and span "
                f"{spelled(timeline.span)}. Check its units, and make it at least two such steps."
            )


def _is_correlated(residual: Floats) -> bool:
    scores = normal_scores(residual[:TESTED_ROWS])
    correlation = float(np.mean(scores[1:] * scores[:-1]))
    return correlation > max(_NOTABLE, _SIGNIFICANT / len(scores) ** 0.5)


def _is_rough(y: Floats, deviations: float) -> bool:
    """Whether y has short memory, or more detail than a kernel's centres can hold."""

    def size(lag: int) -> float:
        second = np.abs(y[2 * lag :] - 2 * y[lag:-lag] + y[: -2 * lag])
        second = np.sort(second[:: len(y) // TESTED_ROWS + 1])
        return float(second[: round(0.8 * len(second))].mean()) + 1e-9

    one, two, four = map(size, (1, 2, 4))
    least = max(_ROUGH[0], np.exp(deviations / len(y) ** 0.5))
    if two > least * one and four < _ROUGH[1] * two:
        return True
    lag = len(y) // _CENTRES
    return lag > 4 and size(lag) > max(_DETAIL * one, _VISIBLE)
