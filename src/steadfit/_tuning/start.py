"""A high-breakdown start: a row is an inlier if it agrees with the median of its neighbours."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from steadfit._linalg.backend import Floats, Indices, Mask
from steadfit._linalg.distance import negative_squared_distances
from steadfit._linalg.neighbours import without_self
from steadfit._linalg.quantiles import robust_deviation, typical_size
from steadfit._linalg.threads import blocks, parallel_map
from steadfit._model.transform import TargetTransform
from steadfit._tuning.blocks import TuningRows

_NEIGHBOURS, _MOST_NEIGHBOURS = 8, 24
_OUTVOTED = 0.15  # the share of wrong rows that so few neighbours reliably outvote
AGREEMENT = 3  # deviations of the noise
_LOCAL_AGREEMENT = 4.5  # median absolute deviations of the neighbours: as many, on a steep curve
_PROBES = 200  # rows around which the correlation length is measured
# The median change of y, over that between unrelated rows, of correlated and uncorrelated pairs.
_CORRELATED, _UNCORRELATED = 0.5, 0.7
_LINK = 4  # lower quartiles of the steps between neighbours; a smaller step joins a cluster
_CLIFF, _LEAST_CLUSTER = 8, 3  # median absolute deviations, and rows, that make a stuck run
_ADJACENT = 16  # rows around a cluster, among which those of larger clusters judge it
_MINORITY = 0.3  # the share of the rows from which a cluster is the curve's own
_TREE_COORDINATES, _TREE_ROWS = 6, 300  # within which a k-d tree is quicker than a scan
_TIE_BREAK = 1e-10  # equal distances are settled by position, not by rounding


class Start(NamedTuple):
    """The rows taken as valid, a rough fit in the user's units, and the noise's variance."""

    inliers: Mask
    fitted: Floats
    transform: TargetTransform
    variance: float
    """In working units."""

    @classmethod
    def of(cls, y: Floats, inliers: Mask, fitted: Floats, noise: float, intercept: bool) -> "Start":
        """Standardise the inliers to a root mean square of 1. `noise` is a deviation."""
        centre = float(np.median(y[inliers])) if intercept else 0.0
        offsets = y[inliers] - centre
        unit = max(float(np.hypot.reduce(np.abs(offsets))) / len(offsets) ** 0.5, noise) or 1.0
        low, high = min(float(offsets.min()) / unit, -0.01), max(float(offsets.max()) / unit, 0.01)
        transform = TargetTransform(centre, unit, 0.0, low, high)
        return cls(inliers, fitted, transform, (noise / unit) ** 2)

    @classmethod
    def trusting(cls, y: Floats, fitted: Floats, intercept: bool) -> "Start":
        """Take every row as valid."""
        noise = float(np.hypot.reduce(np.abs(y - fitted))) / len(y) ** 0.5
        return cls.of(y, np.ones(len(y), dtype=bool), fitted, noise, intercept)


def robust_start(rows: TuningRows, intercept: bool) -> tuple[Start, float]:
    """Also return a distance over which the curve may change.

    Where most rows lie at a floor or a ceiling, the others are judged among themselves as well.
    """
    coordinates, y, inside = rows.coordinates, rows.y, rows.recording.inside(rows.y)

    def of_block(at: Indices) -> tuple[Mask, Floats, float, float]:
        inliers, median, deviation = _within(coordinates[at], y[at])
        if 1 < inside[at].sum() < len(at):
            others, _, spread = _within(coordinates[at][inside[at]], y[at][inside[at]])
            inliers[inside[at]] |= others
            deviation = max(deviation, spread)
        return inliers, median, deviation, _radius(coordinates[at], y[at])

    inliers, medians, *sizes = zip(*parallel_map(of_block, rows.large), strict=True)
    deviation, radius = (float(np.quantile(each, 0.5, method="lower")) for each in sizes)
    found = np.concatenate(inliers), np.concatenate(medians), deviation / 2**0.5
    return Start.of(y, *found, intercept), radius


def _within(coordinates: Floats, y: Floats) -> tuple[Mask, Floats, float]:
    count = len(y)
    neighbours = nearest(coordinates, np.arange(count), _NEIGHBOURS)
    connected = ~_isolated_clusters(coordinates, y, neighbours)
    if not connected.all():
        neighbours = nearest(coordinates, np.flatnonzero(connected), _NEIGHBOURS)
    median, mad = _median_and_mad(y[neighbours])
    deviation = robust_deviation(y - median)
    agree = connected & (np.abs(y - median) <= AGREEMENT * deviation)
    wrong = 1 - agree.mean()
    if wrong > _OUTVOTED and agree.any():
        more = int(_NEIGHBOURS * (wrong / _OUTVOTED) ** 2)
        more = min(more, _MOST_NEIGHBOURS, count // _NEIGHBOURS)
        median, mad = _median_and_mad(y[nearest(coordinates, np.flatnonzero(agree), more)])
    tolerance = np.maximum(AGREEMENT * deviation, _LOCAL_AGREEMENT * mad)
    inliers = connected & (np.abs(y - median) <= tolerance)
    return inliers if inliers.any() else connected, median, deviation


def _radius(coordinates: Floats, y: Floats) -> float:
    """Return the distance to the 2√n-th neighbour or, if shorter, the range of y's variogram."""
    count, probes = len(y), slice(-_PROBES, None)
    squares = -negative_squared_distances(coordinates[probes], coordinates)
    squares += _TIE_BREAK * np.arange(count)
    most = min(int(2 * count**0.5), count - 1)
    near = np.argsort(squares, axis=1)[:, : most + 1]
    changes = np.median(np.abs(y[probes, None] - y[near]), axis=0)
    sill = np.median(np.abs(y[probes] - np.roll(y[probes], 77)))  # the order is random
    beyond = np.flatnonzero(changes > _UNCORRELATED * sill)
    rank = beyond[0] if len(beyond) and changes[1:3].max(initial=0) < _CORRELATED * sill else most
    square = np.median(squares[np.arange(len(near)), near[:, rank]])
    return float(np.sqrt(square + count**-2.0))


def _median_and_mad(values: Floats) -> tuple[Floats, Floats]:
    median = np.median(values, axis=-1, keepdims=True)
    return median[..., 0], np.median(np.abs(values - median), axis=-1)


def nearest(
    coordinates: Floats, among: Indices, count: int, rows: Indices | None = None
) -> Indices:
    """Return the nearest others to each of some rows, or of all."""
    count = max(min(count, len(among) - 1), 1)
    rows, found = np.arange(len(coordinates)) if rows is None else rows, []
    if coordinates.shape[1] <= _TREE_COORDINATES and min(len(among), len(rows)) > _TREE_ROWS:
        tree = KDTree(np.column_stack([coordinates[among], np.sqrt(_TIE_BREAK * among)]))
        near = among[tree.query(np.pad(coordinates[rows], ((0, 0), (0, 1))), count + 1)[1]]
        return without_self(near, rows)
    for run in blocks(rows, len(among)):
        squares = -negative_squared_distances(coordinates[rows[run]], coordinates[among])
        squares += _TIE_BREAK * among
        squares[rows[run, None] == among] = np.inf
        found.append(np.argpartition(squares, count - 1, axis=1)[:, :count])
    return among[np.concatenate(found)]


def components(sources: Indices, targets: Indices, count: int) -> Indices:
    """Label the connected components of a graph."""
    links = coo_array((np.ones(len(sources)), (sources, targets)), (count, count))
    return connected_components(links, directed=False)[1]


def _isolated_clusters(coordinates: Floats, y: Floats, neighbours: Indices) -> Mask:
    """Mark small single-linkage clusters that stand off from the rows around them by a jump.

    This tells a stuck sensor, which jumps, from a narrow peak, which climbs.
    """
    count, steps = len(y), np.abs(y[:, None] - y[neighbours])
    linked = steps <= _LINK * typical_size(steps.ravel(), np.ones(steps.size), 0.25)
    cluster = components(np.nonzero(linked)[0], neighbours[linked], count)
    sizes = np.bincount(cluster)
    isolated = np.zeros(count, dtype=bool)
    for label in np.flatnonzero((sizes >= _LEAST_CLUSTER) & (sizes < _MINORITY * count)):
        members = cluster == label
        closeness = negative_squared_distances(coordinates[members][:_PROBES], coordinates)
        order = np.argsort(_TIE_BREAK * np.arange(count) - closeness.max(axis=0))
        adjacent = order[~members[order]][:_ADJACENT]
        around = adjacent[sizes[cluster[adjacent]] > sizes[label]][:_NEIGHBOURS]
        if len(around) < _NEIGHBOURS // 2:
            continue
        (inner, inner_mad), (outer, outer_mad) = map(_median_and_mad, (y[members], y[around]))
        isolated[members] = abs(inner - outer) > _CLIFF * max(inner_mad, outer_mad)
    return isolated & (isolated.mean() < 0.5)
