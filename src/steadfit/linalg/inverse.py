"""An approximate inverse of a kernel matrix plus a diagonal."""

import numpy as np

from steadfit.kernels import Kernel
from steadfit.linalg.backend import Floats, Indices, inverse_root
from steadfit.linalg.lowrank import pivoted_cholesky
from steadfit.linalg.threads import blas_threads, parallel_map


def neighbourhoods(coordinates: Floats, size: int) -> list[Indices]:
    """Split the rows into equal groups of at most `size` that lie near each other."""

    def split(rows: Indices, groups: int) -> list[Indices]:
        if groups == 1:
            return [rows]
        points = coordinates[rows]
        along = points[:, points.var(axis=0).argmax()] if points.size else rows
        rows = rows[np.argsort(along, kind="stable")]
        left = groups // 2
        cut = len(rows) * left // groups
        return split(rows[:cut], left) + split(rows[cut:], groups - left)

    return split(np.arange(len(coordinates)), -(-len(coordinates) // size))


class NearInverse:
    """(K + diag(noise))⁻¹ with K = kernel(Z, Z) + BBᵀ, exact if `size` covers all the rows.

    K is taken as a factor of rank `size`, which holds its smooth part, plus what that leaves
    within each neighbourhood of `size` rows, which holds its rough part.
    """

    def __init__(
        self, kernel: Kernel, coordinates: Floats, basis: Floats, noise: Floats, size: int
    ) -> None:
        self.kernel, self.coordinates = kernel, coordinates
        self.groups = neighbourhoods(coordinates, size)
        rank = size if len(self.groups) > 1 else 0
        smooth = pivoted_cholesky(kernel, coordinates, rank, 1 / noise).factor

        def factorise(rows: Indices) -> tuple[Floats, Floats, Floats]:
            local = kernel(coordinates[rows], coordinates[rows])
            np.fill_diagonal(local, kernel.amplitude * (1 + 1e-13) + noise[rows])
            part = smooth[rows]
            if rank:
                local -= part @ part.T
            with blas_threads(len(rows)):
                root = inverse_root(local)
            whitened = root @ np.hstack([part, basis[rows]])
            return root, whitened, whitened.T @ whitened

        self.roots, self.factors, inner = zip(*parallel_map(factorise, self.groups), strict=True)
        self.core = inverse_root(sum(inner, np.eye(len(inner[0]))))

    @staticmethod
    def operations(rows: int, size: int) -> float:
        """Return about how many floating-point operations it takes to build."""
        return rows**3 if size >= rows else 7.0 * rows * size**2

    def __matmul__(self, vector: Floats) -> Floats:
        whitened = [root @ vector[rows] for root, rows in zip(self.roots, self.groups, strict=True)]
        shared = sum(part @ factor for part, factor in zip(whitened, self.factors, strict=True))
        shared = (self.core @ shared) @ self.core
        result = np.empty(len(vector))
        for group, rows in enumerate(self.groups):
            result[rows] = (whitened[group] - self.factors[group] @ shared) @ self.roots[group]
        return result

    def variance(self, coordinates: Floats, basis: Floats) -> Floats:
        """Return k(x, x) − kᵀ(K + diag(noise))⁻¹k for new rows; the inverse must be exact."""
        (root,), (factor,) = self.roots, self.factors
        near = self.kernel(coordinates, self.coordinates) @ root.T
        open_ = (basis - near @ factor) @ self.core.T
        local = self.kernel.amplitude - np.einsum("ij,ij->i", near, near)
        return np.maximum(local, 0) + np.einsum("ij,ij->i", open_, open_)

    def diagonal(self) -> Floats:
        result = np.empty(sum(map(len, self.groups)))
        for rows, root, factor in zip(self.groups, self.roots, self.factors, strict=True):
            shared = self.core @ factor.T @ root
            result[rows] = (root * root).sum(axis=0) - (shared * shared).sum(axis=0)
        return result
