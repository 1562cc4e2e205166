"""`warm_start=True`: keeping what was tuned, if the new rows are like the old."""

from dataclasses import replace

import numpy as np

from steadfit._data.rows.canonical import fingerprint
from steadfit._fitting.table import Table
from steadfit._inference.fitted import FittedModel
from steadfit._inference.predictive import FLAGGED_SCORE
from steadfit._model.recording import Recording
from steadfit._model.solution import Function
from steadfit._model.spec import ModelSpec
from steadfit._options import Options
from steadfit._solvers.base import working_response
from steadfit._tuning.marginal_likelihood import gaussian_fit
from steadfit._tuning.tune import Tuned

_GROWTH = 1.5  # the factor by which the rows may differ in number from those that were tuned on
_COMPARED_ROWS, _STARTING_ROWS = 2000, 1000
_SCORES = 0.67, 1.64, FLAGGED_SCORE  # above which the shares of old and of new rows are compared
_SIGNIFICANT = 3.0


def still_tuned(previous: FittedModel, table: Table, options: Options) -> Tuned | None:
    """Return the earlier model's specification for this table, or None if it must be tuned."""
    if previous.tuning is None or table.series or options.kernel:
        return None
    (spec, before, count), sample = previous.tuning, table.sample
    now = sample.observations(table.recording.replicate_weight)
    same = previous.columns == table.columns and replace(before, seed=options.seed) == options
    same = same and _kinds(spec.recording) == _kinds(table.recording)
    same = same and set(spec.kernel.cycles) >= set(table.cycles)
    if not (same and 1 / _GROWTH < now / count < _GROWTH and _alike(previous, table)):
        return None
    # The prior stays as it is, so λ falls as the rows grow.
    spec = replace(
        spec, regularization=spec.regularization * count / now, recording=table.recording
    )
    if spec.loss.convex:
        return Tuned(spec, None, 0.0)
    error = float(np.median(previous.predictive().held_out_variance)) ** 0.5
    return Tuned(spec, _start(spec, replace(previous.solution.function, sparse=()), table), error)


def _kinds(recording: Recording) -> list[object]:
    values = recording.below, recording.above, recording.ties
    return [*(each.tolist() for each in values), recording.replicate_weight]


def _alike(previous: FittedModel, table: Table) -> bool:
    """Whether the new rows score under the earlier model as its own did when they were left out."""
    predictive, old, rows = previous.predictive(), previous.training.rows, table.sample.rows
    new = np.flatnonzero(~np.isin(fingerprint(rows.x, rows.y), fingerprint(old.x, old.y)))
    if not len(new):
        return True
    compared = old.take(slice(_COMPARED_ROWS)), rows.take(new[:_COMPARED_ROWS])
    above = [predictive.scored(*each[:3])[0][:, None] > _SCORES for each in compared]
    variance = np.vstack(above).var(axis=0) * sum(1 / len(each) for each in above)
    difference = above[1].mean(axis=0) - above[0].mean(axis=0)
    return bool((difference**2 <= _SIGNIFICANT**2 * variance).all())


def _start(spec: ModelSpec, function: Function, table: Table) -> Function:
    """Return one step of reweighted least squares from the function, on the leading rows."""
    rows = spec.working(table.census.weight, table.sample.rows.take(slice(_STARTING_ROWS)))
    objective, fitted = replace(spec.objective, clip=None), function(rows.x)
    target, noise = working_response(objective, rows, fitted, objective.losses(rows, fitted))
    features = spec.kernel.features(rows.x)
    return gaussian_fit(spec.kernel, *features, noise, target, spec.fit_intercept)
