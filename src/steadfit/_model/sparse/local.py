"""A stationary Gaussian process that is conditioned on the nearest rows only.

This is the prediction of a nearest-neighbour Gaussian process (Datta, Banerjee, Finley and Gelfand,
2016), which geostatistics calls local kriging. It holds the detail that a few centres cannot.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from steadfit._data.columns import Column
from steadfit._linalg.backend import Floats, Indices
from steadfit._linalg.neighbours import NeighbourSearch, krige
from steadfit._model.expansion import Expansion
from steadfit._model.sparse.base import Posterior, SparseTerm
from steadfit._model.summaries import TermSummary
from steadfit._model.terms.stationary import Stationary


@dataclass(frozen=True)
class LocalKernel:
    """A stationary term with an expansion of its own, over the local term's columns."""

    expansion: Expansion
    term: Stationary

    def coordinates(self, cells: Floats) -> Floats:
        return self.expansion.projected(cells, self.term.projection)


@dataclass(frozen=True)
class LocalTerm(SparseTerm):
    """`sites` are the distinct training rows in its columns, each with a pooled residual."""

    kind = "local"
    kernel: LocalKernel
    sites: Floats
    residuals: Floats
    noise: Floats
    """The variance of each residual, which is vast for a wrong value."""
    neighbours: int

    @cached_property
    def search(self) -> NeighbourSearch:
        return NeighbourSearch(self.kernel.coordinates(self.sites))

    def but(self, **changes: Any) -> Self:
        """Return the term with changes that leave its coordinates, and so `search`, as they are."""
        term = replace(self, **changes)
        vars(term)["search"] = self.search
        return term

    def posterior(self, X: Floats) -> Posterior:
        points = self.kernel.coordinates(X[:, self.columns])
        return self.given(points, self.search.nearest(points, self.neighbours))

    def given(self, points: Floats, near: Indices) -> Posterior:
        """Return the posterior at each of these coordinates, given its row of sites."""
        known = self.search.points, self.residuals, self.noise
        return Posterior(*krige(self.kernel.term.at, *known, points, near))

    def uncorrected(self, variance: Floats) -> Floats:
        """That error is a part of the residuals, so near rows explain it as they do the rest."""
        return np.minimum(variance / self.kernel.term.variance, 1)

    def scaled(self, factor: float) -> Self:
        term = self.kernel.term.straightened(factor**2, self.kernel.expansion)
        kernel = replace(self.kernel, term=term)
        return self.but(
            kernel=kernel, residuals=factor * self.residuals, noise=factor**2 * self.noise
        )

    def describe(self, columns: tuple[Column, ...], unit: float) -> list[TermSummary]:
        own = tuple(columns[index] for index in self.columns)
        found = self.kernel.term.describe(own, self.kernel.expansion, unit, np.zeros(0))
        more = {"neighbours": self.neighbours}
        return [TermSummary(f"local {it.kind}", it.columns, it.parameters | more) for it in found]

    def to_record(self) -> dict[str, Any]:
        kernel = {"expansion": self.kernel.expansion.to_record(), **self.kernel.term.to_record()}
        rows = {"sites": self.sites, "residuals": self.residuals, "noise": self.noise}
        return {"columns": self.columns, "kernel": kernel, "neighbours": self.neighbours, **rows}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        stored = record["kernel"]
        expansion = Expansion.from_record(stored["expansion"])
        kernel = LocalKernel(expansion, Stationary.from_record(stored))
        rows = (record[key] for key in ("sites", "residuals", "noise", "neighbours"))
        return cls(record["columns"], kernel, *rows)
