"""A fitted model in the user's units: its attributes, its terms, its noise and a page of text."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from steadfit._inference.fitted import FittedModel
from steadfit._model.solution import Status
from steadfit._model.summaries import NoiseSummary, TermSummary
from steadfit._model.terms.base import BasisTerm
from steadfit._model.terms.stationary import Stationary
from steadfit._text import number, printable
from steadfit.losses import ScaledLoss


def attributes(model: FittedModel) -> dict[str, Any]:
    """Return the estimator's fitted attributes, without their last underscore."""
    spec, solution, function = model.spec, model.solution, model.solution.function
    unit, terms = spec.transform.unit, spec.kernel.terms
    with np.errstate(over="ignore"):
        objective = float(solution.objective * np.float64(unit) ** spec.loss.degree)
    found: dict[str, Any] = {
        "loss_scale": spec.loss.scale if isinstance(spec.loss, ScaledLoss) else None,
        "bandwidth": next(
            (t.column_bandwidth[()] for t in terms if isinstance(t, Stationary)), None
        ),
        "regularization": spec.regularization,
        "clip": spec.bounds or (-np.inf, np.inf),
        "objective": objective,
        "n_iter": max(solution.steps, 1),
        "converged": solution.status is Status.CONVERGED,
        "solver": solution.solver,
        "n_centers": len(function.dual),
        "intercept": spec.transform.centre + unit * function.intercept,
    }
    if spec.kernel.kernel_terms:
        dual = unit * function.dual if model.row_dual is None else model.row_dual
        return found | {"dual_coef": dual}
    coef, knots = unit * function.coef, spec.kernel.expansion.knot
    return found | {"coef": coef, "intercept": found["intercept"] - coef[: len(knots)] @ knots}


def terms(model: FittedModel) -> list[TermSummary]:
    kernel, coef, found = model.spec.kernel, model.solution.function.coef, []
    for term in kernel.terms:
        own, coef = np.split(coef, [len(term.columns) if isinstance(term, BasisTerm) else 0])
        found += term.describe(model.columns, kernel.expansion, model.spec.transform.unit, own)
    if model.spec.loss.convex:  # a kernel's size then has a meaning only beside λ
        for summary in found:
            if "std" in summary.parameters:
                summary.parameters["std"] = None
    for sparse in model.solution.function.sparse:
        found += sparse.describe(model.columns, model.spec.transform.unit)
    order = {column.name: index for index, column in enumerate(model.columns)}
    return sorted(found, key=lambda term: [-len(term.columns), *map(order.get, term.columns)])


def periods(model: FittedModel) -> dict[str, tuple[Any, ...]]:
    found: dict[str, tuple[Any, ...]] = {}
    for cycle in model.spec.kernel.cycles:
        column = model.columns[cycle.column]
        length = timedelta(seconds=cycle.length) if column.kind == "date" else cycle.length
        found[column.name] = (*found.get(column.name, ()), length)
    return found


def noise(model: FittedModel) -> NoiseSummary:
    spec, expansion = model.spec, model.spec.kernel.expansion
    column, values = expansion.placeholder_column, expansion.placeholder
    return replace(
        model.predictive().noise.describe(model.columns, spec.transform),
        placeholders={
            model.columns[at].name: tuple(values[column == at].tolist()) for at in np.unique(column)
        },
        target_placeholders=tuple(spec.recording.placeholders.tolist()),
    )


def summary(model: FittedModel, target: str) -> str:
    spec, solution = model.spec, model.solution
    loss = type(spec.loss).__name__ + " loss"
    if isinstance(spec.loss, ScaledLoss):
        loss += f" of scale {number(spec.loss.scale)}"
    clip = " to ".join(map(number, spec.bounds)) if spec.bounds else "none"
    fit = [
        loss + " at a typical row, as the noise's likelihood" * bool(spec.noise),
        f"λ = {number(spec.regularization)}; clip {clip}",
        f"{solution.solver} solver, {len(solution.function.dual):,} centres, {solution.status}",
    ]
    if any(column.kind == "date" for column in model.columns):
        fit.append("dates are in seconds since 1970")
    parts = {"Terms": map(str, terms(model)), "Noise": str(noise(model)).split("\n"), "Fit": fit}
    lines = [target]
    for title, part in parts.items():
        lines += [f"  {title}", *(f"    {line}" for line in part)]
    return "\n".join(map(printable, lines))
