"""Rows in the partitions of a Dask collection. Importing this module imports Dask."""

import tempfile
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask._task_spec import convert_legacy_graph
from dask.base import get_scheduler
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from dask.utils import key_split

from steadfit._data.rows.base import Block, Result, Rows, add
from steadfit._linalg.backend import Array

_FAN_IN = 16
_BARRIERS = ("barrier", "shuffle-barrier")
"""The tasks that await a shuffle through the disk or between workers, whatever asked for it."""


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


def partitions(table: Any, **companions: Any) -> dict[str, list[Any]]:
    """Return the partitions of a table as "X", and the same rows of each Dask or NumPy companion.

    They are planned as one computation. Apart, Dask would prune and shuffle a common source once
    for each of them, with its rows in another order each time.
    """
    joint = {name: each for name, each in companions.items() if _divided_alike(table, each)}
    found = (_blocks if _is_array(table) else _frames)(table, *joint.values())
    parts = dict(zip(["X", *joint], found, strict=True))
    sizes = lengths(table, parts["X"])
    for name in companions.keys() - joint.keys():
        if np.isnan(sizes).any():
            sizes = tuple(compute(apply(len, parts["X"])))
        parts[name] = _divided(companions[name], sizes, name)
    return parts


def _is_array(collection: Any) -> bool:
    return isinstance(collection, da.Array)


def _divided_alike(table: Any, other: Any) -> bool:
    if not dask.is_dask_collection(other) or _is_array(table) != _is_array(other):
        return False
    if _is_array(table):
        return np.array_equal(table.chunks[0], other.chunks[0], equal_nan=True)
    return table.npartitions == other.npartitions


def _frames(table: Any, *companions: Any) -> list[list[Any]]:
    if not companions:
        return [table.to_delayed()]  # the plan, and so the order, of table.compute()
    joined = table.map_partitions(
        _together, *companions, meta=table._meta, enforce_metadata=False, clear_divisions=True
    )
    parts = _unmerged(joined)  # two separate reads would be merged differently
    return [apply(itemgetter(index), parts) for index in range(1 + len(companions))]


def _unmerged(table: Any) -> list[Any]:
    """Return the partitions, with unused columns dropped but without merging small ones."""
    return table.simplify().to_delayed(optimize_graph=False)


def _together(*parts: Any) -> tuple[Any, ...]:
    return parts


def _blocks(*arrays: Any) -> list[list[Any]]:
    """Return the blocks of whole rows."""
    whole: Sequence[Any] = [
        array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
        if max(array.numblocks[1:], default=1) > 1
        else array
        for array in arrays
    ]
    if not shuffled(whole):  # fusing would hide the tasks that receive shuffled rows
        whole = dask.optimize(*whole)
    return [list(array.to_delayed(optimize_graph=False).ravel()) for array in whole]


def _divided(values: Any, sizes: tuple[int, ...], name: str) -> list[Any]:
    if dask.is_dask_collection(values) and not _is_array(values):
        values = values.to_dask_array()
    values = da.asarray(values)
    if np.isnan(values.shape[0]):
        values = values.copy().compute_chunk_sizes()
    if len(values) != sum(sizes):
        raise ValueError(f"X has {sum(sizes):,} rows but {name} has {len(values):,}.")
    return _blocks(values.rechunk({0: sizes}))[0]


def lengths(collection: Any, parts: list[Any]) -> tuple[Any, ...]:
    """Return the rows in each partition, or NaN where that takes computing."""
    return tuple(collection.chunks[0]) if _is_array(collection) else (np.nan,) * len(parts)


def _graph(collections: Sequence[Any]) -> Any:
    return HighLevelGraph.merge(*(each.dask for each in collections)).to_dict()


def _barriers(graph: Any) -> set[Any]:
    return {key for key in graph if key_split(key) in _BARRIERS}


def shuffled(collections: Sequence[Any]) -> bool:
    """Whether some of their tasks receive rows in whatever order these arrive."""
    return bool(_barriers(_graph(collections)))


def plans(table: Any) -> list[list[Any]]:
    """Return a frame's partitions under two plans, unless no plan can change its order.

    Dask merges the partitions of a file by how many columns a query reads, and a task that
    gathers several, as in groupby, gives its rows in an order that depends on their borders.
    """
    if _is_array(table):
        return []
    plain = _unmerged(table)
    for node in convert_legacy_graph(_graph(plain)).values():
        layers = [key[0] for key in node.dependencies if isinstance(key, tuple)]
        if len(set(layers)) < len(layers):
            return [plain, table.to_delayed()]
    return []


def again(parts: list[Any]) -> list[Any]:
    """Return a second computation of the parts, in which any order that is left to chance differs.

    A shuffle is not run twice, which might give the same order by luck: its output is permuted.
    """
    graph = convert_legacy_graph(_graph(parts))
    barriers, name = _barriers(graph), f"again-{uuid.uuid4().hex}"
    keys = {key: (name, index) for index, (key, node) in enumerate(graph.items()) if _runs(node)}
    copies = {
        new: Task(new, _permuted, TaskRef(key), new[1])
        if graph[key].dependencies & barriers
        else graph[key].substitute(keys, key=new)
        for key, new in keys.items()
    }
    layers = HighLevelGraph.from_collections(name, copies, dependencies=parts)
    return [Delayed(keys[part.key], layers, layer=name) for part in parts]


def _runs(node: Any) -> bool:
    """Whether a node is computed, and not data that the graph or a worker holds."""
    return isinstance(node, Task) or bool(node.dependencies)


def _permuted(part: Any, seed: int) -> Any:
    """Return a frame's rows in random order. Arrays are shuffled to fixed places."""
    return part.sample(frac=1, random_state=seed) if hasattr(part, "index") else part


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
    """A row's features, target and weight stay in one block, so that no pass can mispair them.

    The workers of a cluster keep the blocks, and compute those of a lost one again from their
    source. Without a cluster they are read anew on each pass, as they may not fit in memory; but
    shuffled ones are written to disk once, to spare each pass the shuffle.
    """

    remote = True

    def __init__(
        self, blocks: list[Any], source: list[Any], steps: tuple[Callable[[Block], Block], ...] = ()
    ) -> None:
        self.blocks, self.source, self.steps = blocks, source, steps

    @classmethod
    def of(cls, blocks: list[Any]) -> "DaskRows":
        if _on_cluster():
            (blocks,) = dask.persist(blocks)
        elif shuffled(blocks):
            folder, numbers = tempfile.TemporaryDirectory(), range(len(blocks))
            compute(apply(partial(_write, folder), blocks, numbers))
            return cls(apply(partial(_read, folder), numbers), blocks)
        return cls(blocks, blocks)

    def _apply(self, function: Callable[..., Any], *parts: Sequence[Any]) -> list[Any]:
        return apply(partial(_after, self.steps, function), *parts)

    def each(self, function: Callable[..., Result], *extras: Sequence[Any]) -> list[Result]:
        return compute(self._apply(function, self.blocks, *extras))

    def sum(self, function: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        sums = self._apply(function, self.blocks)
        while len(sums) > 1:
            sums = [dask.delayed(add)(sums[i : i + _FAN_IN]) for i in range(0, len(sums), _FAN_IN)]
        return compute(sums)[0]

    def map(self, function: Callable[[Block], Block]) -> "DaskRows":
        return DaskRows(self.blocks, self.source, (*self.steps, function))

    def flags(self, function: Callable[[Block], Array]) -> Any:
        return stack(self._apply(function, self.source), self.each(Block.length), (), bool)


def _after(
    steps: Sequence[Callable[[Block], Block]],
    function: Callable[..., Result],
    block: Block,
    *extras: Any,
) -> Result:
    for step in steps:
        block = step(block)
    return function(block, *extras)


def _write(folder: "tempfile.TemporaryDirectory[str]", block: Block, number: int) -> None:
    np.savez(Path(folder.name, f"{number}.npz"), block.x, block.y, block.weight)


def _read(folder: "tempfile.TemporaryDirectory[str]", number: int) -> Block:
    """Holding the folder, and not just its name, keeps it for as long as a task needs it."""
    with np.load(Path(folder.name, f"{number}.npz")) as arrays:
        return Block(*arrays.values())
