"""Fitting a table in which some category has very many levels.

1. Fit the dense terms without those columns. Their effects are noise to that fit.
2. Fit the group effects to its residuals.
3. Fit the other terms again, to each target less the effects that the other rows give its levels,
   and weighted by how well those are known. That is a Jacobi step towards generalised least
   squares, which all but reaches it for whatever varies within the levels.
4. Fit the group effects again.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadfit._data.rows.arrays import ArrayRows
from steadfit._data.rows.base import Block
from steadfit._fitting.residuals import Residuals, at_all_rows, with_terms
from steadfit._fitting.table import Table
from steadfit._inference.fitted import FittedModel
from steadfit._linalg.backend import Floats
from steadfit._model.layout import is_grouping
from steadfit._model.noise import NoiseModel
from steadfit._model.recording import Recording
from steadfit._model.spec import ModelSpec
from steadfit._options import Options
from steadfit._solvers import choice
from steadfit._solvers.groups import Groups, solve_groups

_CENSORED_ROUNDS = 3  # of steps 3 and 4, since what a censored row says depends on the fit
_VAGUEST = 100  # the variance of a censored row, over that of the noise


def fit_groups(
    table: Table, options: Options, fit: Callable[[Table, Options], FittedModel]
) -> FittedModel:
    """`fit` gives the other terms, with no automatic clip."""
    table = table.gathered()
    sample, rows = table.sample, table.sample.rows
    levels = {at: len(it.levels) for at, it in enumerate(table.columns) if is_grouping(it)}

    def fitted(table: Table, rows: Block, options: Options) -> FittedModel:
        """Fit the rows as a table of their own, and give each of them a value."""
        whole, streamed = replace(sample, rows=rows, complete=True), ArrayRows.of(rows)
        whole = replace(whole, count=len(rows.y))
        leading = whole.leading(choice.sample_size(options, remote=False))
        table = replace(table, rows=streamed, census=streamed.census(), sample=leading)
        model = fit(replace(table, draw=lambda *_: whole), options)
        return at_all_rows(replace(model, sample=whole))

    def effects(spec: ModelSpec, values: Floats, options: Options) -> tuple[Residuals, Groups]:
        residuals = Residuals.of(spec, rows, values, options)
        noise = NoiseModel.initial(spec.kernel.expansion)
        shape = (spec.noise or noise).variance(rows.x, None, rows.weight)
        weighed = residuals.under(spec.noise or noise, rows.weight)
        return residuals, solve_groups(rows.x, levels, weighed, noise, shape / np.median(shape))

    hidden = tuple(replace(it, levels=()) if is_grouping(it) else it for it in table.columns)
    plain = Options(fit_intercept=options.fit_intercept, solver="nystrom", seed=options.seed)
    model = fitted(
        replace(table, columns=hidden), rows, replace(plain, transform=options.likelihood)
    )
    spec = model.spec
    found = effects(spec, model.solution.fitted, plain)
    # Less their effects, the targets span too little to show a transform, so the first one stays.
    straight = replace(options, bounds=None, transform=False)
    for _ in range(_CENSORED_ROUNDS if table.recording.censored else 1):
        offset = _less_effects(rows, spec, model.solution.fitted, *found)
        model = fitted(replace(table, recording=Recording()), offset, straight)
        transform = spec.transform.followed_by(model.spec.transform)
        loss = model.spec.loss.in_units(model.spec.transform.unit / transform.unit)
        spec = replace(model.spec, transform=transform, loss=loss, recording=table.recording)
        found = effects(spec, model.solution.fitted, options)
    residuals, groups = found
    model = with_terms(model, [*groups.terms], groups.fit, residuals.deviation)
    return replace(model, spec=replace(spec, bounds=options.bounds), sample=sample, tuning=None)


def _less_effects(
    rows: Block, spec: ModelSpec, fitted: Floats, residuals: Residuals, groups: Groups
) -> Block:
    """Return the rows of step 3. A censored one is replaced by its equivalent Gaussian row."""
    cut, (target, precision) = residuals.rows.side != 0, groups.gaussian
    left = np.where(cut, target, residuals.rows.values) - groups.fit.mean
    y = spec.transform.straight(fitted + residuals.deviation * left)
    own = np.where(cut, residuals.rows.weight / precision, groups.variance)
    share = groups.variance / (own.clip(None, _VAGUEST * groups.variance) + groups.fit.variance)
    return Block(rows.x, y, rows.weight * share)
