"""Abrupt changes in an ordered series: stuck runs, brief excursions and changes of level."""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from steadfit._linalg.backend import Floats, Indices, Mask
from steadfit._tuning.series.detection import Series
from steadfit._tuning.series.profiles import running_median, typical

_LEAST_STUCK, _LONG_RUN = 4, 8  # rows
_CHANCE = 0.01  # how many stuck runs chance may give, over √n
_SURROUNDING = 50  # rows on each side, which show how often a reading repeats by chance
_COARSE = 0.3  # where so many do, a long run is a steady stretch
# A value is part of the signal if so many runs hold this share of the rows, or any hold half.
_USUAL_RUNS, _USUAL_VALUE = 4, 0.25
_RAYLEIGH = 3.5  # so is one whose runs keep to one phase: n times their squared mean resultant
_WINDOWS, _WINDOW_SHARE = (4, 16, 64, 256), 1 / 8  # rows on each side of a jump
_JUMP, _ABRUPT = 9.0, 0.65  # median absolute contrasts; and its share within a quarter window
_LOCAL_WINDOWS, _LOCAL_CLIP, _MEAN_OVER_MEDIAN = 24, 6, 1.2  # for the usual contrast nearby
_EXACT = 0.03  # a series with fewer steps than this has no noise
_BURST, _BURST_WINDOW, _WHITE = 10, 7, 1.2  # usual steps; rows; second over first differences
_STORMY, _ABOVE_AROUND = 0.8, 7  # this quantile of its steps is so many times that around it
_SETTLED_ROWS = 15  # on each side, whose medians must show half of a lasting jump
_BRIEF_SHARE, _BRIEF_ROWS = 0.05, (10, 100)
_RETURN = 0.35  # of a jump: an excursion ends at least so near the level that it left
_QUIET = 0.2  # of the usual step between rows
_COMMON = 0.15  # with more of the rows in excursions, they are states of the process


def stuck_runs(series: Series, X: Floats, y: Floats) -> Mask:
    """Mark runs of one value that are too long for chance, unless the signal often rests there."""
    sensor = series.timeline.sensor(X)
    starts = np.flatnonzero(np.append(True, (y[1:] != y[:-1]) | (np.diff(sensor) != 0)))
    lengths = np.diff(starts, append=len(y))
    long = np.flatnonzero(lengths >= _LEAST_STUCK)
    # The runs on each side give the chance of a repeat. Another long one must not vouch for it.
    rows = np.cumsum(np.append(0, np.where(lengths < _LONG_RUN, lengths, 2)))
    low, high = np.maximum(long - _SURROUNDING, 0), np.minimum(long + 1 + _SURROUNDING, len(starts))
    around = rows[high] - rows[low] - (rows[long + 1] - rows[long])
    rate = (around - (high - low - 1) + 1) / (around + 2)
    # The other values' runs, long or not, show a coarse reading too.
    value = np.unique(y[starts[long]], return_inverse=True)[1]
    share = np.bincount(value, lengths[long]) / len(y)
    coarse = (rate >= _COARSE) | (1 - len(starts) / len(y) - share[value] >= _COARSE)
    # A reading that repeats may be in a steady stretch, so only every other repeat counts.
    unlikely = ~coarse & (rate ** (lengths[long] / 2) * len(y) ** 0.5 < _CHANCE)

    usual = share > np.where(np.bincount(value) < _USUAL_RUNS, 0.5, _USUAL_VALUE)
    for cycle in series.cycles:
        turns = np.exp(2j * np.pi * cycle.phase(X[starts[long] + lengths[long] // 2]))
        resultant = np.hypot(np.bincount(value, turns.real), np.bincount(value, turns.imag))
        usual |= resultant**2 > np.maximum(_RAYLEIGH, np.bincount(value) / 4) * np.bincount(value)
    stuck = np.zeros(len(starts), dtype=bool)
    whole = lengths[long] == np.bincount(sensor)[sensor[starts[long]]]  # the sensor never moved
    stuck[long] = unlikely & ~usual[value] & ~whole
    return np.repeat(stuck, lengths)


def jumps(z: Floats, sensor: Indices, gaps: Floats) -> tuple[Indices, Floats]:
    """Return the rows before which z jumps, and by how much.

    A jump is a contrast between the means of the rows on its two sides that is far beyond the usual
    ones, and most of which is there within a quarter as many rows. `gaps` are in steps.
    """
    found, sizes, firsts = np.zeros(0, np.intp), np.zeros(0), np.flatnonzero(np.diff(sensor)) + 1
    sums, narrow = np.cumsum(np.append(0, z)), np.diff(z, prepend=z[0])
    exact = np.count_nonzero(narrow) < _EXACT * len(z)
    for window in _WINDOWS[: 1 if exact else None]:
        if window > max(_WINDOW_SHARE * len(z), min(_WINDOWS[0], len(z) // 3)):
            break
        means = (sums[window:] - sums[:-window]) / window
        contrast = np.pad(means[window:] - means[:-window], (window, window - 1))
        size, usual = np.abs(contrast), 1e-9 if exact else typical(contrast)
        at = np.flatnonzero(size > _JUMP * usual)
        if len(at):
            # A stormy stretch has larger contrasts than a calm one.
            local = uniform_filter1d(size.clip(0, _LOCAL_CLIP * usual), _LOCAL_WINDOWS * window)
            at = at[size[at] > _JUMP * local[at] / _MEAN_OVER_MEDIAN]
            at = at[size[at] == maximum_filter1d(size, window + 1)[at]]
            at = at[narrow[at] / contrast[at] > _ABRUPT]
            at = at[(_distance(at, firsts) >= window) & (_distance(at, found) > window)]
            across = [_JUMP * _usual_change(z, gap) if gap > window else 0 for gap in gaps[at]]
            at = at[size[at] > across]
        order = np.argsort(np.append(found, at))
        found, sizes = np.append(found, at)[order], np.append(sizes, contrast[at])[order]
        narrow = contrast
    return found, sizes


def _distance(rows: Indices, others: Indices) -> Floats:
    edges = np.r_[-np.inf, others, np.inf]
    after = np.searchsorted(edges, rows)
    return np.minimum(edges[after] - rows, rows - edges[after - 1])


def _usual_change(z: Floats, gap: float) -> float:
    lag = int(np.clip(gap, 1, len(z) // 4))
    some = np.linspace(0, len(z) - lag - 1, 500).astype(np.intp)
    return float(np.median(np.abs(z[some + lag] - z[some])))


def excursions(
    y: Floats, z: Floats, sensor: Indices, at: Indices, sizes: Floats
) -> tuple[Mask, Mask]:
    """Mark the rows of runs that are faults, and the jumps that are left as changes of level.

    A run between two opposite jumps is a fault if it is brief and ends where it began, or if it is
    far quieter than the rows around it. z is y without its seasons.
    """
    faults, lasting = np.zeros(len(y), dtype=bool), np.ones(len(at), dtype=bool)
    steps, counts = np.abs(np.diff(y)), np.bincount(sensor)
    usual = typical(steps)
    for index in np.flatnonzero((np.diff(sensor[at]) == 0) & (sizes[:-1] * sizes[1:] < 0)):
        begin, end = at[index : index + 2]
        brief = end - begin < _brief(counts[sensor[begin]])
        returns = abs(sizes[index] + sizes[index + 1]) < _RETURN * abs(sizes[index])
        around = np.r_[steps[max(begin - _SURROUNDING, 0) : begin], steps[end : end + _SURROUNDING]]
        quiet = np.median(steps[begin : max(end - 1, begin + 1)]) < _QUIET * min(
            usual, np.median(around)
        )
        if lasting[index] and ((brief and returns) or quiet):
            faults[begin:end], lasting[index : index + 2] = True, False
    if faults.mean() > _COMMON:
        return faults & False, lasting | True
    for index in np.flatnonzero(lasting):
        before, after = z[: at[index]][-_SETTLED_ROWS:], z[at[index] :][:_SETTLED_ROWS]
        lasting[index] = (np.median(after) - np.median(before)) / sizes[index] > 0.5
    return faults, lasting


def _brief(rows: int) -> float:
    return float(np.clip(_BRIEF_SHARE * rows, *_BRIEF_ROWS))


def bursts(z: Floats, sensor: Indices) -> Mask:
    """Mark brief runs of garbage: rows that differ wildly from each other, and in no order."""
    steps, counts = np.abs(np.diff(z, prepend=z[0])), np.bincount(sensor)
    bound, found = _BURST * typical(steps), np.zeros(len(z), dtype=bool)
    wild = maximum_filter1d(running_median(steps, _BURST_WINDOW) > bound, _BURST_WINDOW)
    for begin, end in np.flatnonzero(np.diff(wild, prepend=False, append=False)).reshape(-1, 2):
        run, low, high = z[begin:end], max(begin - _SURROUNDING, 0), end + _SURROUNDING
        if len(run) >= min(_brief(counts[sensor[begin]]) + _BURST_WINDOW, len(z) / 2):
            continue
        around = np.quantile(np.r_[steps[low:begin], steps[end:high]], _STORMY)
        first, second = (np.abs(np.diff(run, order)).sum() for order in (1, 2))
        white = len(run) < _BRIEF_ROWS[0] + _BURST_WINDOW or second > _WHITE * first
        if white and np.quantile(steps[begin:end], _STORMY) > _ABOVE_AROUND * around:
            sides = z[:begin][-_BURST_WINDOW:], z[end:][:_BURST_WINDOW]
            far = np.all([np.abs(run - np.median(side)) > bound for side in sides if len(side)], 0)
            # Fewer are spikes that happen to lie close together.
            found[begin:end] = far & (far.sum() >= _LEAST_STUCK)
    return found
