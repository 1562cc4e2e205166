"""Censored targets written as text, such as <0.5 and >100.

Each becomes the float next to its limit, which tells it from a true reading of that limit.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np

from steadfit._data import columns as cols
from steadfit._data.containers import is_dask, is_lazy
from steadfit._linalg.backend import Floats

if TYPE_CHECKING:
    import polars as pl

_BELOW, _ABOVE = r"^\s*(?:[<＜]=?|[≤≦⩽])\s*", r"^\s*(?:[>＞]=?|[≥≧⩾])\s*"


def sides(text: "pl.Series") -> Floats:
    """Return −1 for each cell that starts with a sign for "below", 1 for "above", and else 0."""
    below, above = (text.str.contains(sign).fill_null(False) for sign in (_BELOW, _ABOVE))
    return above.to_numpy().astype(float) - below.to_numpy()


def without_signs(text: "pl.Series") -> "pl.Series":
    return text.str.replace(f"{_BELOW}|{_ABOVE}", "")


def parse_censored(text: "pl.Series", parse: Callable[["pl.Series"], "pl.Series"]) -> "pl.Series":
    """Read numbers that may follow a sign, with a `parse` that gives null for any other cell."""
    values, side = parse(without_signs(text)), sides(text)
    rows = np.flatnonzero((side != 0) & values.is_not_null().to_numpy())
    return values.scatter(rows, np.nextafter(values.gather(rows).to_numpy(), side[rows] * np.inf))


def read_text(y: Any) -> tuple[Floats, Floats] | None:
    """Return the values and the sides of a y in memory, shaped like it; None if it has no text."""
    if is_dask(y) or is_lazy(y):
        return None
    if cols.is_frame(y):
        series = list(nw.from_native(y, eager_only=True).iter_columns())
        if all(each.dtype.is_numeric() for each in series):
            return None
        return _side_by_side([_of_series(each) for each in series])
    if nw.dependencies.is_into_series(y):
        single = nw.from_native(y, series_only=True)
        return None if single.dtype.is_numeric() else _of_series(single)
    cells = np.asanyarray(y if isinstance(y, np.ndarray | list | tuple) else ())
    if cells.dtype.kind not in "OUT" or not any(isinstance(cell, str) for cell in cells.flat):
        return None
    if cells.ndim == 2:
        return _side_by_side([_of_cells(column.tolist(), "it") for column in cells.T])
    return _of_cells(cells.tolist(), "it") if cells.ndim == 1 else None


def _side_by_side(outputs: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    values, side = map(np.column_stack, zip(*outputs, strict=True))
    return values, side


def _of_series(series: Any) -> tuple[Floats, Floats]:
    kind, text = cols.read(series)
    if kind != "category":
        return cols.numbers(series.to_native(), "y"), np.zeros(len(series))
    cells = np.array(text.to_list(), dtype=object)
    cells[text.is_null().to_numpy()] = None
    return _of_cells(
        cells.tolist(), "it" if series.name in (None, "") else f"column {series.name!r}"
    )


def _of_cells(cells: list[Any], holder: str) -> tuple[Floats, Floats]:
    import polars as pl

    text = pl.Series(["" if cell is None else str(cell) for cell in cells]).str.strip_chars()
    values = parse_censored(text, lambda plain: plain.cast(pl.Float64, strict=False))
    if len(strays := (values.is_null() & (text != "")).arg_true()):
        raise ValueError(
            f"y must hold numbers, but {holder} holds {text[strays[0]]!r} in row {strays[0]} "
            "(counting from 0). Text is read if it is like '1.5', '<0.5' or '>100'."
        )
    return values.to_numpy(writable=True), sides(text)
