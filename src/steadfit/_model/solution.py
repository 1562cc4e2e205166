"""A function in the kernel's space, and what a solver says of the one that it found."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadfit._linalg.backend import Array, Floats, like, namespace, quickest, to_numpy
from steadfit._linalg.threads import blocks, parallel_map, slices
from steadfit._model.kernel import Kernel
from steadfit._model.sparse.base import SparseTerm

_CACHED_CELLS, _SHARED_ROWS = 2**17, 1000
_GRADIENT_CELLS = 2**19  # longer blocks spread the cost of evaluating the loss


@dataclass(frozen=True)
class Function:
    """f(x) = k(z(x), centres) · dual + b(x) · coef + intercept, in working units and unclipped.

    Calling it adds the `sparse` terms, which its other methods leave out.
    """

    sparse: tuple[SparseTerm, ...] = field(default=(), kw_only=True)
    kernel: Kernel
    centres: Floats
    dual: Floats
    coef: Floats
    intercept: float

    @cached_property
    def _covariance(self) -> Callable[..., Array]:
        return self.kernel.against(self.centres)

    def __call__(self, X: Array, precision: str = "float64") -> Array:
        quick = quickest(X)
        runs = self.kernel.expansion.blocks(quick)
        parts = [self.at(*self.kernel.features(quick[rows]), precision) for rows in runs]
        values = like(namespace(quick).concat(parts), X, "float64")
        for term in self.sparse:
            values += like(term.posterior(to_numpy(X).astype(float, copy=False)).mean, values)
        return values

    def in_parallel(self, X: Floats) -> Floats:
        return np.concatenate(parallel_map(lambda at: self(X[at]), slices(len(X), _SHARED_ROWS)))

    def at(self, coordinates: Array, basis: Array, precision: str = "float64") -> Array:
        fitted = basis @ like(self.coef, basis) + self.intercept
        self.add_kernel_part(coordinates, fitted, precision)
        return fitted

    def squared_norm(self) -> float:
        """Return ‖f‖², in which the intercept has no part."""
        fitted = np.zeros(len(self.dual))
        self.add_kernel_part(self.centres, fitted, "float64")
        return float(self.dual @ fitted + self.coef @ self.coef)

    def add_kernel_part(
        self,
        coordinates: Array,
        fitted: Array,
        precision: str,
        gradient: Callable[[slice, Array], Array] | None = None,
    ) -> Array:
        """Add k · dual to `fitted`, and return kᵀ · gradient while each block of k is in the cache.

        `gradient` is given a run of rows, once they are complete in `fitted`, and their block.
        """
        coordinates = like(coordinates, coordinates, precision)
        if isinstance(coordinates, np.ndarray) and precision == "float64":
            covariance = self._covariance
        else:
            covariance = self.kernel.against(like(self.centres, coordinates))
        dual, block = like(self.dual, coordinates), None
        total = namespace(fitted).zeros_like(dual, dtype=fitted.dtype)
        for rows in blocks(coordinates, len(dual), _GRADIENT_CELLS if gradient else _CACHED_CELLS):
            # The last block's memory is used again: fresh pages cost as much as the kernel does.
            spare = None if block is None else block[: rows.stop - rows.start]
            block = covariance(coordinates[rows], out=spare)
            fitted[rows] += block @ dual
            if gradient:
                total += like(gradient(rows, block), block) @ block
        return total


class Status(StrEnum):
    CONVERGED = "converged"
    STOPPED = "stopped"
    """By a callback."""
    UNCONVERGED = "unconverged"
    """Out of iterations or of precision."""

    @classmethod
    def of(cls, converged: bool) -> "Status":
        return cls.CONVERGED if converged else cls.UNCONVERGED


class Solution(NamedTuple):
    function: Function
    status: Status
    solver: str = ""
    steps: int = 0
    objective: float = np.nan
    """In working units."""
    squared_norm: float = np.nan
    fitted: Floats = np.zeros(0)
    """The function at the leading rows of the sample."""
    precision: str = "float64"
    """The least precision that evaluates the function well within the noise."""
