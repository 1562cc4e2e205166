"""Whatever users pass as X, y and weights: checked, and turned into codes and rows."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array

from steadfit.features import columns as cols
from steadfit.features.columns import Column
from steadfit.linalg.backend import Array, is_tensor, like, namespace, to_numpy
from steadfit.linalg.threads import parallel_map
from steadfit.rows.arrays import ArrayRows, part_slices
from steadfit.rows.base import Block, Rows

_BATCH_ROWS = 100_000


class Training(NamedTuple):
    """Rows whose target always has a column for each output."""

    rows: Rows
    columns: tuple[Column, ...]
    outputs: tuple[str, ...]
    flat: bool
    """Whether y came as a single vector."""


def is_dask(table: Any) -> bool:
    return type(table).__module__.partition(".")[0] == "dask"


def is_lazy(table: Any) -> bool:
    return nw.dependencies.is_polars_lazyframe(table)


def table_of(table: Any, least_rows: int = 0) -> Any:
    """Return a frame, a Dask collection or a tensor as it is, and anything else as a 2-D array."""
    if not (
        isinstance(table, np.ndarray)
        and table.dtype.kind in "fiub"
        and table.ndim == 2
        and table.size
    ):
        if cols.is_frame(table) or is_lazy(table):
            return table
        if is_dask(table) or is_tensor(table):
            if table.ndim != 2:
                raise ValueError(
                    f"X must have rows and columns, not {table.ndim} dimensions. Reshape your data."
                )
            return table.detach() if is_tensor(table) else table
        table = check_array(
            table, ensure_all_finite=False, ensure_min_samples=least_rows, input_name="X"
        )
    return np.asarray(table)


def header(table: Any) -> Any:
    """Return something eager with the table's columns, for scikit-learn to count and name."""
    if is_lazy(table):
        return table.clear().collect()
    if is_dask(table) and hasattr(table, "columns"):
        return table._meta
    return table if cols.is_frame(table) else np.empty((0, table.shape[1]))


def codes_of(table: Any, columns: tuple[Column, ...]) -> Array:
    """Return the codes of an eager table. An array is its own codes."""
    if not isinstance(table, np.ndarray) and cols.is_frame(table):
        return cols.encode(table, columns)
    if worded := [column for column in columns if column.kind != "number"]:
        raise ValueError(
            f"Column {worded[0].name!r} held {worded[0].kind} values in training, "
            "so X must be a data frame."
        )
    return table


def values_of(values: Any, name: str) -> Array:
    """Return a target or weights as float64, on the device that they are on."""
    if is_tensor(values):
        return like(values.detach(), values, "float64")
    values = values.collect() if is_lazy(values) else values
    if nw.dependencies.is_into_series(values) or cols.is_frame(values):
        return cols.numbers(values, name)
    values = np.asarray(values)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    try:
        return values.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None


def targets_of(y: Any, codes: Array) -> Array:
    """Return y with a column for each output, beside the codes."""
    y = values_of(y, "y")
    if y.ndim not in (1, 2) or 0 in y.shape[1:]:
        raise ValueError(
            f"y must be a vector or have a column for each output, not shape {tuple(y.shape)}."
        )
    if len(y) != len(codes):
        raise ValueError(
            f"X has {len(codes):,} rows but y has {len(y):,}: inconsistent numbers of samples."
        )
    return like(y if is_tensor(codes) else to_numpy(y), codes, "float64")[
        (...,) + (None,) * (2 - y.ndim)
    ]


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
    return Block(
        codes,
        y,
        like(weight if is_tensor(y) else to_numpy(weight), y) + namespace(y).zeros_like(y[:, 0]),
    )


def training(table: Any, y: Any, weight: Any) -> Training:
    """Read the result of `table_of` with its target and weights."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = y.collect() if is_lazy(y) else y
    y = y if hasattr(y, "shape") else values_of(y, "y")
    outputs = _output_names(y)
    rows: Rows
    if is_dask(table):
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
        rows = dask.DaskRows.of(
            dask.apply(partial(_block, columns), parts, dask.aligned(y, table, "y"), weights)
        )
    else:
        if is_lazy(table):
            columns = cols.learn(map(cols.survey, _batches(table)))
            rows = ArrayRows.of(
                _block(cols.unnamed(len(columns)), _spooled(table, columns), y, weight)
            )
        else:
            columns = (
                cols.learn([cols.survey(table)])
                if cols.is_frame(table)
                else cols.unnamed(table.shape[1])
            )
            rows = ArrayRows.of(_block(columns, table, y, weight))
    sizes = rows.each(_length)
    if not (sum(sizes) and columns):
        raise ValueError(
            f"X has {sum(sizes)} rows and {len(columns)} columns; it needs at least one of each."
        )
    rows.each(partial(_refuse_bad_values, columns, outputs), np.cumsum([0, *sizes[:-1]]).tolist())
    return Training(rows, columns, outputs, len(y.shape) == 1)


def _output_names(y: Any) -> tuple[str, ...]:
    if hasattr(y, "columns"):
        return tuple(map(str, y.columns))
    if len(y.shape) == 2:
        return tuple(f"y{index}" for index in range(y.shape[1]))
    return (str(y.name or "y") if nw.dependencies.is_into_series(y) else "y",)


def _length(part: Block) -> int:
    return len(part.y)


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


def _batches(table: Any) -> Iterator[Any]:
    yield header(table)
    yield from table.collect_batches(chunk_size=_BATCH_ROWS)


def _spooled(table: Any, columns: tuple[Column, ...]) -> Array:
    """Write the codes of a lazy frame to a temporary file, and map it into memory."""
    with tempfile.TemporaryFile() as file:
        for batch in _batches(table):
            file.write(cols.encode(batch, columns).tobytes(order="C"))
        file.flush()
        flat = np.memmap(file, dtype=float, mode="r") if file.tell() else np.zeros(0)
    return np.asarray(flat).reshape(-1, len(columns))


def map_eager(
    function: Callable[..., Array], columns: tuple[Column, ...], table: Any, *y: Any
) -> Array:
    """Return function(codes), or function(codes, targets), computed part by part."""
    if is_lazy(table):
        table, columns = _spooled(table, columns), cols.unnamed(len(columns))
    codes = codes_of(table, columns)
    targets = [targets_of(values, codes) for values in y]

    def of_part(rows: slice) -> Array:
        cols.refuse_infinity(codes[rows], columns, rows.start)
        return function(codes[rows], *(values[rows] for values in targets))

    return namespace(codes).concat(parallel_map(of_part, part_slices(codes)), axis=0)


def map_rows(
    function: Callable[[Array], Array],
    columns: tuple[Column, ...],
    table: Any,
    tail: tuple[int, ...],
) -> Any:
    """Return function(codes) for any table; for a Dask collection, as a lazy array."""
    if not is_dask(table):
        return map_eager(function, columns, table)
    from steadfit.rows import dask

    parts = dask.apply(partial(map_eager, function, columns), dask.partitions(table))
    return dask.stack(parts, dask.lengths(table), tail, float)
