"""The predictive distribution: bands around a fit, and how surprising a row is.

A valid g(y) is f(x) + location + √(v(x) + the variance of f) · ε, with ε as calibrated. A row's
score is its ε in units of the Gaussian that matches them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from steadfit._data.rows.base import Block
from steadfit._data.rows.canonical import fingerprint
from steadfit._inference.leave_one_out import PosteriorVariance
from steadfit._inference.series import SeriesVariance
from steadfit._linalg.backend import Array, Floats, Indices, Mask, like, namespace, to_numpy
from steadfit._model.noise import NoiseModel
from steadfit._model.recording import among
from steadfit._model.solution import Function
from steadfit._model.spec import ModelSpec

FLAGGED_SCORE = 3.3  # which one Gaussian row in a thousand exceeds
PRINTED_COVERAGE = 0.9  # a flagged row lies outside this band
_PLACEHOLDER_SCORE = 100.0  # at least
_LEAST_DEVIATION = 5e-4  # of the target's spread: on noise-free data, a finer miss is the fit's own


@dataclass(frozen=True)
class PredictiveDistribution:
    """Training rows are known by a fingerprint, so that each is scored by the fit without it."""

    spec: ModelSpec
    function: Function
    posterior_variance: PosteriorVariance | SeriesVariance
    noise: NoiseModel
    fingerprints: NDArray[np.uint64]
    """In rising order, as are the next three."""
    held_out: Floats
    held_out_variance: Floats
    held_out_weight: Floats
    faults: NDArray[np.uint64]
    """The fingerprints of the rows of stuck runs and dropouts."""

    def posterior(self, X: Floats) -> tuple[Floats, Floats]:
        """Return the unclipped f and its variance."""
        kernel, variance = self.spec.kernel, self.posterior_variance
        if isinstance(variance, SeriesVariance):
            return self.function(X), variance(X)
        runs = (kernel.features(X[run]) for run in kernel.expansion.blocks(X, len(variance.noise)))
        found = [(self.function.at(*seen), variance(*seen)) for seen in runs]
        mean, variances = map(np.concatenate, zip(*found, strict=True))
        for term in self.function.sparse:
            own, of_own = term.posterior(X)
            mean, variances = mean + own, variances * term.uncorrected(of_own) + of_own
        return mean, variances

    def interval(self, X: Array, weight: Array, coverage: float, kind: str) -> Array:
        """`weight` is None for rows of typical weight."""
        host = _on_host(X)
        if kind == "trend" and isinstance(self.posterior_variance, SeriesVariance):
            mean = self.posterior_variance.function.trend(host)
            variance = self.posterior_variance(host, trend=True)
        else:
            mean, variance = self.posterior(host)
        if kind != "observation":
            deviation = np.sqrt(variance + self.of_blanks(host))
            ends = deviation[:, None] * ndtri(_levels(coverage))
            band = self.spec.prediction(self.spec.centre(mean)[:, None] + ends)
        else:
            weight = None if weight is None else _on_host(weight)
            band = self.band(host, weight, mean, variance, coverage)
        return like(band, X, "float64")

    def total_variance(self, X: Array, mean: Array, weight: Array, of_fit: Array) -> Array:
        """Return the variance of the noise with that of f."""
        of_noise = self.noise.variance(X, mean, weight)
        if isinstance(self.posterior_variance, SeriesVariance):
            return self.posterior_variance.total(X, of_noise, of_fit)
        return of_noise + of_fit

    def of_blanks(self, X: Array) -> Array:
        """Return what missing cells and unseen levels add to the variance of f."""
        if not len(self.noise.blank_variance):
            return namespace(X).zeros_like(X[:, 0])
        return like(self.spec.kernel.blank(X), X) @ like(self.noise.blank_variance, X)

    def band(self, X: Array, weight: Array, mean: Array, variance: Array, coverage: float) -> Array:
        """Return the quantiles of a valid target, as it would be recorded."""
        spec, noise, xp, levels = self.spec, self.noise, namespace(X), _levels(coverage)
        curve, mean = spec.prediction(mean)[:, None], spec.centre(mean)
        # What a blank adds is about Gaussian, whatever the shape of the noise.
        variance, blanks = self.total_variance(X, mean, weight, variance), self.of_blanks(X)
        share = (blanks / (variance + blanks))[:, None]
        ends = like(np.array([noise.quantile(level) for level in levels]), mean) * (1 - share)
        ends = xp.sqrt(variance + blanks)[:, None] * (ends + share * like(ndtri(levels), mean))
        band = spec.transform.inverse((mean + noise.location)[:, None] + ends)
        # Rounding must not move an end across the curve.
        rounded = spec.recording.rounded(band)
        band = xp.where((rounded - curve) * xp.sign(band - curve) < 0, curve, rounded)
        low, high = spec.support
        return xp.where((low <= curve) & (curve <= high), xp.clip(band, low, high), band)

    def scores(self, rows: Block, mean: Array, variance: Array) -> Array:
        spec, noise, xp, mean = self.spec, self.noise, namespace(rows.y), self.spec.centre(mean)
        variance = self.total_variance(rows.x, mean, rows.weight, variance) + self.of_blanks(rows.x)
        residual = xp.clip(spec.transform(rows.y) - noise.location - mean, -1e290, 1e290)
        residual = xp.where(residual * spec.recording.sides(rows.y) < 0, 0.0, residual)
        scores = abs(residual) / (noise.gaussian_scale**2 * variance + _LEAST_DEVIATION**2) ** 0.5
        return xp.where(
            self.is_placeholder(rows), xp.clip(scores, _PLACEHOLDER_SCORE, None), scores
        )

    def is_placeholder(self, rows: Block) -> Array:
        return among(rows.y, self.spec.recording.placeholders)

    def cleared(self, rows: Block, mean: Array, variance: Array) -> Array:
        """Mark the rows within the band of a tuned fit, however the other rows would miss them."""
        band = self.band(rows.x, rows.weight, mean, variance, PRINTED_COVERAGE)
        inside = (band[:, 0] <= rows.y) & (rows.y <= band[:, 1])
        return inside & ~self.is_placeholder(rows) & (not self.spec.may_interpolate)

    def scored(
        self, X: Floats, y: Floats, weight: Floats | None = None
    ) -> tuple[Floats, Floats, Mask]:
        """Return the scores, the f that they are of, and the rows where that is leave-one-out."""
        keys = fingerprint(X, y)
        place, known = self._places(keys)
        mean, variance = self.held_out[place], self.held_out_variance[place]
        if not known.all():
            mean[~known], variance[~known] = self.posterior(X[~known])
        usual = self.noise.typical_weight if weight is None else weight
        rows = Block(X, y, np.where(known, self.held_out_weight[place], usual))
        scores = self.scores(rows, mean, variance)
        far = np.flatnonzero(scores > FLAGGED_SCORE)
        suspects = Block(X, y, usual + np.zeros(len(y))).take(far)
        scores[far[self.cleared(suspects, *self.posterior(suspects.x))]] = FLAGGED_SCORE
        if len(self.faults):
            scores = np.where(np.isin(keys, self.faults), scores.clip(_PLACEHOLDER_SCORE), scores)
        return scores, mean, known

    def diagnose(self, X: Array, y: Array, weight: Array = None) -> Floats:
        """Return each row's prediction, residual, score and flag."""
        X, y = _on_host(X), _on_host(y)
        scores, fitted, known = self.scored(X, y, None if weight is None else _on_host(weight))
        fitted[known] = self.function(X[known])
        prediction = self.spec.prediction(fitted)
        return np.column_stack([prediction, y - prediction, scores, scores > FLAGGED_SCORE])

    def flags(self, rows: Block) -> Array:
        """The variance of f can only lower a score, so it is found for the rows that need it."""
        host = rows.on_host()
        known, far = self._places(fingerprint(host.x, host.y))[1], np.ones(len(host.y), bool)
        if not known.all():
            new = host.take(~known)
            far[~known] = self.scores(new, self.function(new.x), 0.0) > FLAGGED_SCORE
        far[far] = self.scored(*host.take(far)[:3])[0] > FLAGGED_SCORE
        return like(far, rows.y) > 0

    def _places(self, keys: NDArray[np.uint64]) -> tuple[Indices, Mask]:
        """Return where these fingerprints are among the training rows', and which are there."""
        place = np.minimum(np.searchsorted(self.fingerprints, keys), len(self.fingerprints) - 1)
        return place, self.fingerprints[place] == keys

    def quick_flags(self, precision: str, rows: Block) -> Array:
        """Flag rows of a table so long that the variance of f is slight everywhere."""
        rows = rows.beside(rows.y)
        mean, variance = self.function(rows.x, precision), float(np.median(self.held_out_variance))
        far = self.scores(rows, mean, variance) > FLAGGED_SCORE
        flags = namespace(far).zeros_like(far)
        flags[far] = ~self.cleared(rows.take(far), mean[far], variance)
        return flags


def _levels(coverage: float) -> Floats:
    return np.array([1 - coverage, 1 + coverage]) / 2


def _on_host(values: Array) -> Floats:
    return to_numpy(values).astype(float, copy=False)
