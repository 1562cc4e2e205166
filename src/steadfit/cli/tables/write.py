"""Writing the user's own rows back, with results beside them."""

import io
import os
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from steadfit._io.files import atomic_path
from steadfit._text import printable
from steadfit.cli.tables.names import unused_name
from steadfit.cli.tables.options import STANDARD_STREAM
from steadfit.cli.tables.outputs import write_error
from steadfit.cli.tables.source import BATCH_ROWS
from steadfit.cli.tables.table import Table
from steadfit.cli.tables.text import strings

Results = Mapping[str, ArrayLike]
BatchResults = Callable[[pl.DataFrame, slice], Results]

_FORMULA_START = r"^(?:\s*[-+=@]|[\t\r])"
_SIGNED_FIGURE = r"^\s*[-+](?:-*|[\d\s.,'’%\p{Sc}]+(?:[eE][-+]?\d+)?)$"


class NewRows(NamedTuple):
    """Cells for some of the user's columns, in their types, and the results for those rows."""

    cells: pl.DataFrame
    results: Results


def write_table(
    table: Table, path: str | os.PathLike[str], added: BatchResults, appended: NewRows | None = None
) -> None:
    """Write one line for each input row: its own cells, then the added numbers.

    `added` gives named columns for a batch of the features and its slice of the rows, which keeps
    memory small. NaN is written as an empty cell and a boolean as 0 or 1. The suffix picks
    Parquet, TSV or CSV, and "-" is standard output. `appended` rows follow the input's.
    """
    name = os.fspath(path)
    try:
        if name == STANDARD_STREAM:
            with tempfile.TemporaryDirectory() as spool:
                rows = _rows(table, added, appended, Path(spool))
                _write_text(rows, sys.stdout.buffer, _separator(table), table.decimal)
            return
        # Beside the output, because the system's temporary folder may be held in memory.
        with (
            atomic_path(path) as scratch,
            tempfile.TemporaryDirectory(prefix=".", dir=scratch.parent) as spool,
            scratch.open("wb") as file,
        ):
            rows = _rows(table, added, appended, Path(spool))
            _write_file(table, rows, file, Path(path).suffix.lower())
    except BrokenPipeError:
        raise
    except (OSError, pl.exceptions.PolarsError) as error:
        raise write_error("standard output" if name == STANDARD_STREAM else name, error) from None


def _separator(table: Table) -> str:
    # Spaces could not show an empty cell.
    return (table.source.separator or "").strip(" ") or ","


def _rows(table: Table, added: BatchResults, appended: NewRows | None, spool: Path) -> pl.LazyFrame:
    parts = []
    for start in range(0, table.n_rows, BATCH_ROWS):
        batch = table.select(table.features).lazy().slice(start, BATCH_ROWS).collect()
        numbers = _numbers(added(batch, slice(start, start + batch.height)), batch.height)
        parts.append(spool / f"{start}.arrow")
        numbers.write_ipc(parts[-1])
    results = pl.scan_ipc(parts, glob=False)

    # Scripts look for the results by name, so an earlier column of that name gives way.
    own, new = table.own.collect_schema().names(), results.collect_schema().names()
    renamed = {name: unused_name(f"{name}_input", own + new) for name in own if name in new}
    rows = pl.concat([table.own.lazy().rename(renamed), results], how="horizontal")
    units, totals = (
        [] if part is None else [part.lazy().rename(renamed)]
        for part in (table.source.units, table.source.totals)
    )
    body = [rows]
    if appended:
        cells = appended.cells.rename(renamed, strict=False)
        body.append(cells.hstack(_numbers(appended.results, cells.height)).lazy())
    return pl.concat([rows.clear(), *units, *body, *totals], how="diagonal")


def _numbers(results: Results, n_rows: int) -> pl.DataFrame:
    frame = pl.DataFrame(
        {name: np.asarray(each) for name, each in results.items()}, nan_to_null=True
    )
    if frame.height != n_rows:
        raise ValueError(f"Got {frame.height} results for {n_rows} rows.")
    return frame.cast({pl.Boolean: pl.Int8})


def _write_file(table: Table, rows: pl.LazyFrame, file: IO[bytes], suffix: str) -> None:
    if suffix in (".parquet", ".pq"):
        rows.sink_parquet(file)
        return
    separator = _separator(table)
    if suffix in (".tsv", ".tab"):
        separator = "\t"
    elif suffix == ".csv" and separator == "\t":
        separator = ","
    # Excel needs the mark to recognise UTF-8, and these encodings are the ones it saves.
    marked = table.source.encoding not in (None, "ascii", "utf-8")
    _write_text(rows, file, separator, table.decimal, byte_order_mark=marked)


def _write_text(
    rows: pl.LazyFrame, file: IO[bytes], separator: str, decimal: str, byte_order_mark: bool = False
) -> None:
    def write(lines: pl.DataFrame, include_bom: bool = False) -> None:
        # Written by Python, whose errors tell a closed pipe from a full disk.
        buffer = io.BytesIO()
        lines.write_csv(
            buffer,
            include_header=False,
            include_bom=include_bom,
            separator=separator,
            decimal_comma=decimal == ",",
        )
        if file.isatty():
            file.write(printable(buffer.getvalue().decode(), keep="\n\t").encode())
        else:
            file.write(buffer.getbuffer())

    header = _defuse(strings(rows.collect_schema().names()))
    write(header.to_frame().transpose(), byte_order_mark)
    for batch in rows.collect_batches(chunk_size=BATCH_ROWS):
        # Unnamed, because Polars takes a name such as * for a pattern.
        write(pl.DataFrame([_as_cells(column.alias("")) for column in batch]))
    file.flush()


def _as_cells(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        return strings([None if each is None else str(each) for each in column.to_list()])
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return _defuse(column.cast(pl.String))
    return column


def _defuse(text: pl.Series) -> pl.Series:
    """Put an apostrophe before whatever a spreadsheet would run as a formula."""
    suspects = text.str.contains(_FORMULA_START).arg_true()
    formulas = suspects.filter(~text.gather(suspects).str.contains(_SIGNED_FIGURE))
    return text.scatter(formulas, "'" + text.gather(formulas)) if len(formulas) else text
