"""A file that has been read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from steadfit._data.training import Limits
from steadfit.cli.tables.schema import Kind, Schema
from steadfit.cli.tables.source import Source

Role = Literal["target", "feature", "weight", "error", "identifier", "unused"]


@dataclass(frozen=True)
class Column:
    """How one column was read. Missing and unreadable cells are both null in the frame."""

    name: str
    role: Role
    kind: Kind | None
    description: str
    missing: int = 0
    unreadable: int = 0


@dataclass(frozen=True)
class Table:
    """`frame` holds the features and targets, typed, row for row with `own`.

    Numbers and times of day (in hours) are Float64, yes/no is Boolean, dates are Datetime, in
    their time zone if they have one, and categories are String. `decimal` is the mark that the file
    uses. `limits` has an entry for each target, and `weights` one for each row.
    """

    source: Source
    frame: pl.DataFrame | pl.LazyFrame
    columns: tuple[Column, ...]
    features: list[str]
    targets: list[str]
    schema: Schema
    decimal: str
    limits: tuple[Limits, ...] = ()
    weights: NDArray[np.float64] | None = None

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def own(self) -> pl.DataFrame | pl.LazyFrame:
        """All of the user's columns, with each cell as it was written."""
        return self.source.cells

    @property
    def n_rows(self) -> int:
        return self.source.n_rows

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences about the file as a whole, such as a title that was skipped."""
        return self.source.notes

    def select(self, names: Sequence[str]) -> pl.DataFrame | pl.LazyFrame:
        """Columns of `frame`, by position because Polars takes a name such as * for a pattern."""
        present = self.frame.collect_schema().names()
        return self.frame.select(pl.nth([present.index(name) for name in names]))

    def weights_at(self, rows: slice | NDArray[np.int64]) -> NDArray[np.float64] | None:
        return None if self.weights is None else self.weights[rows]

    def line_numbers(self, rows: ArrayLike) -> NDArray[np.int64]:
        """Where these rows, counted from 0, stand in the file, counted from 1."""
        return self.source.line_numbers(rows)
