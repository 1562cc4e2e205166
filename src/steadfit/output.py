"""One output of a fitted estimator: its model, and what is worked out on demand."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steadfit.assessment.importance import importances
from steadfit.assessment.uncertainty import FLAGGED_SCORE, Uncertainty, assess
from steadfit.features.columns import Column
from steadfit.fitting import Fit
from steadfit.linalg.backend import Array, Floats, is_tensor, to_numpy
from steadfit.linalg.threads import own_threads
from steadfit.losses import ScaledLoss
from steadfit.model import Judge, Model
from steadfit.options import Options
from steadfit.rows.arrays import ArrayRows
from steadfit.rows.base import Block, Rows
from steadfit.solvers.lbfgs import Status


class HeldOutRows(NamedTuple):
    y: Floats
    prediction: Floats
    flag: Array


@dataclass
class Output:
    """`learned` holds the public attributes, in the user's units.

    The uncertainty, the importances and the flags cost as much as a quick fit does, so they wait
    in `fit` until they are asked for. A model file holds the first two and no `fit`.
    """

    model: Model
    learned: dict[str, Any]
    uncertainty: Uncertainty | None = None
    importances: Floats | None = None
    fit: Fit | None = None
    flags: Any = None

    def _finished(self) -> Fit:
        if self.fit is None:
            raise AttributeError("A fit that is still in progress can only predict.")
        return self.fit

    def judge(self, columns: tuple[Column, ...]) -> Judge:
        if self.uncertainty is None:
            with own_threads():
                self.uncertainty = assess(self._finished(), columns)
        return Judge(self.model, self.uncertainty)

    def importance(self) -> Floats:
        if self.importances is None:
            with own_threads():
                self.importances = importances(self._finished())
        return self.importances

    def held_out(self, columns: tuple[Column, ...]) -> HeldOutRows:
        if self.fit is None:
            raise ValueError(
                "A model file holds no training targets; use diagnose(X, y) on new rows."
            )
        spec, uncertainty = self.model.spec, self.judge(columns).uncertainty
        rows = self.fit.sample.rows.take(slice(len(uncertainty.held_out)))
        fitted, variance, _ = uncertainty.recall(rows.x, rows.y)
        scores = uncertainty.standardise(spec, rows.x, rows.y, fitted, variance)
        return HeldOutRows(rows.y.copy(), spec.prediction(fitted), np.abs(scores) > FLAGGED_SCORE)

    def outliers(self, columns: tuple[Column, ...]) -> Any:
        if self.flags is None:
            raise AttributeError(
                "outliers_ is not stored with a model; diagnose(X, y) finds them again."
            )
        if isinstance(self.flags, Block):
            with own_threads():
                self.flags = ArrayRows.of(self.flags).flags(self.judge(columns).flags)
        return self.flags

    def portable(self) -> "Output":
        """Return the output without ties to a device or a cluster."""
        flags = self.flags
        if isinstance(flags, Block):
            return replace(self, flags=flags.on_host())
        return replace(
            self,
            flags=to_numpy(flags) if is_tensor(flags) or isinstance(flags, np.ndarray) else None,
        )

    def stored(self, columns: tuple[Column, ...]) -> "Output":
        return Output(self.model, self.learned, self.judge(columns).uncertainty, self.importance())


def finish(fit: Fit, rows: Rows, columns: tuple[Column, ...], options: Options) -> Output:
    everything = rows.gather() if fit.sample.complete and not rows.remote else None
    output = Output(
        Model(fit.spec, fit.solution.curve), _learned(fit, options, everything), fit=fit
    )
    if everything is not None:
        output.flags = everything
    elif fit.sample.complete:
        output.flags = rows.flags(output.judge(columns).flags)
    else:
        judge = output.judge(columns)
        output.flags = rows.flags(partial(judge.quick_flags, fit.solution.precision))
    return output


def _learned(fit: Fit, options: Options, everything: Block | None) -> dict[str, Any]:
    spec, solution, curve = fit.spec, fit.solution, fit.solution.curve
    unit, degree = spec.target.unit, spec.loss.degree
    scale = spec.loss.scale * unit if isinstance(spec.loss, ScaledLoss) else None
    regularization = spec.regularization / unit ** (2 - degree)
    with np.errstate(over="ignore"):
        objective = float(solution.objective * np.float64(unit) ** degree)
    learned: dict[str, Any] = {
        "loss_scale": options.loss.scale if isinstance(options.loss, ScaledLoss) else scale,
        "bandwidth": None if fit.bandwidth is None else fit.bandwidth[()],
        "regularization": options.regularization or regularization,
        "clip": spec.bounds or (-np.inf, np.inf),
        "objective": objective,
        "n_iter": max(solution.steps, 1),
        "converged": solution.status is Status.CONVERGED,
        "solver": solution.solver,
        "n_centers": len(curve.dual),
        "intercept": spec.target.centre + unit * curve.intercept,
    }
    if not spec.kernel.terms:
        coef, knots = unit * curve.coef, spec.features.expansion.knot
        return learned | {
            "coef": coef,
            "intercept": learned["intercept"] - float(coef[: len(knots)] @ knots),
        }
    dual = unit * curve.dual
    if solution.solver == "exact" and everything is not None:
        # Merged rows share their coefficient by weight, and rows without weight have none.
        weight, destination = to_numpy(everything.weight).copy(), fit.sample.destination
        weight[weight > 0] *= (dual / fit.sample.rows.weight)[destination]
        dual = weight
    return learned | {"dual_coef": dual}
