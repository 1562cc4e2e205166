"""The sum of the terms, in the form that the tuner, the solvers and the posterior all use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from steadfit._linalg.backend import Array, Indices, namespace
from steadfit._model.expansion import Expansion
from steadfit._model.terms.base import BasisTerm, KernelTerm, Term


@dataclass(frozen=True)
class Kernel:
    """K(x, x′) = k(z, z′) + b · b′. Calling it gives k.

    The coordinates z are the features of the kernel terms side by side, k is the sum of those
    terms, and the basis b has the features of the basis terms.
    """

    expansion: Expansion
    terms: tuple[Term, ...]

    @cached_property
    def kernel_terms(self) -> list[KernelTerm]:
        return [term for term in self.terms if isinstance(term, KernelTerm)]

    @cached_property
    def basis_terms(self) -> list[BasisTerm]:
        return [term for term in self.terms if isinstance(term, BasisTerm)]

    @cached_property
    def variance(self) -> float:
        """k(z, z)"""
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
        parts, start = [], 0
        for term in self.kernel_terms:
            own, start = slice(start, start + term.width), start + term.width
            parts.append((own, term.against(points[:, own])))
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
