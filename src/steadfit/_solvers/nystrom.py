"""The Nyström solver: the primal solver on the features φ(x) = L⁻¹ k(centres, x).

LLᵀ is the kernel among the centres (Williams and Seeger, 2001), which are drawn from a sample by
randomly pivoted Cholesky, weighted by the loss's curvature.
"""

from dataclasses import replace

import numpy as np

from steadfit._linalg import memory
from steadfit._linalg.backend import Array, Floats, Indices, to_numpy
from steadfit._linalg.lowrank import pivoted_cholesky
from steadfit._solvers.base import Problem, floored
from steadfit._solvers.continuation import plan
from steadfit._solvers.primal import Primal

_LEAST_ROWS, _ROWS_PER_CENTRE = 8000, 4  # give a Hessian that is close to that of all the rows
# Centres suffice when the degrees of freedom that they miss are under either of these shares.
_OF_CENTRES, _OF_ROWS = 0.05, 1e-4


def rows_held(centres: int) -> int:
    return max(_LEAST_ROWS, _ROWS_PER_CENTRE * centres)


def require_memory(centres: int, count: int) -> None:
    centres = min(centres, count)
    size = 8.0 * centres * (min(count, rows_held(centres)) + 4 * centres)
    memory.require(size, f"A fit with {centres:,} centres", "Try a smaller n_centers.")


class Nystrom(Primal):
    """It takes up to `most` centres; if `adaptive`, only as many as the estimation error needs."""

    name = "nystrom"

    def __init__(self, problem: Problem, most: int, adaptive: bool) -> None:
        self.most, self.adaptive = most, adaptive
        super().__init__(problem, rows_held(most))

    def choose_centres(self, coordinates: Array) -> tuple[Indices, Array]:
        # The first stage, since a kink has no curvature until it is rounded.
        stage = plan(replace(self.spec.objective, clip=None), 0.0)[0]
        at = self.rows.y if self.warm_values is None else self.warm_values
        curvature, count = to_numpy(stage(self.rows, at).curvature), self.problem.count

        def enough(rank: int, unexplained: Floats) -> bool:
            missed = curvature @ unexplained / (2 * self.ridge)
            return bool(self.adaptive and missed < max(_OF_CENTRES * rank, _OF_ROWS * count))

        weight = floored(curvature, to_numpy(self.rows.weight))
        chosen = pivoted_cholesky(self.kernel, coordinates, self.most, weight, enough)
        noise = 2 * self.ridge * count / len(weight) / weight
        self.approximation_error = float(np.median(chosen.unexplained / noise))
        return chosen.pivots, chosen.factor
