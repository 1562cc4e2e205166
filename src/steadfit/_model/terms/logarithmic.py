"""A straight line in the logarithm of each positive column: a power law, with a logged target."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from steadfit._data.columns import Column
from steadfit._linalg.backend import Array, Floats, like, namespace
from steadfit._model.expansion import FARTHEST, Expansion
from steadfit._model.layout import Layout
from steadfit._model.summaries import TermSummary
from steadfit._model.terms.base import BasisTerm, Term

_INITIAL_VARIANCE = 0.2  # of all the logarithms together, as a share of the target's
_ENDS = 0.02, 0.98  # the quantiles of a column that must be positive
_LEAST_RATIO = 1.5  # of those; over a narrower range the logarithm is all but straight
_REACH = 1.0  # ranges of the logarithm beyond its ends; a wild cell counts as no further out
_LEAST_VALUES = 5


@dataclass(frozen=True)
class Logarithmic(BasisTerm):
    """The functions are clip(log(x / centre), ±reach), and 0 for a missing x.

    The default does not start from it, or every fit would depend on the origin of x.
    """

    kind = "logarithmic"
    centre: Floats
    reach: Floats

    @classmethod
    def of(cls, layout: Layout, X: Floats) -> tuple[Term, ...]:
        found = []
        for index in layout.numbers:
            values = X[~np.isnan(X[:, index]), index].clip(None, FARTHEST)
            low, high = np.quantile(values, _ENDS, method="nearest")
            if high > _LEAST_RATIO * low > 0 and len(np.unique(values)) >= _LEAST_VALUES:
                logs = np.log(values.clip(low, high))
                found.append(
                    (index, np.exp(np.median(logs)), (1 + _REACH) * np.ptp(logs), logs.std())
                )
        if not found or not layout.segments:
            return ()
        owner, centre, reach, spread = np.transpose(found)
        owner, scale = owner.astype(np.intp), (_INITIAL_VARIANCE / len(found)) ** 0.5 / spread
        return (cls(owner, owner[:0], scale, owner, centre, reach),)

    def features(self, X: Array, expanded: Array) -> Array:
        xp, reach = namespace(X), like(self.reach, expanded)
        ratios = like(X[:, self.columns], expanded) / like(self.centre, expanded)
        logs = xp.log(xp.clip(xp.where(xp.isnan(ratios), 1.0, ratios), 1e-300, None))
        return xp.clip(logs, -reach, reach) * like(self.scale, expanded)

    def describe(
        self, columns: tuple[Column, ...], expansion: Expansion, unit: float, coef: Floats
    ) -> list[TermSummary]:
        pairs = zip(self.columns, (unit * coef * self.scale).tolist(), strict=True)
        return [
            TermSummary(self.kind, (columns[at].name,), {"slope": slope}) for at, slope in pairs
        ]

    def to_record(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("columns", "scale", "centre", "reach")}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        owner = record["columns"]
        return cls(owner, owner[:0], record["scale"], owner, record["centre"], record["reach"])
