"""Targets beside their predictions, on the host, for a score or an error."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from steadfit._data.columns import Column
from steadfit._data.containers import weights_of
from steadfit._data.pairing import settled
from steadfit._data.rows.base import Block
from steadfit._data.training import training
from steadfit._linalg.backend import Array, Floats, is_tensor, to_numpy


def outputs(y_true: Any, y_pred: Any, sample_weight: Any) -> list[tuple[Floats, Floats, Floats]]:
    """Return each output's targets, predictions and weights, without its missing targets."""
    y, prediction = _on_host(y_true, "y_true"), _on_host(y_pred, "y_pred")
    y, prediction = (each[:, None] if each.ndim == 1 else each for each in (y, prediction))
    if y.shape != prediction.shape:
        raise ValueError(
            f"The targets have shape {y.shape} but the predictions have shape {prediction.shape}."
        )
    weight = weights_of(_on_host(1 if sample_weight is None else sample_weight, "sample_weight"), y)
    return [
        (seen[known], predicted[known], weight[known])
        for seen, predicted, known in zip(y.T, prediction.T, ~np.isnan(y.T), strict=True)
    ]


def _on_host(values: Any, name: str) -> Floats:
    return settled(to_numpy(values) if is_tensor(values) else values, name)


def mean_over_outputs(
    error: Callable[[Floats, Floats, Floats], float], y_true: Any, y_pred: Any, sample_weight: Any
) -> float:
    """Return the mean of error(targets, predictions, weights) over the outputs that have any."""
    errors = [error(*each) for each in outputs(y_true, y_pred, sample_weight) if each[2].any()]
    if not errors:
        raise ValueError("There is no target to score: each is NaN or has a weight of zero.")
    return float(np.mean(errors))


def r_squared(
    curves: Sequence[Callable[[Array], Array]],
    columns: tuple[Column, ...],
    table: Any,
    y: Any,
    weight: Any,
) -> float:
    """Predict where the rows are, so that each prediction stays with its target."""
    from sklearn.metrics import r2_score

    def score(y: Floats, prediction: Floats, weight: Floats) -> float:
        return r2_score(y, prediction, sample_weight=weight)

    data = training(table, y, weight, columns)
    found = data.rows.each(partial(_predicted, curves))
    y, prediction, weight = map(np.concatenate, zip(*found, strict=True))
    # Unequal numbers of outputs are refused in the next step.
    for limits, seen, predicted in zip(data.limits, y.T, prediction.T, strict=False):
        predicted[:] = limits.as_recorded(seen, predicted)
    return mean_over_outputs(score, y, prediction, weight)


def _predicted(curves: Sequence[Callable[[Array], Array]], part: Block) -> tuple[Floats, ...]:
    prediction = np.column_stack([to_numpy(curve(part.x)) for curve in curves])
    return to_numpy(part.y), prediction, to_numpy(part.weight)
