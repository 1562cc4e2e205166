"""The noise around a finished fit, learned from held-out residuals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from steadfit.features.columns import Column
from steadfit.features.layout import lay_out
from steadfit.features.mapping import Expansion
from steadfit.linalg.backend import Array, Floats
from steadfit.linalg.quantiles import quantile, typical_size
from steadfit.noise import Law, Profile
from steadfit.rows.base import Block
from steadfit.target import TargetMap
from steadfit.tuning.ascent import Ascent
from steadfit.tuning.families import Mechanisms
from steadfit.tuning.observations import Observations
from steadfit.tuning.start import Start

_ROUNDS = 12
_LEVELS = 2001


@dataclass(frozen=True)
class Scatter:
    """A residual over its deviation, √(profile + the curve's variance), has these quantiles."""

    expansion: Expansion
    profile: Profile
    law: Law
    offset: float
    """How far the bulk of the rows lies from the curve, as it does from a quantile curve."""
    quantiles: Floats
    """At evenly spaced levels, from 1/(count + 1) to count/(count + 1)."""
    count: float
    core: float
    """The deviation of the Gaussian that matches the middle of the quantiles."""

    def deviation(self, codes: Array, fitted: Array, variance: Array) -> Array:
        return (self.profile(self.expansion(codes), fitted) + variance) ** 0.5

    def quantile(self, level: float) -> float:
        """Return a quantile; past the last residual, the learned tail carries on."""
        edge = 1 / (self.count + 1)
        within = float(np.clip(level, edge, 1 - edge))
        value = np.interp(within, np.linspace(edge, 1 - edge, len(self.quantiles)), self.quantiles)
        further = stdtrit(self.law.freedom, level) - stdtrit(self.law.freedom, within)
        return float(value + self.core * further)


def learn_scatter(rows: Block, fitted: Floats, variance: Floats, columns: tuple[Column, ...]) -> Scatter:
    """Fit the tuner's model of the noise to rows in working units and their held-out fit."""
    ones = np.ones(len(fitted))
    offset = float(quantile(rows.y - fitted, 0.5, rows.weight))
    y, layout = rows.y - offset, lay_out(rows.x, columns, min(max(32 // len(columns), 2), 16))
    noise = max(float(np.median(np.abs(y - fitted))), typical_size(y - fitted, ones, 0.1)) / 0.6745
    start = Start(np.abs(y - fitted) <= 3 * noise, fitted, noise * 2**0.5, 1.0)
    expanded = layout.expansion(rows.x)
    mean = expanded.mean(axis=0)
    seen = Observations(y, ones, expanded - mean, layout, start, TargetMap(0, 1), Mechanisms(bend=False))
    ascent = Ascent(seen.groups())
    for round_ in range(_ROUNDS):
        values = ascent.values()
        seen.learn(values, fitted, variance)
        assert seen.score is not None
        design = ascent.gather(seen.design() | {"bend": np.zeros((len(y), 0))})
        size = seen.variance(values)
        # Fisher's information on the log variance of a Student-t, less what the doubt masks.
        freedom = seen.law.freedom
        share = seen.valid * freedom / (2 * freedom + 6) * ((size - seen.floor) / (size + variance)) ** 2
        gradient, information = (seen.score * (1 - seen.floor / size)) @ design, design.T * share @ design
        if round_ >= 3:
            ascent.reconsider(gradient, information)
        ascent.move(ascent.propose(gradient, information, [])[0])
    profile = seen.profile(ascent.values()).uncentred(mean, floor=float(seen.tied_variance) * seen.tied.any())
    standard = (y - fitted) / np.sqrt(profile(expanded, fitted) + variance)
    weight = rows.weight * seen.valid + 1e-300
    count = max(float(weight.sum() ** 2 / (weight @ weight + 1e-300)), 1.0)
    steps = min(_LEVELS, max(round(count), 2))
    quantiles = quantile(standard, np.linspace(0.5 / count, 1 - 0.5 / count, steps), weight)
    core = max(float(quantile(np.abs(standard), 0.6827, weight)), 0.3)
    return Scatter(layout.expansion, profile, seen.law, offset, quantiles, count, core)
