"""The noise: a Student-t whose variance changes along x, beside a population of wrong values.

With r = g(y) − f(x), and e = the same error before the target transform,

    p(y) = (1 − π₋ − π₊) t_ν(r; v(x)) g′(y) + π± q(|e|),
    v(x) = floor + exp(a + Φ(x) · slopes) / wᵖ      for a row of relative weight w.

t_ν(·; v) has the scale √v · ν/(ν + 1), since the data determine that v nearly independently of ν.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import stdtrit

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Array, Floats, like, namespace
from steadfit._model.expansion import Expansion
from steadfit._model.summaries import NoiseSummary
from steadfit._model.timeline import Timeline
from steadfit._model.transform import TargetTransform
from steadfit.losses import Cauchy

FAR = 1e40  # errors beyond this are all alike
LEAST_VALID_SHARE = 0.1
LARGEST_LOG_VARIANCE = 25.0  # far above that of the target itself
_CLUSTER_STD = 0.25  # of log|e| among wrong values of one kind, such as a slipped unit
_TAIL_RATE = 2.8  # puts the bulk of q's tail around the cluster
_INITIAL_DF, _INITIAL_WRONG_SHARE, _INITIAL_WRONG_DISTANCE = 3.0, 0.02, 8.0
_ADDED_DF = 3.0  # of what a fit misses, which on real tables is far from Gaussian
_NOTABLE_FACTOR = 1.1  # a change of the scale that is worth reporting


@dataclass(frozen=True)
class NoiseModel:
    """All in working units. The expansion may take the fitted value as one more column."""

    timeline: Timeline | None = field(default=None, kw_only=True)
    """Of a series, where each sensor's noise is in proportion to its amplitude."""
    df: float
    wrong_shares: tuple[float, float]
    """π₋ and π₊."""
    wrong_distance: float
    """About the median of q."""
    expansion: Expansion
    slopes: Floats
    intercept: float
    floor: float
    weight_power: float = 0.0
    """p: 1 if the weights are 1 / error², and 0 if they say nothing of the noise."""
    typical_weight: float = 1.0
    tie_variance: float = 0.0
    """What rows with a tied target have besides."""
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
    blank_variance: Floats = field(default_factory=lambda: np.zeros(0))
    """For each column, what a missing cell or an unseen level adds to the variance of f."""

    @classmethod
    def initial(cls, expansion: Expansion, variance: float = 1.0) -> Self:
        """Return a guess of constant variance. Only the expansion's placeholders are used."""
        constant = expansion.only(np.zeros(len(expansion.mean), dtype=bool))
        wrong = (_INITIAL_WRONG_SHARE, _INITIAL_WRONG_SHARE), _INITIAL_WRONG_DISTANCE
        return cls(_INITIAL_DF, *wrong, constant, np.zeros(0), math.log(variance), 0.0)

    def information(self, variance: Floats, fit_variance: Floats) -> Floats:
        """Return Fisher's on a valid row's log variance, less what the fit's own variance masks."""
        return self.df / (2 * self.df + 6) * (variance / (variance + fit_variance)) ** 2

    def variance(self, X: Array, fitted: Array = None, weight: Array = None) -> Array:
        xp = namespace(X)
        X, parts = like(X, X, "float64"), []
        for rows in self.expansion.blocks(X, X.shape[1]):
            seen = X[rows]
            if len(self.expansion.fill) > X.shape[1]:
                seen = xp.concat([seen, fitted[rows, None]], axis=1)
            parts.append(self.expansion(seen) @ like(self.slopes, X))
        exponent = xp.clip(self.intercept + xp.concat(parts), None, LARGEST_LOG_VARIANCE)
        return (self.floor + xp.exp(exponent) * self.of_weight(weight)) * self.of_sensor(X)

    def of_sensor(self, X: Array) -> Array:
        if self.timeline is None or len(self.timeline.sensors) == 1:
            return 1.0
        return np.append(self.timeline.amplitudes, 1.0)[self.timeline.sensor(X)] ** 2

    def of_weight(self, weight: Array) -> Array:
        """Return w⁻ᵖ. A row without weight counts as a typical one."""
        if weight is None or not self.weight_power:
            return 1.0
        relative = namespace(weight).where(weight > 0, weight / self.typical_weight, 1.0)
        return relative**-self.weight_power

    def quantile(self, level: float) -> float:
        """Return a quantile of the standardised residuals; past the last, the t's tail goes on."""
        edge = 1 / (self.count + 1)
        within = float(np.clip(level, edge, 1 - edge))
        value = np.interp(within, np.linspace(edge, 1 - edge, len(self.quantiles)), self.quantiles)
        return float(value + self.t_scale * (stdtrit(self.df, level) - stdtrit(self.df, within)))

    @property
    def inflation(self) -> float:
        """By what factor leave-one-out residuals overstate the variance of the noise."""
        return 1 + self.fit_variance / self.typical_variance

    def plus(self, variance: float) -> Self:
        """Return the noise with a Gaussian of this variance added, which lightens its tails."""
        typical = self.typical_variance + variance
        df = max(self.df, _ADDED_DF * variance / typical)
        return replace(self, df=df, floor=self.floor + variance, typical_variance=typical)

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
        sigma, valid = self.loss.sigma, max(1 - sum(self.wrong_shares), LEAST_VALID_SHARE)
        peak = math.exp(math.lgamma((self.df + 1) / 2) - math.lgamma(self.df / 2))
        peak *= valid / math.sqrt(math.pi) / sigma
        errors = sigma * np.geomspace(1e-2, 1e8, 2000)
        loss, density = self.loss.rho(errors), wrong_density(errors, self.wrong_distance)

        def crossing(share: float) -> float:
            log_odds = np.log(share * density / peak + 1e-300) + loss / self.temperature
            return float(loss[np.argmax(log_odds > 0) if log_odds.max() > 0 else -1])

        return crossing(self.wrong_shares[0]), crossing(self.wrong_shares[1])

    def row_factors(self, rows: Block, tied: Array, jacobian: Array) -> tuple[Array, Array, Array]:
        """Return aᵢ, sᵢ and hᵢ for rows with this g′. aᵢ leaves their weights as they are."""
        xp = namespace(jacobian)
        variance = self.variance(rows.x, None, rows.weight) + like(tied, rows.y) * self.tie_variance
        scale = xp.sqrt((variance + self.fit_variance) / self.typical_variance / self.inflation)
        weight = scale**2 * self.typical_variance / variance * self.of_weight(rows.weight)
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
    size = np.clip(np.abs(error) / distance, 1e-9, FAR)
    cluster = np.exp(-((np.log(size) / _CLUSTER_STD) ** 2) / 2)
    cluster /= _CLUSTER_STD * size * (2 * np.pi) ** 0.5
    square = (_TAIL_RATE * size) ** 2
    tail = _TAIL_RATE * 32 / (5 * np.pi) * (square / (1 + square)) ** 3 / (1 + square)
    return (cluster + tail) / (2 * distance)
