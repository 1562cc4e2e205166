"""Bands around a fit, and how surprising a row is."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from steadfit.assessment.held_out import Doubt, hold_out
from steadfit.assessment.scatter import Scatter, learn_scatter
from steadfit.features.columns import Column
from steadfit.fitting import Fit
from steadfit.linalg.backend import Array, Floats, Mask, namespace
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

    def band(
        self,
        spec: Spec,
        codes: Floats,
        fitted: Floats,
        variance: Floats,
        coverage: float,
        kind: str,
    ) -> Floats:
        levels = (1 - coverage) / 2, (1 + coverage) / 2
        if kind == "curve":
            return spec.prediction(fitted[:, None] + np.sqrt(variance)[:, None] * ndtri(levels))
        deviation = self.scatter.deviation(codes, fitted, variance)
        ends = deviation[:, None] * [self.scatter.quantile(level) for level in levels]
        return spec.target.inverse((fitted + self.scatter.offset)[:, None] + ends)

    def recall(self, codes: Floats, y: Floats) -> tuple[Floats, Floats, Mask]:
        """Return the curve and its variance without each row, and which rows that is known for."""
        keys = fingerprint(codes, y)
        place = np.minimum(np.searchsorted(self.fingerprints, keys), len(self.fingerprints) - 1)
        return self.held_out[place], self.held_out_variance[place], self.fingerprints[place] == keys

    def standardise(
        self, spec: Spec, codes: Array, y: Array, fitted: Array, variance: Array
    ) -> Array:
        """Return each row's signed distance from the fit, in deviations of the noise there."""
        deviation = self.scatter.score_unit * self.scatter.deviation(codes, fitted, variance)
        residual = namespace(y).clip(spec.target(y) - self.scatter.offset - fitted, -1e290, 1e290)
        return residual / (deviation**2 + _LEAST_DEVIATION**2) ** 0.5


def assess(fit: Fit, columns: tuple[Column, ...]) -> Uncertainty:
    fitted, variance, doubt = hold_out(fit)
    fitted = fit.spec.clipped(fitted)
    rows = fit.sample.rows.take(slice(len(fitted)))
    some = slice(_CALIBRATION_ROWS)
    working = rows._replace(y=np.clip(fit.spec.target(rows.y), -1e30, 1e30)).take(some)
    major = fit.spec.features.in_distance | (not fit.spec.kernel.terms)
    scatter = learn_scatter(working, fitted[some], variance[some], columns, major)
    scatter = scatter.widened(fit.optimism**0.5)
    doubt = replace(doubt, gain=doubt.gain * fit.optimism)
    keys = fingerprint(rows.x, rows.y)
    order = np.argsort(keys)
    return Uncertainty(doubt, scatter, keys[order], fitted[order], variance[order])


def fingerprint(codes: Floats, y: Floats) -> NDArray[np.uint64]:
    """Hash each row. Model files store the result, so it must never change."""
    keys = np.zeros(len(y), dtype=np.uint64)
    cells = np.vstack([codes.T, y], dtype=float) + 0.0
    cells[np.isnan(cells)] = np.inf
    factor, shift = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)
    for column in cells.view(np.uint64):
        keys ^= column
        keys *= factor
        keys ^= keys >> shift
    return keys
