"""A continuous autoregression along time, of order p with the roots c, 2c, …, pc.

With e = exp(−c |t − t′|), its correlation is e for p = 1 (Ornstein–Uhlenbeck), 2e − e² for p = 2
and (5e − 4e² + e³) / 2 for p = 3. Like the Matérn kernel of smoothness p − ½, which has p equal
roots, it has p − 1 derivatives.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from steadfit._data.columns import Column
from steadfit._linalg.backend import Floats
from steadfit._model import priors
from steadfit._model.expansion import Expansion
from steadfit._model.priors import Offsets, Prior
from steadfit._model.summaries import TermSummary
from steadfit._model.terms.temporal import FADING, TemporalTerm, scaled_lag
from steadfit._model.timeline import Timeline

_WEIGHTS = {1: np.array([1.0]), 2: np.array([2.0, -1.0]), 3: np.array([2.5, -2.0, 0.5])}
_SHORTEST = 0.8  # steps; a shorter range could not be told from the noise
_PRIOR_STDS = 3.0, 1.5  # of the logarithms of the variance and the range
# The share of the span from which the range of a rough and of a smooth process makes it a trend;
# and the least range of one, in steps.
_ROUGH_TREND, _SMOOTH_TREND, _TREND_STEPS = FADING, 0.02, 6


@dataclass(frozen=True)
class Autoregressive(TemporalTerm):
    """`range` is 1 / c."""

    kind = "autoregressive"
    order: int
    range: float
    prior_stds: tuple[float, float]

    @classmethod
    def along(
        cls,
        timeline: Timeline,
        size: float,
        order: int,
        range_: float,
        prior_stds: tuple[float, float] = _PRIOR_STDS,
    ) -> Self:
        return cls(cls.columns_of(timeline), timeline, size, False, order, range_, prior_stds)

    @property
    def states(self) -> tuple[Floats, Floats]:
        return self.size * _WEIGHTS[self.order], np.arange(1, self.order + 1) / self.range

    @property
    def component(self) -> str:
        least = (_ROUGH_TREND if self.order == 1 else _SMOOTH_TREND) * self.timeline.span
        return (
            "trend"
            if self.range >= max(least, _TREND_STEPS * self.timeline.step)
            else "short memory"
        )

    def stationary(self, a: Floats, b: Floats) -> Floats:
        lag = scaled_lag(a, b, 1 / self.range)
        return _polynomial(self.states[0], np.exp(lag, out=lag))

    def changes(self, a: Floats, b: Floats) -> Iterator[Floats]:
        lag, weights = scaled_lag(a, b, 1 / self.range), self.states[0]
        decay = np.exp(lag)
        yield _polynomial(weights, decay)
        free = 1 - self.timeline.step * _SHORTEST / self.range
        lag *= _polynomial(-free * weights * np.arange(1, self.order + 1), decay)
        yield lag

    def priors(self) -> dict[str, Prior]:
        return {
            "variance": priors.independent(1, self.prior_stds[0]),
            "range": priors.independent(1, self.prior_stds[1]),
        }

    def moved(self, offsets: Offsets) -> Self:
        growth, stretch = (np.exp(offsets[name]).item() for name in ("variance", "range"))
        least = self.timeline.step * _SHORTEST
        return replace(self, size=self.size * growth, range=least + (self.range - least) * stretch)

    def describe(
        self, columns: tuple[Column, ...], expansion: Expansion, unit: float, coef: Floats
    ) -> list[TermSummary]:
        learned = {"std": unit * self.size**0.5, "range": self.length(columns, self.range)}
        names = tuple(columns[index].name for index in self.columns)
        return [TermSummary(self.component, names, learned | {"order": self.order})]


def correlation(order: int, lags: Floats) -> Floats:
    """The lags are in ranges."""
    return _polynomial(_WEIGHTS[order], np.exp(-lags))


def _polynomial(weights: Floats, x: Floats) -> Floats:
    """Return Σ weightsⱼ xʲ from j = 1, by Horner's rule."""
    total = weights[-1] * x
    for weight in weights[-2::-1]:
        total += weight
        total *= x
    return total
