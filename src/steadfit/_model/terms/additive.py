"""An effect of each column alone: a random walk over its knots, or an effect for each level.

A missing number is one more level of its column.
"""

from dataclasses import replace
from typing import Self

import numpy as np

from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Floats, Indices
from steadfit._model.expansion import Expansion
from steadfit._model.layout import Layout, Role
from steadfit._model.summaries import TermSummary
from steadfit._model.terms.base import BasisTerm, Term

_INITIAL_VARIANCE = 0.1  # of all the columns together, as a share of the target's
_WALK_VARIANCE = 2.0  # from end to end, however many segments: that between two levels


class Additive(BasisTerm):
    kind = "additive"

    @classmethod
    def propose(cls, layout: Layout, rows: Block, radius: float) -> list[Term]:
        owner, is_segment = layout.expansion.column, layout.role == Role.SEGMENT
        segments = np.maximum(np.bincount(owner, is_segment)[owner], 1)
        variance = _INITIAL_VARIANCE * np.where(is_segment, _WALK_VARIANCE / segments, 1.0)
        return cls.over(layout, is_segment | (layout.role == Role.INDICATOR), variance)

    def straightened(self, share: float, expansion: Expansion) -> Self:
        is_ramp = self.functions < len(expansion.knot)
        return replace(self, scale=self.scale * np.where(is_ramp, share**0.5, 1.0))

    def describe_ramps(
        self, name: str, expansion: Expansion, ramps: Indices, effects: Floats
    ) -> TermSummary:
        starts = expansion.knot[ramps]
        knots = np.append(starts, starts[-1] + expansion.width[ramps[-1]])
        values = np.append(0, np.cumsum(effects)) - effects @ expansion.mean[ramps]
        return TermSummary("curve", (name,), {"knots": knots, "values": values})
