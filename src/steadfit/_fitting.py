"""Fitting one output: sample, tune, solve, bound, flag."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from steadfit._data.columns import Column
from steadfit._data.rows.arrays import ArrayRows
from steadfit._data.rows.base import Block, Census, Rows
from steadfit._data.rows.canonical import Sample
from steadfit._data.training import Limits
from steadfit._inference.bounds import bounded
from steadfit._inference.fitted import FittedModel
from steadfit._linalg.backend import Floats, namespace, to_numpy
from steadfit._linalg.quantiles import quantile
from steadfit._linalg.threads import parallel_map, slices
from steadfit._model.calendar import Cycle
from steadfit._model.placeholders import placeholders
from steadfit._model.recording import Recording, among
from steadfit._model.solution import Function, Solution, Status
from steadfit._model.spec import ModelSpec
from steadfit._options import Options
from steadfit._solvers import choice
from steadfit._solvers.base import Problem
from steadfit._solvers.kalman import solve_series
from steadfit._solvers.smoothing import Smoothing
from steadfit._tuning.series.detection import Series
from steadfit._tuning.series.routing import route
from steadfit._tuning.series.tune import tune_series
from steadfit._tuning.tune import tune
from steadfit.losses import with_scale

Progress = Callable[[str, Callable[[], FittedModel] | None], bool]
"""Told the kind of each step and, once there is one, a way to the fit so far. True stops it."""

_TOLERATED_APPROXIMATION = 2.0  # times the noise variance, which a robust loss takes in its stride
_LEAST_SCALE = 1e-6  # of the target's spread, where most residuals are zero


def fit_output(
    rows: Rows,
    columns: tuple[Column, ...],
    options: Options,
    progress: Progress,
    name: str,
    limits: Limits,
) -> FittedModel:
    census = rows.census()
    if not sum(census.counts):
        raise ValueError(
            f"The target {name!r} has no value to fit: each is NaN or has a sample weight of zero."
        )
    choice.require_memory(options, sum(census.counts))
    size = choice.sample_size(options, rows.remote)
    labels = [index for index, column in enumerate(columns) if column.kind == "category"]

    def draw(rows: Rows, size: int) -> Sample:
        return Sample.of(rows, size, options.seed, rows.census(), labels)

    sample = draw(rows, size)
    # A named kernel poses the objective over all the rows, as they are.
    codes = placeholders(sample.rows.y if options.kernel is None else np.zeros(0))
    codes = np.setdiff1d(codes, [*limits.below, *limits.above])
    if len(codes):
        rows = rows.map(partial(_without_weight, codes))
        census, sample = rows.census(), draw(rows, size)
    sample, series, cycles = route(rows, sample, draw, columns, options)
    cut = options.likelihood and not (options.percentile or options.theory)
    recording = Recording.of(sample.rows, limits, codes, cut)
    fit = partial(
        tune_and_solve, rows, census, sample, columns, recording, series, cycles, progress
    )
    if options.percentile or options.theory:
        options = _with_scale(options, sample, fit)
    spec, solution, smoothing = fit(options)
    model = FittedModel(spec, solution, columns, sample, smoothing=smoothing)

    if sample.complete and not rows.remote:
        model.flags = rows.gather()
        if model.solution.solver == "exact" and model.spec.kernel.kernel_terms:
            # Merged rows share their coefficient by weight, and rows without weight have none.
            dual = model.spec.transform.unit * model.solution.function.dual / sample.rows.weight
            model.row_dual = weight = to_numpy(model.flags.weight).copy()
            weight[weight > 0] *= dual[sample.destination]
    elif sample.complete:
        model.flags = rows.flags(model.predictive().flags)
    else:
        model.flags = rows.flags(partial(model.predictive().quick_flags, model.solution.precision))
    return model


def _without_weight(codes: Floats, part: Block) -> Block:
    return part._replace(weight=namespace(part.y).where(among(part.y, codes), 0.0, part.weight))


def tune_and_solve(
    rows: Rows,
    census: Census,
    sample: Sample,
    columns: tuple[Column, ...],
    recording: Recording,
    series: Series | None,
    cycles: tuple[Cycle, ...],
    progress: Progress,
    options: Options,
) -> tuple[ModelSpec, Solution, Smoothing | None]:
    stops = []

    def on_round() -> bool:
        stops.append(progress("tuning", None))
        return stops[-1]

    def on_step(spec: ModelSpec, function: Callable[[], Function]) -> bool:
        def so_far() -> FittedModel:
            return FittedModel(spec, Solution(function(), Status.STOPPED), columns)

        return progress("solving", so_far)

    smoothing = None
    if series is None:
        tuned = tune(options, sample, columns, recording, cycles, on_round)
        spec, solution = _solve(rows, census, sample, options, on_step, *tuned)
    else:
        spec, start = tune_series(options, sample, columns, recording, series, cycles, on_round)
        solution, smoothing = solve_series(spec, sample.rows, start, partial(on_step, spec))
    spec = bounded(spec, solution, sample, options)
    spec = replace(spec, may_interpolate=options.regularization is not None)
    return spec, solution._replace(status=Status.STOPPED) if any(stops) else solution, smoothing


def _solve(
    rows: Rows,
    census: Census,
    sample: Sample,
    options: Options,
    on_step: Callable[[ModelSpec, Callable[[], Function]], bool],
    spec: ModelSpec,
    start: Function | None,
    error: float,
) -> tuple[ModelSpec, Solution]:
    values = None if start is None else _in_parallel(start, sample.rows.x)
    # A posed problem asks for its lowest minimum; a scale learned around a start suits that one.
    local = options.kernel is None or options.loss is None

    def posed(spec: ModelSpec) -> Problem:
        working = spec.working(sample.rows.weight.sum(), sample.rows)
        if sample.complete and not rows.remote:
            streamed: Rows = ArrayRows.of(working.beside(rows.device))
        else:
            streamed = rows.map(partial(spec.working, census.weight))
        known = spec, working, sample.complete, streamed, sample.count
        return Problem(*known, start, values, error, local, partial(on_step, spec))

    solver = choice.solver_for(posed(spec), options)
    shortfall = solver.approximation_error / _TOLERATED_APPROXIMATION
    if shortfall > 1 and options.loss is None and options.regularization is None:
        # What the centres cannot express is noise to them, and must not pass for wrong values.
        spec = spec.with_more_noise(shortfall)
        del solver
        solver = choice.solver_for(posed(spec), options)
    return spec, choice.no_worse_than_start(solver.solve(), solver.problem, options)


def _in_parallel(function: Function, X: Floats) -> Floats:
    return np.concatenate(parallel_map(lambda rows: function(X[rows]), slices(len(X), 1000)))


def _with_scale(
    options: Options,
    sample: Sample,
    fit: Callable[[Options], tuple[ModelSpec, Solution, Smoothing | None]],
) -> Options:
    """Return the same request with a number for its percentile or theoretical scale."""
    bounds = options.bounds
    if options.percentile or bounds is None:
        defaults = Options(solver=options.solver, centres=options.centres, seed=options.seed)
        spec, baseline, _ = fit(defaults)
        bounds = spec.bounds
    assert bounds is not None
    if options.percentile:
        seen = sample.rows.take(slice(len(baseline.fitted)))
        misfit = np.abs(seen.y - spec.prediction(baseline.fitted))
        scale = quantile(misfit, options.percentile / 100, seen.weight)
        scale = max(scale, _LEAST_SCALE * spec.transform.unit)
    else:
        scale = 2 * (bounds[1] - bounds[0])  # 4M
        if options.automatic_bounds:
            options = replace(options, bounds=bounds, automatic_bounds=False)
    return replace(options, loss=with_scale(options.kind, scale), percentile=None, theory=False)
