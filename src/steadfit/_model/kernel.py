"""The sum of the terms, in the form that the tuner, the solvers and the posterior all use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from steadfit._linalg.backend import Array, Indices, namespace
from steadfit._model.calendar import Cycle
from steadfit._model.expansion import Expansion
from steadfit._model.terms.base import BasisTerm, KernelTerm, Term
from steadfit._model.terms.temporal import TemporalTerm
from steadfit._model.timeline import Timeline


@dataclass(frozen=True)
class Kernel:
    """K(x, x′) = k(z, z′) + b · b′. Calling it gives k.

    The coordinates z are the features of the kernel terms side by side, k is the sum of those
    terms, and the basis b has the features of the basis terms.
    """

    expansion: Expansion
    terms: tuple[Term, ...]

    @cached_property
    def temporal_terms(self) -> list[TemporalTerm]:
        """They come last among the terms."""
        return [term for term in self.terms if isinstance(term, TemporalTerm)]

    @property
    def timeline(self) -> Timeline | None:
        return self.temporal_terms[0].timeline if self.temporal_terms else None

    @property
    def cycles(self) -> list[Cycle]:
        found = {cycle for term in self.terms for cycle in term.seasons}
        return sorted(found, key=lambda cycle: (cycle.column, cycle.length))

    @cached_property
    def static(self) -> "Kernel":
        """The sum of the other terms."""
        return Kernel(self.expansion, self.terms[: len(self.terms) - len(self.temporal_terms)])

    @cached_property
    def kernel_terms(self) -> list[KernelTerm]:
        return [term for term in self.terms if isinstance(term, KernelTerm)]

    @cached_property
    def basis_terms(self) -> list[BasisTerm]:
        return [term for term in self.terms if isinstance(term, BasisTerm)]

    @cached_property
    def variance(self) -> float:
        """k(z, z), at a typical row."""
        return float(sum(term.variance for term in self.kernel_terms))

    @property
    def basis_columns(self) -> Indices:
        """The column behind each basis function."""
        return np.concatenate([np.zeros(0, np.intp), *(t.columns for t in self.basis_terms)])

    @property
    def kernel_columns(self) -> Indices:
        """The columns that the coordinates depend on."""
        columns = (term.columns for term in self.kernel_terms)
        return np.unique(np.concatenate([np.zeros(0, np.intp), *columns]))

    @cached_property
    def spans(self) -> list[slice]:
        """Which of the coordinates are each kernel term's."""
        ends = np.cumsum([0, *(term.width for term in self.kernel_terms)]).tolist()
        return [slice(*pair) for pair in pairwise(ends)]

    def diagonal(self, coordinates: Array) -> Array:
        """k(z, z) for each row, or one value for all."""
        pairs = zip(self.kernel_terms, self.spans, strict=True)
        return sum(term.diagonal(coordinates[:, own]) for term, own in pairs)

    def blank(self, X: Array) -> Array:
        """Mark the missing cells, and those of a level or a sensor that was never seen."""
        blank, timeline = self.expansion.blank(X), self.timeline
        if timeline is not None and len(timeline.sensor_columns):
            blank[:, timeline.sensor_columns] = False
            blank[:, timeline.sensor_columns[0]] = timeline.sensor(X) < 0
        return blank

    def coordinates(self, X: Array, expanded: Array) -> Array:
        return _side_by_side([term.features(X, expanded) for term in self.kernel_terms], expanded)

    def features(self, X: Array, expanded: Array | None = None) -> tuple[Array, Array]:
        """Return the coordinates and the basis."""
        X = self.expansion.cells(X)
        expanded = self.expansion(X) if expanded is None else expanded
        basis = _side_by_side([term.features(X, expanded) for term in self.basis_terms], expanded)
        return self.coordinates(X, expanded), basis

    def mean_variance(self, basis: Array) -> float:
        """Return the mean of K(x, x) over some rows."""
        return self.variance + float((basis * basis).sum()) / len(basis)

    def against(self, points: Array) -> Callable[..., Array]:
        """Return a function of (rows, stop=None, out=None) that gives k(rows, points[:stop])."""
        pairs = zip(self.kernel_terms, self.spans, strict=True)
        parts = [(own, term.against(points[:, own])) for term, own in pairs]
        return partial(_summed, parts, points)

    def __call__(self, a: Array, b: Array) -> Array:
        return self.against(b)(a)


def _side_by_side(parts: list[Array], expanded: Array) -> Array:
    if len(parts) == 1:
        return parts[0]
    return namespace(expanded).concat(parts or [expanded[:, :0]], axis=1)


def _summed(
    parts: list[tuple[slice, Callable[..., Array]]],
    points: Array,
    rows: Array,
    stop: int | None = None,
    out: Array = None,
) -> Array:
    if not parts:
        return rows @ points[:stop].T  # zeros, as there are no coordinates
    (own, first), *others = parts
    total = first(rows[:, own], stop, out)
    for own, covariance in others:
        total += covariance(rows[:, own], stop, None)
    return total
