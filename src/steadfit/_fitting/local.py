"""Adding a local term, where the residuals of near rows are alike."""

from dataclasses import replace

import numpy as np

from steadfit._fitting.residuals import Residuals, at_all_rows, with_terms
from steadfit._fitting.table import Progress, Table
from steadfit._inference.fitted import FittedModel
from steadfit._model.recording import Recording
from steadfit._model.solution import Status
from steadfit._model.terms.stationary import Stationary
from steadfit._options import Options
from steadfit._solvers.local import solve_local
from steadfit._tuning.local import correlated_layout, tune_local

_LEAST_ROWS = 1000  # that are neither censored nor copies


def with_local_term(
    model: FittedModel, table: Table, options: Options, progress: Progress
) -> FittedModel:
    """Return the model as it is if the term would gain nothing."""
    spec, model = model.spec, at_all_rows(model)
    columns, rows = spec.kernel.kernel_columns, table.sample.independent
    exact = spec.recording.sides(rows.y) == 0
    if exact.sum() < _LEAST_ROWS or not len(columns):
        return model
    own, cells = tuple(table.columns[index] for index in columns), rows.x[exact][:, columns]
    residual = (spec.transform(rows.y) - model.solution.fitted[: len(exact)])[exact]
    widths = [it.column_bandwidth for it in spec.kernel.terms if isinstance(it, Stationary)]
    layout = correlated_layout(cells, residual, own, np.min(widths, axis=0)[columns])
    if layout is None:
        return model

    whole, sample = model, table.gathered().sample
    if sample is not table.sample:
        unseen = model.solution._replace(fitted=np.zeros(0))
        whole = at_all_rows(replace(model, sample=sample, solution=unseen))
    rows, stops = sample.rows._replace(x=sample.rows.x[:, columns]), []
    residuals = Residuals.of(spec, rows, whole.solution.fitted, options)

    def on_round() -> bool:
        stops.append(progress("tuning", None))
        return stops[-1]

    seen = np.flatnonzero(residuals.rows.side[: len(sample.independent.y)] == 0)
    tied = (spec.noise.tie_variance if spec.noise else 0.0) / residuals.deviation**2
    kernel, noise = tune_local(
        rows._replace(y=residuals.rows.values).take(seen),
        layout,
        Recording(replicate_weight=spec.recording.replicate_weight),
        residuals.rows.robust,
        tied,
        on_round,
    )
    if any(stops):
        return replace(model, solution=model.solution._replace(status=Status.STOPPED))
    variance = noise.variance(rows.x, None, rows.weight)
    weighed = residuals.under(noise, rows.weight)
    found = solve_local(columns, rows.x, weighed, kernel, noise, variance)
    if found is None:
        return model
    term, fit = found
    return with_terms(whole, [term], fit, residuals.deviation)
