"""The table of predictions, residuals, scores and flags."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from steadfit._data import lazy
from steadfit._data.columns import Column, is_frame
from steadfit._data.containers import block_of, header, is_dask, refuse_bad_weights
from steadfit._data.mapping import map_encoded
from steadfit._data.pairing import local_block, remote_blocks
from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Array

_FIELDS = ("prediction", "residual", "score", "flag")

Outputs = Mapping[str, Callable[..., Array]]
"""For each output, the function of X, y and any weights that gives a column for each field."""


def diagnose(outputs: Outputs, columns: tuple[Column, ...], table: Any, y: Any, weight: Any) -> Any:
    """Return a frame of the table's library. Each output's key starts the names of its columns.

    If the table's order is unstable its own columns follow, as nothing else names the rows.
    """
    if y is None:
        raise ValueError("diagnose requires y to be passed, but the target y is None.")
    if is_dask(table):
        return _remote(outputs, columns, table, y, weight)
    block, ordered = local_block(table, columns, y, weight)
    if not ordered:
        table, y, weight = lazy.collected(table, {"y": y, "sample_weight": weight})
        block = block_of(columns, table, y, weight)
    return _frame(_diagnosed(outputs, columns, weight is not None, block), table, not ordered)


def framed(names: list[str], values: Array, table: Any) -> Any:
    """Return a matrix with a row for each of the table's as a frame of its library."""
    if not is_dask(table):
        return _frame(dict(zip(names, values.T, strict=True)), table, False)
    import dask.dataframe as dd

    return dd.from_dask_array(values, names, getattr(table, "index", None))


def _remote(outputs: Outputs, columns: tuple[Column, ...], table: Any, y: Any, weight: Any) -> Any:
    from steadfit._data.rows import dask

    remote = remote_blocks(table, columns, y, weight)
    # Without a shuffle, nothing is computed before the result is.
    labelled = not (remote.ordered() if dask.shuffled(remote.tables) else remote.any_plan)
    of_part = partial(
        _of_partition, partial(_diagnosed, outputs, columns, weight is not None), labelled
    )
    empty = _as_pandas(
        _named(outputs, np.zeros((0, len(_FIELDS) * len(outputs)))), header(table), labelled
    )
    return dask.frame(dask.apply(of_part, remote.tables, remote.blocks, remote.stable), empty)


def _of_partition(
    diagnosed: Callable[[Block], dict[str, Array]],
    labelled: bool,
    table: Any,
    block: Block,
    _checked: bool,
) -> Any:
    return _as_pandas(diagnosed(block), table, labelled)


def _frame(data: dict[str, Array], table: Any, labelled: bool) -> Any:
    if nw.dependencies.is_pandas_dataframe(table):
        return _as_pandas(data, table, labelled)
    backend: Any = nw.get_native_namespace(nw.from_native(table)) if is_frame(table) else "polars"
    return nw.from_dict(_labelled(data, table) if labelled else data, backend=backend).to_native()


def _as_pandas(data: dict[str, Array], table: Any, labelled: bool) -> Any:
    import pandas as pd

    if labelled:
        data = _labelled(data, table if is_frame(table) else pd.DataFrame(table).add_prefix("x"))
    return pd.DataFrame(data, index=getattr(table, "index", None))


def _labelled(data: dict[str, Array], table: Any) -> dict[str, Array]:
    return data | {f"{name}_x" if name in data else name: table[name] for name in table.columns}


def _diagnosed(
    outputs: Outputs, columns: tuple[Column, ...], weighted: bool, block: Block
) -> dict[str, Array]:
    if block.y.shape[1] != len(outputs):
        raise ValueError(f"y has {block.y.shape[1]} outputs, but the model has {len(outputs)}.")
    refuse_bad_weights(block.weight)

    def of_part(X: Array, targets: Array, weight: Array) -> Array:
        pairs = zip(outputs.values(), targets.T, strict=True)
        return np.hstack([output(X, seen, weight if weighted else None) for output, seen in pairs])

    return _named(outputs, map_encoded(of_part, columns, block.x, block.y, block.weight))


def _named(prefixes: Collection[str], values: Array) -> dict[str, Array]:
    data: dict[str, Array] = {}
    for prefix, block in zip(prefixes, np.split(values, len(prefixes), axis=1), strict=True):
        *numbers, flag = block.T
        found = *numbers, flag.astype(bool)
        data |= {prefix + field: column for field, column in zip(_FIELDS, found, strict=True)}
    return data
