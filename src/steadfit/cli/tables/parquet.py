"""Parquet files, which stay on disk."""

import json
import os
from pathlib import Path

import polars as pl

from steadfit.cli.tables.layout import empty_error
from steadfit.cli.tables.limits import check_width
from steadfit.cli.tables.names import column_names
from steadfit.cli.tables.source import Source, damaged_error

# pandas stores a period as a count from 1970. These are the steps, in Polars' units.
_PERIOD_STEPS = {"Y": (12, "mo"), "Q": (3, "mo"), "M": (1, "mo"), "W": (7, "d"), "D": (1, "d")}
_PERIOD_STEPS |= {"min": (1, "m")} | {unit: (1, unit) for unit in ("h", "s", "ms", "us", "ns")}
# Where the count starts, in the same units, for years and weeks that end as named.
_YEAR_ENDS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"
_WEEK_ENDS = "SUN MON TUE WED THU FRI SAT"
_PERIOD_STARTS = dict(zip(_YEAR_ENDS.split(), range(-11, 1), strict=True))
_PERIOD_STARTS |= dict(zip(_WEEK_ENDS.split(), range(-10, -3), strict=True))


def scan_parquet(name: str, content: bytes | Path) -> Source:
    if isinstance(content, Path) and not content.stat().st_size:
        raise empty_error(name)
    # Polars' own switch for zones such as +05:30. It is read again whenever the scan runs.
    os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
    try:
        cells = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        schema = cells.collect_schema()
        check_width(name, len(schema))
        n_rows = cells.select(pl.len()).collect().item()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise damaged_error(name, error) from None
    names = column_names(schema.names())
    columns = [_plain(pl.nth(i), dtype).alias(names[i]) for i, dtype in enumerate(schema.dtypes())]
    return Source(name, cells.select(columns), n_rows)


def _plain(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """A column in a type that Polars can both compute with and print."""
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        return column.dt.convert_time_zone("UTC")
    if not isinstance(dtype, pl.BaseExtension):
        return column
    stored = column.ext.storage()
    if dtype.ext_name() == "pandas.period":
        frequency, _, end = json.loads(dtype.ext_metadata() or "")["freq"].partition("-")
        if step := _PERIOD_STEPS.get(frequency.lstrip("0123456789")):
            since = stored * step[0] + _PERIOD_STARTS.get(end, 0)
            return pl.datetime(1970, 1, 1).dt.offset_by(since.cast(pl.String) + step[1])
    return stored
