"""The largest tables that are read."""

from steadfit.cli.errors import InputError

MAX_COLUMNS = 2_000
MAX_CATEGORIES = 100_000


def check_width(file: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{file} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
