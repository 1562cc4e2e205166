"""What a term of the model is, and the two families of term that the solvers know."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Array, Floats, Indices, Mask, like
from steadfit._linalg.threads import blas_threads
from steadfit._model.calendar import Cycle
from steadfit._model.expansion import Expansion
from steadfit._model.layout import Layout
from steadfit._model.priors import Offsets, Prior, exchangeable, membership
from steadfit._model.summaries import TermSummary

Derivatives = tuple[Floats, Floats]
"""The likelihood's gradient ½ tr((ααᵀ − C⁻¹) ∂K/∂θ), and a column (∂K/∂θ) α for each θ."""

KINDS: dict[str, type["Term"]] = {}

_LOG_VARIANCE_STD = 2.0  # between columns: their effects may differ many times in size
_COMMON_LOG_VARIANCE_STD = 5.0  # of all together: the whole term may vanish or dominate


@dataclass(frozen=True)
class Term(ABC):
    """One Gaussian process in the sum. Its methods get encoded X and its expansion Φ."""

    kind: ClassVar[str]
    """Its name in model files. Setting it registers the class."""
    columns: Indices

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @classmethod
    def propose(cls, layout: Layout, rows: Block, radius: float) -> list["Term"]:
        """Return the terms of this kind that the default model starts from, if any.

        `radius` is a distance in the layout's coordinates over which the curve may change. A kind
        that only model selection adds has none.
        """
        return []

    @property
    def seasons(self) -> tuple[Cycle, ...]:
        """The cycles that it repeats with."""
        return ()

    @abstractmethod
    def features(self, X: Array, expanded: Array) -> Array:
        """Any cell of X may be NaN, even in a column that had none in training."""

    @abstractmethod
    def priors(self) -> dict[str, Prior]: ...

    @abstractmethod
    def moved(self, offsets: Offsets) -> Self:
        """Return the term with its hyperparameters this far from those of `self`."""

    def straightened(self, share: float, expansion: Expansion) -> Self:
        """Return the term with this share of the variance of whatever in it can curve."""
        return self

    def refined(self, offsets: Offsets) -> Self:
        """Return the initial term again, with any choice made that awaited `SIMPLE_ROUNDS`."""
        return self

    @abstractmethod
    def derivatives(
        self, X: Floats, expanded: Floats, dual: Floats, inverse: Floats
    ) -> Derivatives:
        """Differentiate in each parameter θ, in the order of the priors, given α = C⁻¹y and C⁻¹."""

    @abstractmethod
    def describe(
        self, columns: tuple[Column, ...], expansion: Expansion, unit: float, coef: Floats
    ) -> list[TermSummary]:
        """Return what it has learned. `coef` is that of its basis functions, if it has any."""

    @abstractmethod
    def to_record(self) -> dict[str, Any]:
        """Return its stored form: JSON values and arrays."""

    @classmethod
    @abstractmethod
    def from_record(cls, record: dict[str, Any]) -> Self: ...


@dataclass(frozen=True)
class KernelTerm(Term):
    """A term of infinite rank: k(x, x′) = k(features(x), features(x′)).

    `columns` are those that it depends on.
    """

    @property
    @abstractmethod
    def width(self) -> int:
        """How many features it has."""

    @property
    @abstractmethod
    def variance(self) -> float:
        """k(x, x), which only a temporal term may vary."""

    def diagonal(self, features: Array) -> Array:
        return self.variance

    @abstractmethod
    def against(self, points: Array) -> Callable[..., Array]:
        """Return a picklable function of (rows, stop, out) that gives k(rows, points[:stop]).

        `out` is None, or memory that it may use for the result.
        """


@dataclass(frozen=True)
class BasisTerm(Term):
    """A term of finite rank: k(x, x′) = Σⱼ scaleⱼ² Φⱼ(x) Φⱼ(x′) over some functions of Φ.

    `columns` has the column of each function, and each of the `groups` has one log variance.
    """

    functions: Indices
    scale: Floats
    groups: Indices

    @classmethod
    def over(cls, layout: Layout, chosen: Mask, variance: Floats | float) -> list[Term]:
        """Return the term, if any, whose groups share this prior variance equally."""
        owner, groups, minor = layout.expansion.column, layout.groups, layout.minor
        sharers = len(np.unique(groups)) * np.where(minor, len(np.unique(owner[minor])), 1)
        scale, functions = np.sqrt(variance / sharers)[chosen], np.flatnonzero(chosen)
        return [cls(owner[chosen], functions, scale, groups[chosen])] if chosen.any() else []

    def features(self, X: Array, expanded: Array) -> Array:
        basis = expanded[:, self.functions]
        basis *= like(self.scale, expanded)
        return basis

    def priors(self) -> dict[str, Prior]:
        count = len(np.unique(self.groups))
        return {"variance": exchangeable(count, _LOG_VARIANCE_STD, _COMMON_LOG_VARIANCE_STD)}

    def moved(self, offsets: Offsets) -> Self:
        growth = np.exp(membership(self.groups) @ offsets["variance"] / 2)
        return replace(self, scale=self.scale * growth)

    def derivatives(
        self, X: Floats, expanded: Floats, dual: Floats, inverse: Floats
    ) -> Derivatives:
        basis, members = self.features(X, expanded), membership(self.groups)
        coef = dual @ basis
        with blas_threads(len(dual)):
            gradient = (coef**2 - np.einsum("ij,ij->j", basis, inverse @ basis)) / 2
        return gradient @ members, basis * coef @ members

    def describe(
        self, columns: tuple[Column, ...], expansion: Expansion, unit: float, coef: Floats
    ) -> list[TermSummary]:
        found, effects = [], unit * coef * self.scale
        position = self.functions - len(expansion.knot)  # among the indicators, which come last
        for index in np.unique(self.columns):
            column, own = columns[index], self.columns == index
            ramps, levels = own & (position < 0), own & (position >= 0)
            if ramps.any():
                at = self.functions[ramps]
                found.append(self.describe_ramps(column.name, expansion, at, effects[ramps]))
            if levels.any():
                codes = expansion.level[position[levels]]
                names = [None if np.isnan(code) else column.levels[int(code)] for code in codes]
                by_level = dict(zip(names, effects[levels].tolist(), strict=True))
                found.append(TermSummary("group", (column.name,), {"effects": by_level}))
        return found

    def describe_ramps(
        self, name: str, expansion: Expansion, ramps: Indices, effects: Floats
    ) -> TermSummary:
        """Describe Σ effect · ramp along one column."""
        raise NotImplementedError

    def to_record(self) -> dict[str, Any]:
        return {"columns": self.columns, "functions": self.functions, "scale": self.scale}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls(record["columns"], record["functions"], record["scale"], record["columns"])
