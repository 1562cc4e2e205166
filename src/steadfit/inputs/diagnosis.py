"""The table of predictions, residuals, scores and flags."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from steadfit.assessment.uncertainty import FLAGGED_SCORE
from steadfit.features.columns import Column, is_frame
from steadfit.inputs import lazy
from steadfit.inputs.containers import block_of, header, is_dask
from steadfit.inputs.mapping import map_codes
from steadfit.inputs.pairing import local_block, remote_blocks
from steadfit.linalg.backend import Array
from steadfit.model import Judge
from steadfit.rows.base import Block

_FIELDS = ("prediction", "residual", "score", "flag")


def diagnose(judges: Mapping[str, Judge], columns: tuple[Column, ...], table: Any, y: Any) -> Any:
    """Return a frame of the table's library. Each judge's key starts the names of its columns.

    If the table's order is unstable its own columns follow, as nothing else names the rows.
    """
    if y is None:
        raise ValueError("diagnose requires y to be passed, but the target y is None.")
    if is_dask(table):
        return _remote(judges, columns, table, y)
    block, ordered = local_block(table, columns, y, None)
    if not ordered:
        table, y = lazy.collected(table, y)
        block = block_of(columns, table, y, None)
    return _frame(_verdicts(judges, columns, block), table, not ordered)


def _remote(judges: Mapping[str, Judge], columns: tuple[Column, ...], table: Any, y: Any) -> Any:
    from steadfit.rows import dask

    remote = remote_blocks(table, columns, y, None)
    # Without a shuffle, nothing is computed before the result is.
    labelled = not (remote.ordered() if dask.shuffled(remote.tables) else remote.any_plan)
    of_part = partial(_of_partition, judges, columns, labelled)
    empty = _as_pandas(_named(judges, np.zeros((0, 3 * len(judges)))), header(table), labelled)
    return dask.frame(dask.apply(of_part, remote.tables, remote.blocks, remote.verdicts), empty)


def _of_partition(
    judges: Mapping[str, Judge],
    columns: tuple[Column, ...],
    labelled: bool,
    table: Any,
    block: Block,
    _checked: bool,
) -> Any:
    return _as_pandas(_verdicts(judges, columns, block), table, labelled)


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


def _verdicts(
    judges: Mapping[str, Judge], columns: tuple[Column, ...], block: Block
) -> dict[str, Array]:
    if block.y.shape[1] != len(judges):
        raise ValueError(f"y has {block.y.shape[1]} outputs, but the model has {len(judges)}.")

    def of_part(codes: Array, targets: Array) -> Array:
        pairs = zip(judges.values(), targets.T, strict=True)
        return np.hstack([judge.verdicts(codes, seen) for judge, seen in pairs])

    return _named(judges, map_codes(of_part, columns, block.x, block.y))


def _named(prefixes: Collection[str], verdicts: Array) -> dict[str, Array]:
    data: dict[str, Array] = {}
    for prefix, block in zip(prefixes, np.split(verdicts, len(prefixes), axis=1), strict=True):
        prediction, residual, score = block.T
        found = prediction, residual, np.abs(score), np.abs(score) > FLAGGED_SCORE
        data |= {prefix + field: column for field, column in zip(_FIELDS, found, strict=True)}
    return data
