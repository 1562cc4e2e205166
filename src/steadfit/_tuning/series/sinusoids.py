"""Least-squares fits of sinusoids, which place a frequency more finely than a periodogram can."""

from typing import NamedTuple

import numpy as np

from steadfit._linalg.backend import Array, Floats
from steadfit._tuning.series.profiles import typical
from steadfit._tuning.series.spectrum import Whitening

_FITTED_ROWS, _NEWTON_STEPS, _LONGEST_STEP = 20_000, 4, 0.2  # the last in cycles over the span
_HUBER = 2.0  # median absolute residuals


class Harmonics(NamedTuple):
    frequency: float
    error: float
    """Its standard error."""
    log_likelihood: float
    share: float
    """Their variance over that of the innovations."""


def fit_harmonics(whitening: Whitening, values: Floats, frequency: float, count: int) -> Harmonics:
    """Fit so many harmonics to a series' innovations, by Gauss–Newton in the frequency."""
    some = np.arange(len(values))
    if len(values) > _FITTED_ROWS:
        some = np.random.default_rng(0).integers(1, len(values), _FITTED_ROWS)
    time, y = whitening.time[[some, some - 1]], whitening.innovations(values)[some]
    correlation, deviation = whitening.correlation[some], whitening.deviation[some]
    rates = 2j * np.pi * np.arange(1, count + 1)[:, None]
    for _ in range(_NEWTON_STEPS):
        now, before = np.exp(rates * frequency * time[:, None])
        waves = (now - correlation * before) / deviation
        basis = np.vstack([waves.real, waves.imag])
        coef, residual = _least_squares(basis, y)
        slopes = rates * (time[0] * now - correlation * time[1] * before) / deviation
        slope = _least_squares(basis, coef @ np.vstack([slopes.real, slopes.imag]))[1]
        information = float(slope @ slope) + 1e-300
        frequency += float(np.clip(slope @ residual / information, -_LONGEST_STEP, _LONGEST_STEP))
    variance = float(residual.var()) + 1e-300
    error, share = variance**0.5 / information**0.5, float(coef @ coef) / 2 / variance
    return Harmonics(frequency, error, -len(y) * np.log(variance) / 2, share)


def robust_residual(basis: Floats, y: Floats) -> Floats:
    """Return y less a fit of the basis's rows and a constant, by one step of Huber's method."""
    basis = np.vstack([basis, np.ones(len(y))])
    residual = _least_squares(basis, y)[1]
    clipped = residual.clip(-(bound := _HUBER * typical(residual)), bound)
    return residual - clipped + _least_squares(basis, clipped)[1]


def _least_squares(basis: Floats, y: Floats) -> tuple[Array, Array]:
    coef = np.linalg.lstsq(basis @ basis.T, basis @ y, rcond=1e-9)[0]
    return coef, y - coef @ basis
