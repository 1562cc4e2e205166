"""A narrow feature of any shape along one column: a few Gaussian radial basis functions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from steadfit._data.columns import Column
from steadfit._linalg.backend import Array, Floats, like, namespace
from steadfit._model.expansion import Expansion
from steadfit._model.summaries import TermSummary
from steadfit._model.terms.base import BasisTerm

# In half-widths of the feature from its middle. They go beyond it, to cover its flanks.
_CENTRES = np.linspace(-2, 2, 11)
_VANISHED = 30  # spacings from a centre


@dataclass(frozen=True)
class Peak(BasisTerm):
    """The functions are exp(−½ ((x − centre) / spacing)²), and 0 for a missing x."""

    kind = "peak"
    centres: Floats

    @classmethod
    def between(cls, column: int, low: float, high: float, size: float) -> Self:
        owner, centres = np.full(len(_CENTRES), column), (low + high + (high - low) * _CENTRES) / 2
        return cls(owner, owner[:0], np.full(len(owner), size), owner, centres)

    def features(self, X: Array, expanded: Array) -> Array:
        return self._at(like(X[:, self.columns], expanded))

    def _at(self, x: Array) -> Array:
        xp, spacing = namespace(x), float(self.centres[1] - self.centres[0])
        reach = _VANISHED * spacing
        offsets = xp.where(xp.isnan(x), reach, x - like(self.centres, x))
        return xp.exp(-((xp.clip(offsets, -reach, reach) / spacing) ** 2) / 2) * like(self.scale, x)

    def describe(
        self, columns: tuple[Column, ...], expansion: Expansion, unit: float, coef: Floats
    ) -> list[TermSummary]:
        grid = np.linspace(self.centres[0], self.centres[-1], 20 * len(self.centres))
        values = unit * self._at(grid[:, None]) @ coef
        top = np.abs(values).argmax()
        learned = {"height": float(values[top]), "at": float(grid[top])}
        return [TermSummary(self.kind, (columns[self.columns[0]].name,), learned)]

    def to_record(self) -> dict[str, Any]:
        return {"columns": self.columns, "scale": self.scale, "centres": self.centres}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        owner = record["columns"]
        return cls(owner, owner[:0], record["scale"], owner, record["centres"])
