"""Which solver a problem gets."""

import numpy as np

from steadfit.linalg import memory
from steadfit.linalg.gram import Gram
from steadfit.options import Options
from steadfit.solvers import exact, nystrom
from steadfit.solvers.base import Problem, Solution, Solver, true_loss
from steadfit.solvers.lbfgs import Status
from steadfit.solvers.stages import Stage

_MOST_EXACT = 50_000
_ALWAYS_EXACT = 12_000
_REMOTE_EXACT = 2000
_MOST_CENTRES = 4000
_TOLERATED_EXCESS = 0.02  # of the objective: what leaving out redundant centres may cost


def sample_size(options: Options, remote: bool) -> int:
    """Return how many rows to hold in memory."""
    if options.solver == "exact" and options.kernel != "linear":
        return 10**12
    if options.centres:
        return nystrom.rows_held(options.centres)
    return (
        nystrom.rows_held(_MOST_CENTRES) if remote or options.solver == "nystrom" else _MOST_EXACT
    )


def require_memory(options: Options, count: int) -> None:
    """Refuse, before any work, a solver that was asked for and cannot fit."""
    if options.kernel == "linear":
        return
    if options.solver == "exact":
        exact.require_memory(count)
    elif options.centres:
        nystrom.require_memory(options.centres, count)


def solver_for(problem: Problem, options: Options) -> Solver:
    """Solve exactly if that is cheap, or if it is affordable and few centres will not do."""
    if not problem.spec.kernel.terms:
        return nystrom.Nystrom(problem, 0, adaptive=False)
    if options.solver == "exact":
        return exact.Exact(problem)
    if options.centres:
        return nystrom.Nystrom(problem, options.centres, adaptive=False)
    count = len(problem.sample.y)
    free = memory.available() if count > _REMOTE_EXACT else 2**30
    affordable = options.solver is None and problem.complete and Gram.size(count) < 0.45 * free
    if affordable and count <= (_REMOTE_EXACT if problem.rows.remote else _ALWAYS_EXACT):
        return exact.Exact(problem)
    affordable = affordable and not problem.rows.remote
    most = min(_MOST_CENTRES, int((free / 200) ** 0.5), count // 6 if affordable else count)
    solver = nystrom.Nystrom(problem, most, adaptive=True)
    if affordable and len(solver.span.centres) == most:
        del solver
        return exact.Exact(problem)
    return solver


def no_worse_than_pilot(solution: Solution, problem: Problem, options: Options) -> Solution:
    """Return the tuner's own fit instead, if its objective is lower and its centres are allowed."""
    spec, pilot = problem.spec, problem.pilot
    if pilot is None or problem.guess is None or len(pilot.dual) > (options.centres or np.inf):
        return solution
    seen = slice(len(solution.fitted))
    rows, guess = problem.sample.take(seen), problem.guess[seen]
    rows = rows._replace(weight=rows.weight * len(problem.guess) / len(guess))
    penalty = spec.regularization * pilot.squared_norm()
    objective = true_loss(spec, rows, guess) + penalty
    excess = true_loss(spec, rows, solution.fitted) + solution.penalty - objective
    if excess <= _TOLERATED_EXCESS * (Stage.posed(spec)(rows, guess).scatter + penalty) + 1e-20:
        return solution
    solution = solution._replace(curve=pilot, fitted=guess, objective=objective, penalty=penalty)
    if len(pilot.dual) == problem.count:  # having seen every row, it is near the minimum
        return solution
    status = Status.STOPPED if solution.status is Status.STOPPED else Status.UNCONVERGED
    return solution._replace(status=status, solver="nystrom")
