"""Tests of what the model assumes of its residuals: that they are independent of x."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from steadfit._linalg.backend import Floats, Indices
from steadfit._tuning.screening import normal_scores
from steadfit._tuning.start import components, nearest

_CHANCE = 0.02  # of a run so long anywhere in the table
_WINDOWS = 1, 2, 4, 8, 16  # rows over which residuals may be correlated
_SIGNIFICANT, _NOTABLE = 4.5, 0.12  # a z-score, and a correlation
_PAIRED_COLUMNS = 25
_LEAST_VALUES = 10  # of a column; the additive term has a knot at each of so few


class Correlation(NamedTuple):
    """Of the residuals of rows that lie within about `reach` of each other in these coordinates."""

    coordinates: list[int]
    reach: float
    size: float
    z: float


def clusters(X: Floats, coordinates: Floats, rejected: Floats) -> list[Indices]:
    """Return sets of rejected rows that lie closer together than chance allows, the largest first.

    `rejected` is the sign of such a row's residual, and 0 for the others. A set is a run along one
    column, or the rows whose nearest neighbours are all rejected with those neighbours.
    """
    count, found = len(rejected), []
    threshold, orders = np.log(_CHANCE / count / (X.shape[1] + 1)), np.argsort(X.T, 1, "stable")
    for members in (rejected < 0, rejected > 0):
        # The share is among the other rows, so that a run does not count against itself.
        sizes = np.arange(members.sum() + 1)
        unlikely = sizes * np.log((members.sum() - sizes + 1) / (count - sizes + 2)) < threshold
        if not unlikely.any():
            continue
        least = max(int(unlikely.argmax()), 2)
        edges = np.diff(members[orders].astype(np.int8), prepend=0, append=0)
        (columns, starts), stops = np.nonzero(edges > 0), np.nonzero(edges < 0)[1]
        for index in np.flatnonzero(stops - starts >= least):
            found.append(orders[columns[index], starts[index] : stops[index]])
        rows = np.flatnonzero(members)
        near = nearest(coordinates, np.arange(count), least - 1, rows)
        core = members[near].all(axis=1)
        label = components(np.repeat(rows[core], near.shape[1]), near[core].ravel(), count)
        found += [np.flatnonzero(label == each) for each in np.unique(label[rows[core]])]
    return sorted(found, key=len, reverse=True)


def strongest_correlation(coordinates: Floats, paired: int, residual: Floats) -> Correlation | None:
    """Look along each coordinate, and over each pair among the first `paired` of them."""
    count, scores = len(residual), normal_scores(residual)
    order = np.argsort(coordinates.T, axis=1, kind="stable")
    distinct = (np.diff(np.take_along_axis(coordinates.T, order, 1)) > 0).sum(axis=1) + 1
    subsets = [[int(index)] for index in np.flatnonzero(distinct >= _LEAST_VALUES)]
    if not subsets or count <= 2 * _WINDOWS[-1]:
        return None
    ranks, orders = np.argsort(order, axis=1), list(order[distinct >= _LEAST_VALUES])
    singles = [index for (index,) in subsets if index < paired]
    for first, second in combinations(singles if len(singles) <= _PAIRED_COLUMNS else (), 2):
        strip = (ranks[first] / (2 * count**0.5)).astype(np.intp)
        orders.append(np.argsort(2 * count * strip + (1 - 2 * (strip % 2)) * ranks[second]))
        subsets.append([first, second])

    walks = scores[np.array(orders)]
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
    return Correlation(subsets[best], reach, float(sizes[best, window]), float(z[best, window]))
