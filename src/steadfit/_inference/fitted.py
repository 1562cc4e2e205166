"""One fitted output: a specification, its solution, and what follows from them on demand."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from steadfit._data.columns import Column
from steadfit._data.rows.arrays import ArrayRows
from steadfit._data.rows.base import Block
from steadfit._data.rows.canonical import Sample
from steadfit._inference.importance import blank_variances, importances
from steadfit._inference.leave_one_out import leave_one_out
from steadfit._inference.predictive import FLAGGED_SCORE, PredictiveDistribution, fingerprint
from steadfit._linalg.backend import Array, Floats, is_tensor, to_numpy
from steadfit._linalg.threads import own_threads
from steadfit._model.solution import Function, Solution
from steadfit._model.spec import ModelSpec

_CALIBRATION_ROWS = 5000


class HeldOutRows(NamedTuple):
    y: Floats
    prediction: Floats
    flag: Array


@dataclass
class FittedModel:
    """A specification and its solution.

    The predictive distribution, the importances and the flags cost as much as a quick fit does,
    so they are worked out from `sample` when first asked for. A model file holds the first two.
    """

    spec: ModelSpec
    solution: Solution
    columns: tuple[Column, ...]
    sample: Sample | None = None
    row_dual: Floats | None = None
    """The dual coefficients in the order of the training rows, if every row is a centre."""
    flags: Any = None
    """Or the rows that are yet to be flagged."""
    _predictive: PredictiveDistribution | None = None
    _importances: Floats | None = None

    @property
    def predict(self) -> Callable[[Array], Array]:
        """A function of encoded X that holds no training rows, so is light to send to workers."""
        return partial(_predict, self.spec, self.solution.function)

    def _training(self) -> Sample:
        if self.sample is None:
            raise AttributeError("A fit that is still in progress can only predict.")
        return self.sample

    def predictive(self) -> PredictiveDistribution:
        if self._predictive is None:
            from steadfit._inference.calibration import calibrate  # a stored model needs no tuner

            spec, sample, function = self.spec, self._training(), self.solution.function
            with own_threads():
                mean, variance, posterior = leave_one_out(spec, self.solution, sample)
                rows, mean = sample.rows.take(slice(len(mean))), spec.centre(mean)
                some = slice(min(len(sample.independent.y), _CALIBRATION_ROWS))
                blank = blank_variances(spec, function, self.columns, rows)
                seen = rows.take(some), mean[some], variance[some], blank
                noise = calibrate(spec, self.columns, *seen)
            keys = fingerprint(rows.x, rows.y)
            known: list[Array] = [
                values[np.argsort(keys)] for values in (keys, mean, variance, rows.weight)
            ]
            self._predictive = PredictiveDistribution(spec, function, posterior, noise, *known)
        return self._predictive

    def importances(self) -> Floats:
        if self._importances is None:
            with own_threads():
                rows = self._training().rows
                self._importances = importances(self.spec, self.solution.function, rows)
        return self._importances

    def held_out(self) -> HeldOutRows:
        if self.sample is None:
            raise ValueError(
                "A model file holds no training targets; use diagnose(X, y) on new rows."
            )
        predictive = self.predictive()
        rows = self.sample.rows.take(slice(len(predictive.held_out)))
        scores, fitted, _ = predictive.scored(rows.x, rows.y)
        found: tuple[Array, ...] = rows.y, self.spec.prediction(fitted), scores > FLAGGED_SCORE
        repeats = np.bincount(self.sample.destination)[: len(fitted)]
        return HeldOutRows(*(np.repeat(values, repeats) for values in found))

    def outliers(self) -> Any:
        if self.flags is None:
            raise AttributeError(
                "outliers_ is not stored with a model; diagnose(X, y) finds them again."
            )
        if isinstance(self.flags, Block):
            with own_threads():
                self.flags = ArrayRows.of(self.flags).flags(self.predictive().flags)
        return self.flags

    def portable(self) -> Self:
        """Return the model without ties to a device or a cluster."""
        flags = self.flags
        if isinstance(flags, Block):
            return replace(self, flags=flags.on_host())
        local = is_tensor(flags) or isinstance(flags, np.ndarray)
        return replace(self, flags=to_numpy(flags) if local else None)


def _predict(spec: ModelSpec, function: Function, X: Array) -> Array:
    return spec.prediction(function(X))
