"""The table of predictions, residuals, scores and flags."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from steadfit.assessment.uncertainty import FLAGGED_SCORE
from steadfit.features.columns import Column, is_frame
from steadfit.inputs.containers import header, is_dask
from steadfit.inputs.mapping import map_eager
from steadfit.linalg.backend import Array
from steadfit.model import Judge

_FIELDS = ("prediction", "residual", "score", "flag")


def diagnose(judges: Mapping[str, Judge], columns: tuple[Column, ...], table: Any, y: Any) -> Any:
    """Return a frame of the table's library. Each judge's key starts the names of its columns."""
    if is_dask(table):
        from steadfit.rows import dask

        of_part = partial(_as_pandas, judges, columns)
        parts = dask.apply(of_part, dask.partitions(table), dask.aligned(y, table, "y"))
        empty = _named(judges, np.zeros((0, 3 * len(judges))))
        return dask.frame(parts, _beside_index(empty, header(table)))
    if nw.dependencies.is_pandas_dataframe(table):
        return _as_pandas(judges, columns, table, y)
    backend: Any = nw.get_native_namespace(nw.from_native(table)) if is_frame(table) else "polars"
    return nw.from_dict(_verdicts(judges, columns, table, y), backend=backend).to_native()


def _as_pandas(judges: Mapping[str, Judge], columns: tuple[Column, ...], table: Any, y: Any) -> Any:
    return _beside_index(_verdicts(judges, columns, table, y), table)


def _beside_index(data: dict[str, Array], table: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(data, index=getattr(table, "index", None))


def _verdicts(
    judges: Mapping[str, Judge], columns: tuple[Column, ...], table: Any, y: Any
) -> dict[str, Array]:
    def of_part(codes: Array, targets: Array) -> Array:
        if targets.shape[1] != len(judges):
            raise ValueError(f"y has {targets.shape[1]} outputs, but the model has {len(judges)}.")
        pairs = zip(judges.values(), targets.T, strict=True)
        return np.hstack([judge.verdicts(codes, seen) for judge, seen in pairs])

    return _named(judges, map_eager(of_part, columns, table, y))


def _named(prefixes: Collection[str], verdicts: Array) -> dict[str, Array]:
    data: dict[str, Array] = {}
    for prefix, block in zip(prefixes, np.split(verdicts, len(prefixes), axis=1), strict=True):
        prediction, residual, score = block.T
        found = prediction, residual, np.abs(score), np.abs(score) > FLAGGED_SCORE
        data |= {prefix + field: column for field, column in zip(_FIELDS, found, strict=True)}
    return data
