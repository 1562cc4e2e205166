"""Which solver a problem gets, and the check of what it returns."""

from dataclasses import replace

import numpy as np

from steadfit._linalg import memory
from steadfit._linalg.gram import Gram
from steadfit._model.solution import Solution, Status
from steadfit._options import Options
from steadfit._solvers import exact, nystrom
from steadfit._solvers.base import Problem, Solver
from steadfit._solvers.primal import Held, Primal

_SAMPLE_ROWS = 50_000
# Rows up to which the exact solver is always taken: if there is no local term, and otherwise.
_ALWAYS_EXACT, _CHEAP_EXACT = 12_000, 2000
# A local term holds rough detail better than further centres do. They are drawn only if what they
# miss falls with so high a power of their number that the curve must be smooth.
_USUAL_CENTRES, _MOST_CENTRES, _SMOOTH_DECAY = 1000, 4000, 2.0
_WANTING = 2.0  # the degrees of freedom that they miss, over their number
_ROWS_PER_CENTRE = 6  # with fewer, the exact solver is as quick
_LOCAL_EXACT = _ROWS_PER_CENTRE * _USUAL_CENTRES  # rows, beyond which a local term is quicker
_EXACT_MEMORY_SHARE = 0.45  # for the kernel matrix; its preconditioner needs the rest
_BYTES_PER_SQUARED_CENTRE = 200
_SLIGHT_MISS = 0.25  # of the noise's variance, which a robust loss takes in its stride
_TOLERATED_EXCESS = 0.02  # of the objective: what leaving out redundant centres may cost


def sample_size(options: Options, remote: bool) -> int:
    """Return how many rows to hold in memory."""
    if options.solver == "exact" and options.kernel != "linear":
        return 10**12
    if options.centres or remote or options.solver == "nystrom":
        return nystrom.rows_held(options.centres or _MOST_CENTRES)
    return _SAMPLE_ROWS


def require_memory(options: Options, count: int) -> None:
    """Refuse, before any work, a solver that was asked for and cannot fit."""
    if options.kernel == "linear":
        return
    if options.solver == "exact":
        exact.require_memory(count)
    elif options.centres:
        nystrom.require_memory(options.centres, count)


def solver_for(problem: Problem, options: Options) -> Solver:
    """Return the solver. Where its centres miss much, its problem has more noise than this."""
    if not problem.spec.kernel.kernel_terms:
        return Primal(problem, Held.of(problem))
    centres = None if options.solver == "exact" else _centres(problem, options)
    if centres is None:
        return exact.Exact(problem)
    if centres.relative > _SLIGHT_MISS and options.loss is None and options.regularization is None:
        # What the centres cannot express is noise to them, and must not pass for wrong values.
        spec = problem.spec.with_more_noise(centres.missed, 1 + centres.relative)
        problem = replace(problem, spec=spec)
        centres = centres._replace(held=centres.held.under(problem))
    return nystrom.Nystrom(problem, centres)


def _centres(problem: Problem, options: Options) -> nystrom.Centres | None:
    """Return None to solve exactly: if that is cheap, or affordable and nothing else will do."""
    if options.centres:
        return nystrom.choose_centres(problem, options.centres, adaptive=False)
    count, remote = len(problem.sample.rows.y), problem.table.remote
    free = memory.available() if count > _CHEAP_EXACT else 2**30
    affordable = options.solver is None and problem.sample.complete
    affordable = affordable and Gram.size(count) < _EXACT_MEMORY_SHARE * free
    if affordable and count <= (_CHEAP_EXACT if remote or options.local else _ALWAYS_EXACT):
        return None
    most = min(_MOST_CENTRES, int((free / _BYTES_PER_SQUARED_CENTRE) ** 0.5))
    if affordable and not remote and (not options.local or count <= _LOCAL_EXACT):
        most = min(most, count // _ROWS_PER_CENTRE)
        centres = nystrom.choose_centres(problem, most)
        return None if centres.rank == most else centres
    if options.local:
        few = nystrom.choose_centres(problem, min(_USUAL_CENTRES, most))
        wanting = few.relative * problem.count > _WANTING * _USUAL_CENTRES
        if not (wanting and few.decay > _SMOOTH_DECAY):
            return few
        del few
    return nystrom.choose_centres(problem, min(most, count))


def no_worse_than_start(solution: Solution, problem: Problem, options: Options) -> Solution:
    """Return the warm start instead, if its objective is lower and its centres are allowed."""
    objective, start = problem.spec.objective, problem.warm_start
    if start is None or len(start.dual) > (options.centres or np.inf):
        return solution
    count, norm = len(solution.fitted), start.squared_norm()
    rows, values = problem.leading(count), problem.warm_values(count)
    before = objective(rows, values, norm)
    magnitude = objective.losses(rows, values).magnitude + objective.regularization * norm
    excess = objective(rows, solution.fitted, solution.squared_norm) - before
    if len(start.dual) < count and solution.solver == "nystrom":
        # The start passes through its own rows, as no centres can. The others must favour it too.
        rest = slice(len(start.dual), None)
        ours, theirs = (objective(rows.take(rest), f[rest], 0) for f in (solution.fitted, values))
        excess = min(excess, ours - theirs)
    if excess <= _TOLERATED_EXCESS * magnitude + 1e-20:
        return solution
    solution = solution._replace(function=start, objective=before, squared_norm=norm, fitted=values)
    if len(start.dual) == problem.count:  # having seen every row, it is near the minimum
        return solution
    status = Status.STOPPED if solution.status is Status.STOPPED else Status.UNCONVERGED
    return solution._replace(status=status, solver="nystrom" if len(start.dual) else "exact")
