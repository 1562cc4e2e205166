"""The Nyström solver: the primal solver on the features φ(x) = L⁻¹ k(centres, x).

LLᵀ is the kernel among the centres (Williams and Seeger, 2001), which are drawn from a sample by
randomly pivoted Cholesky, weighted by the loss's curvature.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadfit._linalg import memory
from steadfit._linalg.backend import Floats, to_numpy
from steadfit._linalg.lowrank import LowRank, pivoted_cholesky
from steadfit._solvers.base import Problem, floored
from steadfit._solvers.continuation import plan
from steadfit._solvers.primal import Held, Primal

_LEAST_ROWS, _ROWS_PER_CENTRE = 8000, 4  # give a Hessian that is close to that of all the rows
_WHOLE = 2  # times as many are held if that is all of them, which saves the passes
# Centres suffice when the degrees of freedom that they miss are under either of these shares.
_OF_CENTRES, _OF_ROWS = 0.05, 1e-4


def rows_held(centres: int) -> int:
    return max(_LEAST_ROWS, _ROWS_PER_CENTRE * centres)


def require_memory(centres: int, count: int) -> None:
    centres = min(centres, count)
    size = 8.0 * centres * (min(count, _WHOLE * rows_held(centres)) + 4 * centres)
    memory.require(size, f"A fit with {centres:,} centres", "Try a smaller n_centers.")


class Centres(NamedTuple):
    """Centres among the held rows, with what they leave of the kernel's variance."""

    held: Held
    low_rank: LowRank
    missed: float
    """The variance that is left at a typical row."""
    relative: float
    """The same over the variance of that row's noise."""
    decay: float
    """The power of the number of centres with which it was falling at the end."""

    @property
    def rank(self) -> int:
        return len(self.low_rank.pivots)


def choose_centres(problem: Problem, most: int, adaptive: bool = True) -> Centres:
    """Take up to `most`; if `adaptive`, only as many as the estimation error needs."""
    whole = problem.sample.complete and problem.count <= _WHOLE * rows_held(most)
    held, objective = Held.of(problem, None if whole else rows_held(most)), problem.spec.objective
    # The first stage, since a kink has no curvature until it is rounded.
    stage, ridge = plan(replace(objective, clip=None), 0.0)[0], objective.regularization
    at = held.rows.y if held.warm_values is None else held.warm_values
    curvature, history = to_numpy(stage(held.rows, at).curvature), []

    def enough(rank: int, unexplained: Floats) -> bool:
        missed = curvature @ unexplained / (2 * ridge)
        # Those of the held rows that are centres say nothing of the rest of the table.
        history.append((max(rank, 1), max(missed, 1e-300) / (1 - rank / (len(curvature) + 1))))
        return bool(adaptive and missed < max(_OF_CENTRES * rank, _OF_ROWS * problem.count))

    weight = floored(curvature, to_numpy(held.rows.weight))
    chosen = pivoted_cholesky(problem.spec.kernel, held.coordinates, most, weight, enough)
    noise, left = 2 * ridge * problem.count / len(weight) / weight, chosen.unexplained
    ranks, missed = np.log(history or [(1, 1)]).T
    decay = (np.interp(ranks[-1] - 1, ranks, missed) - missed[-1]).item()
    return Centres(held, chosen, float(np.median(left)), float(np.median(left / noise)), decay)


class Nystrom(Primal):
    name = "nystrom"

    def __init__(self, problem: Problem, centres: Centres) -> None:
        super().__init__(problem, centres.held, centres.low_rank)
