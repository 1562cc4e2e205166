"""From a fitted model to the residuals that a sparse term takes, and back to a model with it."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from steadfit._data.rows.base import Block
from steadfit._inference.fitted import FittedModel
from steadfit._inference.leave_one_out import LeftOut, leave_one_out
from steadfit._linalg.backend import Floats
from steadfit._linalg.quantiles import robust_deviation
from steadfit._model.noise import NoiseModel
from steadfit._model.sparse.base import Posterior, SparseTerm
from steadfit._model.spec import ModelSpec
from steadfit._options import Options
from steadfit._solvers.residuals import ResidualRows
from steadfit.losses import Squared

_MEASURED_ROWS = 20_000
_LEAST_DEVIATION = 1e-9  # in working units, so that exact data have one


class Residuals(NamedTuple):
    """A model's residuals in working units are `deviation` times those of `rows`."""

    rows: ResidualRows
    deviation: float

    @classmethod
    def of(cls, spec: ModelSpec, rows: Block, fitted: Floats, options: Options) -> Self:
        recording = spec.recording
        values, side = spec.transform(rows.y).clip(-1e30, 1e30) - fitted, recording.sides(rows.y)
        inside = values[recording.inside(rows.y)]
        measured = (inside if len(inside) else values)[:_MEASURED_ROWS]
        if not options.central:
            values, measured = (each - np.median(measured) for each in (values, measured))
        deviation = max(robust_deviation(measured), _LEAST_DEVIATION)
        weight = rows.weight / (recording.replicate_weight or np.median(rows.weight))
        known = side, recording.replicates(rows.weight), weight, options.kind is not Squared
        return cls(ResidualRows(values / deviation, *known), deviation)

    def under(self, noise: NoiseModel, weight: Floats) -> ResidualRows:
        """Return the rows without that part of their weights which the noise's variance has."""
        return replace(self.rows, weight=self.rows.weight * noise.of_weight(weight))


def at_all_rows(model: FittedModel) -> FittedModel:
    """Return the model with a value for each row of its sample."""
    solution, X = model.solution, model.training.rows.x
    if len(solution.fitted) == len(X):
        return model
    rest = solution.function.in_parallel(X[len(solution.fitted) :])
    return replace(model, solution=solution._replace(fitted=np.append(solution.fitted, rest)))


def with_terms(
    model: FittedModel, terms: list[SparseTerm], fit: Posterior, deviation: float
) -> FittedModel:
    """Add terms of one kind, and their sum without each row, from residuals over `deviation`.

    Beyond the rows that the dense terms leave out in turn, a row's pull on those is slight.
    """
    spec, solution = model.spec, model.solution
    mean, variance, posterior = model.left_out or leave_one_out(spec, solution, model.training)
    share, rest = terms[0].uncorrected(fit.variance), (0, len(fit.mean) - len(mean))
    shift = np.pad(mean - solution.fitted[: len(mean)], rest)
    mean = solution.fitted + share * shift + deviation * fit.mean
    variance = share * np.pad(variance, rest, "median")
    sparse = (*solution.function.sparse, *(term.scaled(deviation) for term in terms))
    solution = solution._replace(function=replace(solution.function, sparse=sparse), fitted=mean)
    left_out = LeftOut(mean, variance + deviation**2 * fit.variance, posterior)
    return replace(model, solution=solution, left_out=left_out)
