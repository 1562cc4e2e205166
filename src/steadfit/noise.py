"""The noise: a Student-t whose size varies, beside a separate population of wrong values."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from steadfit.linalg.backend import Array, Floats, like, namespace
from steadfit.linalg.quantiles import quantile

_FREEDOMS = np.array([0.5, 0.7, 1, 1.4, 2, 3, 4.5, 7, 12, 30, 100])
_FAR = 1e40  # residuals beyond this are all alike

# A Student-t is a mixture of Gaussians, which makes adding the fit's own uncertainty exact.
# Its size is s(ν + 1)/ν, which the data determine nearly independently of ν.
_LOG_VARIANCES = np.r_[-5:-1.6:0.85, -1.2:1.3:0.4, 1.9, 2.8, 4, 5.5, 7, 8.5, 10, 12, 14, 16]
_SHIFTED = _LOG_VARIANCES + 2 * np.log1p(1 / _FREEDOMS[:, None])
_MIXTURES = softmax(
    np.log(np.gradient(_LOG_VARIANCES)) - _FREEDOMS[:, None] / 2 * (_SHIFTED + np.exp(-_SHIFTED)), 1
)


@dataclass(frozen=True)
class Law:
    """Degrees of freedom, the shares of wrong values below and above the curve, and their reach."""

    freedom: float
    below: float
    above: float
    reach: float

    def wrong_density(self, error: Array) -> Array:
        """Return the density of a wrong value this far from the curve, times their share."""
        shape = _wrong_shape(error, self.reach)
        return namespace(error).where(error > 0, self.above * shape, self.below * shape)


def _wrong_shape(error: Array, reach: float) -> Array:
    """A density on a half-line with the median `reach`: half a cluster there, half a Cauchy tail.

    It vanishes fast towards zero, so that it cannot claim the shoulders of the valid rows.
    """
    xp = namespace(error)
    size = xp.clip(xp.abs(error) / reach, 1e-9, _FAR)
    cluster = xp.exp(-((xp.log(size) / 0.25) ** 2) / 2) / (0.25 * size * (2 * np.pi) ** 0.5)
    square = (2.8 * size) ** 2
    tail = 2.8 * 32 / (5 * np.pi) * (square / (1 + square)) ** 3 / (1 + square)
    return (cluster + tail) / (2 * reach)


class Belief(NamedTuple):
    """What the law makes of each row."""

    valid: Floats
    """The probability that the row is not a wrong value."""
    precision: Floats
    """The inverse variance of a Gaussian row that would pull the fit as this row does."""
    score: Floats
    """The derivative of the log-likelihood in the log of the row's noise variance."""


def reach_of(error: Floats, suspect: Floats) -> float:
    """Return how far from the curve wrong values lie, given how likely each row is one."""
    size = np.clip(np.abs(error), 0, _FAR)
    # They lie well clear of the valid rows; where those are noisy, clear of the signal too.
    usual = max(quantile(size, 0.9, 1 - suspect + 1e-12), 1e-9)
    least = np.clip(4.8, 4 * usual, 5.5 * usual)
    # One imagined row keeps it put if none is suspect.
    return float(max(quantile(np.append(size, least), 0.5, np.append(suspect, 1)), least))


def learn_law(
    law: Law, residual: Floats, doubt: Floats, variance: Floats, error: Floats, slope: Floats
) -> tuple[Law, Belief]:
    """Improve a law on held-out residuals, given the fit's variance (`doubt`) and the noise's.

    `error` is the residual before any bend of the target, and `slope` the bend's at each row.
    """
    count = len(residual)
    noise = variance[:, None] * np.exp(_LOG_VARIANCES)
    total = doubt[:, None] + noise
    square = np.clip(residual, -_FAR, _FAR)[:, None] ** 2 / total
    gaussians = np.exp(-np.minimum(square / 2, 600)) / np.sqrt(2 * np.pi * total)
    densities = gaussians @ _MIXTURES.T * slope[:, None]

    # Each candidate ν gets its own shares, since a heavy tail and wrong values compete. One row
    # is taken off each count, so that the tail wins where the two explain the same rows.
    sides = np.stack([error <= 0, error > 0]).astype(float)
    shapes = sides.T * _wrong_shape(error, law.reach)[:, None]
    shares = np.tile([[max(law.below, 0.003)], [max(law.above, 0.003)]], len(_FREEDOMS))
    for _ in range(8):
        wrong = shapes @ shares
        mixed = np.maximum(1 - shares.sum(axis=0), 0.1) * densities + wrong + 1e-300
        shares = np.maximum(sides @ (wrong / mixed) - 1, 0.05) / count
    best = int(np.log(mixed).sum(axis=0).argmax())
    suspect = wrong[:, best] / mixed[:, best]

    posterior = gaussians * _MIXTURES[best]
    posterior *= ((1 - suspect) / (posterior.sum(axis=1) + 1e-300))[:, None] / total
    pulled = (posterior * noise).sum(axis=1)
    precision = posterior.sum(axis=1) / (pulled + suspect + 1e-300)
    score = (posterior * noise * (np.minimum(square, 1e3) - 1)).sum(axis=1) / 2
    belief = Belief(1 - suspect, precision, score)
    below, above = shares[:, best].tolist()
    return Law(float(_FREEDOMS[best]), below, above, reach_of(error, suspect)), belief


@dataclass(frozen=True)
class Profile:
    """The variance of the noise: floor + exp(level + expanded features · slopes)."""

    level: float
    slopes: Floats
    floor: float

    def __call__(self, expanded: Array) -> Array:
        return self.floor + namespace(expanded).exp(
            self.level + expanded @ like(self.slopes, expanded)
        )
