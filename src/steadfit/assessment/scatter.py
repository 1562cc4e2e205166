"""The noise around a finished fit, learned from held-out residuals."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from steadfit.features.columns import Column
from steadfit.features.layout import lay_out
from steadfit.features.mapping import Expansion
from steadfit.linalg.backend import Array, Floats, Mask, like, namespace
from steadfit.linalg.quantiles import quantile, tied_safe_deviation
from steadfit.linalg.threads import blocks
from steadfit.noise import Law, Profile
from steadfit.rows.base import Block
from steadfit.target import TargetMap
from steadfit.tuning.ascent import Ascent
from steadfit.tuning.families import Mechanisms
from steadfit.tuning.observations import Observations
from steadfit.tuning.start import Start

_ROUNDS = 12
_LEVELS = 2001
_TAIL_ROWS = 20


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
    scale: float
    """Of the Student-t that matches the middle of the quantiles."""
    score_unit: float
    """The deviation of the Gaussian that matches them."""

    def deviation(self, codes: Array, fitted: Array, variance: Array) -> Array:
        runs = blocks(codes, codes.shape[1] + len(self.profile.slopes)) or [slice(0, 0)]
        noise = [self.profile(self.expansion(_with_fit(codes[run], fitted[run]))) for run in runs]
        return (namespace(fitted).concat(noise) + variance) ** 0.5

    def widened(self, factor: float) -> "Scatter":
        scale, unit = factor * self.scale, factor * self.score_unit
        return replace(self, quantiles=factor * self.quantiles, scale=scale, score_unit=unit)

    def quantile(self, level: float) -> float:
        """Return a quantile; past the last residual, the learned tail carries on."""
        edge = 1 / (self.count + 1)
        within = float(np.clip(level, edge, 1 - edge))
        value = np.interp(within, np.linspace(edge, 1 - edge, len(self.quantiles)), self.quantiles)
        further = stdtrit(self.law.freedom, level) - stdtrit(self.law.freedom, within)
        return float(value + self.scale * further)


def _with_fit(codes: Array, fitted: Array) -> Array:
    """Noise often follows the level of the curve, so that is one more column to it."""
    return namespace(fitted).concat([like(codes, fitted), fitted[:, None]], axis=1)


def learn_scatter(
    rows: Block, fitted: Floats, variance: Floats, columns: tuple[Column, ...], major: Mask
) -> Scatter:
    """Fit the tuner's model of the noise to rows in working units and their held-out fit.

    The noise may follow the `major` columns and the fit.
    """
    ones = np.ones(len(fitted))
    offset = float(quantile(rows.y - fitted, 0.5, rows.weight))
    y, codes = rows.y - offset, _with_fit(rows.x, fitted)
    width = max(int(major.sum()), 1)
    segments = min(max(48 // width, 4), 12)
    layout = lay_out(codes, (*columns, Column("fit")), segments, np.append(major, True))
    noise = tied_safe_deviation(y - fitted)
    start = Start(np.abs(y - fitted) <= 3 * noise, fitted, noise * 2**0.5, 1.0)
    expanded = layout.expansion(codes)
    mean = expanded.mean(axis=0)
    mechanisms = Mechanisms(bend=False, noise_waves=min(3 * width + 9, len(y) // 40))
    seen = Observations(y, ones, expanded - mean, layout, start, TargetMap(0, 1), mechanisms)
    ascent = Ascent(seen.groups())
    for round_ in range(_ROUNDS):
        values = ascent.values()
        seen.learn(values, fitted, variance)
        assert seen.score is not None
        design = ascent.gather(seen.design(values) | {"bend": np.zeros((len(y), 0))})
        # Fisher's information on the log variance of a Student-t, less what the doubt masks.
        size, freedom = seen.variance(values), seen.law.freedom
        share = seen.valid * freedom / (2 * freedom + 6) * (size / (size + variance)) ** 2
        gradient, information = seen.score @ design, design.T * share @ design
        if round_ >= 4:
            ascent.reconsider(gradient, information)
        step, expected = ascent.propose(gradient, information, ["varying noise"] * (round_ < 2))
        ascent.move(step)
        if round_ >= 6 and expected < 0.2:
            break
    profile = seen.profile(ascent.values())
    profile = replace(
        profile, level=profile.level - float(mean @ profile.slopes), floor=float(seen.floor.max())
    )
    standard = (y - fitted) / np.sqrt(profile(expanded) + variance)
    weight = rows.weight * seen.valid + 1e-300
    count = max(float(weight.sum() ** 2 / (weight @ weight + 1e-300)), 1.0)
    steps = min(_LEVELS, max(round(count), 2))
    quantiles = quantile(standard, np.linspace(0.5 / count, 1 - 0.5 / count, steps), weight)
    level = float(np.clip(1 - _TAIL_ROWS / count, 2 / 3, 0.95))
    body, tail = quantile(np.abs(standard), [2 / 3, level], weight)
    scale = max(body / stdtrit(seen.law.freedom, 5 / 6), 0.01)
    # Scores allow for a heavy tail if enough rows show it, but too little for errors to hide in.
    gaussian = max(body / ndtri(5 / 6), 0.3)
    deviation = np.clip(tail / ndtri((1 + level) / 2), gaussian, 1.6 * gaussian)
    used = profile.slopes != 0
    return Scatter(
        layout.expansion.only(used),
        replace(profile, slopes=profile.slopes[used]),
        seen.law,
        offset,
        quantiles,
        count,
        float(scale),
        float(deviation),
    )
