"""Tuning and solving for the terms that are not sparse."""

from collections.abc import Callable
from functools import cache, partial

from steadfit._fitting.table import Progress, Table
from steadfit._fitting.warm import still_tuned
from steadfit._inference.fitted import FittedModel, Tuning
from steadfit._linalg.backend import Floats
from steadfit._model.solution import Function, Solution, Status
from steadfit._model.spec import ModelSpec
from steadfit._options import Options
from steadfit._solvers import choice
from steadfit._solvers.base import Problem
from steadfit._solvers.kalman import solve_series
from steadfit._tuning.series.tune import tune_series
from steadfit._tuning.tune import Tuned, tune


def fit_dense(
    table: Table, options: Options, progress: Progress, previous: FittedModel | None = None
) -> FittedModel:
    """Return the model, with no automatic clip yet. `previous` is one to start warm from."""
    stops, columns, smoothing, tuning = [], table.columns, None, None

    def on_round() -> bool:
        stops.append(progress("tuning", None))
        return stops[-1]

    def on_step(spec: ModelSpec, function: Callable[[], Function]) -> bool:
        def so_far() -> FittedModel:
            return FittedModel(spec, Solution(function(), Status.STOPPED), columns)

        return progress("solving", so_far)

    given = options, table.sample, columns, table.recording
    if table.series is None:
        if previous and (tuned := still_tuned(previous, table, options)):
            tuning = previous.tuning
        else:
            tuned = tune(*given, table.cycles, on_round)
            observations = table.sample.observations(table.recording.replicate_weight)
            tuning = None if any(stops) else Tuning(tuned.spec, options, observations)
        spec, solution = _solve(table, options, on_step, tuned)
    else:
        spec, start = tune_series(*given, table.series, table.cycles, on_round)
        solution, smoothing = solve_series(spec, table.sample.rows, start, partial(on_step, spec))
    solution = solution._replace(status=Status.STOPPED) if any(stops) else solution
    return FittedModel(spec, solution, columns, table.sample, smoothing=smoothing, tuning=tuning)


def _solve(
    table: Table,
    options: Options,
    on_step: Callable[[ModelSpec, Callable[[], Function]], bool],
    tuned: Tuned,
) -> tuple[ModelSpec, Solution]:
    spec, start, error = tuned

    @cache
    def values(count: int) -> Floats:
        assert start is not None
        return start.in_parallel(table.sample.rows.x[:count])

    # A posed problem asks for its lowest minimum; a scale learned around a start suits that one.
    local = options.kernel is None or options.loss is None
    rows = table.rows, table.census.weight, table.sample
    solver = choice.solver_for(Problem(spec, *rows, start, values, error, local, on_step), options)
    return solver.spec, choice.no_worse_than_start(solver.solve(), solver.problem, options)
