"""Abrupt changes in an ordered series: stuck runs, brief excursions and lasting changes of level."""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from steadfit._linalg.backend import Floats, Indices, Mask
from steadfit._tuning.series.profiles import typical

_LEAST_STUCK, _CHANCE = 4, 0.01  # rows, and how many such runs chance may give in a whole series
_SURROUNDING = 50  # rows on each side, which show how often a reading repeats by chance
_COARSE = 0.3  # where so many do, a long run is a steady stretch
_USUAL_VALUE = 0.25  # a value whose runs hold this share of the rows is part of the signal
_WINDOWS, _WINDOW_SHARE = (4, 16, 64, 256), 1 / 8  # rows on each side of a jump
_JUMP, _ABRUPT = 9.0, 0.65  # median absolute contrasts; and its share within a quarter window
_BRIEF_SHARE, _BRIEF_ROWS = 0.05, (10, 100)
_RETURN = 0.35  # of a jump: an excursion ends at least so near the level that it left
_QUIET = 0.2  # of the usual step between rows
_COMMON = 0.15  # with more of the rows in excursions, they are states of the process


def stuck_runs(y: Floats, first: Mask) -> Mask:
    """Mark runs of one value that are too long for chance. `first` marks where a sensor starts."""
    repeats = ~first & (y == np.roll(y, 1))
    starts = np.flatnonzero(~repeats)
    lengths = np.diff(starts, append=len(y))
    long = np.flatnonzero(lengths >= _LEAST_STUCK)
    begin, length = starts[long], lengths[long]
    # Other long runs would vouch for this one, so they count as a single repeat.
    counted = repeats & ~np.roll(repeats & np.roll(repeats, 1), 1)
    sums = np.cumsum(np.append(0, counted))
    low, high = (
        np.maximum(begin - _SURROUNDING, 0),
        np.minimum(begin + length + _SURROUNDING, len(y)),
    )
    rows = np.cumsum(np.append(0, counted | ~repeats))
    around = sums[begin] - sums[low] + sums[high] - sums[begin + length]
    rate = (around + 1) / (rows[begin] - rows[low] + rows[high] - rows[begin + length] + 2)
    values, which = np.unique(y[begin], return_inverse=True)
    usual = np.bincount(which, length, len(values))[which] > _USUAL_VALUE * len(y)
    stuck = np.zeros(len(starts), dtype=bool)
    # A reading that repeats is in a steady stretch, and more likely to do so again.
    stuck[long] = (
        (rate < _COARSE) & ~usual & (rate ** (length / 2) * len(y) < _CHANCE * len(y) ** 0.5)
    )
    return np.repeat(stuck, lengths)


def jumps(z: Floats, first: Mask, gaps: Floats) -> tuple[Indices, Floats]:
    """Return the rows before which z jumps, and by how much.

    A jump is a contrast between the means of the rows on its two sides that is far beyond the usual
    ones, and most of which is there within a quarter as many rows. `gaps` are in steps.
    """
    found, sizes = np.zeros(0, np.intp), np.zeros(0)
    sums, narrow = np.cumsum(np.append(0, z)), np.diff(z, prepend=z[0])
    for window in (each for each in _WINDOWS if each <= max(_WINDOW_SHARE * len(z), _WINDOWS[0])):
        if 2 * window >= len(z):
            break
        contrast = np.pad(np.diff(_lagged(sums, window), axis=0)[0] / window, (window, window - 1))
        size = np.abs(contrast)
        # A calm stretch has smaller contrasts than a stormy one.
        usual = typical(contrast)
        local = uniform_filter1d(np.minimum(size, 6 * usual), 24 * window, mode="mirror") / 1.2
        at = np.flatnonzero(
            (size > _JUMP * np.maximum(usual, local)) & (size == maximum_filter1d(size, window + 1))
        )
        at = at[narrow[at] / contrast[at] > _ABRUPT]
        at = at[_distance(at, np.flatnonzero(first)) >= window]
        at = at[_distance(at, found) > window]
        across = [_JUMP * _usual_change(z, gap) for gap in gaps[at]]
        at = at[(gaps[at] <= window) | (size[at] > across)]
        order = np.argsort(np.append(found, at))
        found, sizes = np.append(found, at)[order], np.append(sizes, contrast[at])[order]
        narrow = contrast
    return found, sizes


def _lagged(sums: Floats, window: int) -> Floats:
    """Return the sums of the windows before and after each row that has both."""
    windows = sums[window:] - sums[:-window]
    return np.stack([windows[:-window], windows[window:]])


def _distance(rows: Indices, others: Indices) -> Floats:
    edges = np.r_[-np.inf, others, np.inf]
    after = np.searchsorted(edges, rows)
    return np.minimum(edges[after] - rows, rows - edges[after - 1])


def _usual_change(z: Floats, gap: float) -> float:
    lag = int(np.clip(gap, 1, len(z) // 4))
    some = np.linspace(0, len(z) - lag - 1, 500).astype(np.intp)
    return float(np.median(np.abs(z[some + lag] - z[some])))


def excursions(y: Floats, sensor: Indices, at: Indices, sizes: Floats) -> tuple[Mask, Mask]:
    """Mark the rows of runs that are faults, and the jumps that are left as changes of level.

    A run between two jumps is a fault if it is brief and ends where it began, or if it is far
    quieter than the other rows.
    """
    faults, lasting = np.zeros(len(y), dtype=bool), np.ones(len(at), dtype=bool)
    steps, counts = np.abs(np.diff(y)), np.bincount(sensor)
    usual = typical(steps)
    for index in range(len(at) - 1):
        begin, end = at[index : index + 2]
        if (
            not lasting[index]
            or sensor[begin] != sensor[end]
            or sizes[index] * sizes[index + 1] > 0
        ):
            continue
        count = counts[sensor[begin]]
        brief = end - begin < np.clip(_BRIEF_SHARE * count, *_BRIEF_ROWS)
        returns = abs(sizes[index] + sizes[index + 1]) < _RETURN * abs(sizes[index])
        around = np.r_[steps[max(begin - _SURROUNDING, 0) : begin], steps[end : end + _SURROUNDING]]
        quiet = np.median(steps[begin : end - 1]) < _QUIET * min(usual, np.median(around))
        if (brief and returns) or quiet:
            faults[begin:end], lasting[index : index + 2] = True, False
    if faults.mean() > _COMMON:
        return faults & False, lasting | True
    return faults, lasting
