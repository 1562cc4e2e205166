"""The work of `steadfit predict`."""

import sys
from typing import Any, cast

import polars as pl

from steadfit._io import archive
from steadfit._predictor import Predictor
from steadfit.cli import summary
from steadfit.cli.errors import InputError
from steadfit.cli.estimates import check_coverage, estimates
from steadfit.cli.progress import Progress
from steadfit.cli.tables import ReadOptions, Schema, check_outputs, read_table_like, write_table
from steadfit.cli.tables.options import STANDARD_STREAM
from steadfit.cli.tables.schema import Feature, Kind


def run(
    model_path: str, path: str, options: ReadOptions, output: str, coverage: float, as_json: bool
) -> None:
    check_coverage(coverage)
    check_outputs([model_path, path], tables=[output])
    with Progress() as progress:
        with progress.stage("reading"):
            model = archive.read(model_path)
            table = read_table_like(path, _schema(model, model_path), options)

        def added_columns(features: pl.DataFrame, rows: slice) -> dict[str, Any]:
            with progress.stage("predicting"):
                weights = table.weights_at(rows)
                return estimates(model, model.targets, features, weights, coverage, "predicted")

        if output == STANDARD_STREAM:
            progress.hide()
        with progress.stage("writing"):
            write_table(table, output, added_columns)
    facts = summary.of_table(table, {"predictions": output}, progress.seconds)
    summary.print_summary(facts, as_json, sys.stderr if output == STANDARD_STREAM else sys.stdout)


def _schema(model: Predictor, path: str) -> Schema:
    """How the fit read its file or, for a model saved from Python, its frame."""
    metadata = model.metadata
    if isinstance(metadata, dict) and isinstance(metadata.get("table_schema"), dict):
        schema = Schema.from_dict(metadata["table_schema"])
        # Metadata outlives a refit in Python, which may have been on other columns.
        if model.feature_names in (None, [feature.name for feature in schema.features]):
            return schema
    if model.feature_names is None:
        raise InputError(
            f"{path} was fitted without column names, so there are none to match. "
            "Fit it on a data frame, or with steadfit fit."
        )
    features = (
        Feature(each.name, cast(Kind, each.kind), each.levels, zone=each.zone or None)
        for each in model.columns
    )
    return Schema(tuple(features))
