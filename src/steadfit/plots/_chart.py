"""One sensor over one stretch of time. The model is evaluated once, however often it is drawn."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes

from steadfit._inference.predictive import FLAGGED_SCORE
from steadfit.plots import _canvas as canvas
from steadfit.plots._canvas import Floats, Indices, Limits
from steadfit.plots._envelope import Bins, bins_across
from steadfit.plots._trace import Readings, Trace, distinct_marks

_DOTS_PER_BIN = 3  # beyond which the valid rows are an envelope
_SCORE_REACH = 8
_BAND_REACH = 1.5  # heights of the rows and the fit, by which a band may stretch the scale
# A close-up has at least so many steps, and two cycles of each season that leaves room to see the
# fastest one. It is worth having if the whole is so many times as long.
_CLOSE_STEPS, _CLOSE_CYCLES, _MOST_CLOSE_CYCLES, _LEAST_ZOOM = 150, 2, 30, 4


class _Curve(NamedTuple):
    places: Floats
    fit: Floats
    band: Floats


@dataclass(frozen=True)
class Chart:
    """Without `during` it is of the whole, and flagged rows at wild times stand at its edge."""

    trace: Trace
    future: Trace | None = None
    coverage: float = 0.9
    during: Limits | None = None

    @property
    def limits(self) -> Limits:
        return self.during or canvas.span(
            self.trace.limits, self.future.limits if self.future else ()
        )

    @property
    def _past(self) -> Limits:
        (low, high), (first, last) = self.limits, self.trace.limits
        return max(low, first), min(high, last)

    def close_up(self) -> Self | None:
        """Return a late stretch that shows the seasons, unless the whole does."""
        trace, fastest = self.trace, min(self.trace.periods, default=0)
        cycles = [_CLOSE_CYCLES * period for period in trace.periods]
        fitting = [each for each in cycles if each <= _MOST_CLOSE_CYCLES * fastest]
        length = max([_CLOSE_STEPS * trace.step * (trace.regular or not cycles), *fitting])
        if _LEAST_ZOOM * length > np.ptp(self.limits):
            return None
        during = trace.latest(length)
        if self.future:
            start, end = self.future.limits
            during = start - length, min(end, start + length)
        return type(self)(trace, self.future, self.coverage, during)

    def draw_fit(self, ax: Axes) -> None:
        y = self._readings.y[self.trace.rows]
        parts = [(self._fit, canvas.CURVE), (self._forecast, canvas.FUTURE)]
        curves = [(curve, colour) for curve, colour in parts if curve]
        # The scale is that of the valid rows, so that wrong ones cannot flatten the picture.
        scale = canvas.span(y[self._valid], *(curve.fit for curve, _ in curves))
        scale = canvas.widened(scale, y[self._flagged], 0.3)
        # A band that flares in a gap or far ahead may leave the picture.
        bands = np.concatenate([scale, *(curve.band.ravel() for curve, _ in curves)])
        bins = self._set_up(ax, canvas.padded(canvas.widened(scale, bands, _BAND_REACH)))
        dense = self._draw_rows(bins, y[self._valid], y[self._flagged])
        for curve, colour in curves:
            past = colour == canvas.CURVE
            name = ("fit" if past else "forecast") + ", averaged" * (bins.blurs and past)
            width = 0.8 if dense or len(curve.places) > bins_across(ax) / 2 else 1.3
            bins.line(curve.places, curve.fit, color=colour, linewidth=width, label=name)
            name = f"{100 * self.coverage:g}% band" * past
            low, high = curve.band.T
            bins.area(curve.places, low, high, color=colour, alpha=0.25, linewidth=0, label=name)
        self._finish(ax, canvas.literal(self.trace.target.name, 30))

    def draw_residuals(self, ax: Axes) -> None:
        bins = self._set_up(ax, (-_SCORE_REACH, _SCORE_REACH))
        self._draw_rows(bins, *self._scores)
        levels, (left, right) = [-FLAGGED_SCORE, FLAGGED_SCORE], ax.get_xlim()
        ax.hlines(levels, left, right, canvas.FLAGGED, ":", label="threshold", linewidth=0.8)
        ax.axhline(0, color=canvas.CURVE, linewidth=0.8)
        self._finish(ax, "residual, in deviations")

    @property
    def _readings(self) -> Readings:
        assert self.trace.readings
        return self.trace.readings

    @cached_property
    def _sample(self) -> Indices:
        return self.trace.sample(self.limits)

    @cached_property
    def _valid(self) -> Indices:
        rows = self.trace.rows[self._sample]
        return self._sample[~self._readings.flag[rows] & ~np.isnan(self._readings.y[rows])]

    @cached_property
    def _flagged(self) -> Indices:
        at = self.trace.within(self.during or (-np.inf, np.inf))
        return at[self._readings.flag[self.trace.rows[at]]]

    @cached_property
    def _scores(self) -> list[Floats]:
        """Those of the valid rows, and those of the flagged."""
        rows = self.trace.rows[np.r_[self._valid, self._flagged]]
        scores = self._readings.signed_scores(rows) if len(rows) else np.zeros(0)
        return np.split(scores, [len(self._valid)])

    @cached_property
    def _fit(self) -> _Curve | None:
        trace = self.trace
        if not len(self._sample):
            return None
        if trace.regular or trace.has_covariates:
            return self._curve(trace.places[self._sample], trace.table(self._sample))
        # Scattered rows may be too far apart to trace a season.
        return self._curve(*trace.grid(self._past))

    @cached_property
    def _forecast(self) -> _Curve | None:
        if not (self.future and len(at := self.future.sample(self.limits))):
            return None
        return self._curve(self.future.places[at], self.future.table(at))

    def _curve(self, places: Floats, X: object) -> _Curve:
        target = self.trace.target
        return _Curve(places, target.predict(X), target.band(X, self.coverage, "observation"))

    def _set_up(self, ax: Axes, upright: Limits) -> Bins:
        self.trace.axis.over(self.limits).set_up(ax)
        ax.set_ylim(upright)
        return Bins.of(ax, self.limits, self.trace.periods, self.trace.least_gap)

    def _draw_rows(self, bins: Bins, valid: Floats, flagged: Floats) -> bool:
        """Return whether the valid rows were too many to be dots."""
        ax, places = bins.ax, self.trace.places
        marks = distinct_marks(places[self._flagged], flagged, ax.get_xlim(), ax.get_ylim())
        at, values = self._flagged[marks], flagged[marks]
        if dense := len(valid) > _DOTS_PER_BIN * bins_across(ax):
            # The outline keeps a spike of one row in sight.
            style = {"color": canvas.ENVELOPE, "linewidth": 0.6, "label": "range of rows"}
            bins.area(places[self._valid], valid, valid, **style)
        else:
            at, values = np.r_[self._valid, at], np.r_[valid, values]
        rows = self.trace.rows[at]
        canvas.scatter(ax, places[at], values, self._readings.flag[rows], self._readings.side[rows])
        bins.shade_gaps(places[np.union1d(self._valid, self._flagged)], self._past)
        return dense

    def _finish(self, ax: Axes, ylabel: str) -> None:
        self.trace.axis.finish(ax, ylabel, legend=False)
        ax.set_title(self.trace.name, loc="left", fontsize="medium", fontweight="bold")
