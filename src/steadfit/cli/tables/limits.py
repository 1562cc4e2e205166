"""The largest tables that are read."""

from steadfit.cli.errors import InputError

# The header is looked for, and the look of the data learned, in this many rows.
HEAD_ROWS = 500
MAX_COLUMNS = 2_000
MAX_CATEGORIES = 100_000


def check_width(file: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{file} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
