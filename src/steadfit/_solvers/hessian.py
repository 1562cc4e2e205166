"""The primal solvers' preconditioner: the objective's Hessian, from a few of the rows."""

from collections.abc import Callable

import numpy as np

from steadfit._data.rows.base import add
from steadfit._linalg.backend import Array, Floats, Mask, like, namespace, on_accelerator, to_numpy
from steadfit._linalg.cholesky import inverse_root
from steadfit._linalg.threads import blas_threads, blocks, parallel_map, slices, thread_count

_PROBES = 16  # random directions, enough to estimate a leverage within a factor of two
_BLOCK_ROWS = 2048  # enough for the product to run at full speed
_MOST_SHARES = 4  # each holds a Hessian of its own


def second_moment(design: Callable[[slice], Array], weight: Array, precision: str) -> Array:
    """Return Σ weight · φφᵀ, where `design` gives a new array of φ for a run of the rows."""

    def total(share: slice) -> tuple[Array]:
        moment = 0
        for run in blocks(weight[share], 1, _BLOCK_ROWS):
            rows = slice(share.start + run.start, share.start + run.stop)
            scaled = design(rows)
            scaled *= like(weight[rows, None] ** 0.5, scaled)
            scaled = like(scaled, weight, precision)
            moment += scaled.T @ scaled
        return (moment,)

    shares = 1 if on_accelerator(weight) else min(thread_count(), _MOST_SHARES)
    return add(parallel_map(total, slices(len(weight), -(-len(weight) // shares))))[0]


class InverseHessian:
    """The inverse of the loss's Hessian plus that of the penalty λ‖point[penalised]‖²."""

    def __init__(self, of_loss: Array, regularization: float, penalised: Mask) -> None:
        xp = namespace(of_loss)
        self.ridge = 2 * regularization * penalised
        hessian = xp.asarray(of_loss, dtype=xp.float64, copy=True)
        diagonal = np.arange(len(hessian))
        floor = 1e-14 * xp.linalg.diagonal(hessian)  # for collinear columns when λ is 0
        hessian[diagonal, diagonal] += like(self.ridge, floor) + floor
        with blas_threads(len(hessian)):
            self.root = inverse_root(hessian)

    def __matmul__(self, gradient: Floats) -> Floats:
        return to_numpy(self.root @ like(gradient, self.root) @ self.root)

    def probes(self) -> Floats:
        """Return P such that weight · ‖φP‖² is about a row's share of the leverage of all."""
        variance = to_numpy(namespace(self.root).linalg.vector_norm(self.root, axis=0)) ** 2
        leverage = max(len(variance) - variance @ self.ridge, 1.0)
        draws = np.random.default_rng(0).standard_normal((len(variance), _PROBES))
        probes = to_numpy(self.root.T @ like(draws, self.root)) / np.sqrt(_PROBES * leverage)
        return probes.clip(-1e9, 1e9)
