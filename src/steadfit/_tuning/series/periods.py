"""Which periods a series has: first those of the calendar, then the peaks of its periodogram.

Each one that is found is subtracted before the next is sought, since gaps and scattered times give
a strong season many aliases.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from steadfit._data.columns import Column
from steadfit._linalg.backend import Array, Floats, Mask
from steadfit._model.calendar import DAY, HOUR, MONTH, WEEK, YEAR, Cycle
from steadfit._model.timeline import Timeline
from steadfit._tuning.series.profiles import profile, profile_bins
from steadfit._tuning.series.sinusoids import fit_harmonics, robust_residual
from steadfit._tuning.series.spectrum import (
    Spectrum,
    Whitening,
    combined,
    is_significant,
    log_p_value,
)
from steadfit._tuning.series.timelines import LEAST_TIMES

LEAST_STEPS = 1.9
"""In a period of regular times."""

_LEVEL = 0.008  # of each test
_MOST_PERIODS, _MOST_FAILURES = 5, 3
_CALENDAR_CYCLES, _FOUND_CYCLES = 1.7, 3.5  # that the span must hold
_CAMPAIGN = 0.75  # of the span, in one gap

# The calendar's periods.
_CALENDAR = DAY, WEEK, YEAR, MONTH
_UNIX_SECONDS = 6e8, 4e9  # a number that starts here may well be of 1989 to 2096
_TESTED_HARMONICS, _MOST_TESTED = 5, 24
_FEW_CYCLES = 20  # with fewer, a sinusoid is subtracted before its background is measured
_BEYOND_DOUBT = 1e-5  # a p-value that needs no such care
_SUPPORT = 0.02  # the level at which other harmonics bear out the strongest

# Choosing a peak.
_LEAST_RATIO = 7.0  # of a peak to the rough background; no lower one can be significant
_PEAKS_PER_ORDINATE = 2  # a search between the ordinates makes so many more tests
_CLEAR_SHARE = 0.02  # of the highest peak's ratio, from which the largest amplitude is chosen
_RIVALS, _RIVAL_SHARE = 6, 0.5  # aliases: peaks with this share of the highest one's power
_NOTABLE = 0.05  # of the innovations' variance, which a period must have beside others
# A harmonic spreads by 2, or this share of the first one's frequency; by the last if it drifts.
_NEAR, _SAME, _SIDEBAND = 2.0, 0.01, 0.13
_ISOLATED, _LINE_BAND = 30, 8  # a peak stands alone at so many times the power within this band

# From a peak to its period.
_FITTED_HARMONICS, _HARMONIC_ROWS = 6, 20
_MOST_DIVISOR = 8  # the peak may be such a harmonic of the period
_DISTINCT = 3.5  # a period under this many times another has that one for a mere harmonic
_DOMINANT = 2.5  # as has a longer one, unless the peak has so many times its neighbours' power
_COMMENSURATE = 2.5  # frequencies this many times nearer than independent ones are the same
_ROUND_DEVIATIONS = 3  # within which a period is taken for a whole number of steps or hours


def find_cycles(
    timeline: Timeline, column: Column, X: Floats, y: Floats, odds: float
) -> tuple[Cycle, ...]:
    """The rows are in the timeline's order, and y is without the other columns' effects.

    Prior `odds` below 1 make the tests stricter.
    """
    time = timeline.time(X)
    if not (bulk := (time >= 0) & (time < timeline.span)).all():  # some times are wild
        X, y, time = X[bulk], y[bulk], time[bulk]
    times = np.sort(time, kind="stable")
    widest = int(np.diff(times).argmax())
    if times[widest + 1] - times[widest] > _CAMPAIGN * timeline.span and len(y) > 2 * LEAST_TIMES:
        # Two campaigns far apart would split each peak into fringes, so the larger one decides.
        kept = (time <= times[widest]) == (widest >= len(y) // 2)
        span = float(np.ptp(time[kept])) + timeline.step
        part = replace(timeline, origin=timeline.origin + float(time[kept].min()), span=span)
        return find_cycles(part, column, X[kept], y[kept], odds)
    first = np.diff(timeline.sensor(X), prepend=-1) != 0
    y = robust_residual(time[None] / timeline.span, y)
    whitening = Whitening.of(timeline, time, first, y)
    search = _Search(timeline, column, X, y, whitening, whitening.spectrum(y), odds)
    for length in _CALENDAR if _is_dated(timeline, column) else ():
        search.try_calendar(length)
    failures: list[float] = []
    while len(search.cycles) < _MOST_PERIODS and len(failures) < _MOST_FAILURES:
        if (frequency := search.highest_peak(failures)) is None:
            break
        if not search.try_peak(frequency):
            failures.append(frequency)
    return tuple(sorted(search.cycles, key=lambda cycle: cycle.length))


def _is_dated(timeline: Timeline, column: Column) -> bool:
    return column.kind == "date" or _UNIX_SECONDS[0] < timeline.origin < _UNIX_SECONDS[1]


def cycle_of(timeline: Timeline, column: Column, length: float) -> Cycle:
    """Return the cycle of a length, in local time if it is one of the calendar or divides a day."""
    by_calendar = _is_dated(timeline, column) and (length in _CALENDAR or not DAY % length)
    return Cycle(timeline.column, length, timeline.origin, column.zone if by_calendar else None)


@dataclass
class _Search:
    """`y` and its `spectrum` are without the cycles found so far."""

    timeline: Timeline
    column: Column
    X: Floats
    y: Floats
    whitening: Whitening
    spectrum: Spectrum
    odds: float
    cycles: list[Cycle] = field(default_factory=list)

    def explained(self, frequency: Array, share: float = _SAME) -> Mask:
        """Mark the frequencies within a share of a known cycle's of one of its harmonics."""
        near = np.zeros(np.shape(frequency), dtype=bool)
        for first in (self.timeline.span / cycle.length for cycle in self.cycles):
            harmonic = np.maximum(np.rint(frequency / first), 1)
            reach = max(min(_NEAR, first / 4), share * first)
            near |= np.abs(frequency - harmonic * first) < reach
        return near

    def with_and_without(self, season: Floats, parameters: int) -> tuple[Spectrum, Spectrum]:
        """Return both spectra, whitened as suits the series without a fitted season."""
        whitening = self.whitening.refitted(self.y - season)
        noise = whitening.spectrum(self.y - season)
        power = noise.power / max(1 - parameters / len(season), 0.5)
        return whitening.spectrum(self.y), replace(noise, power=power)

    def against(self, cycle: Cycle) -> tuple[Spectrum, Spectrum]:
        season = profile(self.timeline, cycle, self.X, self.y)
        return self.with_and_without(season, profile_bins(self.timeline, cycle, len(season)))

    def testable(self, frequencies: Array) -> Mask:
        return (frequencies <= self.whitening.highest * 1.01) & ~self.explained(frequencies)

    def log_p_values(self, frequencies: Array, signal: Spectrum, noise: Spectrum) -> list[float]:
        backgrounds = [(f, *noise.background(f)) for f in frequencies[self.testable(frequencies)]]
        return [log_p_value(signal.at(f) / level, count) for f, level, count in backgrounds]

    def try_calendar(self, length: float) -> None:
        first = self.timeline.span / length
        if (
            first < _CALENDAR_CYCLES
            or length < LEAST_STEPS * self.timeline.step * self.timeline.regular
        ):
            return
        # A longer cycle may show only in how it changes a shorter one, as weekends change days.
        count = max([_TESTED_HARMONICS, *(round(3 * length / each.length) for each in self.cycles)])
        harmonics = np.arange(1, min(count, _MOST_TESTED) + 1)
        harmonics = harmonics[self.testable(first * harmonics)]
        log_p = np.array(self.log_p_values(first * harmonics, self.spectrum, self.spectrum))
        if first < _FEW_CYCLES and log_p.min(initial=0) > np.log(_BEYOND_DOUBT):
            # A strong sinusoid leaks into its own background.
            waves = np.exp(2j * np.pi * first * self.whitening.time)
            basis = np.array([waves.real, waves.imag])
            spectra = self.with_and_without(self.y - robust_residual(basis, self.y), len(basis))
            log_p = np.array(self.log_p_values(first * harmonics, *spectra))
        if length == MONTH and not len(harmonics):
            # Its harmonics are the year's too, and count if they stand above those beside them.
            if any(self.is_isolated(first * k, first / 12) for k in range(1, _TESTED_HARMONICS)):
                self.accept(cycle_of(self.timeline, self.column, length))
        elif is_significant(log_p, _LEVEL):
            strongest = harmonics[log_p.argmin()]
            others = log_p[harmonics % strongest != 0]
            # If only the multiples of one harmonic show, the period is a shorter one.
            if strongest == 1 or is_significant(others, _SUPPORT):
                self.accept(cycle_of(self.timeline, self.column, length))

    def is_isolated(self, frequency: float, spacing: float) -> bool:
        """Whether a harmonic stands far above its neighbours, which lie `spacing` apart."""
        if frequency > self.whitening.highest:
            return False
        beside = max(self.spectrum.at(frequency + by * spacing) for by in (-2, -1, 1, 2))
        floor = self.spectrum.background(frequency)[0]
        return self.spectrum.at(frequency) > _ISOLATED * max(beside, floor)

    def is_line(self, frequency: float) -> bool:
        """Whether a peak is too narrow for a drifting season's, as a second tide's is."""
        beside = self.spectrum.band(frequency - _LINE_BAND, frequency + _LINE_BAND)
        return bool(self.spectrum.at(frequency) > _ISOLATED * np.median(beside))

    def accept(self, cycle: Cycle) -> None:
        """Add a cycle and, if one of its high harmonics stands alone, that one's too."""
        first, found = self.timeline.span / cycle.length, [cycle]
        high = np.arange(_MOST_DIVISOR + 1, int(self.whitening.highest / first) - 1)
        high = high[~self.explained(first * high)]
        if len(high):
            powers = self.spectrum.power[np.rint(first * high / self.spectrum.spacing).astype(int)]
            strongest = int(high[powers.argmax()])
            length = cycle.length / strongest
            if self.is_isolated(first * strongest, first):
                found.insert(0, cycle_of(self.timeline, self.column, length))
        for each in found:
            self.y = self.y - profile(self.timeline, each, self.X, self.y)
        self.cycles += found
        self.whitening = self.whitening.refitted(self.y)
        self.spectrum = self.whitening.spectrum(self.y)

    def highest_peak(self, failures: list[float]) -> float | None:
        ratios = self.spectrum.ratios()
        peaks = np.flatnonzero(ratios > _LEAST_RATIO)
        peaks = peaks[ratios[peaks] >= ratios[[peaks - 1, (peaks + 1) % len(ratios)]].max(axis=0)]
        frequencies = peaks * self.spectrum.spacing
        free = (frequencies >= _FOUND_CYCLES) & ~self.explained(frequencies)
        drifting = np.flatnonzero(free & self.explained(frequencies, _SIDEBAND))
        drifting = drifting[np.argsort(-ratios[peaks[drifting]])]
        free[drifting] = False
        free[drifting[:_RIVALS]] = [self.is_line(each) for each in frequencies[drifting[:_RIVALS]]]
        for failure in failures:
            free &= np.abs(frequencies - failure) > _NEAR
        # The prior of a period is uniform in its logarithm.
        merit = ratios[peaks[free]] - np.log(frequencies[free])
        if not len(merit) or merit.max() < -np.log(self.odds * _LEVEL):
            return None
        if self.timeline.regular:
            # Whitening favours high harmonics, and a season's largest is one of its first.
            clear = merit >= min(max(_CLEAR_SHARE * merit.max(), _ISOLATED), merit.max())
            found, power = frequencies[free][clear], self.spectrum.power[peaks[free][clear]]
            return float(found[np.argmax(power / self.whitening.gain(found))])
        best = np.argsort(-merit)[:_RIVALS]
        rivals = frequencies[free][best[merit[best] >= _RIVAL_SHARE * merit.max()]]
        if len(rivals) == 1:
            return float(rivals[0])
        fits = [
            fit_harmonics(self.whitening, self.y, float(each), _FITTED_HARMONICS) for each in rivals
        ]
        return max(fits, key=lambda fit: fit.log_likelihood - np.log(fit.frequency)).frequency

    def fundamental(self, frequency: float) -> Iterator[float]:
        """Yield each fraction of a frequency whose other low harmonics are significant too."""
        left = self.against(Cycle(self.timeline.column, self.timeline.span / frequency))[1]
        for divisor in range(2, min(_MOST_DIVISOR, int(frequency / _FOUND_CYCLES)) + 1):
            beside = (self.spectrum.at(frequency * (1 + by / divisor)) for by in (-1, 1))
            if divisor > _DISTINCT and self.spectrum.at(frequency) > _DOMINANT * max(beside):
                continue  # it is a period of its own, as a day is within a week
            others = [k for k in range(1, divisor + 3) if np.gcd(k, divisor) == 1]
            log_p = self.log_p_values(frequency / divisor * np.array(others), left, left)
            # One other period that happens to lie there is not enough, unless it is the first.
            if combined(log_p, _LEVEL / _MOST_DIVISOR**2) and (
                log_p[0] < np.log(_LEVEL) or combined(sorted(log_p)[1:], _LEVEL)
            ):
                yield frequency / divisor

    def try_peak(self, peak: float) -> bool:
        fit = fit_harmonics(self.whitening, self.y, peak, 1)
        if self.cycles and fit.share < _NOTABLE:
            return False
        peak = fit.frequency
        first = min(self.fundamental(peak), default=peak)
        count = max(_FITTED_HARMONICS, round(peak / first))
        count = max(
            min(count, int(self.whitening.highest / first), len(self.y) // _HARMONIC_ROWS), 1
        )
        fit = fit_harmonics(self.whitening, self.y, first, count)
        cycle = self.rounded(self.timeline.span / fit.frequency, fit.error / fit.frequency)
        log_p = self.log_p_values(np.array([peak]), *self.against(cycle))
        searched = np.log(max(self.whitening.highest / _FOUND_CYCLES, np.e))
        tests = _PEAKS_PER_ORDINATE * peak * searched
        if first < _FOUND_CYCLES or min(log_p, default=0) > np.log(self.odds * _LEVEL / tests):
            return False
        for known in self.cycles:
            # A sideband of a known cycle is a harmonic of a multiple, as 3.5 days is of a week.
            multiples = known.length * np.arange(2, _MOST_DIVISOR + 1)
            turns = multiples / cycle.length
            close = np.abs(turns - turns.round()) < multiples / self.timeline.span / _COMMENSURATE
            if (close := close & (multiples * _FOUND_CYCLES < self.timeline.span)).any():
                cycle = cycle_of(self.timeline, self.column, float(multiples[close][0]))
                if cycle.length < _DISTINCT * known.length and known.zone is None:
                    self.cycles.remove(known)
                break
        self.accept(cycle)
        return True

    def rounded(self, length: float, error: float) -> Cycle:
        """Return the cycle of a round length within this relative error, or else of the length."""
        units = [YEAR, DAY, HOUR] * _is_dated(self.timeline, self.column)
        units += [self.timeline.step] * self.timeline.regular
        reach = _ROUND_DEVIATIONS * error * length
        for unit in units:
            whole = round(length / unit) * unit
            if abs(whole - length) <= reach < unit / 4 and whole:
                return cycle_of(self.timeline, self.column, whole)
        return replace(cycle_of(self.timeline, self.column, length), zone=None)
