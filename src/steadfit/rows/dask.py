"""Rows in the partitions of a Dask collection. Importing this module imports Dask."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import get_scheduler

from steadfit.linalg.backend import Array
from steadfit.rows.base import Block, Result, Rows, add

_FAN_IN = 16


def _on_cluster() -> bool:
    return hasattr(getattr(get_scheduler(), "__self__", None), "scheduler")


def _task(function: Callable[..., Any]) -> Any:
    """Return a function as one node of the graph, so that it travels once to each worker."""
    return dask.delayed([function], traverse=False, pure=False)


def _call(held: list[Callable[..., Result]], *arguments: Any) -> Result:
    return held[0](*arguments)


def apply(function: Callable[..., Any], *parts: Sequence[Any]) -> list[Any]:
    """Return the function of each partition, not yet computed."""
    task = _task(function)
    return [dask.delayed(_call, pure=False)(task, *each) for each in zip(*parts, strict=True)]


def partitions(collection: Any) -> list[Any]:
    """Return the partitions of a frame or a series, or the blocks of whole rows of an array."""
    if isinstance(collection, da.Array):
        whole = {axis: -1 for axis in range(1, collection.ndim) if collection.numblocks[axis] > 1}
        return list((collection.rechunk(whole) if whole else collection).to_delayed().ravel())
    # Optimising would merge the partitions of X and of y differently, by their sizes.
    return list(collection.to_delayed(optimize_graph=False))


def lengths(collection: Any) -> tuple[Any, ...]:
    """Return the rows in each partition, or NaN where that takes computing."""
    known = isinstance(collection, da.Array)
    return tuple(collection.chunks[0]) if known else (np.nan,) * collection.npartitions


def aligned(values: Any, table: Any, name: str) -> list[Any]:
    """Return one value a row, from any container, in the partitions of a table."""
    sizes = lengths(table)
    if dask.is_dask_collection(values) and not isinstance(values, da.Array):
        if not isinstance(table, da.Array) and values.npartitions == table.npartitions:
            return partitions(values)
        values = values.to_dask_array(lengths=True)
    values = da.asarray(values if isinstance(values, da.Array) else np.asarray(values))
    if np.isnan(sizes).any():
        sizes = dask.compute(*apply(len, partitions(table)))
    if np.isnan(values.shape[0]):
        values = values.copy().compute_chunk_sizes()
    if len(values) != sum(sizes):
        raise ValueError(f"X has {sum(sizes):,} rows but {name} has {len(values):,}.")
    return partitions(values.rechunk({0: sizes}))


def stack(parts: list[Any], sizes: Sequence[Any], tail: tuple[int, ...], dtype: type) -> Any:
    """Return a lazy array of these blocks of rows."""
    blocks = [
        da.from_delayed(p, (size, *tail), dtype) for p, size in zip(parts, sizes, strict=True)
    ]
    return da.concatenate(blocks)


def frame(parts: list[Any], meta: Any) -> Any:
    import dask.dataframe as dd

    return dd.from_delayed(parts, meta=meta, verify_meta=False)


def compute(parts: list[Any]) -> list[Any]:
    return list(dask.compute(*parts))


class DaskRows(Rows):
    """Targets and weights are kept by the workers; so are the features, on a cluster.

    Without one they are read anew on each pass, as they may not fit in memory. Whatever a lost
    worker held is computed again from its source.
    """

    remote = True

    def __init__(self, features: list[Any], rest: list[Any]) -> None:
        self.features, self.rest = features, rest

    @classmethod
    def of(cls, blocks: list[Any]) -> "DaskRows":
        features, rest = apply(_features, blocks), apply(_without_features, blocks)
        if _on_cluster():
            return cls(*dask.persist(features, rest))
        return cls(features, *dask.persist(rest))

    def _apply(self, function: Callable[..., Any], *extras: Sequence[Any]) -> list[Any]:
        return apply(partial(_rejoined, function), self.features, self.rest, *extras)

    def each(self, function: Callable[..., Result], *extras: Sequence[Any]) -> list[Result]:
        return compute(self._apply(function, *extras))

    def sum(self, function: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        sums = self._apply(function)
        while len(sums) > 1:
            sums = [dask.delayed(add)(sums[i : i + _FAN_IN]) for i in range(0, len(sums), _FAN_IN)]
        return compute(sums)[0]

    def map(self, function: Callable[[Block], Block]) -> "DaskRows":
        return DaskRows(
            self.features, *dask.persist(apply(_without_features, self._apply(function)))
        )

    def flags(self, function: Callable[[Block], Array]) -> Any:
        return stack(self._apply(function), compute(apply(Block.length, self.rest)), (), bool)


def _features(block: Block) -> Array:
    return block.x


def _without_features(block: Block) -> Block:
    return block._replace(x=None)


def _rejoined(function: Callable[..., Result], x: Array, rest: Block, *extras: Any) -> Result:
    return function(rest._replace(x=x), *extras)
