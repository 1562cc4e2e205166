"""The report: one HTML file that needs no other, no network and no script."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from sklearn import clone

from steadfit._io.files import atomic_path
from steadfit._text import number, printable
from steadfit.cli import fit_summary, summary
from steadfit.cli.ahead import Future
from steadfit.cli.fitting import FitResult, fit_table
from steadfit.cli.progress import Progress
from steadfit.cli.report.pictures import Pictures
from steadfit.cli.report.series import series_pictures
from steadfit.cli.report.suspects import find_suspects
from steadfit.cli.tables.text import counted


def write_report(
    result: FitResult, future: Future | None, path: str, coverage: float, progress: Progress
) -> None:
    least_squares = _least_squares(result, progress)
    facts = fit_summary.of_fit(result, {}, {})
    sections = [
        target | _section(result, least_squares, future, output, coverage)
        for output, target in enumerate(facts["targets"])
    ]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(number=number, beside=summary.number_beside, counted=counted)
    page = pages.get_template("report.html").render(
        facts,
        targets=sections,
        file=Path(result.table.name).name,
        coverage=f"{100 * coverage:g}%",
        place="Line" if result.table.source.separator else "Row",
        weighting=result.table.schema.weighting,
        recorded=summary.recorded,
        settings=summary.settings,
        tested=summary.tested,
        timing=summary.timing,
        has_future=future is not None,
    )
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _least_squares(result: FitResult, progress: Progress) -> FitResult | None:
    """A fit of the same rows and weights that is tuned for the squared loss, unless this one is.

    A series has none: it would double the time, to compare errors that say little of a forecast.
    """
    if result.model.loss == "squared" or any(result.timelines):
        return None
    model = clone(result.model).set_params(loss="squared", loss_scale="auto")
    if model.regularization not in ("auto", 0):
        # λ is in the units of its loss. Giving it also chose the kernel, which stays.
        kernel = "gaussian" if model.kernel == "auto" else model.kernel
        model.set_params(regularization="auto", kernel=kernel)
    with progress.stage("fitting least squares"):
        return fit_table(result.table, model, progress)


def _section(
    result: FitResult,
    least_squares: FitResult | None,
    future: Future | None,
    output: int,
    coverage: float,
) -> dict[str, Any]:
    suspects = find_suspects(result, output, coverage)
    pictures = Pictures.of(result, output, suspects.worst_first, coverage)
    y = result.y[result.weighted(output), output]
    is_placeholder = np.isin(y, result.noise(output).target_placeholders)
    features, timeline = result.table.features, result.timelines[output]
    # Of a series, these have pictures of their own.
    temporal = (
        [features[at] for at in (timeline.column, *timeline.sensor_columns)] if timeline else []
    )
    others = len(features) - len(temporal)
    return {
        "median": float(np.median(y[~is_placeholder])),
        "has_placeholders": bool(is_placeholder.any()),
        "suspects": suspects,
        "thinned": pictures.thinned,
        "fit": None if timeline else pictures.fit(),
        "over_time": timeline and series_pictures(result, output, future, coverage),
        "effects": pictures.effects(temporal) if others and len(features) > 1 else [],
        "columns_with_effects": others,
        "least_squares": least_squares and least_squares.accuracies[output],
        "comparison": least_squares and pictures.comparison(least_squares.model),
    }
