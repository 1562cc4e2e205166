"""Errors and scorers that stay meaningful when held-out targets are themselves wrong.

R² and RMSE are decided by the single worst row under heavy tails. Pass a scorer from here as
`scoring=` to cross-validate anything, a loss's own scale included. As everywhere in scikit-learn,
a scorer is the negative of its error.
"""

from typing import Any

import numpy as np
from sklearn.metrics import make_scorer, median_absolute_error
from sklearn.utils import check_consistent_length

from steadfit.linalg.backend import Floats, to_numpy
from steadfit.linalg.quantiles import quantile, typical_size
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
    errors = []
    for y, residual, weight in _outputs(y_true, y_pred, sample_weight):
        unit = (
            scale
            if scale is not None
            else typical_size(y - quantile(y, 0.5, weight), weight) / 4 or 1.0
        )
        errors.append(np.average(Cauchy(unit).rho(residual) / unit / unit, weights=weight))
    return float(np.mean(errors))


def trimmed_rmse(
    y_true: Any, y_pred: Any, *, trim: float = 0.25, sample_weight: Any = None
) -> float:
    """Return the root mean square of the residuals without the worst share `trim` of them."""
    if not 0 <= trim < 1:
        raise ValueError(f"trim must be at least 0 and below 1, not {trim!r}.")
    errors = []
    for _, residual, weight in _outputs(y_true, y_pred, sample_weight):
        order = np.argsort(np.abs(residual))
        kept = np.diff(np.minimum(np.cumsum(weight[order]), (1 - trim) * weight.sum()), prepend=0)
        errors.append(np.hypot.reduce(residual[order] * np.sqrt(kept / kept.sum()), initial=0))
    return float(np.mean(errors))


def _outputs(y_true: Any, y_pred: Any, sample_weight: Any) -> list[tuple[Floats, Floats, Floats]]:
    """Return each output's targets, residuals and weights, without its missing targets."""
    check_consistent_length(y_true, y_pred, sample_weight)
    y, prediction = (to_numpy(v).astype(float).reshape(len(v), -1).T for v in (y_true, y_pred))
    weight = np.ones(y.shape[1]) if sample_weight is None else to_numpy(sample_weight).astype(float)
    return [
        (seen[known], (seen - predicted)[known], weight[known])
        for seen, predicted, known in zip(y, prediction, ~np.isnan(y), strict=True)
    ]


cauchy_scorer = make_scorer(cauchy_error, greater_is_better=False)
median_scorer = make_scorer(median_absolute_error, greater_is_better=False)
trimmed_scorer = make_scorer(trimmed_rmse, greater_is_better=False)
