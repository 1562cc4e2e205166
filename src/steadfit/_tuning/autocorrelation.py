"""A test of what the model assumes of its residuals: that those of near rows are uncorrelated."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from steadfit._linalg.backend import Floats
from steadfit._tuning.screening import normal_scores

_WINDOWS = 1, 2, 4, 8, 16  # rows over which residuals may be correlated
_SIGNIFICANT, _NOTABLE = 4.5, 0.12  # a z-score, and a correlation
_PAIRED_COLUMNS = 25
_LEAST_VALUES = 10  # of a column; the additive term has a knot at each of so few


class Correlation(NamedTuple):
    """Of the residuals of rows that lie within about `reach` of each other in these coordinates."""

    coordinates: list[int]
    reach: float
    size: float


def strongest_correlation(coordinates: Floats, paired: int, residual: Floats) -> Correlation | None:
    """Look along each coordinate, and over each pair among the first `paired` of them."""
    count = len(residual)
    order = np.argsort(coordinates.T, axis=1, kind="stable")
    distinct = (np.diff(np.take_along_axis(coordinates.T, order, 1)) > 0).sum(axis=1) + 1
    subsets = [[int(index)] for index in np.flatnonzero(distinct >= _LEAST_VALUES)]
    if not subsets or count <= 2 * _WINDOWS[-1]:
        return None
    ranks, orders = np.argsort(order, axis=1), list(order[distinct >= _LEAST_VALUES])
    singles = [index for (index,) in subsets if index < paired]
    # The order over a pair winds up and down strips of about 2√n rows.
    for first, second in combinations(singles if len(singles) <= _PAIRED_COLUMNS else (), 2):
        strip = (ranks[first] / (2 * count**0.5)).astype(np.intp)
        orders.append(np.argsort(2 * count * strip + (1 - 2 * (strip % 2)) * ranks[second]))
        subsets.append([first, second])

    walks = normal_scores(residual)[np.array(orders)]
    sums, windows = np.cumsum(walks, axis=1), np.array(_WINDOWS)
    products = [(walks[:, :-w] * (sums[:, w:] - sums[:, :-w])).mean(axis=1) for w in _WINDOWS]
    sizes = np.transpose(products) / windows
    z = np.where(sizes > _NOTABLE, sizes * np.sqrt(windows * (count - windows)), 0)
    best, window = np.unravel_index(z.argmax(), z.shape)
    if z[best, window] < _SIGNIFICANT:
        return None
    points, lag = coordinates[orders[best]][:, subsets[best]], 2 * _WINDOWS[window]
    steps = np.linalg.norm(points[lag:] - points[:-lag], axis=1)
    reach = float(np.median(steps[steps > 0]))
    return Correlation(subsets[best], reach, float(sizes[best, window]))
