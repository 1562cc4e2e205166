"""The noise: a Student-t whose variance changes along x, beside a population of wrong values.

With r = g(y) − f(x), and e = the same error before the target transform,

    p(y) = (1 − π₋ − π₊) t_ν(r; v(x)) g′(y) + π± q(|e|),      v(x) = floor + exp(a + Φ(x) · slopes).

t_ν(·; v) has the scale √v · ν/(ν + 1), since the data determine that v nearly independently of ν.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax, stdtrit

from steadfit._data.columns import Column
from steadfit._linalg.backend import Array, Floats, like, namespace
from steadfit._linalg.quantiles import quantile
from steadfit._model.expansion import Expansion
from steadfit._model.summaries import NoiseSummary
from steadfit._model.transform import TargetTransform
from steadfit.losses import Cauchy

_DFS = np.array([0.5, 0.7, 1, 1.4, 2, 3, 4.5, 7, 12, 30, 100])
# A Student-t is a scale mixture of Gaussians, to each of which the fit's own variance adds exactly.
# These are the mixture's log variances over v and, for each ν, their probabilities.
_LOG_VARIANCES = np.r_[-5:-1.6:0.85, -1.2:1.3:0.4, 1.9, 2.8, 4, 5.5, 7, 8.5, 10, 12, 14, 16]
_OVER_SCALE = _LOG_VARIANCES + 2 * np.log1p(1 / _DFS[:, None])
_MIXTURES = softmax(
    np.log(np.gradient(_LOG_VARIANCES)) - _DFS[:, None] / 2 * (_OVER_SCALE + np.exp(-_OVER_SCALE)),
    1,
)

_FAR = 1e40  # errors beyond this are all alike
_CLUSTER_STD = 0.25  # of log|e| among wrong values of one kind, such as a placeholder
_TAIL_RATE = 2.8  # puts the bulk of q's tail around the cluster
# Wrong values lie beyond the signal, of spread 1, but within these multiples of the valid errors'
# upper decile.
_CLEAR_OF_SIGNAL, _CLEAR_OF_NOISE, _USUAL_ERRORS = 4.8, (4, 5.5), 0.9
_EM_STEPS = 8
_SEED_SHARE = 0.003  # of wrong values, from which EM can still grow them
_LEAST_WRONG_ROWS, _LEAST_VALID_SHARE = 0.05, 0.1  # keep both densities positive
_LARGEST_SCORE = 1e3  # of one squared standardised residual, in the variance's gradient
_NOTABLE_FACTOR = 1.1  # a change of the scale that is worth reporting


@dataclass(frozen=True)
class NoiseModel:
    """All in working units. The expansion may take the fitted value as one more column."""

    df: float
    wrong_shares: tuple[float, float]
    """π₋ and π₊."""
    wrong_distance: float
    """About the median of q."""
    expansion: Expansion
    slopes: Floats
    intercept: float
    floor: float
    ties: Floats = field(default_factory=lambda: np.zeros(0))
    """Much repeated targets, whose rows have `tie_variance` besides."""
    tie_variance: float = 0.0
    typical_variance: float = 1.0
    """The median of v."""
    fit_variance: float = 0.0
    """The median of f's leave-one-out variance."""
    # Calibration sets the rest, for (r − location) / √(v + the variance of f) among valid rows.
    location: float = 0.0
    quantiles: Floats = field(default_factory=lambda: np.zeros(0))
    """At evenly spaced levels, from 1/(count + 1) to count/(count + 1)."""
    count: float = 0.0
    t_scale: float = 1.0
    """Of the Student-t that matches the middle of the quantiles."""
    gaussian_scale: float = 1.0
    """Of the Gaussian that does: the unit of a score."""

    def variance(self, X: Array, fitted: Array = None) -> Array:
        xp = namespace(X)
        X, parts = like(X, X, "float64"), []
        for rows in self.expansion.blocks(X, X.shape[1]):
            seen = X[rows]
            if len(self.expansion.fill) > X.shape[1]:
                seen = xp.concat([seen, fitted[rows, None]], axis=1)
            parts.append(self.expansion(seen) @ like(self.slopes, X))
        return self.floor + xp.exp(self.intercept + xp.concat(parts))

    def quantile(self, level: float) -> float:
        """Return a quantile of the standardised residuals; past the last, the t's tail goes on."""
        edge = 1 / (self.count + 1)
        within = float(np.clip(level, edge, 1 - edge))
        value = np.interp(within, np.linspace(edge, 1 - edge, len(self.quantiles)), self.quantiles)
        return float(value + self.t_scale * (stdtrit(self.df, level) - stdtrit(self.df, within)))

    def updated(
        self, residual: Floats, error: Floats, jacobian: Floats, variance: Floats, of_fit: Floats
    ) -> tuple[Self, Floats, Floats, Floats]:
        """Re-estimate ν, π and q by EM, from leave-one-out r and e, g′, v and the fit's variance.

        Also return for each row the probability that it is valid; the precision of a Gaussian row
        that would pull the fit as it does; and the derivative of log p(y) in log v.
        """
        noise = variance[:, None] * np.exp(_LOG_VARIANCES)
        total = of_fit[:, None] + noise
        square = np.clip(residual, -_FAR, _FAR)[:, None] ** 2 / total
        gaussians = np.exp(-np.minimum(square / 2, 600)) / np.sqrt(2 * np.pi * total)
        densities = gaussians @ _MIXTURES.T * jacobian[:, None]

        # Each candidate ν gets its own shares, since a heavy tail and wrong values compete. One row
        # is taken off each count, so that the tail wins where the two explain the same rows.
        sides = np.stack([error <= 0, error > 0]).astype(float)
        shapes = sides.T * wrong_density(error, self.wrong_distance)[:, None]
        shares = np.tile(np.maximum(self.wrong_shares, _SEED_SHARE)[:, None], len(_DFS))
        for _ in range(_EM_STEPS):
            wrong, valid = shapes @ shares, np.maximum(1 - shares.sum(axis=0), _LEAST_VALID_SHARE)
            mixed = valid * densities + wrong + 1e-300
            shares = np.maximum(sides @ (wrong / mixed) - 1, _LEAST_WRONG_ROWS) / len(residual)
        best = int(np.log(mixed).sum(axis=0).argmax())
        is_wrong = wrong[:, best] / mixed[:, best]

        # Each Gaussian's responsibility for the row, over its total variance.
        weights = gaussians * _MIXTURES[best]
        weights *= ((1 - is_wrong) / (weights.sum(axis=1) + 1e-300))[:, None] / total
        precision = weights.sum(axis=1) / ((weights * noise).sum(axis=1) + is_wrong + 1e-300)
        score = (weights * noise * (np.minimum(square, _LARGEST_SCORE) - 1)).sum(axis=1) / 2
        below, above = shares[:, best].tolist()
        model = replace(
            self,
            df=float(_DFS[best]),
            wrong_shares=(below, above),
            wrong_distance=wrong_distance(error, is_wrong),
        )
        return model, 1 - is_wrong, precision, score

    @property
    def inflation(self) -> float:
        """By what factor leave-one-out residuals overstate the variance of the noise."""
        return 1 + self.fit_variance / self.typical_variance

    def scaled(self, factor: float) -> Self:
        """Return the same noise with `factor` times the variance."""
        sizes = ("floor", "tie_variance", "typical_variance", "fit_variance")
        grown = {name: factor * getattr(self, name) for name in sizes}
        return replace(self, intercept=self.intercept + math.log(factor), **grown)

    # The rest of the class gives the symbols of objective.py.

    @cached_property
    def loss(self) -> Cauchy:
        """σ² = ν · scale² at a typical row, widened by the error that the fit itself makes."""
        variance = self.typical_variance + self.fit_variance
        return Cauchy(math.sqrt(self.df**3 * variance) / (self.df + 1))

    @property
    def temperature(self) -> float:
        """τ: the loss that counts as one unit of log-likelihood."""
        return 2 * self.loss.sigma**2 / (self.df + 1)

    def regularization(self, count: float) -> float:
        """Return the λ at which λ‖f‖² is the Gaussian-process prior."""
        return self.temperature / (2 * count) / self.inflation

    @cached_property
    def caps(self) -> tuple[float, float]:
        """c₋ and c₊: the loss at which a typical row is as likely wrong as valid."""
        sigma, valid = self.loss.sigma, max(1 - sum(self.wrong_shares), _LEAST_VALID_SHARE)
        peak = math.exp(math.lgamma((self.df + 1) / 2) - math.lgamma(self.df / 2))
        peak *= valid / math.sqrt(math.pi) / sigma
        errors = sigma * np.geomspace(1e-2, 1e8, 2000)
        loss, density = self.loss.rho(errors), wrong_density(errors, self.wrong_distance)

        def crossing(share: float) -> float:
            log_odds = np.log(share * density / peak + 1e-300) + loss / self.temperature
            return float(loss[np.argmax(log_odds > 0) if log_odds.max() > 0 else -1])

        return crossing(self.wrong_shares[0]), crossing(self.wrong_shares[1])

    def row_factors(self, X: Array, y: Array, jacobian: Array) -> tuple[Array, Array, Array]:
        """Return aᵢ, sᵢ and hᵢ for rows with these targets, in the user's units, and this g′."""
        xp = namespace(y)
        tied = xp.any(y[:, None] == like(self.ties, y), axis=1)
        variance = self.variance(X) + like(tied, y) * self.tie_variance
        scale = xp.sqrt((variance + self.fit_variance) / self.typical_variance / self.inflation)
        weight = scale**2 * self.typical_variance / variance
        return weight, scale, self.temperature * xp.log(jacobian / scale)

    def describe(self, columns: tuple[Column, ...], transform: TargetTransform) -> NoiseSummary:
        names, owner = [*(column.name for column in columns), "fitted value"], self.expansion.column
        is_ramp, varies = np.arange(len(owner)) < len(self.expansion.knot), {}
        for index in np.unique(owner):
            ramps, levels = (self.slopes[(owner == index) & kind] for kind in (is_ramp, ~is_ramp))
            factor = math.exp(np.ptp(np.r_[0, np.cumsum(ramps), levels]) / 2)
            if factor > _NOTABLE_FACTOR:
                varies[names[index]] = factor
        scale = transform.unit * self.t_scale * self.typical_variance**0.5
        return NoiseSummary(self.df, scale, varies, *self.wrong_shares, transform.log_shift)


def wrong_density(error: Floats, distance: float) -> Floats:
    """q: half a log-normal cluster at `distance`, and half a tail like a Cauchy's.

    It vanishes fast towards zero, so that it cannot claim the shoulders of the valid rows.
    """
    size = np.clip(np.abs(error) / distance, 1e-9, _FAR)
    cluster = np.exp(-((np.log(size) / _CLUSTER_STD) ** 2) / 2)
    cluster /= _CLUSTER_STD * size * (2 * np.pi) ** 0.5
    square = (_TAIL_RATE * size) ** 2
    tail = _TAIL_RATE * 32 / (5 * np.pi) * (square / (1 + square)) ** 3 / (1 + square)
    return (cluster + tail) / (2 * distance)


def wrong_distance(error: Floats, is_wrong: Floats) -> float:
    """Return the median error of the wrong values, given how likely each row is one."""
    size = np.clip(np.abs(error), 0, _FAR)
    usual = max(quantile(size, _USUAL_ERRORS, 1 - is_wrong + 1e-12), 1e-9)
    least = np.clip(_CLEAR_OF_SIGNAL, *np.multiply(_CLEAR_OF_NOISE, usual))
    # One imagined row keeps it put if none is wrong.
    return float(max(quantile(np.append(size, least), 0.5, np.append(is_wrong, 1)), least))
