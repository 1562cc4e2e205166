"""The fitted model of one output: all that predictions need, and all that a model file holds."""

from dataclasses import dataclass

import numpy as np

from steadfit.assessment.uncertainty import FLAGGED_SCORE, Uncertainty
from steadfit.curve import Curve
from steadfit.linalg.backend import Array, Floats, like, namespace, to_numpy
from steadfit.rows.base import Block
from steadfit.spec import Spec


@dataclass(frozen=True)
class Model:
    """Each method maps a part of the rows to one value a row, on the device that they are on."""

    spec: Spec
    curve: Curve

    def predict(self, codes: Array) -> Array:
        return self.spec.prediction(self.curve(codes))


@dataclass(frozen=True)
class Judge:
    """A model with its uncertainty."""

    model: Model
    uncertainty: Uncertainty

    def _runs(self, codes: Array) -> list[slice]:
        return self.model.spec.features.blocks(codes, len(self.uncertainty.doubt.noise))

    def band(self, codes: Array, coverage: float, kind: str) -> Array:
        spec, curve, host = self.model.spec, self.model.curve, _on_host(codes)
        bands = [
            self.uncertainty.band(spec, curve, host[run], coverage, kind)
            for run in self._runs(host)
        ]
        return like(np.concatenate(bands), codes, "float64")

    def scores(self, codes: Array, y: Array) -> Array:
        spec, curve, host, seen = self.model.spec, self.model.curve, _on_host(codes), _on_host(y)
        scores = [
            self.uncertainty.scores(spec, curve, host[run], seen[run]) for run in self._runs(host)
        ]
        return like(np.concatenate(scores), codes, "float64")

    def flags(self, rows: Block) -> Array:
        return abs(self.scores(rows.x, rows.y)) > FLAGGED_SCORE

    def quick_flags(self, precision: str, rows: Block) -> Array:
        """Flag rows of a table so long that the curve's variance is slight everywhere."""
        spec, xp = self.model.spec, namespace(rows.y)
        fitted = spec.clipped(self.model.curve(rows.x, precision))
        variance = float(np.median(self.uncertainty.held_out_variance))
        scores = [
            self.uncertainty.standardise(spec, rows.x[run], rows.y[run], fitted[run], variance)
            for run in spec.features.blocks(rows.x)
        ]
        return xp.abs(xp.concat(scores)) > FLAGGED_SCORE


def _on_host(values: Array) -> Floats:
    return to_numpy(values).astype(float, copy=False)
