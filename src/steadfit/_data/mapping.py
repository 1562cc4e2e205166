"""Applying a function to the rows of any table, part by part."""

from collections.abc import Callable
from functools import partial
from typing import Any

from steadfit._data import columns as cols
from steadfit._data import lazy, order
from steadfit._data.columns import Column
from steadfit._data.containers import encoded, is_dask, is_lazy, refuse_bad_weights
from steadfit._data.pairing import in_order, local_block, remote_blocks
from steadfit._data.rows.arrays import part_slices
from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Array, namespace
from steadfit._linalg.threads import parallel_map


def map_encoded(
    function: Callable[..., Array], columns: tuple[Column, ...], X: Array, *targets: Array
) -> Array:
    """Return function(X), or function(X, targets), computed part by part."""

    def of_part(rows: slice) -> Array:
        cols.refuse_infinity(X[rows], columns, rows.start)
        return function(X[rows], *(values[rows] for values in targets))

    parts = parallel_map(of_part, part_slices(X))
    return namespace(parts[0]).concat(parts, axis=0)


def map_rows(
    function: Callable[..., Array],
    columns: tuple[Column, ...],
    table: Any,
    tail: tuple[int, ...],
    weight: Any = None,
) -> Any:
    """Return function(X), or function(X, weight), for any table with a stable order.

    For Dask it is a lazy array.
    """
    if weight is not None:
        return _map_weighted(function, columns, table, tail, weight)
    if is_lazy(table):
        X, _, ordered = lazy.spooled(table, columns, {})
        if not ordered:
            raise ValueError(order.UNPLACED)
        return map_encoded(function, columns, X)
    if not is_dask(table):
        return map_encoded(function, columns, encoded(table, columns))
    from steadfit._data.rows import dask

    parts = in_order(table, partial(encoded, columns=columns), ValueError(order.UNPLACED))
    parts = dask.apply(partial(map_encoded, function, columns), parts)
    return dask.stack(parts, dask.lengths(table, parts), tail, float)


def _map_weighted(
    function: Callable[..., Array],
    columns: tuple[Column, ...],
    table: Any,
    tail: tuple[int, ...],
    weight: Any,
) -> Any:
    of_block = partial(_of_block, function, columns)
    if not is_dask(table):
        return of_block(*local_block(table, columns, None, weight))
    from steadfit._data.rows import dask

    remote = remote_blocks(table, columns, None, weight)
    if not remote.any_plan:
        raise ValueError(order.UNPLACED)
    parts = dask.apply(of_block, remote.blocks, remote.stable)
    return dask.stack(parts, dask.lengths(table, parts), tail, float)


def _of_block(
    function: Callable[..., Array], columns: tuple[Column, ...], block: Block, ordered: bool
) -> Array:
    if not ordered:
        raise ValueError(order.UNPLACED)
    refuse_bad_weights(block.weight)
    return map_encoded(function, columns, block.x, block.weight)
