"""Finding the table on a page: its header, and the rows and columns that hold data."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from statistics import median_high

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadfit.cli.errors import InputError
from steadfit.cli.tables.limits import check_width
from steadfit.cli.tables.names import column_names
from steadfit.cli.tables.source import Source
from steadfit.cli.tables.text import fold, is_missing, quoted, strings

Rows = Sequence[Sequence[str]]

HEAD_ROWS = 100
_FIGURE = re.compile(r"\W*\d[\d\W_eETZ]*")
_TOTAL = r"(?i)^\s*(?:(?:grand )?totals?|sum|summe|gesamt):?\s*$"


def empty_error(file: str) -> InputError:
    return InputError(f"{file} is empty.")


def grid(rows: Rows, width: int) -> pl.DataFrame:
    """Ragged rows as columns of text, with null for an empty cell."""
    columns = zip_longest([""] * width, *rows)
    return pl.DataFrame(
        {str(i): strings(cells[1:]).replace("", None) for i, cells in enumerate(columns)}
    )


def is_blank(cells: pl.Series) -> pl.Series:
    return ~cells.str.contains(r"\S").fill_null(False)


def find_header(file: str, head: Rows, wanted: Sequence[str]) -> int:
    """Of the wide rows down to the first full of data, the one most like column names.

    It has the most distinct words: titles are narrow, names of groups repeat, and data has figures
    where the header has words. Among equals, it is the one that holds the `wanted` names.
    """
    rows = [[cell.strip() for cell in row if cell.strip()] for row in head]
    if not any(rows):
        raise empty_error(file)
    check_width(file, max(map(len, rows)))
    widths = [len(row) for row in rows if row]
    usual_width = median_high(widths[len(widths) // 2 :])

    ranks, wanted_keys = {}, set(fold(strings(wanted)))
    for index, row in enumerate(rows):
        if 2 * len(row) < usual_width or not row:
            continue
        words = strings([cell for cell in set(row) if not _FIGURE.fullmatch(cell)])
        # Above a table of two columns, only a gap sets "Author: Ann" apart from the header.
        opens_block = index > 0 and not rows[index - 1] and _has_figure(rows[index + 1 : index + 2])
        named = wanted_keys.issubset(fold(words))
        ranks[index] = int((~is_missing(words)).sum()), named, opens_block, -index
        if _has_figure([row]) and len(row) >= max(usual_width, 3):
            break
    header = max(ranks, key=ranks.__getitem__)

    first = min(ranks)
    if not ranks[header][0] and rows[first] != [str(i) for i in range(len(rows[first]))]:
        raise InputError(f"{file} starts with numbers. Put a row of column names above them.")
    return header


def lay_out(file: str, top: Rows, cells: pl.DataFrame, lines: NDArray[np.int64]) -> Source:
    """Name the columns after the last of the `top` rows, and drop what is not data."""
    header, notes = top[-1], []
    if any(cell.strip() for row in top[:-1] for cell in row):
        notes.append("Skipped the text above the column names.")

    kept = [i for i, name in enumerate(header) if name.strip() or not is_blank(cells[:, i]).all()]
    check_width(file, len(kept))
    names = column_names([header[i] for i in kept])
    cells = pl.DataFrame({name: cells[:, i] for name, i in zip(names, kept, strict=True)})
    for position, i in enumerate(kept):
        if header[i].strip() and header[i] in header[:i]:
            notes.append(
                f"Named the repeated column {quoted(header[i])} {quoted(names[position])}."
            )

    if len(empty := _empty_rows(cells)):
        filled = np.ones(cells.height, dtype=bool)
        filled[empty.to_numpy()] = False
        cells, lines = cells.filter(filled), lines[filled]
    units = totals = None
    if _starts_with_units(cells):
        notes.append(f"Skipped the units on line {lines[0]}.")
        units, cells, lines = cells[:1], cells[1:], lines[1:]
    if _ends_with_total(cells):
        notes.append(f"Skipped the totals on line {lines[-1]}.")
        totals, cells, lines = cells[-1:], cells[:-1], lines[:-1]
    return Source(file, cells, cells.height, lines, tuple(notes), units=units, totals=totals)


def _has_figure(rows: Rows) -> bool:
    return any(_FIGURE.fullmatch(cell) for row in rows for cell in row)


def _empty_rows(cells: pl.DataFrame) -> pl.Series:
    rows = pl.int_range(cells.height, eager=True)
    for column in cells:
        if rows.is_empty():
            break
        rows = rows.filter(is_blank(column.gather(rows)))
    return rows


def _starts_with_units(cells: pl.DataFrame) -> bool:
    """Whether the first row has no figures, and several words where the next has figures."""
    if cells.height < 2:
        return False
    first, second = ([cell or "" for cell in row] for row in cells.head(2).rows())
    if _has_figure([first]):
        return False
    over_figures = [unit for unit, cell in zip(first, second, strict=True) if _has_figure([[cell]])]
    return (~is_missing(strings(over_figures))).sum() >= 2


def _ends_with_total(cells: pl.DataFrame) -> bool:
    """Whether the last row, and no other, is labelled as a total."""
    if cells.height < 2:
        return False
    labels = strings(cells.row(-1)).str.contains(_TOTAL).arg_true()
    return any(cells[:, label].str.contains(_TOTAL).sum() == 1 for label in labels)
