"""The report: one HTML file that needs no other, no network and no script."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from sklearn import clone

from steadfit._io.files import atomic_path
from steadfit._text import number, printable
from steadfit.cli import summary
from steadfit.cli.findings import Findings, fit_table
from steadfit.cli.progress import Progress
from steadfit.cli.report.pictures import Pictures
from steadfit.cli.report.suspects import find_suspects
from steadfit.cli.tables.text import counted


def write_report(findings: Findings, path: str, coverage: float, progress: Progress) -> None:
    rival = _least_squares(findings, progress)
    facts = summary.of_fit(findings, {}, {})
    sections = [
        target | _section(findings, rival, output, coverage)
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
        file=Path(findings.table.name).name,
        coverage=f"{100 * coverage:g}%",
        place="Line" if findings.table.source.separator else "Row",
        settings=lambda target: summary.settings(target, facts["columns"]),
    )
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _least_squares(findings: Findings, progress: Progress) -> Findings | None:
    """The same fit with the squared loss, unless that is the fit."""
    if findings.model.loss == "squared":
        return None
    model = clone(findings.model).set_params(loss="squared", loss_scale="auto")
    with progress.stage("fitting least squares"):
        return fit_table(findings.table, model, progress)


def _section(
    findings: Findings, rival: Findings | None, output: int, coverage: float
) -> dict[str, Any]:
    suspects = find_suspects(findings, output, coverage)
    pictures = Pictures.of(findings, output, suspects.worst_first, coverage)
    return {
        "median": float(np.nanmedian(findings.y[:, output])),
        "suspects": suspects,
        "thinned": pictures.thinned,
        "fit": pictures.fit(),
        "effects": pictures.effects() if len(findings.table.features) > 1 else [],
        "rival": rival and rival.accuracies[output],
        "comparison": rival and pictures.comparison(rival.model),
    }
