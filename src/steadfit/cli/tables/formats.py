"""Opening a file by what it holds, whatever it is called."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from steadfit.cli.errors import InputError
from steadfit.cli.tables.compression import unpack
from steadfit.cli.tables.delimited import read_delimited
from steadfit.cli.tables.options import STANDARD_STREAM, ReadOptions
from steadfit.cli.tables.parquet import scan_parquet
from steadfit.cli.tables.schema import Schema
from steadfit.cli.tables.source import Source
from steadfit.cli.tables.workbook import read_workbook

_PARQUET_START = b"PAR1\x15"
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_source(
    path: str | os.PathLike[str], options: ReadOptions, fit: Schema, wanted: Sequence[str]
) -> Source:
    """`wanted` are columns that the file should have, which help to find its header."""
    piped = os.fspath(path) == STANDARD_STREAM
    name = "standard input" if piped else os.fspath(path)
    try:
        content = sys.stdin.buffer.read() if piped else _content(Path(path))
    except FileNotFoundError:
        raise InputError(f"{name} does not exist.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None

    if isinstance(content, bytes):
        content = unpack(name, content)
    if isinstance(content, Path) or content.startswith(_PARQUET_START):
        source = scan_parquet(name, content)
    elif content.startswith(_WORKBOOK_STARTS):
        source = read_workbook(name, content, options.sheet, wanted)
    else:
        source = read_delimited(name, content, options, fit, wanted)
    if not source.n_rows:
        raise InputError(f"{name} has column names but no rows.")
    return source


def _content(path: Path) -> bytes | Path:
    """A file's bytes, or its path where it is Parquet and can be read in parts."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_PARQUET_START)) == _PARQUET_START or path.suffix == ".parquet":
                return path
    return path.read_bytes()
