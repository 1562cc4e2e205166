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

    Parameters
    ----------
    y_true : array-like of shape (n,) or (n, n_outputs)
        The targets. NaN is a missing one, which is left out.
    y_pred : array-like, shaped like y_true
        The predictions.
    scale : float, optional
        By default a quarter of the targets' median absolute deviation. That never depends on
        the predictions, so the errors of different models can be compared.
    sample_weight : array-like of shape (n,), optional
        The weight of each row.

    Returns
    -------
    float
        The mean over the outputs.

    Examples
    --------
    >>> from steadfit.metrics import cauchy_error
    >>> round(cauchy_error([1, 2, 3, 4], [1, 2, 3, 5], scale=1), 2)
    0.17
    >>> round(cauchy_error([1, 2, 3, -9999], [1, 2, 3, 5], scale=1), 2)
    4.61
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
    """Return the root mean square of the residuals without the largest of them.

    Parameters
    ----------
    y_true : array-like of shape (n,) or (n, n_outputs)
        The targets. NaN is a missing one, which is left out.
    y_pred : array-like, shaped like y_true
        The predictions.
    trim : float, default=0.25
        The share of the weight to leave out: at least 0 and below 1.
    sample_weight : array-like of shape (n,), optional
        The weight of each row.

    Returns
    -------
    float
        The mean over the outputs.
    """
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
    """Return the median absolute residual.

    Parameters
    ----------
    y_true : array-like of shape (n,) or (n, n_outputs)
        The targets. NaN is a missing one, which is left out.
    y_pred : array-like, shaped like y_true
        The predictions.
    multioutput : str or array-like of shape (n_outputs,), default="uniform_average"
        As in scikit-learn: "uniform_average", "raw_values" or a weight for each output.
    sample_weight : array-like of shape (n,), optional
        The weight of each row.

    Returns
    -------
    float or ndarray of shape (n_outputs,)
        The average over the outputs or, for "raw_values", the error of each.
    """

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
