"""Columns aligned by spaces, where a space can also be an empty cell or part of one."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadfit.cli.errors import InputError
from steadfit.cli.tables.roles import RowRole

SPACE = " "
_NUMBER = r"[-+]?\d+(?:[.,]\d+)?"
_NUMBER_BESIDE_TEXT = rf"^{_NUMBER}\s|\s{_NUMBER}(?:\s|$)"

Columns = tuple[list[str], pl.DataFrame]


def align(
    file: str,
    header: str,
    names: list[str],
    text: pl.Series,
    words: pl.DataFrame,
    lines: NDArray[np.int64],
    roles: NDArray[np.int8],
) -> Columns:
    """The names and cells of a `header` and rows of `text`, whose words are `names` and `words`."""
    header = re.sub(r"^\s*#+", lambda mark: SPACE * len(mark[0]), header)
    names = [name for name in (names[0].lstrip("#"), *names[1:]) if name]
    data = roles == RowRole.DATA
    counts = np.sum([column.is_not_null().to_numpy() for column in words], axis=0)[data]
    ragged = counts != len(names)
    # The last line may have been cut short.
    cut_short = ragged[:-1].sum() == 0 and (counts <= len(names)).all()

    found = _cut(header, text, data, gutter=2)
    if found is None and ragged.any():
        found = _cut(header, text, data, gutter=1)
    if found is None and not cut_short:
        raise InputError(
            f"In {file}, line {lines[data][ragged][0]} has {counts[ragged][0]} cells for "
            f"{len(names)} column names, and the columns do not line up. Write NA in empty cells "
            "and put quotes around cells that contain spaces, or give the right --separator."
        )
    return found or (names, words)


def _cut(header: str, text: pl.Series, data: NDArray[np.bool_], gutter: int) -> Columns | None:
    """Cut where `gutter` spaces run down the whole table, if that leaves no column in doubt."""
    table = pl.concat([pl.Series([header]), text.filter(data)])
    if table.str.contains('"').any():
        return None
    shapes = table.str.replace_all(r"\S", "x").str.replace_all(r"\s", SPACE).unique()
    characters = np.array(shapes.to_list(), dtype=bytes).view(np.uint8).reshape(len(shapes), -1)
    inked = characters.max(axis=0).tobytes()
    starts = [0, *(at.end() for at in re.finditer(rb"x {%d,}(?=x)" % gutter, inked))]

    names: list[str] = []
    columns = {}
    for start, end in zip(starts, [*starts[1:], len(inked)], strict=True):
        name = header[start:end].strip()
        cells = text.str.slice(start, end - start).str.strip_chars().replace("", None)
        filled = cells.filter(data).drop_nulls()
        n_words = len(name.split())
        joined = n_words > 1 and (filled.str.count_matches(r"\S+") == n_words).all()
        # Only row labels, which come first, go without a name.
        if joined or (names and not name) or filled.str.contains(_NUMBER_BESIDE_TEXT).any():
            return None
        names.append(name)
        columns[str(start)] = cells
    return names, pl.DataFrame(columns)
