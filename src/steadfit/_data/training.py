"""Checking the training data, and turning it into rows."""

from functools import partial
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np

from steadfit._data import censoring, lazy
from steadfit._data import columns as cols
from steadfit._data.columns import Column
from steadfit._data.containers import header, is_dask, is_lazy, refuse_bad_weights, values_of
from steadfit._data.pairing import paired
from steadfit._data.rows.base import Block, Rows
from steadfit._linalg.backend import Floats, namespace, to_numpy


class Limits(NamedTuple):
    """The targets that stand for anything below them, and those for anything above."""

    below: tuple[float, ...] = ()
    above: tuple[float, ...] = ()

    def including(self, y: Floats, sides: Floats) -> "Limits":
        """Return the limits with those of these targets, whose sides are −1, 0 or 1."""
        below, above = (np.union1d(self[side > 0], y[sides == side]) for side in (-1, 1))
        return Limits(tuple(below.tolist()), tuple(above.tolist()))

    def sides(self, y: Floats) -> Floats:
        return np.isin(y, self.above).astype(float) - np.isin(y, self.below)

    def as_recorded(self, y: Floats, prediction: Floats) -> Floats:
        """Return the predictions, with the target itself where they agree with a censored one."""
        return np.where(self.sides(y) * np.sign(prediction - y) > 0, y, prediction)


class Targets(NamedTuple):
    """A y without text, and the limits of each output. It may be passed wherever a y is."""

    values: Any
    limits: tuple[Limits, ...] = ()
    """Empty if no output has any."""

    @classmethod
    def of(cls, y: Any) -> Self:
        if isinstance(y, cls):
            return y
        if (found := censoring.read_text(y)) is None:
            return cls(y)
        values, sides = (np.atleast_2d(each.T) for each in found)
        return cls(found[0], tuple(map(Limits().including, values, sides)))

    def limits_of(self, output: int) -> Limits:
        return self.limits[output] if output < len(self.limits) else Limits()


class Training(NamedTuple):
    """Rows whose target always has a column for each output."""

    rows: Rows
    columns: tuple[Column, ...]
    outputs: tuple[str, ...]
    flat: bool
    """Whether y came as a single vector."""
    ordered: bool
    """Whether X gives its rows in this order each time, so that a position names a row."""
    limits: tuple[Limits, ...]


def training(
    table: Any, y: Any, weight: Any, columns: tuple[Column, ...] | None = None
) -> Training:
    """Read the result of `table_of` with its target and weights, by these columns or its own."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    given, targets = y, Targets.of(y)
    y = targets.values
    y = y if is_lazy(y) or hasattr(y, "shape") else values_of(y, "y")
    like_y = header(y) if is_lazy(y) else given if hasattr(given, "shape") else y
    outputs, columns = _output_names(like_y), columns or _columns(table)
    rows, ordered = paired(table, columns, y, weight)
    sizes = rows.each(Block.length)
    if not (sum(sizes) and columns):
        raise ValueError(
            f"X has {sum(sizes)} rows and {len(columns)} columns; it needs at least one of each."
        )
    rows.each(partial(_refuse_bad_values, columns, outputs), np.cumsum([0, *sizes[:-1]]).tolist())
    limits = tuple(map(targets.limits_of, range(len(outputs))))
    return Training(rows, columns, outputs, len(like_y.shape) == 1, ordered, limits)


def _columns(table: Any) -> tuple[Column, ...]:
    if not cols.is_frame(header(table)):
        return cols.unnamed(table.shape[1], cols.kind_of(table))
    if not is_dask(table):
        return cols.learn(map(cols.survey, lazy.batches(table) if is_lazy(table) else [table]))
    from steadfit._data.rows import dask

    return cols.learn(dask.compute(dask.apply(cols.survey, dask.partitions(table)["X"])))


def _output_names(y: Any) -> tuple[str, ...]:
    if hasattr(type(y), "column_names"):  # the `columns` of Arrow are the data themselves
        return tuple(y.column_names)
    if hasattr(y, "columns"):
        return tuple(map(str, y.columns))
    if len(y.shape) == 2:
        return tuple(f"y{index}" for index in range(y.shape[1]))
    return (str(y.name or "y") if nw.dependencies.is_into_series(y) else "y",)


def _refuse_bad_values(
    columns: tuple[Column, ...], outputs: tuple[str, ...], part: Block, first_row: int
) -> None:
    xp = namespace(part.y)
    cols.refuse_infinity(part.x, columns, first_row)
    bad = xp.isinf(part.y) if len(outputs) > 1 else ~xp.isfinite(part.y)
    if xp.any(bad):
        row, output = np.argwhere(to_numpy(bad))[0]
        value = "NaN" if xp.isnan(part.y[row, output]) else "infinity"
        raise ValueError(
            f"The target {outputs[output]!r} holds {value} in row {first_row + row} "
            "(counting from 0). Drop that row, or give it any finite value and a weight of 0."
        )
    refuse_bad_weights(part.weight, first_row)
