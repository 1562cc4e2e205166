"""Which solver a problem gets."""

from steadfit.linalg import memory
from steadfit.linalg.gram import Gram
from steadfit.options import Options
from steadfit.solvers import exact, nystrom
from steadfit.solvers.base import Problem, Solution

_MOST_EXACT = 50_000
_ALWAYS_EXACT = 12_000
_REMOTE_EXACT = 2000
_MOST_CENTRES = 4000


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


def solve(problem: Problem, options: Options) -> Solution:
    """Solve exactly if that is cheap, or if it is affordable and few centres will not do."""
    if not problem.spec.kernel.terms:
        return nystrom.Nystrom(problem, 0, adaptive=False).solve()._replace(solver="exact")
    if options.solver == "exact":
        return exact.Exact(problem).solve()
    if options.centres:
        return nystrom.Nystrom(problem, options.centres, adaptive=False).solve()
    count = len(problem.sample.y)
    free = memory.available() if count > _REMOTE_EXACT else 2**30
    affordable = options.solver is None and problem.complete and Gram.size(count) < 0.45 * free
    if affordable and count <= (_REMOTE_EXACT if problem.rows.remote else _ALWAYS_EXACT):
        return exact.Exact(problem).solve()
    affordable = affordable and not problem.rows.remote
    most = min(_MOST_CENTRES, int((free / 200) ** 0.5), count // 6 if affordable else count)
    solver = nystrom.Nystrom(problem, most, adaptive=True)
    if affordable and len(solver.span.centres) == most:
        del solver
        return exact.Exact(problem).solve()
    return solver.solve()
