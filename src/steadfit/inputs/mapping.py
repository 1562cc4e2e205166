"""Applying a function to the rows of any table, part by part."""

from collections.abc import Callable
from functools import partial
from typing import Any

from steadfit.features import columns as cols
from steadfit.features.columns import Column
from steadfit.inputs import lazy, order
from steadfit.inputs.containers import codes_of, is_dask, is_lazy
from steadfit.inputs.pairing import in_order
from steadfit.linalg.backend import Array, namespace
from steadfit.linalg.threads import parallel_map
from steadfit.rows.arrays import part_slices


def map_codes(
    function: Callable[..., Array], columns: tuple[Column, ...], codes: Array, *targets: Array
) -> Array:
    """Return function(codes), or function(codes, targets), computed part by part."""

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
    """Return function(codes) for any table with a stable order; for Dask, as a lazy array."""
    if is_lazy(table):
        codes, _, ordered = lazy.spooled(table, columns, {})
        if not ordered:
            raise ValueError(order.UNPLACED)
        return map_codes(function, columns, codes)
    if not is_dask(table):
        return map_codes(function, columns, codes_of(table, columns))
    from steadfit.rows import dask

    parts = in_order(table, partial(codes_of, columns=columns), ValueError(order.UNPLACED))
    parts = dask.apply(partial(map_codes, function, columns), parts)
    return dask.stack(parts, dask.lengths(table, parts), tail, float)
