"""A file's cells under their names, before any is given a type."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from steadfit.cli.errors import InputError

BATCH_ROWS = 250_000
SAMPLE_CELLS = 1_000


@dataclass(frozen=True)
class Source:
    """`lines` is None where rows are simply numbered, and `separator` where the file is binary.

    `units` and `totals` are rows above and below the data, which are written back but not read.
    """

    name: str
    cells: pl.DataFrame | pl.LazyFrame
    n_rows: int
    lines: NDArray[np.int64] | None = None
    notes: tuple[str, ...] = ()
    separator: str | None = None
    encoding: str | None = None
    units: pl.DataFrame | None = None
    totals: pl.DataFrame | None = None

    @cached_property
    def dtypes(self) -> pl.Schema:
        return self.cells.collect_schema()

    def line_numbers(self, rows: ArrayLike) -> NDArray[np.int64]:
        positions = np.asarray(rows, dtype=np.int64)
        return positions + 1 if self.lines is None else self.lines[positions]

    def place(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.line_numbers(row)}"

    def batches(self, column: str) -> Iterator[tuple[int, pl.Series]]:
        """A column in pieces that fit in memory, each with the position of its first row."""
        if isinstance(self.cells, pl.DataFrame):
            yield 0, self.cells[column].alias("cell")
            return
        cells = self.cells.select(self.column(column))
        start = 0
        try:
            for batch in cells.collect_batches(chunk_size=BATCH_ROWS):
                yield start, batch.to_series()
                start += batch.height
        except pl.exceptions.PolarsError as error:
            raise damaged_error(self.name, error) from None

    def column(self, name: str) -> pl.Expr:
        """By position and renamed, because Polars takes a name such as * for a pattern."""
        return pl.nth(self.dtypes.names().index(name)).alias("cell")

    def sample(self, column: str) -> pl.Series:
        """Filled cells from all along a column."""
        pieces = []
        for _, batch in self.batches(column):
            filled = batch.drop_nulls()
            share = max(1, SAMPLE_CELLS * len(batch) // self.n_rows)
            pieces.append(filled.sample(min(share, len(filled)), seed=0))
        return pl.concat(pieces)


def damaged_error(name: str, error: Exception) -> InputError:
    reason = str(error).partition("\n")[0]
    return InputError(f"{name} cannot be read as Parquet; it may be damaged or cut short: {reason}")
