"""Telling containers apart, and reading codes and targets out of them."""

import tempfile
from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array

from steadfit.features import columns as cols
from steadfit.features.columns import Column
from steadfit.linalg.backend import Array, is_tensor, like, to_numpy

_BATCH_ROWS = 100_000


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
    return beside(y if y.ndim == 2 else y[:, None], codes)


def beside(values: Array, codes: Array) -> Array:
    return like(values if is_tensor(codes) else to_numpy(values), codes, "float64")


def batches(table: Any) -> Iterator[Any]:
    yield header(table)
    yield from table.collect_batches(chunk_size=_BATCH_ROWS)


def spooled(table: Any, columns: tuple[Column, ...]) -> Array:
    """Write the codes of a lazy frame to a temporary file, and map it into memory."""
    with tempfile.TemporaryFile() as file:
        for batch in batches(table):
            file.write(cols.encode(batch, columns).tobytes(order="C"))
        file.flush()
        flat = np.memmap(file, dtype=float, mode="r") if file.tell() else np.zeros(0)
    return np.asarray(flat).reshape(-1, len(columns))
