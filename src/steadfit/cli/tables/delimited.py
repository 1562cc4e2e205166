"""Text files with a separator between cells."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import chardet
import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadfit.cli.errors import InputError
from steadfit.cli.tables.aligned import SPACE, align
from steadfit.cli.tables.layout import Rows, find_header, grid, lay_out, names_held
from steadfit.cli.tables.limits import HEAD_ROWS
from steadfit.cli.tables.numbers import parse_numbers
from steadfit.cli.tables.options import ReadOptions
from steadfit.cli.tables.roles import RowRole, is_blank, row_roles
from steadfit.cli.tables.schema import Schema
from steadfit.cli.tables.source import Source
from steadfit.cli.tables.text import is_missing, quoted, strings

# A table has too few letters to tell every encoding apart, so the rare ones need --encoding.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030")
# The comma comes last because it also turns up in numbers and names.
_SEPARATORS = ("\t", ";", "|", ",")
_HEAD_CHARACTERS = 1_000_000
_LONGEST_CELL = 2**31 - 1


def read_delimited(
    name: str, content: bytes, options: ReadOptions, fit: Schema, wanted: Sequence[str]
) -> Source:
    text, encoding = _decode(name, content, options.encoding, fit.encoding)
    # Between quotes, a carriage return is part of the cell.
    if "\r" in text and '"' not in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    csv.field_size_limit(_LONGEST_CELL)
    start = text[:_HEAD_CHARACTERS]
    separator = options.separator or _find_separator(start, fit.separator, wanted)

    head, line_ends = _head(start, separator)
    header = find_header(name, head, wanted)
    above, width, names = line_ends[header], max(map(len, head[header:])), head[header]
    body = None
    # Polars is quick but takes only regular files; the standard reader forgives more.
    if separator != SPACE and f'{separator} "' not in start and not re.search("\r(?!\n)", text):
        # An OSError where the text starts as a compressed stream does, such as x^2.
        with suppress(pl.exceptions.PolarsError, OSError):
            body = _read_regular(text, separator, above, width)
    cells, lines = body or _read_irregular(name, text, separator, above, width)
    roles = row_roles(cells, len(names))
    if separator == SPACE:
        page = strings(list(io.StringIO(text, newline="")))
        names, cells = align(
            name, page[above - 1], names, page.gather(lines - 1), cells, lines, roles
        )

    in_table = pl.Series(np.isin(roles, (RowRole.DATA, RowRole.TOTAL)))
    for surplus in cells[:, len(names) :]:
        if len(filled := (in_table & ~is_blank(surplus)).arg_true()):
            raise InputError(
                f"In {name}, line {lines[filled[0]]} has more cells than there are column names: "
                f"see {quoted(surplus[filled[0]])}. Put quotes around cells that contain "
                f"{separator!r}, or give the right --separator."
            )
    source = lay_out(name, [*head[:header], names], cells, lines, roles)
    return replace(source, separator=separator, encoding=encoding)


def _decode(name: str, content: bytes, given: str | None, fitted: str | None) -> tuple[str, str]:
    candidates = (*_UNICODE, *((fitted,) if fitted in _CODE_PAGES else _CODE_PAGES))
    encoding = (
        given
        or chardet.detect(
            content, max_bytes=len(content) + 1, compat_names=False, include_encodings=candidates
        )["encoding"]
    )
    if encoding is None:
        raise InputError(f"{name} is a binary file. Give a CSV, TSV, xlsx or Parquet file.")
    try:
        return content.decode(encoding).removeprefix("\ufeff"), codecs.lookup(encoding).name
    except LookupError:
        raise InputError(
            f"--encoding {quoted(encoding)} is not known; try utf-8 or cp1252."
        ) from None
    except UnicodeError:
        raise InputError(f"{name} is not {encoding} text. Give its --encoding.") from None


def _head(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    return [row for row, _ in rows], [line for _, line in rows]


def _find_separator(text: str, fitted: str | None, wanted: Sequence[str]) -> str:
    """Of the separators that set a `wanted` name over cells, the one with the most equal rows."""

    def rank(separator: str) -> tuple[bool, bool, int]:
        rows = [row for row in _head(text, separator)[0] if row]
        named = _heads_a_table(rows, wanted)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        # Spaces are in any prose, so they have to be the only way.
        return named and separator != SPACE, named, max(widths.values(), default=0)

    fitted = None if fitted == SPACE else fitted
    ranks = {each: rank(each) for each in (*_SEPARATORS, *filter(None, [fitted]), SPACE)}
    best = max(ranks, key=ranks.__getitem__)
    if not ranks[best][-1]:
        return fitted or ","
    # One column of numbers such as 1,5 only looks like two.
    first, *rest = re.split(r"\r\n?|\n", text.strip(), maxsplit=HEAD_ROWS)[:HEAD_ROWS]
    if best == "," and "," not in first:
        lines = strings(rest)
        if (parse_numbers(lines, ",").is_not_null() | is_missing(lines)).all():
            return ";"
    return best


def _heads_a_table(rows: Rows, wanted: Sequence[str]) -> bool:
    """Whether a row holds a `wanted` name, and the next that is no comment is split as it is."""
    for index in np.flatnonzero(names_held(rows, wanted)).tolist():
        below = next((row for row in rows[index + 1 :] if not row[0].startswith("#")), rows[-1])
        if len(below) > 1 or len(rows[index]) == 1:
            return True
    return False


def _read_regular(
    text: str, separator: str, above: int, width: int
) -> tuple[pl.DataFrame, NDArray[np.int64]]:
    cells = pl.read_csv(
        text.encode(),
        has_header=False,
        separator=separator,
        skip_lines=above,
        schema=grid([], width).schema,
        missing_columns="insert",
    )
    lines = np.arange(cells.height) + above + 1
    if '"' in text and text.count("\n") - text.endswith("\n") + 1 != above + cells.height:
        breaks = cells.select(pl.sum_horizontal(pl.all().str.count_matches("\n"))).to_series()
        lines += (breaks.cum_sum() - breaks).to_numpy()
    return cells, lines


def _read_irregular(
    name: str, text: str, separator: str, above: int, width: int
) -> tuple[pl.DataFrame, NDArray[np.int64]]:
    body = "".join(islice(io.StringIO(text, newline=""), above, None))
    if separator != SPACE:
        # Each quoted cell is matched whole, so that only the spaces after it go.
        cell = rf'(?<![^{re.escape(separator)}\r\n]) *"[^"]*(?:""[^"]*)*"'
        body = re.sub(f"({cell}) *", r"\1", body) if '" ' in body else body
    # Without `strict`, a quote left open would swallow the rest of the file.
    reader = csv.reader(
        io.StringIO(body, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    rows, lines = [], [above + 1]
    try:
        for row in reader:
            # One cell past the width is enough to show that a row is too long.
            rows.append([*row[:width], next(filter(str.strip, row[width:]), "")])
            lines.append(above + reader.line_num + 1)
    except csv.Error:
        raise InputError(
            f'In {name}, a quote (") on line {lines[-1]} is not closed at the end of its cell.'
        ) from None
    return grid(rows, width + 1), np.array(lines[:-1], dtype=np.int64)
