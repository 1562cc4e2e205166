"""The periodogram of a series at any times, against a red-noise background.

The series is whitened by a fitted first-order autoregression, e = Ly, with e clipped so that no wrong
value counts. With α = Lᵀe, |Σ αⱼ exp(2πi f tⱼ)|² is the score statistic for a sinusoid of frequency f.
Frequencies are in cycles over the span, so that independent ones lie 1 apart.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import Self

import numpy as np
from scipy.fft import next_fast_len, rfft
from scipy.special import gammaincinv

from steadfit._linalg.backend import Floats, Mask
from steadfit._linalg.quantiles import typical_size
from steadfit._model.timeline import Timeline

_CLIP = 4.0  # median absolute innovations
_FITTED_PAIRS = 5000
_MEMORIES, _SHARES = (1, 4, 30, 1000), (0.0, 0.3, 0.6, 0.85, 1.0)  # tried; the first in steps
_CYCLES_PER_STEP = 12  # the highest frequency at scattered times
_CELLS_PER_CYCLE, _MOST_CELLS = 5, 2**21
_OVERSAMPLING = 3
_LOBE, _LEAST_BAND, _MOST_BAND = 1.2, 8, 100  # a peak's half-width, and that of the bands beside it
_LOW_SHARE = 0.4  # of a frequency, where the band below it starts
_COARSE_RATIO = 1.4  # between the edges of the bands of the rough background


@dataclass(frozen=True)
class Whitening:
    """eⱼ = (yⱼ − ρⱼ yⱼ₋₁) / dⱼ, with ρ = share · exp(−gap / memory). `time` is in spans."""

    time: Floats
    step: float
    regular: bool
    correlation: Floats
    deviation: Floats

    @classmethod
    def of(cls, timeline: Timeline, time: Floats, first: Mask, y: Floats) -> Self:
        """Choose the likeliest under Laplace innovations. `first` marks where a sensor starts."""
        gaps = np.where(first, np.inf, np.diff(time, prepend=0) / timeline.step)
        some = np.arange(1, len(y), -(-len(y) // _FITTED_PAIRS))

        def model(gaps: Floats, memory: float, share: float) -> tuple[Floats, Floats]:
            # Rows much nearer than a step would otherwise outweigh all the others.
            correlation = share * np.exp(-np.maximum(gaps, 0.5) / memory)
            return correlation, np.sqrt(1 - correlation**2)

        def cost(choice: tuple[float, float]) -> float:
            correlation, deviation = model(gaps[some], *choice)
            sizes = np.abs(y[some] - correlation * y[some - 1]) / deviation
            return float(np.log(_clipped(sizes).mean() + 1e-300) + np.log(deviation).mean())

        best = model(gaps, *min(product(_MEMORIES, _SHARES), key=cost))
        return cls(time / timeline.span, timeline.step / timeline.span, timeline.regular, *best)

    def __call__(self, values: Floats) -> Floats:
        """Return L · values, along the last axis."""
        return (values - self.correlation * np.roll(values, 1, axis=-1)) / self.deviation

    def innovations(self, y: Floats) -> Floats:
        innovations = self(y)
        return _clipped(innovations - np.median(innovations[:: len(y) // _FITTED_PAIRS + 1]))

    def scores(self, y: Floats) -> Floats:
        """Return α."""
        scaled = self.innovations(y) / self.deviation
        return scaled - np.roll(self.correlation * scaled, -1)

    @cached_property
    def cell(self) -> float:
        """The spacing of the grid to whose nearest point each time is moved."""
        fine = self.step / (1 if self.regular else _CYCLES_PER_STEP * _CELLS_PER_CYCLE)
        return max(fine, 1 / max(_MOST_CELLS, len(self.time)))

    @property
    def highest(self) -> float:
        return 1 / (self.cell * (2 if self.regular else _CELLS_PER_CYCLE))

    def spectrum(self, y: Floats) -> "Spectrum":
        cells = np.rint((self.time - self.time.min()) / self.cell).astype(np.intp)
        gridded = np.bincount(cells, self.scores(y)).astype(np.float32)
        size = next_fast_len(_OVERSAMPLING * len(gridded), real=True)
        spacing = 1 / (size * self.cell)
        power = np.abs(rfft(gridded, size)[: round(self.highest / spacing) + 1]) ** 2
        return Spectrum(power + np.float32(1e-30), spacing)


@dataclass(frozen=True)
class Spectrum:
    power: Floats
    spacing: float

    def band(self, low: float, high: float) -> Floats:
        return self.power[max(round(low / self.spacing), 1) : round(high / self.spacing) + 1]

    def at(self, frequency: float) -> float:
        return float(self.power[min(round(frequency / self.spacing), len(self.power) - 1)])

    def background(self, frequency: float) -> tuple[float, float]:
        """Return the mean power of the noise there, and about how many ordinates that is from.

        It is the higher of the two sides', so that a slope or a cliff makes no peak.
        """
        width = float(np.clip((1 - _LOW_SHARE) * frequency, _LEAST_BAND, _MOST_BAND))
        below = self.band(max(frequency - width, _LOW_SHARE * frequency), frequency - _LOBE)
        sides = [
            band
            for band in (below, self.band(frequency + _LOBE, frequency + width))
            if len(band) * self.spacing >= 1
        ]
        level = max((float(np.median(band)) for band in sides), default=np.inf) / np.log(2)
        return level, max(sum(map(len, sides)) * self.spacing, 1.0)

    def ratios(self) -> Floats:
        """Return the power over a rough background, for all frequencies at once."""
        edges = [0]
        while edges[-1] < len(self.power):
            edges.append(max(round(edges[-1] * _COARSE_RATIO), edges[-1] + 4 * _LEAST_BAND))
        edges[-1] = len(self.power)
        bands = [self.power[low:high] for low, high in pairwise(edges)]
        levels = [np.median(band[:: len(band) // 1000 + 1]) / np.log(2) for band in bands]
        middles = np.convolve(edges, [0.5, 0.5], "valid")
        return self.power / np.interp(np.arange(len(self.power)), middles, levels)


def log_p_value(ratio: float, ordinates: float) -> float:
    """Return log P(power / background > ratio) under noise, as an F with 2 and m degrees.

    A median of m ordinates is about as precise as a mean of m / 2.
    """
    return -ordinates / 2 * float(np.log1p(2 * ratio / ordinates))


def combined(log_p_values: list[float], level: float) -> bool:
    """Whether they are significant together, by Fisher's method."""
    return bool(log_p_values) and -sum(log_p_values) > gammaincinv(len(log_p_values), 1 - level)


def _clipped(values: Floats) -> Floats:
    some = values[:: len(values) // _FITTED_PAIRS + 1]
    bound = _CLIP * max(np.median(np.abs(some)), typical_size(some, np.ones(len(some)), 0.25))
    return values.clip(-bound, bound)
