"""Bands around a fit, and how surprising a row is."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from steadfit.assessment.held_out import Doubt, hold_out
from steadfit.assessment.scatter import Scatter, learn_scatter
from steadfit.curve import Curve
from steadfit.features.columns import Column
from steadfit.fitting import Fit
from steadfit.linalg.backend import Array, Floats, namespace
from steadfit.spec import Spec

FLAGGED_SCORE = 3.3  # which one Gaussian row in a thousand exceeds
_CALIBRATION_ROWS = 5000
_LEAST_DEVIATION = 5e-4  # of the target's spread: on noise-free data, a finer miss is the fit's own


@dataclass(frozen=True)
class Uncertainty:
    """Training rows are known by a fingerprint, so that each is judged by the fit without it."""

    doubt: Doubt
    scatter: Scatter
    fingerprints: NDArray[np.uint64]
    """In rising order, as are the next two."""
    held_out: Floats
    held_out_variance: Floats

    def _curve(self, spec: Spec, curve: Curve, codes: Floats) -> tuple[Floats, Floats]:
        coordinates, basis = spec.features(codes)
        return spec.clipped(curve.at(coordinates, basis)), self.doubt(coordinates, basis)

    def band(self, spec: Spec, curve: Curve, codes: Floats, coverage: float, kind: str) -> Floats:
        fitted, variance = self._curve(spec, curve, codes)
        levels = (1 - coverage) / 2, (1 + coverage) / 2
        if kind == "curve":
            return spec.prediction(fitted[:, None] + np.sqrt(variance)[:, None] * ndtri(levels))
        deviation = self.scatter.deviation(codes, fitted, variance)
        ends = deviation[:, None] * [self.scatter.quantile(level) for level in levels]
        return spec.target.inverse((fitted + self.scatter.offset)[:, None] + ends)

    def without_row(
        self, spec: Spec, curve: Curve, codes: Floats, y: Floats
    ) -> tuple[Floats, Floats]:
        """Return the curve and its variance at each row, as they are without that row."""
        keys = fingerprint(codes, y)
        place = np.minimum(np.searchsorted(self.fingerprints, keys), len(self.fingerprints) - 1)
        fitted, variance = self.held_out[place], self.held_out_variance[place]
        new = self.fingerprints[place] != keys
        if new.any():
            fitted[new], variance[new] = self._curve(spec, curve, codes[new])
        return fitted, variance

    def scores(self, spec: Spec, curve: Curve, codes: Floats, y: Floats) -> Floats:
        """Return each row's signed distance from the fit, in deviations of the noise there."""
        return self.standardise(spec, codes, y, *self.without_row(spec, curve, codes, y))

    def standardise(
        self, spec: Spec, codes: Array, y: Array, fitted: Array, variance: Array
    ) -> Array:
        deviation = self.scatter.score_unit * self.scatter.deviation(codes, fitted, variance)
        residual = namespace(y).clip(spec.target(y) - self.scatter.offset - fitted, -1e290, 1e290)
        return residual / (deviation**2 + _LEAST_DEVIATION**2) ** 0.5


def assess(fit: Fit, columns: tuple[Column, ...]) -> Uncertainty:
    fitted, variance, doubt = hold_out(fit)
    fitted = fit.spec.clipped(fitted)
    rows = fit.sample.rows.take(slice(len(fitted)))
    some = slice(_CALIBRATION_ROWS)
    working = rows._replace(y=np.clip(fit.spec.target(rows.y), -1e30, 1e30)).take(some)
    scatter = learn_scatter(working, fitted[some], variance[some], columns)
    scatter = scatter.widened(fit.optimism**0.5)
    doubt = replace(doubt, gain=doubt.gain * fit.optimism)
    keys = fingerprint(rows.x, rows.y)
    order = np.argsort(keys)
    return Uncertainty(doubt, scatter, keys[order], fitted[order], variance[order])


def fingerprint(codes: Floats, y: Floats) -> NDArray[np.uint64]:
    """Hash each row. Model files store the result, so it must never change."""
    keys = np.zeros(len(y), dtype=np.uint64)
    for column in (*codes.T, y):
        keys ^= (np.where(np.isnan(column), np.inf, column).astype(float) + 0.0).view(np.uint64)
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return keys
