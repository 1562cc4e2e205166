"""A kernel matrix held as one triangle."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from steadfit._linalg.backend import Array, Floats
from steadfit._linalg.threads import blocks, parallel_map, thread_count

_THREADED_ROWS = 1000  # below this a product is quicker than waking a thread


class Covariance(Protocol):
    """Any positive semi-definite function of two rows of coordinates, with a constant diagonal."""

    @property
    def variance(self) -> float: ...

    def __call__(self, a: Array, b: Array) -> Array: ...

    def against(self, points: Array) -> Callable[..., Array]:
        """Return a function of (rows, stop=None, out=None) that gives k(rows, points[:stop])."""


class Gram:
    """kernel(Z, Z) + BBᵀ, as strips of rows that end at the diagonal."""

    def __init__(self, kernel: Covariance, coordinates: Floats, basis: Floats) -> None:
        covariance = kernel.against(coordinates)

        def strip(rows: slice) -> tuple[slice, Floats]:
            values = covariance(coordinates[rows], rows.stop)
            np.fill_diagonal(values[:, rows], kernel.variance)
            return rows, values

        self.basis = basis
        shares = thread_count() if len(coordinates) > _THREADED_ROWS else 1
        runs = blocks(coordinates, max(len(coordinates), 2000))
        strips = parallel_map(strip, runs) if shares > 1 else list(map(strip, runs))
        self.shares = [strips[first::shares] for first in range(shares)]

    @staticmethod
    def size(rows: int) -> float:
        """Return the bytes that a matrix of this many rows takes."""
        return 4.0 * rows * rows

    def __matmul__(self, vector: Floats) -> Floats:
        def product(strips: list[tuple[slice, Floats]]) -> Floats:
            # Each strip is read from memory once; its second use finds it in the cache.
            total = np.zeros(len(vector))
            for rows, strip in strips:
                total[rows] += np.dot(strip, vector[: rows.stop])
                total[: rows.start] += np.dot(vector[rows], strip)[: rows.start]
            return total

        return sum(parallel_map(product, self.shares), self.basis @ (vector @ self.basis))
