"""Choosing the rows that best span a kernel: randomly pivoted Cholesky, a batch at a time.

Chen, Epperly, Tropp and Webber, "Randomly pivoted Cholesky" (arXiv:2207.06503).
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from steadfit._linalg.backend import Array, Floats, Indices, like, namespace, to_numpy
from steadfit._linalg.cholesky import lower_inverse
from steadfit._linalg.gram import Covariance
from steadfit._linalg.threads import blocks, parallel_map

_ROUNDING = 1e-11  # of the kernel's variance; a row with less left to explain adds only noise
_LEAST_BATCH = 64  # pivots; fewer would not fill a matrix product
_DEFERRED = 1e-4  # of a batch's largest pivot; smaller ones would amplify rounding, and wait


class LowRank(NamedTuple):
    """kernel(Z, Z) ≈ factor @ factor.T, exactly so in the rows `pivots`."""

    pivots: Indices
    factor: Array
    unexplained: Floats


def pivoted_cholesky(
    kernel: Covariance,
    coordinates: Array,
    rank: int,
    importance: Floats,
    enough: Callable[[int, Floats], bool] = lambda rank, unexplained: False,
) -> LowRank:
    """Draw up to `rank` pivots, each in proportion to importance × unexplained variance."""
    xp = namespace(coordinates)
    count = len(coordinates)
    rank = min(rank, count) if kernel.variance else 0
    # Transposed, so that the memory of pivots which are never drawn is never touched.
    columns = xp.empty((rank, count), dtype=coordinates.dtype, device=coordinates.device)
    unexplained = np.full(count, float(kernel.variance))
    floor = _ROUNDING * kernel.variance
    pivots = np.zeros(0, dtype=np.intp)
    rng = np.random.default_rng(0)

    def extend(drawn: Indices, known: Array, root: Array, rows: slice) -> Floats:
        done = len(pivots)
        left = kernel(coordinates[drawn], coordinates[rows])
        left -= known.T @ columns[:done, rows]
        columns[done : done + len(drawn), rows] = new = root @ left
        return to_numpy(xp.sum(new * new, axis=0))

    while len(pivots) < rank and not enough(len(pivots), unexplained):
        priority = (unexplained > floor) * unexplained * importance / rng.exponential(size=count)
        batch = min(
            max(_LEAST_BATCH, len(pivots) // 4), rank - len(pivots), int(np.count_nonzero(priority))
        )
        if not batch:
            break
        drawn = np.argsort(-priority)[:batch]
        known = columns[: len(pivots), drawn]
        overlap = to_numpy(kernel(coordinates[drawn], coordinates[drawn]) - known.T @ known)
        # The tiny slope settles ties by the order of the draw, not by rounding.
        np.fill_diagonal(overlap, unexplained[drawn] * (1 + 1e-9 * np.linspace(1, 0, batch)))
        tolerance = max(floor, _DEFERRED * unexplained[drawn].max())
        lower, order, kept, _ = lapack.dpstrf(overlap, tol=tolerance, lower=1)
        order = order[:kept] - 1
        root = like(lower_inverse(lower[:kept, :kept]), coordinates)
        step = partial(extend, drawn[order], known[:, order], root)
        unexplained -= np.concatenate(parallel_map(step, blocks(coordinates, max(kept, 256))))
        unexplained[drawn[order]] = 0.0
        pivots = np.concatenate([pivots, drawn[order]])
    return LowRank(pivots, columns[: len(pivots)].T, np.maximum(unexplained, 0.0))
