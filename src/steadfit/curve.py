"""A fitted function."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadfit.features.mapping import FeatureMap
from steadfit.kernels import Kernel
from steadfit.linalg.backend import Array, Floats, like, namespace, quickest
from steadfit.linalg.distance import Distances
from steadfit.linalg.threads import blocks


@dataclass(frozen=True)
class Curve:
    """f(x) = kernel(coordinates(x), centres) · dual + basis(x) · coef + intercept, unclipped."""

    features: FeatureMap
    kernel: Kernel
    centres: Floats
    dual: Floats
    coef: Floats
    intercept: float

    @cached_property
    def _distances(self) -> Distances:
        return Distances(self.centres)

    def __call__(self, codes: Array, precision: str = "float64") -> Array:
        quick = quickest(codes)
        runs = self.features.blocks(quick)
        parts = [self.at(*self.features(quick[rows]), precision) for rows in runs]
        return like(namespace(quick).concat(parts), codes, "float64")

    def at(self, coordinates: Array, basis: Array, precision: str = "float64") -> Array:
        fitted = basis @ like(self.coef, basis) + self.intercept
        self.sweep(coordinates, fitted, precision)
        return fitted

    def squared_norm(self) -> float:
        """Return ‖f‖² in the kernel's space, without the intercept."""
        fitted = np.zeros(len(self.dual))
        self.sweep(self.centres, fitted, "float64")
        return float(self.dual @ fitted + self.coef @ self.coef)

    def sweep(
        self,
        coordinates: Array,
        fitted: Array,
        precision: str,
        slopes: Callable[[slice, Array], Array] | None = None,
    ) -> Array:
        """Add the kernel part to `fitted`, and return Kᵀ·slopes while each block is in the cache.

        `slopes` is given a run of rows, once they are complete in `fitted`, and their block.
        """
        coordinates = like(coordinates, coordinates, precision)
        native = isinstance(coordinates, np.ndarray) and precision == "float64"
        distances = self._distances if native else Distances(like(self.centres, coordinates))
        dual = like(self.dual, coordinates)
        total = namespace(fitted).zeros_like(dual, dtype=fitted.dtype)
        cells = 2**19 if slopes else 2**17  # longer blocks spread the cost of calling `slopes`
        block = None
        for rows in blocks(coordinates, len(dual), cells):
            # The last block's memory is used again: fresh pages cost as much as the kernel does.
            spare = None if block is None else block[: rows.stop - rows.start]
            block = self.kernel.at(distances(coordinates[rows], out=spare))
            fitted[rows] += block @ dual
            if slopes:
                total += like(slopes(rows, block), block) @ block
        return total
