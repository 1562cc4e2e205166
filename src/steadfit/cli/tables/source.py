"""A file's cells under their names, before any is given a type."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

BATCH_ROWS = 250_000
SAMPLE_CELLS = 1_000


@dataclass(frozen=True)
class Source:
    """`lines` is None where rows are simply numbered, and `separator` where the file is binary."""

    name: str
    cells: pl.DataFrame | pl.LazyFrame
    n_rows: int
    lines: NDArray[np.int64] | None = None
    notes: tuple[str, ...] = ()
    separator: str | None = None
    encoding: str | None = None

    def line_numbers(self, rows: ArrayLike) -> NDArray[np.int64]:
        positions = np.asarray(rows, dtype=np.int64)
        return positions + 1 if self.lines is None else self.lines[positions]

    def place(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.line_numbers(row)}"

    def batches(self, column: str) -> Iterator[tuple[int, pl.Series]]:
        """A column in pieces that fit in memory, each with the position of its first row."""
        if isinstance(self.cells, pl.DataFrame):
            yield 0, self.cells[column]
            return
        start = 0
        for batch in self.cells.select(pl.selectors.by_name(column)).collect_batches(
            chunk_size=BATCH_ROWS
        ):
            yield start, batch.to_series()
            start += batch.height

    def sample(self, column: str) -> pl.Series:
        """Filled cells from all along a column, as text."""
        pieces = []
        for _, batch in self.batches(column):
            filled = batch.drop_nulls()
            share = max(1, SAMPLE_CELLS * len(batch) // self.n_rows)
            pieces.append(filled.sample(min(share, len(filled)), seed=0).cast(pl.String))
        return pl.concat(pieces)
