"""The table of predictions, residuals, scores and flags."""

from collections.abc import Sequence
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


def diagnose(
    judges: Sequence[Judge],
    prefixes: Sequence[str],
    columns: tuple[Column, ...],
    table: Any,
    y: Any,
) -> Any:
    eager = partial(_diagnose_eager, judges, prefixes, columns)
    if not is_dask(table):
        return eager(table, y)
    import pandas as pd

    from steadfit.rows import dask

    parts = dask.apply(
        partial(_as_pandas, eager), dask.partitions(table), dask.aligned(y, table, "y")
    )
    empty = {
        p + field: np.zeros(0, bool if field == "flag" else float)
        for p in prefixes
        for field in _FIELDS
    }
    index = getattr(header(table), "index", None)
    return dask.frame(parts, pd.DataFrame(empty, index=index))


def _as_pandas(eager: Any, table: Any, y: Any) -> Any:
    import pandas as pd

    return (
        eager(table, y)
        if is_frame(table)
        else pd.DataFrame(eager(table, y).to_dict(as_series=False))
    )


def _diagnose_eager(
    judges: Sequence[Judge],
    prefixes: Sequence[str],
    columns: tuple[Column, ...],
    table: Any,
    y: Any,
) -> Any:
    def of_part(codes: Array, targets: Array) -> Array:
        if targets.shape[1] != len(judges):
            raise ValueError(f"y has {targets.shape[1]} outputs, but the model has {len(judges)}.")
        pairs = zip(judges, targets.T, strict=True)
        return np.hstack([judge.verdicts(codes, seen) for judge, seen in pairs])

    values = map_eager(of_part, columns, table, y)
    data: dict[str, Any] = {}
    for prefix, block in zip(prefixes, np.split(values, len(judges), axis=1), strict=True):
        prediction, residual, score = block.T
        found = prediction, residual, np.abs(score), np.abs(score) > FLAGGED_SCORE
        data |= {prefix + field: column for field, column in zip(_FIELDS, found, strict=True)}
    if nw.dependencies.is_pandas_dataframe(table):
        return type(table)(data, index=table.index)
    backend: Any = nw.get_native_namespace(nw.from_native(table)) if is_frame(table) else "polars"
    return nw.from_dict(data, backend=backend).to_native()
