"""Deciding, with as few rows as will do, whether a table is fitted as a series.

A series needs all its rows in memory, and any other table only a sample.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block, Rows
from steadfit._data.rows.canonical import Sample
from steadfit._linalg import memory
from steadfit._linalg.backend import namespace
from steadfit._model.calendar import Cycle
from steadfit._options import Options, given_periods
from steadfit._tuning.series.detection import Series, find_series
from steadfit._tuning.series.timelines import is_clock

_GATHERED_ROWS = 2_000_000
_ROW_BYTES, _CELL_BYTES = 500, 60  # that a series needs for each row, and for each of its cells


def route(
    rows: Rows,
    sample: Sample,
    draw: Callable[[Rows, int], Sample],
    columns: tuple[Column, ...],
    options: Options,
) -> tuple[Sample, Series | None, tuple[Cycle, ...]]:
    """Return the sample to fit, the series if there is one, and the cycles of the static terms.

    `draw` makes a sample of at most so many rows.
    """
    periods, series = given_periods(options, columns), None
    find = partial(find_series, columns=columns, periods=periods)
    if options.kernel is None and not (options.centres or options.solver == "nystrom"):
        # The rows of one clock alone are cheaper to gather than to look at twice.
        gather = len(columns) == 1 and not rows.remote and sample.count <= _GATHERED_ROWS
        gather = gather and is_clock(sample.rows.x[:, 0], columns[0], sample.count)
        if sample.complete or not gather:
            series = find(sample.independent)
        if not sample.complete:
            found = chain([series], map(find, _stretches(rows, sample, draw, columns)))
            if gather or any(each and each.temporal for each in found):
                needed = sample.count * (_ROW_BYTES + _CELL_BYTES * len(columns))
                advice = "Fit it in parts, or as a plain table with solver='nystrom'."
                memory.require(needed, f"A time series of {sample.count:,} rows", advice)
                whole = draw(rows, 2**62)
                series = find(whole.independent)
                sample = whole if series and series.temporal else sample
    cycles = tuple(
        Cycle(index, length, 0.0, columns[index].zone if columns[index].kind == "date" else None)
        for index, lengths in (periods or {}).items()
        for length in lengths
        if not (series and index == series.timeline.column)
    )
    if series and not series.temporal:
        return sample, None, series.cycles + cycles
    return sample, series, cycles


def _stretches(
    rows: Rows, sample: Sample, draw: Callable[[Rows, int], Sample], columns: tuple[Column, ...]
) -> Iterator[Block]:
    """Yield a stretch along each clock, since random rows show nothing of short memory."""
    size = len(sample.rows.y)
    for index, column in enumerate(columns):
        if is_clock(values := sample.rows.x[:, index], column, sample.count):
            levels = 0.5 + np.array([-0.4, 0.4]) * size / sample.count
            low, high = np.nanquantile(values, levels, method="nearest").tolist()
            yield draw(rows.map(partial(_between, index, low, high)), size).rows


def _between(column: int, low: float, high: float, part: Block) -> Block:
    inside = (low <= part.x[:, column]) & (part.x[:, column] <= high)
    return part._replace(weight=namespace(part.weight).where(inside, part.weight, 0.0))
