"""Checking, before any long work, that its results can be written."""

import os
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from steadfit.cli.errors import InputError
from steadfit.cli.tables.options import STANDARD_STREAM

OptionalPaths = Iterable[str | os.PathLike[str] | None]

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNWRITTEN_SUFFIXES = (*_WORKBOOK_SUFFIXES, ".json", ".gz", ".bz2", ".xz", ".zip", ".zst")


def check_outputs(
    inputs: OptionalPaths, *, tables: OptionalPaths = (), others: OptionalPaths = ()
) -> None:
    """Refuse outputs that cannot be written, or that are an input or each other.

    `tables` are for `write_table`, and one of them may be "-". A None anywhere is skipped.
    """
    table_names, other_names = _names(tables), _names(others)
    if STANDARD_STREAM in other_names or table_names.count(STANDARD_STREAM) > 1:
        raise InputError("Only one table, and nothing else, can go to standard output (-).")
    for name in table_names:
        if Path(name).suffix.lower() in _UNWRITTEN_SUFFIXES:
            raise InputError(f"Cannot write {name}: tables are written as .csv, .tsv or .parquet.")

    taken = {_identity(name): "is an input, and would be overwritten" for name in _names(inputs)}
    for name in (*table_names, *other_names):
        if name == STANDARD_STREAM:
            continue
        if fault := taken.get(_identity(name)):
            raise InputError(f"{name} {fault}. Choose another name.")
        taken[_identity(name)] = "is given for two outputs"
        _check_writable(name)


def write_error(name: str, error: Exception) -> InputError:
    return InputError(f"Cannot write {name}: {getattr(error, 'strerror', None) or error}.")


def _names(paths: OptionalPaths) -> list[str]:
    return [os.fspath(path) for path in paths if path is not None]


def _identity(name: str) -> tuple[int, int] | str:
    """The same for all the names and links of one file, and for that file as standard input."""
    with suppress(OSError):
        status = os.fstat(sys.stdin.fileno()) if name == STANDARD_STREAM else os.stat(name)
        return status.st_dev, status.st_ino
    return os.path.normcase(os.path.realpath(name))


def _check_writable(name: str) -> None:
    path = Path(os.path.realpath(name))
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()  # `exists` hides other errors, such as a name that is too long
        if name.endswith(os.sep) or (path.exists() and not path.is_file()):
            raise InputError(f"Cannot write {name}: it is a folder or a device, not a file.")
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {name}: the folder {path.parent} does not exist.")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"Cannot write {name}: it is read-only.")
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise write_error(name, error) from None
