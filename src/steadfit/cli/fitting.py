"""Fitting a table, with the flagged rows and held-out errors of each target."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.callback import FitCallback

from steadfit import RobustKernelRegressor
from steadfit.cli.errors import InputError
from steadfit.cli.parameters import with_flags
from steadfit.cli.progress import Progress
from steadfit.cli.tables import Table
from steadfit.metrics import median_absolute_error, trimmed_rmse


@dataclass(frozen=True)
class Accuracy:
    """Leave-one-out errors, each beside that of always guessing the median.

    Wrong rows spoil neither kind: a median ignores them, and the RMSE leaves out flagged rows.
    """

    rows: int
    median_error: float
    baseline_median_error: float
    unflagged_rmse: float
    baseline_unflagged_rmse: float


@dataclass(frozen=True)
class FitResult:
    """`y` and `flagged` have a column for each target, and `y` is NaN where a cell is empty."""

    table: Table
    model: RobustKernelRegressor
    y: NDArray[np.float64]
    flagged: NDArray[np.bool_]
    accuracies: list[Accuracy]
    warnings: list[str]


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
            model.fit(table.select(table.features), *_weighted(targets))
        except ValueError as error:
            raise InputError(with_flags(str(error))) from None
        accuracies = [_accuracy(*rows) for rows in model.held_out()]
    y = targets.to_numpy()
    flagged = np.reshape(model.outliers_, y.shape) & ~np.isnan(y)
    messages = list(dict.fromkeys(str(each.message) for each in raised))
    return FitResult(table, model, y, flagged, accuracies, messages)


def _weighted(targets: pl.DataFrame) -> tuple[Any, Any]:
    """The targets and weights that leave empty cells out of the fit."""
    if targets.width > 1:
        return targets, None
    target = targets.to_series()
    weight = target.is_not_null().to_numpy() if target.has_nulls() else None
    return target.fill_null(target.median()), weight


def _accuracy(y: Any, prediction: Any, flag: Any) -> Accuracy:
    guesses = prediction, np.full_like(y, np.median(y))
    medians = [float(median_absolute_error(y, guess)) for guess in guesses]
    roots = [
        np.nan if flag.all() else trimmed_rmse(y[~flag], guess[~flag], trim=0) for guess in guesses
    ]
    return Accuracy(len(y), medians[0], medians[1], roots[0], roots[1])
