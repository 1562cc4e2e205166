"""An effect for each of very many levels: u ~ N(0, τ²), as in a mixed model."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from steadfit._data.columns import Column
from steadfit._linalg.backend import Floats, Indices
from steadfit._model.sparse.base import Posterior, SparseTerm
from steadfit._model.summaries import TermSummary


def level_positions(codes: Floats) -> Indices:
    """Missing cells are one more level, which comes last but one; unseen levels come last."""
    return np.nan_to_num(codes, nan=-2).astype(np.intp)


@dataclass(frozen=True)
class GroupTerm(SparseTerm):
    """It has one column. An unseen level's effect is 0, with the variance τ²."""

    kind = "group"
    effects: Floats
    variances: Floats

    def posterior(self, X: Floats) -> Posterior:
        level = level_positions(X[:, self.columns[0]])
        return Posterior(self.effects[level], self.variances[level])

    def scaled(self, factor: float) -> Self:
        return replace(self, effects=factor * self.effects, variances=factor**2 * self.variances)

    def describe(self, columns: tuple[Column, ...], unit: float) -> list[TermSummary]:
        column = columns[self.columns[0]]
        names = [*column.levels, *[None] * bool(self.effects[-2])]
        effects = dict(zip(names, (unit * self.effects).tolist(), strict=False))
        learned = {"std": unit * float(self.variances[-1]) ** 0.5, "effects": effects}
        return [TermSummary("group", (column.name,), learned)]

    def to_record(self) -> dict[str, Any]:
        return {"columns": self.columns, "effects": self.effects, "variances": self.variances}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls(record["columns"], record["effects"], record["variances"])
