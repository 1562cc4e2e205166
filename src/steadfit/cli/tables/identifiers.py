"""Noticing columns that name rows and say nothing about them."""

import re

import polars as pl

from steadfit.cli.tables.source import Source
from steadfit.cli.tables.text import is_missing

_DISTINCT_SHARE = 0.9
_FEWEST_ROWS = 5
_KEY_WORDS = {"id", "uid", "uuid", "pid", "rowid", "identifier", "key", "ref", "serial", "unnamed"}
_COUNTER_WORDS = {
    *("#", "n", "no", "nr", "num", "number", "i", "idx", "index", "row", "rownames", "line"),
    *("obs", "observation", "record", "entry", "case", "sample", "seq", "counter", "reference"),
}
_TIME_WORDS = {"time", "year", "quarter", "month", "week", "day", "hour", "step", "cycle", "period"}


def is_text_identifier(source: Source, column: str, sample: pl.Series) -> bool:
    """Whether nearly every row has a text of its own. `sample` holds no missing cells."""
    if len(sample) < _FEWEST_ROWS or sample.n_unique() < _DISTINCT_SHARE * len(sample):
        return False
    # Cells that are rare in a sample can still repeat in the file. The estimate needs no memory.
    cells = source.cells.lazy().select(pl.selectors.by_name(column).cast(pl.String).alias("cell"))
    gaps = source.sample(column).unique()
    filled = cells.filter(~pl.col("cell").is_in(gaps.filter(is_missing(gaps)).to_list()))
    distinct, count = (
        filled.select(pl.col("cell").approx_n_unique(), count=pl.col("cell").count())
        .collect()
        .row(0)
    )
    return distinct >= _DISTINCT_SHARE * count


def is_number_identifier(name: str, values: pl.LazyFrame) -> bool:
    """Whether a column of numbers is a key or a row counter.

    Values alone cannot tell a counter from a day or a dose, so the name has to agree.
    """
    words = set(re.findall(r"[^\W\d_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    if words & _TIME_WORDS or not words & (_KEY_WORDS | _COUNTER_WORDS):
        return False
    value = pl.first()
    count, distinct, whole, span = (
        values.select(
            count=value.count(),
            distinct=value.approx_n_unique(),
            whole=(value == value.floor()).all(),
            span=value.max() - value.min() + 1,
        )
        .collect()
        .row(0)
    )
    if count < _FEWEST_ROWS or not whole or distinct < _DISTINCT_SHARE * count:
        return False
    return bool(words & _KEY_WORDS) or count >= _DISTINCT_SHARE * span
