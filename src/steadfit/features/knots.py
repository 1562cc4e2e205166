"""Where a column of numbers lies, and where to put knots along it."""

from typing import NamedTuple

import numpy as np

from steadfit.linalg.backend import Floats

_GAP = 4  # a value this many times further out than the one before it is cut off from the bulk


class Axis(NamedTuple):
    """Knots, the distances between them in units of `spread`, and the ends of the bulk.

    Long tails and empty stretches count for less than their width, so that a wild cell or a
    placeholder is merely far from the other values and does not squeeze them together.
    """

    knots: Floats
    lengths: Floats
    spread: float
    low: float
    high: float


def axis(values: Floats, segments: int) -> Axis:
    """Lay about this many segments over values of which at least two differ."""
    distinct, counts = np.unique(values, return_counts=True)
    first, last = _bulk(distinct)
    bulk = values[(values >= distinct[first]) & (values <= distinct[last])]
    low, high = np.quantile(bulk, [0.05, 0.95], method="inverted_cdf")
    if low == high:
        low, high = np.quantile(distinct[first : last + 1], [0.05, 0.95], method="inverted_cdf")
    spread = (high - low) / 3
    t = (np.clip(distinct, distinct[first], distinct[last]) - (low + high) / 2) / spread
    steps = np.diff(np.clip(t, -2, 2) + 2 * np.sign(t) * np.log(np.maximum(np.abs(t) / 2, 1)))
    outside = np.r_[:first, last : len(steps)]
    steps[outside] = np.minimum(np.diff(distinct)[outside], spread) / spread
    position = np.concatenate([[0], np.cumsum(steps)])
    chosen = np.arange(len(distinct))
    if len(distinct) > 1.5 * segments + 1:
        # Knots follow rows, distinct values and distance in equal parts.
        share = np.cumsum(counts) / len(values) + chosen / len(chosen) + position / position[-1]
        marks = np.linspace(share[0], share[-1], segments + 1)[1:-1]
        ends = [0, max(first - 1, 0), first, last, min(last + 1, chosen[-1]), chosen[-1]]
        chosen = np.union1d(np.searchsorted(share, marks + 1e-9), ends)
    return Axis(distinct[chosen], np.diff(position[chosen]), spread, *distinct[[first, last]])


def _bulk(distinct: Floats) -> tuple[int, int]:
    """Return the positions of the first and last value that no huge gap parts from the middle."""
    count = len(distinct)
    if count < 4:
        return 0, count - 1
    lower, upper = count // 4, count - 1 - count // 4
    middle, inner = (distinct[lower] + distinct[upper]) / 2, distinct[upper] - distinct[lower]
    reach = np.abs(distinct - middle) + inner
    below = np.flatnonzero(reach[:lower] / _GAP > reach[1 : lower + 1])
    above = np.flatnonzero(reach[upper + 1 :] / _GAP > reach[upper:-1])
    return int(below[-1] + 1 if len(below) else 0), int(
        upper + above[0] if len(above) else count - 1
    )
