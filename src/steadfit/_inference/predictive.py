"""The predictive distribution: bands around a fit, and how surprising a row is.

A valid g(y) is f(x) + location + √(v(x) + the variance of f) · ε, with ε as calibrated. A row's
score is its ε in units of the Gaussian that matches them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from steadfit._data.rows.base import Block
from steadfit._inference.leave_one_out import PosteriorVariance
from steadfit._linalg.backend import Array, Floats, Mask, like, namespace, to_numpy
from steadfit._model.noise import NoiseModel
from steadfit._model.solution import Function
from steadfit._model.spec import ModelSpec

FLAGGED_SCORE = 3.3  # which one Gaussian row in a thousand exceeds
_LEAST_DEVIATION = 5e-4  # of the target's spread: on noise-free data, a finer miss is the fit's own


@dataclass(frozen=True)
class PredictiveDistribution:
    """Training rows are known by a fingerprint, so that each is scored by the fit without it."""

    spec: ModelSpec
    function: Function
    posterior_variance: PosteriorVariance
    noise: NoiseModel
    fingerprints: NDArray[np.uint64]
    """In rising order, as are the next two."""
    held_out: Floats
    held_out_variance: Floats

    def posterior(self, X: Floats) -> tuple[Floats, Floats]:
        """Return the unclipped f and its variance."""
        kernel, variance = self.spec.kernel, self.posterior_variance
        runs = (kernel.features(X[run]) for run in kernel.expansion.blocks(X, len(variance.noise)))
        found = [(self.function.at(*seen), variance(*seen)) for seen in runs]
        mean, variances = map(np.concatenate, zip(*found, strict=True))
        return mean, variances

    def interval(self, X: Array, coverage: float, kind: str) -> Array:
        spec, host, levels = self.spec, _on_host(X), ((1 - coverage) / 2, (1 + coverage) / 2)
        mean, variance = self.posterior(host)
        mean = spec.objective.clipped(mean)
        if kind == "curve":
            band = spec.prediction(mean[:, None] + np.sqrt(variance)[:, None] * ndtri(levels))
        else:
            deviation = np.sqrt(self.noise.variance(host, mean) + variance)
            ends = deviation[:, None] * [self.noise.quantile(level) for level in levels]
            band = spec.transform.inverse((mean + self.noise.location)[:, None] + ends)
        return like(band, X, "float64")

    def scores(self, X: Array, y: Array, mean: Array, variance: Array) -> Array:
        noise, mean = self.noise, self.spec.objective.clipped(mean)
        variance = noise.gaussian_scale**2 * (noise.variance(X, mean) + variance)
        residual = namespace(y).clip(self.spec.transform(y) - noise.location - mean, -1e290, 1e290)
        return abs(residual) / (variance + _LEAST_DEVIATION**2) ** 0.5

    def scored(self, X: Floats, y: Floats) -> tuple[Floats, Floats, Mask]:
        """Return the scores, the f that they are of, and the rows where that is leave-one-out."""
        keys = fingerprint(X, y)
        place = np.minimum(np.searchsorted(self.fingerprints, keys), len(self.fingerprints) - 1)
        mean, variance = self.held_out[place], self.held_out_variance[place]
        known = self.fingerprints[place] == keys
        if not known.all():
            mean[~known], variance[~known] = self.posterior(X[~known])
        return self.scores(X, y, mean, variance), mean, known

    def diagnose(self, X: Array, y: Array) -> Floats:
        """Return each row's prediction, residual, score and flag."""
        X, y = _on_host(X), _on_host(y)
        scores, fitted, known = self.scored(X, y)
        fitted[known] = self.function(X[known])
        prediction = self.spec.prediction(fitted)
        return np.column_stack([prediction, y - prediction, scores, scores > FLAGGED_SCORE])

    def flags(self, rows: Block) -> Array:
        return like(self.scored(_on_host(rows.x), _on_host(rows.y))[0], rows.y) > FLAGGED_SCORE

    def quick_flags(self, precision: str, rows: Block) -> Array:
        """Flag rows of a table so long that the variance of f is slight everywhere."""
        mean, variance = self.function(rows.x, precision), float(np.median(self.held_out_variance))
        return self.scores(rows.x, rows.y, mean, variance) > FLAGGED_SCORE


def fingerprint(X: Floats, y: Floats) -> NDArray[np.uint64]:
    """Hash each row. Model files store the result, so it must never change."""
    keys = np.zeros(len(y), dtype=np.uint64)
    cells = np.vstack([X.T, y], dtype=float) + 0.0
    cells[np.isnan(cells)] = np.inf
    factor, shift = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)
    for column in cells.view(np.uint64):
        keys ^= column
        keys *= factor
        keys ^= keys >> shift
    return keys


def _on_host(values: Array) -> Floats:
    return to_numpy(values).astype(float, copy=False)
