"""Errors and scorers that stay meaningful when held-out targets are themselves wrong.

R² and RMSE are decided by the single worst row under heavy tails. Pass a scorer from here as
`scoring=` to cross-validate anything, a loss's own scale included. As everywhere in scikit-learn,
a scorer is the negative of its error.
"""

from typing import Any

import numpy as np
from sklearn.metrics import make_scorer
from sklearn.metrics import median_absolute_error as _median_error

from steadfit._data.scoring import mean_over_outputs, outputs
from steadfit._linalg.backend import Floats
from steadfit._linalg.quantiles import quantile, typical_size
from steadfit.losses import Cauchy

__all__ = [
    "cauchy_error",
    "cauchy_scorer",
    "median_absolute_error",
    "median_scorer",
    "trimmed_rmse",
    "trimmed_scorer",
]


def cauchy_error(
    y_true: Any, y_pred: Any, *, scale: float | None = None, sample_weight: Any = None
) -> float:
    """Return the mean of log(1 + r²/scale²), which is finite for noise without a mean.

    The scale defaults to a quarter of the targets' median absolute deviation. It never depends on
    the predictions, so the errors of different models can be compared.
    """

    def error(y: Floats, prediction: Floats, weight: Floats) -> float:
        unit = (
            scale
            if scale is not None
            else typical_size(y - quantile(y, 0.5, weight), weight) / 4 or 1.0
        )
        return float(np.average(Cauchy(unit).rho(y - prediction) / unit / unit, weights=weight))

    return mean_over_outputs(error, y_true, y_pred, sample_weight)


def trimmed_rmse(
    y_true: Any, y_pred: Any, *, trim: float = 0.25, sample_weight: Any = None
) -> float:
    """Return the root mean square of the residuals without the worst share `trim` of them."""
    if not 0 <= trim < 1:
        raise ValueError(f"trim must be at least 0 and below 1, not {trim!r}.")

    def error(y: Floats, prediction: Floats, weight: Floats) -> float:
        residual = y - prediction
        order = np.argsort(np.abs(residual))
        kept = np.diff(np.minimum(np.cumsum(weight[order]), (1 - trim) * weight.sum()), prepend=0)
        return np.hypot.reduce(residual[order] * np.sqrt(kept / kept.sum()), initial=0)

    return mean_over_outputs(error, y_true, y_pred, sample_weight)


def median_absolute_error(
    y_true: Any, y_pred: Any, *, multioutput: Any = "uniform_average", sample_weight: Any = None
) -> Any:
    """Return the median absolute residual. `multioutput` is as in scikit-learn."""

    def error(y: Floats, prediction: Floats, weight: Floats) -> float:
        return _median_error(y, prediction, sample_weight=weight)

    if isinstance(multioutput, str) and multioutput == "uniform_average":
        return mean_over_outputs(error, y_true, y_pred, sample_weight)
    errors = np.array([[error(*each) for each in outputs(y_true, y_pred, sample_weight)]])
    # As the residuals of one row, so that scikit-learn checks and applies `multioutput`.
    return _median_error(errors, 0 * errors, multioutput=multioutput)


cauchy_scorer = make_scorer(cauchy_error, greater_is_better=False)
median_scorer = make_scorer(median_absolute_error, greater_is_better=False)
trimmed_scorer = make_scorer(trimmed_rmse, greater_is_better=False)
