"""Parquet files, which stay on disk."""

from pathlib import Path

import polars as pl

from steadfit.cli.tables.layout import empty_error
from steadfit.cli.tables.limits import check_width
from steadfit.cli.tables.names import column_names
from steadfit.cli.tables.source import Source, damaged_error


def scan_parquet(name: str, content: bytes | Path) -> Source:
    if isinstance(content, Path) and not content.stat().st_size:
        raise empty_error(name)
    try:
        cells = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        header = cells.collect_schema().names()
        check_width(name, len(header))
        n_rows = cells.select(pl.len()).collect().item()
    except (pl.exceptions.PolarsError, OSError) as error:
        raise damaged_error(name, error) from None
    return Source(name, cells.rename(dict(zip(header, column_names(header), strict=True))), n_rows)
