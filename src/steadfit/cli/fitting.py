"""Fitting a table, with the flagged rows and held-out errors of each target."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.callback import FitCallback

from steadfit import RobustKernelRegressor
from steadfit._data.training import Limits, Targets
from steadfit._inference.fitted import FittedModel, HeldOutRows
from steadfit._model.summaries import NoiseSummary
from steadfit._model.timeline import Timeline
from steadfit.cli.errors import InputError
from steadfit.cli.parameters import with_flags
from steadfit.cli.progress import Progress
from steadfit.cli.tables import Table
from steadfit.metrics import median_absolute_error, trimmed_rmse


@dataclass(frozen=True)
class Accuracy:
    """Held-out errors, each beside that of always guessing the median.

    Wrong rows spoil neither kind: a median ignores them, and the RMSE leaves out flagged rows.
    The median is of measured values, since censored rows without error would drag it to zero.
    """

    rows: int
    median_error: float
    baseline_median_error: float
    unflagged_rmse: float
    baseline_unflagged_rmse: float


@dataclass(frozen=True)
class FitResult:
    """`y` and `flagged` have a column for each target, and `y` is NaN where a cell is empty.

    `accuracies` are of leave-one-out predictions. Only a series has an entry in `forecasts`.
    """

    table: Table
    model: RobustKernelRegressor
    y: NDArray[np.float64]
    flagged: NDArray[np.bool_]
    accuracies: list[Accuracy]
    forecasts: list[Accuracy | None]
    warnings: list[str]

    @property
    def timelines(self) -> list[Timeline | None]:
        """For each target, unless it is no series."""
        return [model.spec.kernel.timeline for model in self.model._models]

    def targets_at(self, rows: NDArray[np.int64]) -> Targets:
        return Targets(self.y[rows], self.table.limits)

    def weighted(self, output: int) -> NDArray[np.bool_]:
        """Mark the rows that have a value and a weight."""
        weights = self.table.weights
        return ~np.isnan(self.y[:, output]) & (weights is None or weights > 0)

    def cleaned(self, output: int, rows: slice, fitted: NDArray[np.float64]) -> NDArray[np.float64]:
        """Valid values as they are, and the fit in place of flagged and empty ones.

        A valid censored value has no number of its own, so it is the fit, held to its limit.
        """
        y = self.y[rows, output]
        sides = self.table.limits[output].sides(y)
        # A censored value is stored as the float next to its limit.
        limit = np.nextafter(y, np.where(sides < 0, np.inf, -np.inf)) + 0.0
        held = np.where(sides < 0, np.minimum(fitted, limit), np.maximum(fitted, limit))
        valid = np.where(sides == 0, y, held)
        return np.where(self.flagged[rows, output] | np.isnan(y), fitted, valid)

    def noise(self, output: int) -> NoiseSummary:
        return self.model.noise_[output] if len(self.table.targets) > 1 else self.model.noise_


class _ProgressCallback(FitCallback):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def on_fit_task_end(self, estimator: Any, context: Any) -> bool:
        self._progress.step(context.task_name)
        return False


def fit_table(table: Table, model: RobustKernelRegressor, progress: Progress) -> FitResult:
    targets = table.select(table.targets).lazy().collect()
    model.set_callbacks(_ProgressCallback(progress))
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", UserWarning)
        try:
            values, weights = _weighted(targets, table.weights)
            model.fit(table.select(table.features), Targets(values, table.limits), weights)
        except ValueError as error:
            raise InputError(with_flags(str(error))) from None
        accuracies, forecasts = zip(*map(_accuracies, model._models, table.limits), strict=True)
    y = targets.to_numpy()
    flagged = np.reshape(model.outliers_, y.shape) & ~np.isnan(y)
    messages = list(dict.fromkeys(str(each.message) for each in raised))
    return FitResult(table, model, y, flagged, [*accuracies], [*forecasts], messages)


def _weighted(targets: pl.DataFrame, weights: Any) -> tuple[Any, Any]:
    """The targets and weights that leave empty cells out of the fit."""
    if targets.width > 1:
        return targets, weights
    target = targets.to_series()
    if target.has_nulls():
        weights = target.is_not_null().to_numpy() * (1.0 if weights is None else weights)
    return target.fill_null(target.median()), weights


def _accuracies(model: FittedModel, limits: Limits) -> tuple[Accuracy, Accuracy | None]:
    """Of rows that are left out, and of forecasts if any can be tested."""
    left_out, timeline = model.held_out(), model.spec.kernel.timeline
    accuracy = partial(_accuracy, limits=limits, median=float(np.median(left_out.y)))
    ahead = timeline and model.held_out(model.columns[timeline.column].name)
    return accuracy(left_out), accuracy(ahead) if ahead and len(ahead.y) else None


def _accuracy(held_out: HeldOutRows, limits: Limits, median: float) -> Accuracy:
    y, prediction, flag = held_out
    guesses = [limits.as_recorded(y, each) for each in (prediction, np.full_like(y, median))]
    measured = limits.sides(y) == 0
    measured |= not measured.any()
    medians = [float(median_absolute_error(y[measured], guess[measured])) for guess in guesses]
    roots = [
        np.nan if flag.all() else trimmed_rmse(y[~flag], guess[~flag], trim=0) for guess in guesses
    ]
    return Accuracy(len(y), medians[0], medians[1], roots[0], roots[1])
