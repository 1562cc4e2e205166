"""A kernel matrix held as one triangle."""

import numpy as np

from steadfit.kernels import Kernel
from steadfit.linalg.backend import Floats
from steadfit.linalg.distance import Distances
from steadfit.linalg.threads import blocks, parallel_map, thread_count

_THREADED_ROWS = 1000  # below this a product is quicker than waking a thread


class Gram:
    """kernel(Z, Z) + BBᵀ, as strips of rows that end at the diagonal."""

    def __init__(self, kernel: Kernel, coordinates: Floats, basis: Floats) -> None:
        distances = Distances(coordinates)

        def strip(rows: slice) -> tuple[slice, Floats]:
            s = distances(coordinates[rows], rows.stop)
            np.fill_diagonal(s[:, rows], 0.0)
            return rows, kernel.at(s)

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
