"""A level for each sensor that changes at given times: k(x, x′) = v within a segment, else 0."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from steadfit._data.columns import Column
from steadfit._linalg.backend import Array, Floats, Indices
from steadfit._model.expansion import Expansion
from steadfit._model.summaries import TermSummary
from steadfit._model.terms.temporal import AMPLITUDE, TIME, TemporalTerm
from steadfit._model.timeline import Places, Timeline


@dataclass(frozen=True)
class Level(TemporalTerm):
    """`breaks` are where the level changes, in rising order."""

    kind = "level"
    variance_std = 1.0  # the tuner's rows span few of the changes
    breaks: Places
    jump_variance: float
    """The mean square of the changes."""

    @classmethod
    def along(cls, timeline: Timeline, levels: Floats, breaks: Places, jumps: Floats) -> Self:
        """`levels` are the sensors', if there are several."""
        size, of_jumps = np.mean(np.append(levels, jumps) ** 2), jumps @ jumps / max(len(jumps), 1)
        return cls(cls.columns_of(timeline), timeline, float(size), False, breaks, float(of_jumps))

    @property
    def states(self) -> tuple[Floats, Floats]:
        return np.array([self.size]), np.zeros(1)

    @property
    def component(self) -> str:
        return "trend"

    def segments(self, X: Floats, sensor: Indices) -> Indices:
        return sensor + np.searchsorted(self.breaks, self.timeline.places(X))

    def features(self, X: Array, expanded: Array = None) -> Array:
        found = super().features(X)
        found[:, AMPLITUDE] = found[:, AMPLITUDE] > 0  # a steady sensor's level may be anywhere
        return found

    def stationary(self, a: Floats, b: Floats) -> Floats:
        return np.full(np.broadcast_shapes(a[TIME].shape, b[TIME].shape), self.size)

    def describe(
        self, columns: tuple[Column, ...], expansion: Expansion, unit: float, coef: Floats
    ) -> list[TermSummary]:
        times: Any = self.breaks.imag + self.timeline.origin
        if columns[self.timeline.column].kind == "date":
            times = times.astype("M8[s]").astype(str)
        learned = {"std": unit * self.size**0.5, "changes at": tuple(times.tolist()) or None}
        return [TermSummary("level", tuple(columns[at].name for at in self.columns), learned)]
