"""Which solver a problem gets, and the check of what it returns."""

import numpy as np

from steadfit._linalg import memory
from steadfit._linalg.gram import Gram
from steadfit._model.solution import Solution, Status
from steadfit._options import Options
from steadfit._solvers import exact, nystrom
from steadfit._solvers.base import Problem, Solver
from steadfit._solvers.primal import Primal

_MOST_EXACT, _ALWAYS_EXACT, _REMOTE_EXACT = 50_000, 12_000, 2000  # rows
_MOST_CENTRES = 4000
_ROWS_PER_CENTRE = 6  # with fewer, the exact solver is as quick
_EXACT_MEMORY_SHARE = 0.45  # for the kernel matrix; its preconditioner needs the rest
_BYTES_PER_SQUARED_CENTRE = 200
_TOLERATED_EXCESS = 0.02  # of the objective: what leaving out redundant centres may cost


def sample_size(options: Options, remote: bool) -> int:
    """Return how many rows to hold in memory."""
    if options.solver == "exact" and options.kernel != "linear":
        return 10**12
    if options.centres or remote or options.solver == "nystrom":
        return nystrom.rows_held(options.centres or _MOST_CENTRES)
    return _MOST_EXACT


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
    if not problem.spec.kernel.kernel_terms:
        return Primal(problem)
    if options.solver == "exact":
        return exact.Exact(problem)
    if options.centres:
        return nystrom.Nystrom(problem, options.centres, adaptive=False)
    count, remote = len(problem.sample.y), problem.rows.remote
    free = memory.available() if count > _REMOTE_EXACT else 2**30
    affordable = options.solver is None and problem.complete
    affordable = affordable and Gram.size(count) < _EXACT_MEMORY_SHARE * free
    if affordable and count <= (_REMOTE_EXACT if remote else _ALWAYS_EXACT):
        return exact.Exact(problem)
    affordable = affordable and not remote
    most = min(_MOST_CENTRES, int((free / _BYTES_PER_SQUARED_CENTRE) ** 0.5))
    most = min(most, count // _ROWS_PER_CENTRE if affordable else count)
    solver = nystrom.Nystrom(problem, most, adaptive=True)
    if affordable and len(solver.span.centres) == most:
        del solver
        return exact.Exact(problem)
    return solver


def no_worse_than_start(solution: Solution, problem: Problem, options: Options) -> Solution:
    """Return the warm start instead, if its objective is lower and its centres are allowed."""
    objective, start, values = problem.spec.objective, problem.warm_start, problem.warm_values
    if start is None or values is None or len(start.dual) > (options.centres or np.inf):
        return solution
    count, norm = len(solution.fitted), start.squared_norm()
    rows = problem.sample.take(slice(count))
    rows, values = rows._replace(weight=rows.weight * len(values) / count), values[:count]
    before = objective(rows, values, norm)
    magnitude = objective.losses(rows, values).magnitude + objective.regularization * norm
    excess = objective(rows, solution.fitted, solution.squared_norm) - before
    if excess <= _TOLERATED_EXCESS * magnitude + 1e-20:
        return solution
    solution = solution._replace(function=start, objective=before, squared_norm=norm, fitted=values)
    if len(start.dual) == problem.count:  # having seen every row, it is near the minimum
        return solution
    status = Status.STOPPED if solution.status is Status.STOPPED else Status.UNCONVERGED
    return solution._replace(status=status, solver="nystrom" if len(start.dual) else "exact")
