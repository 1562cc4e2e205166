"""A straight line in each column: k(x, x′) = Σⱼ vⱼ xⱼ x′ⱼ."""

from typing import Self

import numpy as np

from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Floats, Indices
from steadfit._model.expansion import Expansion
from steadfit._model.layout import Layout, Role
from steadfit._model.summaries import TermSummary
from steadfit._model.terms.base import BasisTerm, Term

_INITIAL_VARIANCE = 0.2  # of all the lines together, as a share of the target's


class Linear(BasisTerm):
    kind = "linear"

    @classmethod
    def propose(cls, layout: Layout, rows: Block, radius: float) -> list[Term]:
        # A layout without segments is of a table too wide for a variance for each column.
        lines = (layout.role == Role.LINE) & (layout.segments > 0)
        return cls.over(layout, lines, _INITIAL_VARIANCE)

    @classmethod
    def dot_product(cls, expansion: Expansion) -> Self:
        """Return kernel="linear": Φ(x) · Φ(x′), over lines and indicators alike."""
        owner = expansion.column
        return cls(owner, np.arange(len(owner)), np.ones(len(owner)), owner)

    def describe_ramps(
        self, name: str, expansion: Expansion, ramps: Indices, effects: Floats
    ) -> TermSummary:
        return TermSummary("linear", (name,), {"slope": (effects / expansion.width[ramps]).item()})
