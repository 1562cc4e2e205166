"""Where a column of numbers lies, and where to put knots along it."""

from typing import NamedTuple

import numpy as np

from steadfit._linalg.backend import Floats

_GAP = 4  # a value this many times further out than the one before it is cut off from the bulk
_CENTRAL, _CENTRAL_WIDTH = (0.05, 0.95), 3  # these quantiles of a Gaussian are 3 deviations apart
_LINEAR_WITHIN = 2  # spreads from the middle; further out, distance grows as a logarithm
_SPARE_KNOTS = 1.5  # a column with up to this many times the segments gets a knot at each value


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
    low, high = np.quantile(bulk, _CENTRAL, method="inverted_cdf")
    if low == high:
        low, high = np.quantile(distinct[first : last + 1], _CENTRAL, method="inverted_cdf")
    spread = (high - low) / _CENTRAL_WIDTH
    t = (np.clip(distinct, distinct[first], distinct[last]) - (low + high) / 2) / spread
    tails = _LINEAR_WITHIN * np.sign(t) * np.log(np.maximum(np.abs(t) / _LINEAR_WITHIN, 1))
    steps = np.diff(np.clip(t, -_LINEAR_WITHIN, _LINEAR_WITHIN) + tails)
    outside = np.r_[:first, last : len(steps)]
    steps[outside] = np.minimum(np.diff(distinct)[outside], spread) / spread
    position = np.concatenate([[0], np.cumsum(steps)])
    chosen = np.arange(len(distinct))
    if len(distinct) > _SPARE_KNOTS * segments + 1:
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
    first = below[-1] + 1 if len(below) else 0
    return int(first), int(upper + above[0] if len(above) else count - 1)
