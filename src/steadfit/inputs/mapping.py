"""Applying a function to the rows of any table, part by part."""

from collections.abc import Callable
from functools import partial
from typing import Any

from steadfit.features import columns as cols
from steadfit.features.columns import Column
from steadfit.inputs.containers import codes_of, is_dask, is_lazy, spooled, targets_of
from steadfit.linalg.backend import Array, namespace
from steadfit.linalg.threads import parallel_map
from steadfit.rows.arrays import part_slices


def map_eager(
    function: Callable[..., Array], columns: tuple[Column, ...], table: Any, *y: Any
) -> Array:
    """Return function(codes), or function(codes, targets), computed part by part."""
    if is_lazy(table):
        table, columns = spooled(table, columns), cols.unnamed(len(columns))
    codes = codes_of(table, columns)
    targets = [targets_of(values, codes) for values in y]

    def of_part(rows: slice) -> Array:
        cols.refuse_infinity(codes[rows], columns, rows.start)
        return function(codes[rows], *(values[rows] for values in targets))

    parts = parallel_map(of_part, part_slices(codes))
    return namespace(parts[0]).concat(parts, axis=0)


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
