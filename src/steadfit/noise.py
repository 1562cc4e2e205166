"""The noise: a Student-t whose size varies, beside a separate population of wrong values."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from steadfit.linalg.backend import Array, Floats, like, namespace
from steadfit.linalg.quantiles import typical_size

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

    freedom: float = 3.0
    below: float = 0.02
    above: float = 0.02
    reach: float = 4.0

    def wrong_density(self, error: Array) -> Array:
        """Return the density of a wrong value this far from the curve, times their share."""
        shape = _wrong_shape(error, self.reach)
        return namespace(error).where(error > 0, self.above * shape, self.below * shape)


def _wrong_shape(error: Array, reach: float) -> Array:
    """A density on a half-line with a Cauchy tail. It vanishes at zero, where the valid rows are."""
    square = namespace(error).clip(error / reach, -_FAR, _FAR) ** 2
    return 4 / np.pi / reach * square / (1 + square) ** 2


class Belief(NamedTuple):
    """What the law makes of each row."""

    valid: Floats
    """The probability that the row is not a wrong value."""
    precision: Floats
    """The inverse variance of a Gaussian row that would pull the fit as this row does."""
    score: Floats
    """The derivative of the log-likelihood in the log of the row's noise variance."""
    likelihood: float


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

    # Each candidate ν gets its own shares, since a heavy tail and wrong values compete.
    sides = np.stack([error <= 0, error > 0]).astype(float)
    shapes = sides.T * _wrong_shape(error, law.reach)[:, None]
    shares = np.tile([[max(law.below, 0.003)], [max(law.above, 0.003)]], len(_FREEDOMS))
    for _ in range(8):
        wrong = shapes @ shares
        mixed = np.maximum(1 - shares.sum(axis=0), 0.1) * densities + wrong + 1e-300
        shares = np.maximum(sides @ (wrong / mixed), 0.05) / count
    likelihoods = np.log(mixed).sum(axis=0)
    best = int(likelihoods.argmax())
    suspect = wrong[:, best] / mixed[:, best]

    reach, size = law.reach, np.clip(np.abs(error), 1e-100, _FAR)
    least = max(6 * typical_size(error, 1 - suspect + 1e-12), 1.0)
    for _ in range(4):
        balance = suspect @ (size**2 / (reach**2 + size**2)) + 0.25
        reach = max(least, reach * min((balance / (0.75 * suspect.sum() + 0.25)) ** 4, 10))

    posterior = gaussians * _MIXTURES[best]
    posterior *= ((1 - suspect) / (posterior.sum(axis=1) + 1e-300))[:, None] / total
    pulled = (posterior * noise).sum(axis=1)
    precision = posterior.sum(axis=1) / (pulled + suspect + 1e-300)
    score = (posterior * noise * (np.minimum(square, 1e3) - 1)).sum(axis=1) / 2
    belief = Belief(1 - suspect, precision, score, float(likelihoods[best]))
    return Law(float(_FREEDOMS[best]), *map(float, shares[:, best]), float(reach)), belief


@dataclass(frozen=True)
class Profile:
    """The noise variance: floor + exp(level + expansion · by_feature + ramps(fit) · by_fit)."""

    level: float
    by_feature: Floats
    knots: Floats
    by_fit: Floats
    floor: float

    def uncentred(self, mean: Floats, floor: float) -> "Profile":
        """Return the profile for an expansion that still has this mean, with a higher floor."""
        return replace(self, level=self.level - float(mean @ self.by_feature), floor=self.floor + floor)

    def __call__(self, expanded: Array, fitted: Array) -> Array:
        """Return the variance, given expanded features and the standardised, unbent fit."""
        xp = namespace(fitted)
        knots = like(self.knots, fitted)
        along = xp.clip((fitted[:, None] - knots[:-1]) / (knots[1:] - knots[:-1]), 0.0, 1.0)
        exponent = expanded @ like(self.by_feature, fitted) + along @ like(self.by_fit, fitted)
        return self.floor + xp.exp(self.level + exponent)
