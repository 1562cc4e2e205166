"""The work of `steadfit fit`."""

import sys
from collections.abc import Sequence
from typing import Any

import polars as pl

import steadfit
from steadfit.cli import fit_summary, summary
from steadfit.cli.estimates import check_coverage, estimates
from steadfit.cli.fitting import FitResult, fit_table
from steadfit.cli.progress import Progress
from steadfit.cli.tables import ReadOptions, Weighting, check_outputs, read_table, write_table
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
    model: str | None,
    rows: str | None,
    report: str | None,
    coverage: float,
    as_json: bool,
) -> None:
    check_coverage(coverage)
    check_outputs([path], tables=[rows], others=[model, report])
    with Progress() as progress:
        with progress.stage("reading"):
            table = read_table(
                path, options, targets=targets, features=features, drop=drop, weighting=weighting
            )
        with progress.stage("fitting"):
            result = fit_table(table, estimator, progress)
        with progress.stage("writing"):
            if model:
                estimator.metadata_ = {"table_schema": table.schema.to_dict()}
                steadfit.save(estimator, model)
            if rows == STANDARD_STREAM:
                progress.hide()
            if rows:
                _write_rows(result, rows, coverage, progress)
        if report:
            with progress.stage("reporting"):
                from steadfit.cli.report import write_report

                write_report(result, report, coverage, progress)
    written = {"model": model, "rows": rows, "report": report}
    facts = fit_summary.of_fit(result, written, progress.seconds)
    summary.print_summary(facts, as_json, sys.stderr if rows == STANDARD_STREAM else sys.stdout)


def _write_rows(result: FitResult, path: str, coverage: float, progress: Progress) -> None:
    def added_columns(features: pl.DataFrame, rows: slice) -> dict[str, Any]:
        with progress.stage("predicting"):
            targets, weights = result.table.targets, result.table.weights_at(rows)
            fitted = estimates(result.model, targets, features, weights, coverage, "fitted")
        return fitted | {"outlier": result.flagged[rows].any(axis=1)}

    write_table(result.table, path, added_columns)
