"""Spreadsheet workbooks. Cells become text, so that one set of rules reads every file."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from steadfit.cli.errors import InputError
from steadfit.cli.tables.layout import empty_error, find_header, grid, lay_out
from steadfit.cli.tables.limits import HEAD_ROWS
from steadfit.cli.tables.roles import row_roles
from steadfit.cli.tables.source import Source
from steadfit.cli.tables.text import quoted

_LOOKS_GROUPED = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def read_workbook(name: str, content: bytes, sheet: str | None, wanted: Sequence[str]) -> Source:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        title = (
            _first_filled_sheet(name, book) if sheet is None else _named_sheet(name, book, sheet)
        )
        cells = _cells(book, title)
    except CalamineError as error:
        raise InputError(
            f"{name} is a binary file, and not a readable workbook: {error}. "
            "If it is a zip of several files, unpack it first."
        ) from None

    rows = [[_as_text(cell) for cell in row] for row in cells]
    header = find_header(name, rows[:HEAD_ROWS], wanted)
    lines = np.arange(header + 2, len(rows) + 1)
    body = grid(rows[header + 1 :], len(rows[0]))
    source = lay_out(name, rows[: header + 1], body, lines, row_roles(body, body.width))
    if sheet is None and len(book.sheet_names) > 1:
        note = f"Read sheet {quoted(title)}; --sheet chooses another."
        return replace(source, notes=(note, *source.notes))
    return source


def _cells(book: CalamineWorkbook, title: str) -> Sequence[Sequence[object]]:
    """A sheet's rows, with a merged cell repeated in each row that it spans."""
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(title, load_merged_cells=False), []
    rows = sheet.to_python(skip_empty_area=False)
    # Not across columns, where a copy of the target would become a feature.
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _first_filled_sheet(name: str, book: CalamineWorkbook) -> str:
    for sheet in book.sheets_metadata:
        shown = sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        if shown and book.get_sheet_by_name(sheet.name, load_merged_cells=False).height:
            return sheet.name
    raise empty_error(name)


def _named_sheet(name: str, book: CalamineWorkbook, sheet: str) -> str:
    numbered = {str(number): title for number, title in enumerate(book.sheet_names, start=1)}
    titles = numbered | {title.strip().casefold(): title for title in book.sheet_names}
    if title := titles.get(sheet.strip().casefold()):
        return title
    listed = ", ".join(map(quoted, book.sheet_names))
    raise InputError(f"{name} has no sheet {quoted(sheet)}. Its sheets are {listed}.")


def _as_text(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A stored 1.234 is never in doubt, and a fourth decimal keeps it so.
        return text + "0" if _LOOKS_GROUPED.fullmatch(text) else text
    return "" if cell is None else str(cell)
