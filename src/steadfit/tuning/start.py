"""A first guess at which rows to trust, from each row's nearest neighbours."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from steadfit.linalg.backend import Floats, Indices
from steadfit.linalg.distance import negative_squared_distances
from steadfit.linalg.quantiles import tied_safe_deviation, typical_size
from steadfit.linalg.threads import blocks

Mask = NDArray[np.bool_]

_NEIGHBOURS = 8
_OUTVOTED = 0.15  # the share of wrong rows that so few neighbours reliably outvote
_LASTING = 0.05  # a level that holds for this share of the rows is signal, wherever it lies


class Start(NamedTuple):
    trusted: Mask
    level: Floats
    """The median of each row's neighbours."""
    noise: float
    radius: float
    """A distance within which a row typically has 2√n neighbours."""


def first_guess(coordinates: Floats, y: Floats) -> Start:
    """Trust the rows that agree with their neighbours and are not on an island."""
    count = len(y)
    neighbours = _nearest(coordinates, np.arange(count), _NEIGHBOURS)
    mainland = ~_islands(coordinates, y, neighbours)
    if not mainland.all():
        neighbours = _nearest(coordinates, np.flatnonzero(mainland), _NEIGHBOURS)
    level, scatter = _median_and_scatter(y[neighbours])
    noise = tied_safe_deviation(y - level)
    agree = mainland & (np.abs(y - level) <= 3 * noise)
    wrong = 1 - agree.mean()
    if wrong > _OUTVOTED and agree.any():
        jury = min(int(_NEIGHBOURS * (wrong / _OUTVOTED) ** 2), 3 * _NEIGHBOURS, count // 8)
        level, scatter = _median_and_scatter(y[_nearest(coordinates, np.flatnonzero(agree), jury)])
    # Neighbours that scatter widely mean a steep curve, on which a row may lie further from them.
    trusted = mainland & (np.abs(y - level) <= np.maximum(3 * noise, 4.5 * scatter))
    squares = -negative_squared_distances(coordinates[:200], coordinates)
    rank = min(int(2 * count**0.5), count - 1)
    radius = np.median(np.partition(squares, rank, axis=1)[:, rank]) + 1 / count
    return Start(trusted if trusted.any() else mainland, level, noise, float(radius**0.5))


def _median_and_scatter(values: Floats) -> tuple[Floats, Floats]:
    median = np.median(values, axis=-1, keepdims=True)
    return median[..., 0], np.median(np.abs(values - median), axis=-1)


def _nearest(coordinates: Floats, among: Indices, count: int) -> Indices:
    count = max(min(count, len(among) - 1), 1)
    rows, found = np.arange(len(coordinates)), []
    for run in blocks(coordinates, len(among)):
        # Equal distances are settled by position, not by rounding.
        squares = 1e-10 * among - negative_squared_distances(coordinates[run], coordinates[among])
        squares[rows[run, None] == among] = np.inf
        found.append(np.argpartition(squares, count - 1, axis=1)[:, :count])
    return among[np.concatenate(found)]


def _islands(coordinates: Floats, y: Floats, neighbours: Indices) -> Mask:
    """Mark small groups of like rows that stand off from the rows around them by a cliff.

    This tells a stuck sensor, which jumps, from a narrow peak, which climbs.
    """
    count = len(y)
    steps = np.abs(y[:, None] - y[neighbours])
    usual = typical_size(steps.ravel(), np.ones(steps.size), 0.25)
    linked = steps <= 4 * usual
    links = coo_array((linked[linked], (np.nonzero(linked)[0], neighbours[linked])), (count, count))
    _, group = connected_components(links, directed=False)
    sizes = np.bincount(group)
    island, large = np.zeros(count, dtype=bool), coordinates[sizes[group] >= _LASTING * count]
    if not len(large):
        return island
    outside = (coordinates < large.min(axis=0)) | (coordinates > large.max(axis=0))
    for label in np.flatnonzero((sizes >= 3) & (sizes < _LASTING * count)):
        members = group == label
        shore = np.union1d(neighbours[members], np.flatnonzero(members[neighbours].any(axis=1)))
        shore = shore[~members[shore]]
        # At the edge of the data nothing contradicts a group: it may be a regime of its own.
        if len(shore) and outside[members].mean(axis=0).max(initial=0) <= 0.5:
            (inner, roughness), (outer, slope) = map(_median_and_scatter, (y[members], y[shore]))
            island[members] = abs(inner - outer) > 8 * max(roughness, slope)
    return island
