"""Values over time, at the resolution of their axes: each bin's least, mean and greatest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from steadfit.plots._canvas import GAP, RASTER_POINTS, Floats, Limits

_BINS_PER_INCH = 100
_CYCLE_BINS = 7  # that a season needs to be seen
_WHOLE_BIN = 0.7  # of the time that the rows of a usual bin span
_GAP_BINS = 3  # that a gap needs to be seen


@dataclass(frozen=True)
class Bins:
    """A bin holds whole cycles of the seasons that are too fast to see, or they would alias."""

    ax: Axes
    start: float
    width: float
    least_gap: float
    blurs: bool
    """Whether there are such seasons."""

    @classmethod
    def of(cls, ax: Axes, limits: Limits, periods: Sequence[float], least_gap: float) -> Self:
        width = finest = (limits[1] - limits[0] or 1) / bins_across(ax)
        fast = max((each for each in periods if each < _CYCLE_BINS * finest), default=0)
        if fast:
            width = fast * np.ceil(finest / fast)
        return cls(ax, limits[0], width, max(least_gap, _GAP_BINS * finest), bool(fast))

    def line(self, x: Floats, y: Floats, **style: Any) -> None:
        """Draw the mean of each bin."""
        counts = self._reduced(np.add, x, np.ones(len(x)))
        places, means = (self._reduced(np.add, x, values) / counts for values in (x, y))
        if self.blurs:
            # The mean of part of a cycle, at an end or beside a gap, would look like a spike.
            lengths = self._reduced(np.maximum, x, x) - self._reduced(np.minimum, x, x)
            means[lengths < _WHOLE_BIN * np.nanmedian(lengths)] = np.nan
        self.ax.plot(places, means, **style)

    def area(self, x: Floats, low: Floats, high: Floats, **style: Any) -> None:
        """Fill from the least to the greatest of each bin, between its first and last time."""
        ends = [self._reduced(extreme, x, x) for extreme in (np.minimum, np.maximum)]
        low, high = self._reduced(np.minimum, x, low), self._reduced(np.maximum, x, high)
        corners = np.column_stack(ends).ravel(), low.repeat(2), high.repeat(2)
        self.ax.fill_between(*corners, rasterized=len(low) > RASTER_POINTS // 5, **style)

    def shade_gaps(self, x: Floats, limits: Limits) -> None:
        """Mark where there is no x."""
        x = np.r_[limits[0], x, limits[1]]
        if len(before := np.flatnonzero(np.diff(x) > self.least_gap)):
            self.ax.broken_barh(
                [*zip(x[before], np.diff(x)[before], strict=True)],
                (0, 1),
                transform=self.ax.get_xaxis_transform(),
                facecolor=GAP,
                zorder=0,
                label="gap",
            )

    def _reduced(self, how: np.ufunc, x: Floats, values: Floats) -> Floats:
        """Return one value for each bin of the rising x, and NaN for each gap between bins."""
        # Rounding must not send the first row of a cycle to the bin before.
        bins = np.floor((x - self.start) / self.width + 1e-6)
        firsts = np.flatnonzero(np.diff(bins, prepend=-np.inf))
        gaps = np.flatnonzero(np.diff(x, prepend=x[:1])[firsts] > self.least_gap)
        return np.insert(how.reduceat(values, firsts), gaps, np.nan)


def bins_across(ax: Axes) -> float:
    return _BINS_PER_INCH * ax.bbox.width / ax.figure.dpi
