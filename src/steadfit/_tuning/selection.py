"""Model selection: of the searches from several candidates, keep that of the greatest evidence."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from steadfit._data.rows.base import Block
from steadfit._model.calendar import Cycle
from steadfit._model.terms.base import KINDS, Term
from steadfit._model.terms.periodic import Periodic
from steadfit._model.terms.stationary import Stationary
from steadfit._tuning import candidates
from steadfit._tuning.blocks import TuningRows
from steadfit._tuning.candidates import Candidate
from steadfit._tuning.noise import NoiseFamily
from steadfit._tuning.search import FIRST_STAGE, Search
from steadfit._tuning.start import Start, robust_start

# The log Bayes factor that a candidate needs. A line, or readmitting rows, wins a near tie.
_MARGIN, _VALID_MARGIN = 2.0, -1.0
_MOST_EXTENSIONS = 3  # times that the residuals of the best search so far are examined
# Targets are compared to this share of the curve's spread. Else a search that fits half of the rows
# very closely, and gives up on the others, would win.
_RESOLUTION = 0.003

Proposal = Callable[[Search, Candidate], Candidate | None]


def usual_terms(data: TuningRows, radius: float, cycles: tuple[Cycle, ...]) -> list[Term]:
    """Return what each kind of term proposes, with these cycles in the stationary one."""
    rows, kinds = Block(data.X, data.y, data.weight), (KINDS[name] for name in sorted(KINDS))
    terms = (term for kind in kinds for term in kind.propose(data.layout, rows, radius))
    return [
        Periodic.around(term, cycles) if cycles and isinstance(term, Stationary) else term
        for term in terms
    ]


@dataclass(frozen=True)
class Selection:
    """The best search so far, the candidate that it started from, and the terms that all have."""

    search: Search
    candidate: Candidate
    terms: tuple[Term, ...]
    on_round: Callable[[], bool]

    @classmethod
    def open(
        cls,
        data: TuningRows,
        family: NoiseFamily,
        intercept: bool,
        cycles: tuple[Cycle, ...],
        on_round: Callable[[], bool],
    ) -> Self:
        """Run the first stage of the search from the high-breakdown start."""
        start, radius = robust_start(data, intercept)
        if not family.robust:
            start = Start.trusting(data.y, start.fitted, intercept)
        terms = tuple(usual_terms(data, radius, cycles))
        search = Search(data, terms, start, family, intercept)
        search.run(on_round, FIRST_STAGE)
        return cls(search, Candidate(data, start), terms, on_round)

    def winner(self) -> Search:
        best = self.against(candidates.logarithm).extended()
        line = best.against(candidates.line, _VALID_MARGIN)
        return (best if line is best else line.extended()).search

    def extended(self) -> Self:
        best = self
        for _ in range(_MOST_EXTENSIONS):
            before, best = best, best.against(candidates.readmitted, _VALID_MARGIN)
            best = best.against(candidates.short_range)
            if best is before:
                break
        return best

    def against(self, propose: Proposal, margin: float = _MARGIN) -> Self:
        best = self.search
        if best.stopped or (candidate := propose(best, self.candidate)) is None:
            return self
        expansion = best.data.layout.expansion
        terms = [term.straightened(candidate.curved_share, expansion) for term in self.terms]
        terms += candidate.added
        search = Search(candidate.data, terms, candidate.start, best.rows.family, best.intercept)
        search.run(self.on_round, FIRST_STAGE)
        best.stopped = search.stopped
        resolution = _RESOLUTION * max(float(np.std(each.held_out())) for each in (search, best))
        gain = search.evidence(resolution) - best.evidence(resolution)
        return replace(self, candidate=candidate, search=search) if gain > margin else self
