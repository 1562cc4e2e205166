"""X with its targets and weights, row beside row, whichever of them are lazy."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steadfit._data import columns as cols
from steadfit._data import lazy, order
from steadfit._data.columns import Column
from steadfit._data.containers import block_of, encoded, is_dask, is_lazy, values_of
from steadfit._data.rows.arrays import ArrayRows
from steadfit._data.rows.base import Block, Rows
from steadfit._linalg.backend import Array, to_numpy


class Remote(NamedTuple):
    """For each Dask partition, and not yet computed."""

    tables: list[Any]
    blocks: list[Any]
    stable: list[Any]
    """Whether it keeps its order. To compute this is to check its pairs."""
    any_plan: bool
    """Whether the order of the whole is the same however Dask plans it."""

    def ordered(self) -> bool:
        from steadfit._data.rows import dask

        return all(dask.compute(self.stable)) and self.any_plan


def paired(table: Any, columns: tuple[Column, ...], y: Any, weight: Any) -> tuple[Rows, bool]:
    """Return the rows, and whether X gives them in this order each time."""
    if not is_dask(table):
        block, ordered = local_block(table, columns, y, weight)
        return ArrayRows.of(block), ordered
    from steadfit._data.rows import dask

    remote = remote_blocks(table, columns, y, weight)
    return dask.DaskRows.of(remote.blocks), remote.ordered()


def local_block(table: Any, columns: tuple[Column, ...], y: Any, weight: Any) -> tuple[Block, bool]:
    """Return the rows of any table but Dask's, and whether it keeps their order."""
    given, ordered = {"y": y, "sample_weight": weight}, True
    if is_lazy(table):
        joint = {name: each for name, each in given.items() if is_lazy(each)}
        table, values, ordered = lazy.spooled(table, columns, joint)
        _require_order(_apart(given, is_lazy), ordered)
        columns, given = cols.unnamed(len(columns)), given | values
    y, weight = (each if each is None else settled(each, name) for name, each in given.items())
    return block_of(columns, table, y, weight), ordered


def remote_blocks(table: Any, columns: tuple[Column, ...], y: Any, weight: Any) -> Remote:
    from steadfit._data.rows import dask

    given = {"y": y, "sample_weight": weight}
    apart, any_plan = _apart(given, is_dask), _any_plan(table, partial(encoded, columns=columns))
    _require_order(apart, any_plan)
    companions = {
        name: each if is_dask(each) else to_numpy(settled(each, name))
        for name, each in given.items()
        if _has_rows(each)
    }
    parts = dask.partitions(table, **companions)
    beside = (parts.get(name, [each] * len(parts["X"])) for name, each in given.items())
    blocks = dask.apply(partial(block_of, columns), parts["X"], *beside)
    hashes = dask.apply(_hashes, blocks)
    stable = dask.apply(partial(_is_stable, apart), hashes, dask.again(hashes))
    return Remote(parts["X"], blocks, stable, any_plan)


def _any_plan(table: Any, read: Callable[[Any], Array]) -> bool:
    """Whether a Dask collection has the same order however it is planned."""
    from steadfit._data.rows import dask

    found = [
        np.concatenate(dask.compute(dask.apply(order.hashes, dask.apply(read, parts))))
        for parts in dask.plans(table)
    ]
    return not found or order.same_order(*found)


def in_order(table: Any, read: Callable[[Any], Array], refusal: ValueError) -> list[Any]:
    """Return the numbers of each Dask partition, lazily; they fail if their order is unstable."""
    from steadfit._data.rows import dask

    parts = dask.apply(read, dask.partitions(table)["X"])
    second = dask.again(dask.apply(order.hashes, parts))
    return dask.apply(partial(_in_order, refusal), parts, second)


def settled(values: Any, name: str) -> Array:
    """Return numbers that are to be paired by position; lazy ones must have a stable order."""
    if is_lazy(values):
        _require_order([name], lazy.keeps_order(values))
        first, second = (values_of(values.collect(), name) for _ in range(2))
        return _in_order(order.unpaired(name), first, order.hashes(second))
    if not is_dask(values):
        return values_of(values, name)
    from steadfit._data.rows import dask

    read = partial(values_of, name=name)
    _require_order([name], _any_plan(values, read))
    return np.concatenate(dask.compute(in_order(values, read, order.unpaired(name))))


def _has_rows(values: Any) -> bool:
    return not (values is None or np.isscalar(values))


def _apart(given: Mapping[str, Any], is_joint: Callable[[Any], bool]) -> list[str]:
    """Return the names of the arguments that nothing but position ties to X."""
    return [name for name, each in given.items() if _has_rows(each) and not is_joint(each)]


def _require_order(apart: list[str], ordered: bool) -> None:
    if apart and not ordered:
        raise order.unpaired(apart[0])


def _hashes(block: Block) -> dict[str, order.Hashes]:
    found = {"X": block.x, "y": block.y, "sample_weight": block.weight}
    return {name: order.hashes(values) for name, values in found.items()}


def _is_stable(
    apart: list[str], first: Mapping[str, order.Hashes], second: Mapping[str, order.Hashes]
) -> bool:
    ordered = order.compare(first, second)
    _require_order(apart, ordered)
    return ordered


def _in_order(refusal: ValueError, values: Array, second: order.Hashes) -> Array:
    if not order.same_order(order.hashes(values), second):
        raise refusal
    return values
