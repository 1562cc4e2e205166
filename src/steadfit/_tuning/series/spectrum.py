"""The periodogram of a series at any times, against a red-noise background.

The series is whitened by a fitted first-order autoregression, e = Ly, and clipped so that no wrong
value counts. With α = Lᵀe, |Σ αⱼ exp(2πi f tⱼ)|² is the score statistic for a sinusoid of frequency
f. Frequencies are in cycles over the span, so that independent ones lie 1 apart.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product
from typing import Self

import numpy as np
from scipy.fft import next_fast_len, rfft
from scipy.special import gammaincinv

from steadfit._linalg.backend import Floats, Mask
from steadfit._model.timeline import Timeline
from steadfit._tuning.series.profiles import running_median, typical

# A spike is clipped hard and a jump, which may be a season's, less: in median absolute values.
_CLIP, _JUMP_CLIP, _SPIKE_WINDOW = 4.0, 10.0, 5
_FITTED_PAIRS = 2000
_MEMORIES, _SHARES = (1, 4, 30, 1000), (0.0, 0.3, 0.6, 0.85, 1.0)  # tried; the first in steps
_CYCLES_PER_STEP = 12  # the highest frequency at scattered times
_CELLS_PER_CYCLE, _MOST_CELLS = 5, 2**21
_OVERSAMPLING, _LONG_GRID = 3, 200_000  # one less beyond that many cells
_LOBE_SHARE, _LOBE = 0.15, (1.2, 10)  # a peak's half-width: a share of its frequency, within these
_LEAST_BAND, _MOST_BAND = 8, 100  # the width of the bands beside it
_LOW_SHARE = 0.4  # of a frequency, where the band below it starts
_COARSE_RATIO = 1.4  # between the edges of the bands of the rough background


@dataclass(frozen=True)
class Whitening:
    """eⱼ = (yⱼ − ρⱼ yⱼ₋₁) / dⱼ, with ρ = share · exp(−gap / memory). `time` is in spans."""

    time: Floats
    step: float
    regular: bool
    gaps: Floats
    """In steps, and infinite where a sensor starts."""
    memory: float = 1.0
    share: float = 0.0

    @classmethod
    def of(cls, timeline: Timeline, time: Floats, first: Mask, y: Floats) -> Self:
        # Rows much nearer than a step would otherwise outweigh all the others.
        gaps = np.where(first, np.inf, np.diff(time, prepend=0) / timeline.step).clip(0.5)
        step = timeline.step / timeline.span
        return cls(time / timeline.span, step, timeline.regular, gaps).refitted(y)

    def refitted(self, y: Floats) -> Self:
        """Return the likeliest whitening under Laplace innovations."""
        some = np.arange(1, len(y), -(-len(y) // _FITTED_PAIRS))
        memory, share = np.array([*product(_MEMORIES, _SHARES)]).T[..., None]
        correlation = share * np.exp(-self.gaps[some] / memory)
        log_deviation = np.log1p(-(correlation**2)) / 2
        sizes = np.abs(y[some] - correlation * y[some - 1]) / np.exp(log_deviation)
        sizes = np.minimum(sizes, _CLIP * np.quantile(sizes, 0.6, axis=1, keepdims=True))
        best = np.argmin(np.log(sizes.mean(axis=1) + 1e-300) + log_deviation.mean(axis=1))
        return replace(self, memory=memory[best].item(), share=share[best].item())

    @cached_property
    def correlation(self) -> Floats:
        return self.share * np.exp(-self.gaps / self.memory)

    @cached_property
    def deviation(self) -> Floats:
        return np.sqrt(1 - self.correlation**2)

    def __call__(self, values: Floats) -> Floats:
        """Return L · values, along the last axis."""
        return (values - self.correlation * np.roll(values, 1, axis=-1)) / self.deviation

    def innovations(self, y: Floats) -> Floats:
        local = running_median(y, _SPIKE_WINDOW)
        innovations = self(local + _clipped(y - local, _CLIP))
        middle = np.median(innovations[:: len(y) // _FITTED_PAIRS + 1])
        return _clipped(innovations - middle, _JUMP_CLIP)

    def gain(self, frequencies: Floats) -> Floats:
        """Return the factor by which whitening raises a sinusoid's power at regular times."""
        turn = np.exp(2j * np.pi * frequencies * self.step)
        return np.abs(1 - np.median(self.correlation[:_FITTED_PAIRS]) * turn) ** 4

    def scores(self, y: Floats) -> Floats:
        """Return α."""
        scaled = self.innovations(y) / self.deviation
        scores = scaled - np.roll(self.correlation * scaled, -1)
        return scores - scores.mean()  # a mean would show at each period of the times themselves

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
        size = next_fast_len(
            (_OVERSAMPLING - (len(gridded) > _LONG_GRID)) * len(gridded), real=True
        )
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
        lobe = float(np.clip(_LOBE_SHARE * frequency, *_LOBE))
        below = self.band(max(frequency - width, _LOW_SHARE * frequency), frequency - lobe)
        sides = [
            band
            for band in (below, self.band(frequency + lobe, frequency + width))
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
        # A broad peak fills its own band, but not those on both sides.
        levels[1:-1] = np.minimum(
            levels[1:-1], np.sqrt(np.multiply(levels[:-2], levels[2:], dtype=float))
        )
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


def is_significant(log_p_values: Floats, level: float) -> bool:
    """Whether they are together, or the least alone by Bonferroni's rule."""
    alone = log_p_values < np.log(level / 2 / max(len(log_p_values), 1))
    return combined([*log_p_values], level / 2) or bool(alone.any())


def _clipped(values: Floats, sizes: float) -> Floats:
    bound = sizes * typical(values)
    return values.clip(-bound, bound)
