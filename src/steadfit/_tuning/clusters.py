"""Rejected rows that lie together, where wrong values would be scattered."""

from typing import NamedTuple

import numpy as np

from steadfit._linalg.backend import Floats, Indices, Mask
from steadfit._tuning.search import Search
from steadfit._tuning.start import components, nearest

_REJECTED = 0.2  # a row's weight, over the upper quartile of the weights
_CHANCE = 0.02  # of a cluster so large anywhere in the table
_CONFINED = 0.5  # a cluster is confined in a column if its range there holds under this share
# A cluster is abrupt if this share of its residuals exceed this part of their median and so many
# deviations, while those of a few rows beside it stay within so many.
_MOST, _OF_MEDIAN, _CLEAR = 0.85, 0.5, 5
_ROWS_BESIDE, _SHOULDER = 4, 1.5


class Cluster(NamedTuple):
    """Its box spans `low` to `high`, halfway to the next rows, in the columns `sides`."""

    rows: Indices
    sides: Indices
    low: Floats
    high: Floats
    abrupt: bool
    """Whether it jumps away from the fit, rather than climbs."""


def rejected_signs(search: Search) -> Floats:
    """Return the sign of the residual of each row that the fit all but ignores, and else 0."""
    weight = search.rows.weight / search.rows.count
    return np.sign(search.rows.misfit) * (weight < _REJECTED * np.quantile(weight, 0.75))


def clusters(search: Search) -> list[Cluster]:
    """Return those that do not overlap a larger one, the largest first."""
    rows, signs, found = search.rows, rejected_signs(search), []
    columns = np.unique(search.data.layout.expansion.column)
    deviation = np.sqrt(rows.variance(search.noise_offsets) + rows.fit_variance)
    X, misfit, taken = search.X[:, columns], rows.misfit, np.zeros(len(signs), dtype=bool)
    for members in _unlikely_sets(X, search.data.coordinates, signs):
        if taken[members].any():
            continue
        taken[members], sizes = True, np.abs(misfit[members])
        sides, low, high = _box(X, members)
        clear = sizes > np.maximum(_OF_MEDIAN * np.median(sizes), _CLEAR * deviation[members])
        beside = _beside(X[:, sides], members)
        shoulder = signs[members[0]] * np.median(misfit[beside] / deviation[beside])
        abrupt = len(sides) > 0 and clear.mean() > _MOST and shoulder < _SHOULDER
        found.append(Cluster(members, columns[sides], low, high, bool(abrupt)))
    return found


def _unlikely_sets(X: Floats, coordinates: Floats, signs: Floats) -> list[Indices]:
    """Rows that are rejected on the other side are passed over, so that they break no run."""
    found = []
    for sign in (-1, 1):
        seen = np.flatnonzero(signs != -sign)
        found += [seen[rows] for rows in _together(X[seen], coordinates[seen], signs[seen] == sign)]
    return sorted(found, key=len, reverse=True)


def _together(X: Floats, coordinates: Floats, members: Mask) -> list[Indices]:
    """Find runs of members along one column, and members whose nearest neighbours all are."""
    count, sizes = len(members), np.arange(members.sum() + 1)
    # The share is among the other rows, so that a run does not count against itself.
    log_chance = sizes * np.log((members.sum() - sizes + 1) / (count - sizes + 2))
    unlikely = log_chance < np.log(_CHANCE / (count + 1) / (X.shape[1] + 1))
    if not unlikely.any():
        return []
    least, orders = max(int(unlikely.argmax()), 2), np.argsort(X.T, 1, "stable")
    edges = np.diff(members[orders].astype(np.int8), prepend=0, append=0)
    runs = zip(*np.nonzero(edges > 0), np.nonzero(edges < 0)[1], strict=True)
    found = [orders[column, start:stop] for column, start, stop in runs if stop - start >= least]
    rows = np.flatnonzero(members)
    near = nearest(coordinates, np.arange(count), least - 1, rows)
    core = members[near].all(axis=1)
    label = components(np.repeat(rows[core], near.shape[1]), near[core].ravel(), count)
    return found + [np.flatnonzero(label == each) for each in np.unique(label[rows[core]])]


def _box(X: Floats, members: Indices) -> tuple[Indices, Floats, Floats]:
    low, high = X[members].min(axis=0), X[members].max(axis=0)
    within = (low <= X) & (high >= X)
    confined = (within.mean(axis=0) < _CONFINED) & np.isfinite(low)
    # The few rows of a category lie close in other columns by chance.
    if within[:, confined & (low == high)].all(axis=1).sum() == len(members):
        confined &= low == high
    sides = np.flatnonzero(confined)
    X, low, high = X[:, sides], low[sides], high[sides]
    before = np.where(low > X, X, -np.inf).max(axis=0)
    after = np.where(high < X, X, np.inf).min(axis=0)
    low, high = np.where(low < high, [(low + before) / 2, (high + after) / 2], [low, high])
    return sides, low, high


def _beside(X: Floats, members: Indices) -> Indices:
    """Return the other rows that lie nearest to the members' box, in units of its sides."""
    low, high = X[members].min(axis=0), X[members].max(axis=0)
    distance = (np.abs(X - X.clip(low, high)) / (high - low + 1e-200)).max(axis=1, initial=0)
    distance[members] = np.inf
    return np.argsort(distance, kind="stable")[:_ROWS_BESIDE]
