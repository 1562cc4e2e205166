"""One fitted output: a specification, its solution, and what follows from them on demand."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from steadfit._data.columns import Column, position
from steadfit._data.rows.arrays import PART_ROWS, ArrayRows
from steadfit._data.rows.base import Block
from steadfit._data.rows.canonical import Sample, fingerprint
from steadfit._inference import series
from steadfit._inference.importance import blank_variances, importances
from steadfit._inference.leave_one_out import LeftOut, PosteriorVariance, leave_one_out
from steadfit._inference.predictive import FLAGGED_SCORE, PredictiveDistribution
from steadfit._linalg.backend import Array, Floats, is_tensor, to_numpy
from steadfit._linalg.threads import own_threads
from steadfit._model.solution import Function, Solution
from steadfit._model.spec import ModelSpec
from steadfit._solvers.smoothing import Smoothing

if TYPE_CHECKING:  # it needs scikit-learn, which a stored model does not
    from steadfit._options import Options

_CALIBRATION_ROWS = 5000
_SERIES_PART_ROWS = 2**16  # few of a part's rows need the curve, and each call to it has a cost


class HeldOutRows(NamedTuple):
    y: Floats
    prediction: Floats
    flag: Array


class Tuning(NamedTuple):
    """What the tuner learned, under which options, and for how many readings."""

    spec: ModelSpec
    options: "Options"
    observations: float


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
    smoothing: Smoothing | None = None
    """Of a series. A model file does not hold it."""
    left_out: LeftOut | None = None
    """Of a model with sparse terms, for all the sample's rows."""
    tuning: Tuning | None = None
    """For a warm start. A model file does not hold it."""

    @property
    def predict(self) -> Callable[[Array], Array]:
        """A function of encoded X that holds no training rows, so is light to send to workers."""
        return partial(_predict, self.spec, self.solution.function)

    @property
    def training(self) -> Sample:
        if self.sample is None:
            raise AttributeError("A fit that is still in progress can only predict.")
        return self.sample

    def predictive(self) -> PredictiveDistribution:
        if self._predictive is None:
            from steadfit._inference.calibration import calibrate  # a stored model needs no tuner

            spec, sample, function = self.spec, self.training, self.solution.function
            with own_threads():
                mean, variance, posterior = self._leave_one_out()
                rows, mean = sample.rows.take(slice(len(mean))), spec.centre(mean)
                faults = self.smoothing.faults if self.smoothing else np.zeros(len(mean), bool)
                some = np.flatnonzero(~faults[: len(sample.independent.y)])[:_CALIBRATION_ROWS]
                blank = blank_variances(spec, function, self.columns, rows)
                seen = rows.take(some), mean[some], variance[some], blank
                if isinstance(posterior, series.SeriesVariance):
                    seen = series.steadied(spec, posterior, *seen[:2]), *seen[1:]
                noise = calibrate(spec, self.columns, *seen)
            keys = fingerprint(rows.x, rows.y)
            order = np.argsort(keys)
            known: list[Array] = [values[order] for values in (keys, mean, variance, rows.weight)]
            known.append(keys[faults])
            self._predictive = PredictiveDistribution(spec, function, posterior, noise, *known)
        return self._predictive

    def _leave_one_out(self) -> tuple[Floats, Floats, PosteriorVariance | series.SeriesVariance]:
        if self.smoothing is None:
            return self.left_out or leave_one_out(self.spec, self.solution, self.training)
        return series.leave_one_out(self.spec, self.solution, self.smoothing, self.training)

    def importances(self) -> Floats:
        if self._importances is None:
            with own_threads():
                rows = self.training.rows
                self._importances = importances(self.spec, self.solution.function, rows)
        return self._importances

    def held_out(self, by: str | int | None = None) -> HeldOutRows:
        if self.sample is None:
            raise ValueError(
                "A model file holds no training targets; use diagnose(X, y) on new rows."
            )
        predictive = self.predictive()
        at, ahead = np.arange(len(predictive.held_out)), None
        if by is not None:
            at, ahead = series.forecasts(self._along(by))
            at, ahead = np.sort(at), ahead[np.argsort(at)]
        rows = self.sample.rows.take(at)
        scores, fitted, _ = predictive.scored(rows.x, rows.y)
        fitted = fitted if ahead is None else ahead
        found: tuple[Array, ...] = rows.y, self.spec.prediction(fitted), scores > FLAGGED_SCORE
        repeats = np.bincount(self.sample.destination)[at]
        return HeldOutRows(*(np.repeat(values, repeats) for values in found))

    def _along(self, by: str | int) -> Smoothing:
        timeline, column = self.spec.kernel.timeline, position(self.columns, by, "by")
        if self.smoothing is None or timeline is None or timeline.column != column:
            time = f"that is {self.columns[timeline.column].name!r}" if timeline else "it has none"
            raise ValueError(f"by={by!r} must name the time of a series, and {time}.")
        return self.smoothing

    def outliers(self) -> Any:
        if self.flags is None:
            raise AttributeError(
                "outliers_ is not stored with a model; diagnose(X, y) finds them again."
            )
        if isinstance(self.flags, Block):
            most = _SERIES_PART_ROWS if self.smoothing else PART_ROWS
            with own_threads():
                self.flags = ArrayRows.of(self.flags, most).flags(self.predictive().flags)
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
