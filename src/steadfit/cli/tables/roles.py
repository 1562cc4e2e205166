"""Telling the rows of data under a header from units, comments, totals and footers."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadfit.cli.tables.dates import parse_dates
from steadfit.cli.tables.limits import HEAD_ROWS
from steadfit.cli.tables.numbers import parse_numbers
from steadfit.cli.tables.text import is_missing, strings

Mask = NDArray[np.bool_]

FIGURE = r"^\W*\d[\d\W_eETZ]*$"
_TOTAL = r"(?i)^\s*(?:(?:grand )?totals?|sum|summe|gesamt):?\s*$"
_COMMENT_MARK = r"^\s*#+(?:\s|$)"


class RowRole(IntEnum):
    DATA, EMPTY, UNITS, COMMENT, TOTAL, FOOTER = range(6)


def is_blank(cells: pl.Series) -> pl.Series:
    return ~cells.str.contains(r"\S").fill_null(False)


def figures_and_words(rows: Sequence[Sequence[str | None]]) -> tuple[Mask, Mask]:
    """Which cells are numbers or dates, and which are other text. Missing cells are neither."""
    width = max(map(len, rows))
    text = strings([cell for row in rows for cell in (*row, *[None] * (width - len(row)))])
    figures = text.str.contains(FIGURE).fill_null(False)
    others = text.filter(~figures).drop_nulls().unique()
    digits = others.filter(others.str.contains(r"\d"))
    read = parse_numbers(digits, ".").is_not_null() | parse_dates(digits, "dmy").is_not_null()
    figures |= text.is_in(digits.filter(read).to_list()).fill_null(False)
    words = ~figures & text.is_in(others.filter(~is_missing(others)).to_list()).fill_null(False)
    return figures.to_numpy().reshape(-1, width), words.to_numpy().reshape(-1, width)


def numeric_columns(figures: Mask) -> Mask:
    """The columns that mostly hold figures, judged by the later rows to be clear of any titles."""
    rows = figures[figures.any(axis=1)]
    later = rows[len(rows) // 2 :]
    return 2 * later.sum(axis=0) >= max(len(later), 1)


def row_roles(cells: pl.DataFrame, width: int) -> NDArray[np.int8]:
    """The `RowRole` of each row under a header of this width. In doubt, a row is data."""
    roles = np.full(cells.height, RowRole.DATA, dtype=np.int8)
    empty = pl.int_range(cells.height, eager=True)
    for column in cells:
        if empty.is_empty():
            break
        empty = empty.filter(is_blank(column.gather(empty)))
    roles[empty.to_numpy()] = RowRole.EMPTY
    filled = np.flatnonzero(roles == RowRole.DATA)
    if not len(filled):
        return roles

    # Only the two ends, and rows that start with #, can be anything but data.
    marked = _matches(cells[:, 0], r"^\s*#")
    spaced = _matches(cells[:, 0], _COMMENT_MARK) if marked.any() else marked
    inner = np.flatnonzero(marked)
    figures = cells[inner].select(pl.any_horizontal(pl.all().str.contains(FIGURE)).fill_null(False))
    inner = inner[spaced[inner] | ~figures.to_series().to_numpy()]
    rows = np.unique(np.r_[filled[:HEAD_ROWS], inner, filled[-HEAD_ROWS:]])
    wordy, prose = _text_rows(cells[rows], width)
    comment = marked[rows] & (wordy | (prose & spaced[rows]))
    roles[rows[comment]] = RowRole.COMMENT
    rows, wordy, prose = rows[~comment], wordy[~comment], prose[~comment]

    roles[rows[np.logical_and.accumulate(wordy)]] = RowRole.UNITS
    # Prose could be the label of a row whose figures are missing, unless a gap sets it apart.
    ending = np.logical_and.accumulate((wordy | prose)[::-1])[::-1]
    opens = ending & (wordy | np.isin(rows - 1, empty.to_numpy()))
    roles[rows[np.logical_or.accumulate(opens)]] = RowRole.FOOTER

    data = np.flatnonzero(roles == RowRole.DATA)
    if len(data) > 1:
        labels = strings(cells.row(int(data[-1]))).str.contains(_TOTAL).arg_true()
        if any(cells[:, label].str.contains(_TOTAL).sum() == 1 for label in labels):
            roles[data[-1]] = RowRole.TOTAL
    return roles


def _matches(cells: pl.Series, pattern: str) -> Mask:
    return cells.str.contains(pattern).fill_null(False).to_numpy()


def _text_rows(cells: pl.DataFrame, width: int) -> tuple[Mask, Mask]:
    """Rows with only words where the others have figures, and rows that read as a sentence."""
    figures, words = figures_and_words(cells.rows())
    numeric = numeric_columns(figures)
    n_figures = figures[:, numeric].sum(axis=1)
    if numeric[0]:
        prose = words[:, 0] & (words[:, numeric].sum(axis=1) >= n_figures)
    else:
        prose = _matches(cells[:, 0], rf"\S\s+\S|{_COMMENT_MARK}") & (n_figures == 0)

    for i in np.flatnonzero(numeric & words.any(axis=0)):
        # A word that a column also has in rows with figures, such as n.d., marks a gap.
        column = cells[:, int(i)]
        gaps = column.filter(words[:, i] & (n_figures > 0)).to_list()
        words[:, i] &= ~column.is_in(gaps).fill_null(False).to_numpy()
    # One word beside a label is only an unreadable cell.
    wordy = words[:, numeric].sum(axis=1) > words[:, ~numeric].any(axis=1)
    # Without figures, or without a second column, text has nothing to stand out against.
    judged = numeric.any() and width > 1
    return wordy & (n_figures == 0) & judged, prose & judged
