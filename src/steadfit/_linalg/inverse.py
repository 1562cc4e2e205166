"""An approximate inverse of a kernel matrix plus a diagonal."""

from functools import cached_property

import numpy as np
from scipy.linalg import blas

from steadfit._linalg.backend import Floats, Indices
from steadfit._linalg.cholesky import cholesky, inverse_root, lower_inverse
from steadfit._linalg.gram import Covariance
from steadfit._linalg.lowrank import pivoted_cholesky
from steadfit._linalg.threads import blas_threads, parallel_map

_JITTER = 1e-13  # of the diagonal, against the rounding of the low-rank part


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


class ApproximateInverse:
    """(K + diag(noise))⁻¹ with K = kernel(Z, Z) + BBᵀ, exact if `size` covers all the rows.

    K is taken as a factor of rank `size`, which holds its smooth part, plus what that leaves
    within each neighbourhood of `size` rows, which holds its rough part: the PITC
    approximation (Quiñonero-Candela and Rasmussen, 2005), inverted by Woodbury's identity.
    `low_rank` is that factor from an earlier inverse of the same size.
    """

    def __init__(
        self,
        kernel: Covariance,
        coordinates: Floats,
        basis: Floats,
        noise: Floats,
        size: int,
        low_rank: Floats | None = None,
    ) -> None:
        self.kernel, self.coordinates = kernel, coordinates
        self.groups = neighbourhoods(coordinates, size)
        rank = size if len(self.groups) > 1 else 0
        if low_rank is None:
            low_rank = pivoted_cholesky(kernel, coordinates, rank, 1 / noise).factor
        self.low_rank = low_rank

        def factorise(rows: Indices) -> tuple[Floats, Floats, Floats]:
            local = kernel(coordinates[rows], coordinates[rows])
            np.fill_diagonal(local, kernel.variance * (1 + _JITTER) + noise[rows])
            part = self.low_rank[rows]
            if rank:
                local -= part @ part.T
            with blas_threads(len(rows)):
                upper = cholesky(local).T
            whitened = blas.dtrsm(1.0, upper, np.hstack([part, basis[rows]]), trans_a=1)
            return upper, whitened, whitened.T @ whitened

        self.uppers, self.factors, inner = zip(*parallel_map(factorise, self.groups), strict=True)
        self.core = inverse_root(sum(inner, np.eye(len(inner[0]))))

    @staticmethod
    def operations(rows: int, size: int) -> float:
        """Return about how many floating-point operations it takes to build."""
        return 0.6 * rows**3 if size >= rows else 7.0 * rows * size**2

    def __matmul__(self, vector: Floats) -> Floats:
        whitened = [
            blas.dtrsv(upper, vector[rows], trans=1)
            for upper, rows in zip(self.uppers, self.groups, strict=True)
        ]
        shared = sum(part @ factor for part, factor in zip(whitened, self.factors, strict=True))
        shared = (self.core @ shared) @ self.core
        result = np.empty(len(vector))
        for group, rows in enumerate(self.groups):
            result[rows] = blas.dtrsv(
                self.uppers[group], whitened[group] - self.factors[group] @ shared
            )
        return result

    @cached_property
    def roots(self) -> list[Floats]:
        return [lower_inverse(upper.T) for upper in self.uppers]

    def variance(self, coordinates: Floats, basis: Floats) -> Floats:
        """Return k(x, x) − kᵀ(K + diag(noise))⁻¹k for new rows; the inverse must be exact."""
        (root,), (factor,) = self.roots, self.factors
        near = np.zeros((len(basis), 0))
        if self.kernel.variance:
            near = self.kernel(coordinates, self.coordinates) @ root.T
        in_basis = (basis - near @ factor[: near.shape[1]]) @ self.core.T
        local = self.kernel.variance - np.einsum("ij,ij->i", near, near)
        return np.maximum(local, 0) + np.einsum("ij,ij->i", in_basis, in_basis)

    def diagonal(self) -> Floats:
        result = np.empty(sum(map(len, self.groups)))
        for rows, root, factor in zip(self.groups, self.roots, self.factors, strict=True):
            shared = self.core @ factor.T @ root
            result[rows] = (root * root).sum(axis=0) - (shared * shared).sum(axis=0)
        return result
