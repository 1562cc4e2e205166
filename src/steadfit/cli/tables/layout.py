"""Finding the table on a page: its header, and the columns under their names."""

from collections.abc import Sequence
from itertools import zip_longest
from statistics import median_high

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadfit.cli.errors import InputError
from steadfit.cli.tables.limits import check_width
from steadfit.cli.tables.names import column_names, name_keys
from steadfit.cli.tables.roles import FIGURE, RowRole, figures_and_words, is_blank, numeric_columns
from steadfit.cli.tables.source import Source
from steadfit.cli.tables.text import counted, is_missing, quoted, strings

Rows = Sequence[Sequence[str]]

# With fewer cells, "Exported,2024-05-01" above the header would pass for data.
_FEWEST_DATA_CELLS = 3
_SKIPPED = {
    RowRole.UNITS: "units",
    RowRole.COMMENT: "comments",
    RowRole.TOTAL: "totals",
    RowRole.FOOTER: "text below the table",
}
_LINES_LISTED = 5


def empty_error(file: str) -> InputError:
    return InputError(f"{file} is empty.")


def grid(rows: Rows, width: int) -> pl.DataFrame:
    """Ragged rows as columns of text, with null for an empty cell."""
    columns = zip_longest([""] * width, *rows)
    return pl.DataFrame(
        {str(i): strings(cells[1:]).replace("", None) for i, cells in enumerate(columns)}
    )


def names_held(head: Rows, wanted: Sequence[str]) -> list[int]:
    """How many of the `wanted` names each row holds."""
    cells, keys = list({cell for row in head for cell in row}), set(name_keys(wanted))
    found = {cell: key for cell, key in zip(cells, name_keys(cells), strict=True) if key in keys}
    return [len({found[cell] for cell in found.keys() & row}) for row in head]


def find_header(file: str, head: Rows, wanted: Sequence[str]) -> int:
    """Of the wide rows down to the first of data, the one that holds the most `wanted` names.

    Among equals, it has the most distinct words over the data: titles are narrow, names of groups
    repeat, and data has figures where the header has words.
    """
    widths = np.array([sum(bool(cell.strip()) for cell in row) for row in head])
    if not widths.any():
        raise empty_error(file)
    check_width(file, widths.max())
    figures, words = figures_and_words(head)
    numeric, has_figure = numeric_columns(figures), [row.any() for row in figures]
    is_data = np.logical_and(figures[:, numeric].sum(axis=1), words[:, numeric].sum(axis=1) == 0)
    usual = np.flatnonzero(is_data if is_data.any() else widths).tolist()
    usual = usual[len(usual) // 2 :]
    usual_width, extent = median_high(widths[usual]), max(len(head[i]) for i in usual)

    ranks = {}
    for index, named in enumerate(names_held(head, wanted)):
        # Files that were joined end to end repeat their header.
        if 2 * widths[index] < usual_width or head.index(head[index]) < index:
            continue
        distinct = {head[index][i].strip() for i in np.flatnonzero(words[index, :extent]).tolist()}
        # Above a table of two columns, only a gap sets "Author: Ann" apart from the header.
        opens_block = index > 0 and not widths[index - 1] and any(has_figure[index + 1 : index + 2])
        # Comments may mention the names too, so they yield to a plain row, or to a later comment.
        lateness = index - len(head) if named and head[index][0].startswith("#") else 0
        ranks[index] = named, lateness, len(distinct), not has_figure[index], opens_block, -index
        if is_data[index] and widths[index] >= max(usual_width, _FEWEST_DATA_CELLS):
            break
    header = max(ranks, key=ranks.__getitem__)

    if not words[header].any():
        header = min(ranks)
        first = [cell.strip() for cell in head[header] if cell.strip()]
        numbered = first == [str(i) for i in range(len(first))]
        nameless = strings(first).str.contains(FIGURE) | is_missing(strings(first))
        if nameless.all() and not numbered:
            raise InputError(f"{file} starts with numbers. Put a row of column names above them.")
    return header


def lay_out(
    file: str, top: Rows, cells: pl.DataFrame, lines: NDArray[np.int64], roles: NDArray[np.int8]
) -> Source:
    """Name the columns after the last of the `top` rows, and set apart what is not data."""
    header, notes = list(top[-1]), []
    if titles := sum(any(map(str.strip, row)) for row in top[:-1]):
        notes.append(f"Skipped {counted(titles, 'line')} above the column names.")
    # In a file without comments, the # belongs to the name, as in "# of rooms".
    if RowRole.COMMENT in roles or any(row[0].startswith("#") for row in top[:-1] if row):
        header[0] = header[0].lstrip("# ") or header[0]

    def rows(role: RowRole) -> pl.DataFrame:
        return cells.filter(roles == role)

    data = rows(RowRole.DATA)
    kept = [i for i, name in enumerate(header) if name.strip() or not is_blank(data[:, i]).all()]
    check_width(file, len(kept))
    names = column_names([header[i] for i in kept])
    for name, i in zip(names, kept, strict=True):
        if header[i].strip() and header[i] in header[:i]:
            notes.append(f"Named the repeated column {quoted(header[i])} {quoted(name)}.")
    for role, what in _SKIPPED.items():
        if role in roles:
            notes.append(f"Skipped the {what} on {_listed(lines[roles == role])}.")

    data, units, totals = (
        pl.DataFrame({name: part[:, i] for name, i in zip(names, kept, strict=True)})
        for part in (data, rows(RowRole.UNITS), rows(RowRole.TOTAL))
    )
    lines = lines[roles == RowRole.DATA]
    return Source(file, data, data.height, lines, tuple(notes), units=units, totals=totals)


def _listed(lines: NDArray[np.int64]) -> str:
    more = len(lines) - _LINES_LISTED
    listed = ", ".join(map(str, lines[:_LINES_LISTED])) + f" and {more:,} more" * (more > 0)
    return f"line{'s' * (len(lines) > 1)} {listed}"
