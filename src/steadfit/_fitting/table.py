"""One output's rows, as every stage of a fit takes them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from steadfit._data.columns import Column
from steadfit._data.rows.base import Census, Rows
from steadfit._data.rows.canonical import Sample
from steadfit._inference.fitted import FittedModel
from steadfit._linalg import memory
from steadfit._model.calendar import Cycle
from steadfit._model.recording import Recording
from steadfit._tuning.series.detection import Series

Progress = Callable[[str, Callable[[], FittedModel] | None], bool]
"""Told the kind of each step and, once there is one, a way to the fit so far. True stops it."""

MOST_SPARSE_ROWS = 2_000_000  # that a sparse term is fitted to
_ROW_BYTES, _CELL_BYTES = 400, 40  # that it needs for each of them, and for each of their cells


@dataclass(frozen=True)
class Table:
    rows: Rows
    census: Census
    sample: Sample
    columns: tuple[Column, ...]
    recording: Recording
    series: Series | None
    cycles: tuple[Cycle, ...]
    draw: Callable[[Rows, int], Sample]
    """Makes a sample of at most so many rows."""

    def gathered(self) -> Self:
        """Return the table with all its rows in its sample, or as many as memory allows."""
        if self.sample.complete:
            return self
        affordable = int(memory.available() / (_ROW_BYTES + _CELL_BYTES * len(self.columns)))
        size = max(min(MOST_SPARSE_ROWS, affordable), len(self.sample.destination))
        return replace(self, sample=self.draw(self.rows, size))
