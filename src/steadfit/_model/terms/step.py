"""A change of level within a box: k(x, x′) = v · 1(x is in it) · 1(x′ is in it)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from steadfit._data.columns import Column
from steadfit._linalg.backend import Array, Floats, Indices, like, namespace
from steadfit._model.expansion import Expansion
from steadfit._model.summaries import TermSummary
from steadfit._model.terms.base import BasisTerm


@dataclass(frozen=True)
class Step(BasisTerm):
    """The box spans `low` to `high` in the columns `sides`, and all values of the others."""

    kind = "step"
    sides: Indices
    low: Floats
    high: Floats

    @classmethod
    def within(cls, sides: Indices, low: Floats, high: Floats, scale: Floats) -> Self:
        return cls(sides[:1], sides[:0], scale, sides[:1], sides, low, high)

    def features(self, X: Array, expanded: Array) -> Array:
        cells = like(X[:, self.sides], expanded)
        inside = (like(self.low, cells) <= cells) & (cells <= like(self.high, cells))
        return like(namespace(X).all(inside, axis=1)[:, None], cells) * float(self.scale[0])

    def describe(
        self, columns: tuple[Column, ...], expansion: Expansion, unit: float, coef: Floats
    ) -> list[TermSummary]:
        names, ends = tuple(columns[index].name for index in self.sides), {}
        for key, values in (("from", self.low), ("to", self.high)):
            ends[key] = {
                columns[index].name: columns[index].levels[int(end)]
                if columns[index].levels
                else end
                for index, end in zip(self.sides, values.tolist(), strict=True)
                if np.isfinite(end)
            } or None
        return [TermSummary("step", names, {"height": (unit * coef * self.scale).item(), **ends})]

    def to_record(self) -> dict[str, Any]:
        return {"columns": self.sides, "low": self.low, "high": self.high, "scale": self.scale}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls.within(record["columns"], record["low"], record["high"], record["scale"])
