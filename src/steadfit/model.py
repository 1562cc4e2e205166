"""The fitted model of one output: all that predictions need, and all that a model file holds."""

from dataclasses import dataclass

import numpy as np

from steadfit.assessment.uncertainty import FLAGGED_SCORE, Uncertainty
from steadfit.curve import Curve
from steadfit.linalg.backend import Array, Floats, Mask, like, to_numpy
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

    def _curve(self, codes: Floats) -> tuple[Floats, Floats]:
        """Return the unclipped curve and its variance."""
        features, doubt = self.model.spec.features, self.uncertainty.doubt
        runs = (features(codes[run]) for run in features.blocks(codes, len(doubt.noise)))
        found = [(self.model.curve.at(*seen), doubt(*seen)) for seen in runs]
        fitted, variance = map(np.concatenate, zip(*found, strict=True))
        return fitted, variance

    def band(self, codes: Array, coverage: float, kind: str) -> Array:
        spec, host = self.model.spec, _on_host(codes)
        fitted, variance = self._curve(host)
        band = self.uncertainty.band(spec, host, spec.clipped(fitted), variance, coverage, kind)
        return like(band, codes, "float64")

    def _scores(self, codes: Floats, y: Floats) -> tuple[Floats, Floats, Mask]:
        """Return the scores, and the curve, which at the known rows is that without the row."""
        spec = self.model.spec
        fitted, variance, known = self.uncertainty.recall(codes, y)
        if not known.all():
            fitted[~known], variance[~known] = self._curve(codes[~known])
        scores = self.uncertainty.standardise(spec, codes, y, spec.clipped(fitted), variance)
        return scores, fitted, known

    def verdicts(self, codes: Array, y: Array) -> Floats:
        """Return each row's prediction, residual and signed score."""
        codes, y = _on_host(codes), _on_host(y)
        scores, fitted, known = self._scores(codes, y)
        if known.any():
            fitted[known] = self.model.curve(codes[known])
        prediction = self.model.spec.prediction(fitted)
        return np.column_stack([prediction, y - prediction, scores])

    def flags(self, rows: Block) -> Array:
        scores, _, _ = self._scores(_on_host(rows.x), _on_host(rows.y))
        return abs(like(scores, rows.y)) > FLAGGED_SCORE

    def quick_flags(self, precision: str, rows: Block) -> Array:
        """Flag rows of a table so long that the curve's variance is slight everywhere."""
        spec = self.model.spec
        fitted = spec.clipped(self.model.curve(rows.x, precision))
        variance = float(np.median(self.uncertainty.held_out_variance))
        scores = self.uncertainty.standardise(spec, rows.x, rows.y, fitted, variance)
        return abs(scores) > FLAGGED_SCORE


def _on_host(values: Array) -> Floats:
    return to_numpy(values).astype(float, copy=False)
