"""Fitting one output: sample, tune, solve, add the sparse terms, bound, flag."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block, Rows
from steadfit._data.rows.canonical import Sample
from steadfit._data.training import Limits
from steadfit._fitting.dense import fit_dense
from steadfit._fitting.groups import fit_groups
from steadfit._fitting.local import with_local_term
from steadfit._fitting.table import Progress, Table
from steadfit._inference.bounds import bounded
from steadfit._inference.fitted import FittedModel
from steadfit._linalg.backend import Floats, namespace, to_numpy
from steadfit._linalg.quantiles import quantile
from steadfit._model.layout import is_grouping
from steadfit._model.placeholders import placeholders
from steadfit._model.recording import Recording, among
from steadfit._model.solution import Status
from steadfit._options import Options
from steadfit._solvers import choice
from steadfit._tuning.series.routing import route
from steadfit.losses import with_scale

_LEAST_SCALE = 1e-6  # of the target's spread, where most residuals are zero


def fit_output(
    rows: Rows,
    columns: tuple[Column, ...],
    options: Options,
    progress: Progress,
    name: str,
    limits: Limits,
    previous: FittedModel | None = None,
) -> FittedModel:
    """`previous` is a model to start warm from."""
    table = _table(rows, columns, options, name, limits)
    fit = partial(_fit, table, progress, previous)
    model = fit(_with_scale(options, fit) if options.percentile or options.theory else options)
    _flag(model, table.rows)
    return model


def _table(
    rows: Rows, columns: tuple[Column, ...], options: Options, name: str, limits: Limits
) -> Table:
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
    return Table(rows, census, sample, columns, recording, series, cycles, draw)


def _without_weight(codes: Floats, part: Block) -> Block:
    return part._replace(weight=namespace(part.y).where(among(part.y, codes), 0.0, part.weight))


def _fit(
    table: Table, progress: Progress, previous: FittedModel | None, options: Options
) -> FittedModel:
    def ungrouped(table: Table, options: Options) -> FittedModel:
        model = fit_dense(table, options, progress, previous)
        coarse = model.solution.solver == "nystrom" and model.solution.status is not Status.STOPPED
        return (
            with_local_term(model, table, options, progress) if coarse and options.local else model
        )

    if options.kernel is None and table.series is None and any(map(is_grouping, table.columns)):
        model = fit_groups(table, options, ungrouped)
    else:
        model = ungrouped(table, options)
    spec = bounded(model.spec, model.solution, model.training, options)
    return replace(model, spec=replace(spec, may_interpolate=options.regularization is not None))


def _flag(model: FittedModel, rows: Rows) -> None:
    """Flag the rows or, if they are all held anyway, leave that until the flags are asked for."""
    sample, solution = model.training, model.solution
    if sample.complete and not rows.remote:
        model.flags = rows.gather()
        if solution.solver == "exact" and model.spec.kernel.kernel_terms:
            # Merged rows share their coefficient by weight, and rows without weight have none.
            dual = model.spec.transform.unit * solution.function.dual / sample.rows.weight
            model.row_dual = weight = to_numpy(model.flags.weight).copy()
            weight[weight > 0] *= dual[sample.destination]
    elif sample.complete or solution.function.sparse:
        model.flags = rows.flags(model.predictive().flags)
    else:
        model.flags = rows.flags(partial(model.predictive().quick_flags, solution.precision))


def _with_scale(options: Options, fit: Callable[[Options], FittedModel]) -> Options:
    """Return the same request with a number for its percentile or theoretical scale."""
    bounds = options.bounds
    if options.percentile or bounds is None:
        baseline = fit(Options(solver=options.solver, centres=options.centres, seed=options.seed))
        spec, fitted = baseline.spec, baseline.solution.fitted
        bounds = spec.bounds
    assert bounds is not None
    if options.percentile:
        seen = baseline.training.rows.take(slice(len(fitted)))
        misfit = np.abs(seen.y - spec.prediction(fitted))
        scale = quantile(misfit, options.percentile / 100, seen.weight)
        scale = max(scale, _LEAST_SCALE * spec.transform.unit)
    else:
        scale = 2 * (bounds[1] - bounds[0])  # 4M
        if options.automatic_bounds:
            options = replace(options, bounds=bounds, automatic_bounds=False)
    return replace(options, loss=with_scale(options.kind, scale), percentile=None, theory=False)
