"""Checking the training data, and turning it into rows."""

from functools import partial
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from steadfit.features import columns as cols
from steadfit.features.columns import Column
from steadfit.inputs.containers import (
    batches,
    beside,
    codes_of,
    is_dask,
    is_lazy,
    spooled,
    targets_of,
    values_of,
)
from steadfit.linalg.backend import namespace, to_numpy
from steadfit.rows.arrays import ArrayRows
from steadfit.rows.base import Block, Rows


class Training(NamedTuple):
    """Rows whose target always has a column for each output."""

    rows: Rows
    columns: tuple[Column, ...]
    outputs: tuple[str, ...]
    flat: bool
    """Whether y came as a single vector."""


def training(table: Any, y: Any, weight: Any) -> Training:
    """Read the result of `table_of` with its target and weights."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = y.collect() if is_lazy(y) else y
    y = y if hasattr(y, "shape") else values_of(y, "y")
    outputs = _output_names(y)
    rows, columns = (_remote if is_dask(table) else _local)(table, y, weight)
    sizes = rows.each(Block.length)
    if not (sum(sizes) and columns):
        raise ValueError(
            f"X has {sum(sizes)} rows and {len(columns)} columns; it needs at least one of each."
        )
    rows.each(partial(_refuse_bad_values, columns, outputs), np.cumsum([0, *sizes[:-1]]).tolist())
    return Training(rows, columns, outputs, len(y.shape) == 1)


def _local(table: Any, y: Any, weight: Any) -> tuple[Rows, tuple[Column, ...]]:
    if is_lazy(table):
        columns = cols.learn(map(cols.survey, batches(table)))
        table = spooled(table, columns)
    elif cols.is_frame(table):
        columns = cols.learn([cols.survey(table)])
        table = cols.encode(table, columns)
    else:
        columns = cols.unnamed(table.shape[1])
    return ArrayRows.of(_block(cols.unnamed(len(columns)), table, y, weight)), columns


def _remote(table: Any, y: Any, weight: Any) -> tuple[Rows, tuple[Column, ...]]:
    from steadfit.rows import dask

    parts = dask.partitions(table)
    if hasattr(table, "columns"):
        columns = cols.learn(dask.compute(dask.apply(cols.survey, parts)))
    else:
        columns = cols.unnamed(table.shape[1])
    weights = (
        [weight] * len(parts)
        if weight is None or np.isscalar(weight)
        else dask.aligned(weight, table, "sample_weight")
    )
    blocks = dask.apply(partial(_block, columns), parts, dask.aligned(y, table, "y"), weights)
    return dask.DaskRows.of(blocks), columns


def _block(columns: tuple[Column, ...], table: Any, y: Any, weight: Any) -> Block:
    codes = codes_of(table, columns)
    y = targets_of(y, codes)
    if weight is None:
        return Block(codes, y, namespace(y).ones_like(y[:, 0]))
    weight = values_of(weight, "sample_weight")
    if weight.ndim and tuple(weight.shape) != (len(y),):
        raise ValueError(
            f"sample_weight must have one value for each of {len(y):,} rows, "
            f"not shape {tuple(weight.shape)}."
        )
    return Block(codes, y, beside(weight, y) + namespace(y).zeros_like(y[:, 0]))


def _output_names(y: Any) -> tuple[str, ...]:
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
    bad = ~(xp.isfinite(part.weight) & (part.weight >= 0))
    if xp.any(bad):
        row = np.flatnonzero(to_numpy(bad))[0]
        raise ValueError(
            f"sample_weight is {float(part.weight[row])} in row {first_row + row} "
            "(counting from 0); weights must be finite and not negative."
        )
