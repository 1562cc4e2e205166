"""Nearest neighbours, and the Gaussian conditional on them."""

from collections.abc import Callable

import numpy as np

from steadfit._linalg.backend import Floats, Indices
from steadfit._linalg.threads import blocks, parallel_map, slices

# A k-d tree is no quicker than a scan in many dimensions. So it gets the leading principal
# components, and may return a row that is this much further than one that it skips.
_SEARCHED_AXES, _SLACK = 12, 0.5
_EXACT_AXES = 3  # up to which the search is exact
_SAMPLED_ROWS, _LEAF_ROWS, _QUERIES = 5000, 32, 2048
_FAR = 1e6  # bandwidths; a wild cell counts as no further out
_KRIGED_CELLS = 2**16
_JITTER = 1e-10  # of the prior variance


class NeighbourSearch:
    """The points are in random order."""

    def __init__(self, points: Floats) -> None:
        from scipy.spatial import KDTree  # slow to import, and few models need it

        self.points, some = points.clip(-_FAR, _FAR, out=points), points[:_SAMPLED_ROWS]
        some = some.clip(*np.quantile(some, [0.001, 0.999], axis=0))
        some = some - some.mean(axis=0)
        self.axes = np.linalg.eigh(some.T @ some)[1][:, -_SEARCHED_AXES:]
        self.tree = KDTree(points @ self.axes, _LEAF_ROWS, balanced_tree=False)

    def nearest(self, queries: Floats, count: int) -> Indices:
        """Return the nearest points to each query, nearest first."""
        slack = _SLACK * (self.axes.shape[1] > _EXACT_AXES)
        ranks = np.arange(min(count, len(self.points))) + 1

        def of_run(rows: slice) -> Indices:
            found = self.tree.query(queries[rows].clip(-_FAR, _FAR) @ self.axes, ranks, slack)[1]
            return found.astype(np.int32)

        return np.concatenate(parallel_map(of_run, slices(len(queries), _QUERIES)))

    def nearest_others(self, rows: Indices, count: int) -> Indices:
        """Return the same for some of the points, without each itself."""
        return without_self(self.nearest(self.points[rows], count + 1), rows)


def without_self(near: Indices, rows: Indices) -> Indices:
    """Drop each row from its own neighbours or, if it is not among them, the last of those."""
    own = near == rows[:, None]
    own[:, -1] |= ~own.any(axis=1)
    return near[~own].reshape(len(rows), -1)


def krige(
    covariance: Callable[[Floats], Floats],
    points: Floats,
    targets: Floats,
    noise: Floats,
    queries: Floats,
    near: Indices,
) -> tuple[Floats, Floats]:
    """Return kᵀC⁻¹y and k(0) − kᵀC⁻¹k at each query, over its row of `near` points.

    `covariance` is a function of −r² that may overwrite its argument.
    """
    prior, diagonal = covariance(np.zeros(1)).item(), np.arange(near.shape[1])

    def of_run(rows: slice) -> tuple[Floats, Floats]:
        at = near[rows]
        offsets = points[at]
        offsets -= queries[rows, None].clip(-_FAR, _FAR)
        norms = np.einsum("ijk,ijk->ij", offsets, offsets)
        squares = 2 * offsets @ offsets.mT
        squares -= norms[:, :, None]
        squares -= norms[:, None]
        matrix, cross = covariance(squares), covariance(-norms)
        matrix[:, diagonal, diagonal] = prior * (1 + _JITTER) + noise[at]
        weights = np.linalg.solve(matrix, cross[..., None])[..., 0]
        return np.vecdot(weights, targets[at]), prior - np.vecdot(weights, cross)

    runs = blocks(queries, near.shape[1] ** 2, _KRIGED_CELLS)
    mean, variance = map(np.concatenate, zip(*parallel_map(of_run, runs), strict=True))
    return mean, variance.clip(_JITTER * prior)
