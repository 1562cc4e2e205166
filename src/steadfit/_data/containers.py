"""Telling containers apart, and reading encoded X and targets out of them."""

import math
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from steadfit._data import columns as cols
from steadfit._data.columns import Column
from steadfit._data.rows.base import Block
from steadfit._linalg import memory
from steadfit._linalg.backend import Array, is_tensor, like, namespace, to_numpy


def is_dask(table: Any) -> bool:
    return type(table).__module__.partition(".")[0] == "dask"


def is_lazy(table: Any) -> bool:
    return nw.dependencies.is_polars_lazyframe(table)


def table_of(table: Any, least_rows: int = 0) -> Any:
    """Return a frame, a Dask collection or a tensor as it is, and anything else as a 2-D array."""
    table = _plain(table, "X")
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
            return table
        from sklearn.utils import check_array  # slow to import, and frames do without it

        table = check_array(
            table, ensure_all_finite=False, ensure_min_samples=least_rows, input_name="X"
        )
    return np.asarray(table)


def _plain(values: Any, name: str) -> Any:
    """Return a sparse matrix as a dense one, masked cells as missing, and a tensor detached."""
    if is_tensor(values):
        if values.device.type == "mps":
            raise ValueError(
                f"{name} is on an MPS device, which lacks the double precision that steadfit "
                f"computes in. Pass {name}.cpu()."
            )
        return values.detach().to_dense()
    if type(values).__module__.startswith("scipy.sparse"):
        memory.require(
            math.prod(values.shape) * values.dtype.itemsize,
            f"A dense copy of the sparse {name}",
            "Pass categories as columns of a data frame; they need no encoding.",
        )
        return values.toarray()
    if isinstance(values, np.ma.MaskedArray):
        if cols.kind_of(values) != "number":
            return values.filled(values.dtype.type("NaT"))
        return np.where(values.mask, np.nan, values.data)
    return values


def header(table: Any) -> Any:
    """Return something eager with the table's columns, for scikit-learn to count and name."""
    if is_lazy(table):
        return table.clear().collect()
    if is_dask(table) and hasattr(table, "columns"):
        return table._meta
    return table if cols.is_frame(table) else np.empty((0, table.shape[1]))


def encoded(table: Any, columns: tuple[Column, ...]) -> Array:
    """Return an eager table as encoded X. An array of numbers is that already."""
    if not isinstance(table, np.ndarray) and cols.is_frame(table):
        return cols.encode(table, columns)
    table = _plain(table, "X")
    kind = cols.kind_of(table)
    if kind != "number" and columns == cols.unnamed(len(columns)):
        raise ValueError(
            f"X holds {table.dtype} values, but the model was fitted on plain numbers. If an "
            "older steadfit fitted it on such an array, they were its raw ticks: fit it again, "
            "or pass X.astype('int64') with X in the unit of the training array."
        )
    for column in columns:
        if column.kind != kind and {column.kind, kind} != {"number", "duration"}:
            raise ValueError(
                f"Column {column.name!r} held {column.kind} values in training, "
                f"so X must be a data frame, not an array of {table.dtype}."
            )
    return table if kind == "number" else cols.seconds(table)


def values_of(values: Any, name: str) -> Array:
    """Return an eager target or weights as float64, on the device that they are on."""
    values = _plain(values, name)
    if is_tensor(values):
        return like(values, values, "float64")
    if nw.dependencies.is_into_series(values) or cols.is_frame(values):
        return cols.numbers(values, name)
    values = np.asarray(values)
    if cols.kind_of(values) == "duration":
        return cols.seconds(values)
    if cols.kind_of(values) == "date":
        raise ValueError(f"{name} must hold numbers, not dates. Subtract a starting date from it.")
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    try:
        return values.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None


def targets_of(y: Any, X: Array) -> Array:
    """Return y with a column for each output, on the device of X."""
    y = values_of(y, "y")
    if y.ndim not in (1, 2) or 0 in y.shape[1:]:
        raise ValueError(
            f"y must be a vector or have a column for each output, not shape {tuple(y.shape)}."
        )
    if len(y) != len(X):
        raise ValueError(
            f"X has {len(X):,} rows but y has {len(y):,}: inconsistent numbers of samples."
        )
    return beside(y if y.ndim == 2 else y[:, None], X)


def beside(values: Array, X: Array) -> Array:
    return like(values if is_tensor(X) else to_numpy(values), X, "float64")


def weights_of(weight: Any, y: Array) -> Array:
    """Return a weight for each row of a 2-D y, beside it."""
    weight = values_of(1 if weight is None else weight, "sample_weight")
    if tuple(weight.shape) not in ((), (len(y),), (len(y), 1)):  # a LazyFrame has no vectors
        raise ValueError(
            f"sample_weight must have one value for each of {len(y):,} rows, "
            f"not shape {tuple(weight.shape)}."
        )
    return beside(weight, y).reshape(-1) + namespace(y).zeros_like(y[:, 0])


def refuse_bad_weights(weight: Array, first_row: int = 0) -> None:
    xp = namespace(weight)
    bad = ~(xp.isfinite(weight) & (weight >= 0))
    if xp.any(bad):
        row = np.flatnonzero(to_numpy(bad))[0]
        raise ValueError(
            f"sample_weight is {float(weight[row])} in row {first_row + row} "
            "(counting from 0); weights must be finite and not negative."
        )


def block_of(columns: tuple[Column, ...], table: Any, y: Any, weight: Any) -> Block:
    """Return eager rows, whose target has a column for each output; zeros if there is no y."""
    X = encoded(table, columns)
    y = targets_of(np.zeros(len(X)) if y is None else y, X)
    return Block(X, y, weights_of(weight, y))
