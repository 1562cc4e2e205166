"""The work of `steadfit fit`."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

import steadfit
from steadfit.cli import fit_summary, parameters, summary
from steadfit.cli.ahead import Future, future_rows, needs_fit
from steadfit.cli.errors import InputError
from steadfit.cli.estimates import check_coverage, estimates
from steadfit.cli.fitting import FitResult, fit_table
from steadfit.cli.progress import Progress
from steadfit.cli.steps import parse_ahead
from steadfit.cli.tables import (
    NewRows,
    ReadOptions,
    Weighting,
    check_outputs,
    read_table,
    write_table,
)
from steadfit.cli.tables.options import STANDARD_STREAM


def run(
    path: str,
    options: ReadOptions,
    estimator: steadfit.RobustKernelRegressor,
    *,
    targets: Sequence[str],
    features: Sequence[str] | None,
    drop: Sequence[str],
    weighting: Weighting | None,
    periods: Sequence[str],
    ahead: str | None,
    model: str | None,
    rows: str | None,
    report: str | None,
    coverage: float,
    as_json: bool,
) -> None:
    check_coverage(coverage)
    seasons = parameters.periods(periods)
    duration = None if ahead is None else parse_ahead(ahead)
    if duration and not (rows or report):
        raise InputError("--ahead adds to the rows and the report, so give --rows FILE too.")
    check_outputs([path], tables=[rows], others=[model, report])
    with Progress() as progress:
        with progress.stage("reading"):
            table = read_table(
                path, options, targets=targets, features=features, drop=drop, weighting=weighting
            )
            # Before the fit where it can be, so that a refusal comes at once.
            future = future_rows(table, duration) if duration and not needs_fit(table) else None
        if periods:
            estimator.set_params(periods=parameters.by_feature(seasons, table))
        with progress.stage("fitting"):
            result = fit_table(table, estimator, progress)
        if duration and not future:
            future = future_rows(table, duration, next(filter(None, result.timelines), None))
        with progress.stage("writing"):
            if model:
                estimator.metadata_ = {"table_schema": table.schema.to_dict()}
                steadfit.save(estimator, model)
            if rows == STANDARD_STREAM:
                progress.hide()
            if rows:
                _write_rows(result, rows, coverage, future, progress)
        if report:
            with progress.stage("reporting"):
                from steadfit.cli.report import write_report

                write_report(result, future, report, coverage, progress)
    written = {"model": model, "rows": rows, "report": report}
    facts = fit_summary.of_fit(result, written, progress.seconds)
    if future:
        facts["ahead"] = fit_summary.of_future(future)
    summary.print_summary(facts, as_json, sys.stderr if rows == STANDARD_STREAM else sys.stdout)


def _write_rows(
    result: FitResult,
    path: str,
    coverage: float,
    future: Future | None,
    progress: Progress,
) -> None:
    table = result.table

    def results(features: pl.DataFrame, rows: slice | None) -> dict[str, Any]:
        """For these rows of the table, or for future ones."""
        with progress.stage("predicting"):
            weights = table.weights_at(rows) if rows else None
            columns = estimates(result.model, table.targets, features, weights, coverage, "fitted")
        columns["outlier"] = (
            result.flagged[rows].any(axis=1) if rows else np.zeros(len(features), dtype=bool)
        )
        for output, target in enumerate(table.targets):
            fitted = columns[f"{target}_fitted"]
            columns[f"{target}_cleaned"] = result.cleaned(output, rows, fitted) if rows else fitted
        return columns

    appended = NewRows(future.cells, results(future.features, None)) if future else None
    write_table(table, path, results, appended)
