"""Noticing columns that name rows and say nothing about them."""

import numpy as np
import polars as pl

from steadfit.cli.tables.columns import ColumnReader
from steadfit.cli.tables.limits import MAX_CATEGORIES
from steadfit.cli.tables.names import name_words

_CELLS_EXAMINED = 2 * MAX_CATEGORIES
_DISTINCT_SHARE = 0.9
_FEWEST_ROWS = 5
_KEY_WORDS = {"id", "uid", "uuid", "pid", "rowid", "identifier", "key", "ref", "serial", "unnamed"}
_COUNTER_WORDS = {
    *("#", "n", "no", "nr", "num", "number", "i", "idx", "index", "row", "rownames", "line"),
    *("obs", "observation", "record", "entry", "case", "sample", "seq", "counter", "reference"),
}
_TIME_WORDS = {"time", "year", "quarter", "month", "week", "day", "hour", "step", "cycle", "period"}


def is_text_identifier(reader: ColumnReader, name: str) -> bool:
    """Whether nearly every row has a text of its own."""
    sample = reader.sample(name)
    if not _nearly_all_distinct(sample):
        return False
    # Cells that are rare in a sample can still repeat in the file.
    source = reader.source
    cells = _first_cells(source.cells.select(source.column(name))).cast(pl.String)
    repeated = cells.filter(~cells.is_first_distinct()).unique()
    gaps = repeated.filter(reader.is_missing(repeated))
    return _nearly_all_distinct(cells.filter(~cells.is_in(gaps.to_list())))


def is_number_identifier(name: str, column: pl.DataFrame | pl.LazyFrame) -> bool:
    """Whether a column of numbers is a key or a row counter.

    Values alone cannot tell a counter from a day or a dose, so the name has to agree.
    """
    words = set(name_words(name))
    if words & _TIME_WORDS or not words & (_KEY_WORDS | _COUNTER_WORDS):
        return False
    values = _first_cells(column)
    if not (values == values.floor()).all() or not _nearly_all_distinct(values):
        return False
    span = np.ptp(values.to_numpy()) + 1
    return bool(words & _KEY_WORDS or len(values) >= _DISTINCT_SHARE * span)


def _first_cells(column: pl.DataFrame | pl.LazyFrame) -> pl.Series:
    filled = column.lazy().select(pl.first().alias("cell")).drop_nulls()
    return filled.head(_CELLS_EXAMINED).collect().to_series()


def _nearly_all_distinct(cells: pl.Series) -> bool:
    return len(cells) >= _FEWEST_ROWS and cells.n_unique() >= _DISTINCT_SHARE * len(cells)
