"""What a sparse term is, and the posterior of an effect that several rows share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from steadfit._data.columns import Column
from steadfit._linalg.backend import Floats, Indices
from steadfit._model.summaries import TermSummary


class Posterior(NamedTuple):
    mean: Floats
    variance: Floats


@dataclass(frozen=True)
class SparseTerm(ABC):
    """A fitted term in working units. Unlike a `Term`, it holds its own posterior."""

    kind: ClassVar[str]
    """Its name in model files."""
    columns: Indices

    @abstractmethod
    def posterior(self, X: Floats) -> Posterior: ...

    def uncorrected(self, variance: Floats) -> Floats | float:
        """Return the share of the dense terms' error that is left where it has this variance."""
        return 1.0

    @abstractmethod
    def scaled(self, factor: float) -> Self:
        """Return the term with values that are `factor` times these."""

    @abstractmethod
    def describe(self, columns: tuple[Column, ...], unit: float) -> list[TermSummary]: ...

    @abstractmethod
    def to_record(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def from_record(cls, record: dict[str, Any]) -> Self: ...


class Pooled(NamedTuple):
    """Σ pᵢ and Σ pᵢ zᵢ over the rows of each group, for targets z of precisions p."""

    precision: Floats
    total: Floats

    @classmethod
    def of(cls, group: Indices, precision: Floats, target: Floats, count: int = 0) -> Self:
        sums = (np.bincount(group, each, count) for each in (precision, precision * target))
        return cls(*(each.astype(float, copy=False) for each in sums))

    def without(self, group: Indices, precision: Floats, target: Floats) -> Self:
        """Return for each row the sums of its group without it."""
        left = self.precision[group] - precision
        # What rounding leaves of a row that is alone must not count.
        others = left > 1e-12 * precision
        return type(self)(left * others, (self.total[group] - precision * target) * others)

    def posterior(self, mean: Floats | float, variance: Floats | float) -> Posterior:
        """Return that of each group's effect, under this Gaussian prior."""
        shrunk = variance / (1 + variance * self.precision)
        return Posterior(mean + shrunk * (self.total - self.precision * mean), shrunk)
