"""A first guess at which rows to trust, from each row's nearest neighbours."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from steadfit.linalg.backend import Floats, Indices, Mask
from steadfit.linalg.distance import negative_squared_distances
from steadfit.linalg.quantiles import tied_safe_deviation, typical_size
from steadfit.linalg.threads import blocks, parallel_map

_NEIGHBOURS = 8
_OUTVOTED = 0.15  # the share of wrong rows that so few neighbours reliably outvote
_LASTING = 0.05  # a level that holds for this share of the rows is signal, wherever it lies


class Start(NamedTuple):
    trusted: Mask
    level: Floats
    """The median of each row's neighbours."""
    noise: float
    radius: float
    """A distance over which the curve can be expected to change."""


def first_guess(coordinates: Floats, y: Floats, groups: list[Indices]) -> Start:
    """Trust the rows that agree with their neighbours in their group and are not on an island."""
    found = parallel_map(lambda rows: _within(coordinates[rows], y[rows]), groups)
    trusted, level, noise, radius = zip(*found, strict=True)
    middle = [float(np.quantile(each, 0.5, method="lower")) for each in (noise, radius)]
    return Start(np.concatenate(trusted), np.concatenate(level), *middle)


def _within(coordinates: Floats, y: Floats) -> Start:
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
    trusted = trusted if trusted.any() else mainland
    return Start(trusted, level, noise, _radius(coordinates, y))


def _radius(coordinates: Floats, y: Floats) -> float:
    """Return the distance to the 2√n-th neighbour, or to where y has visibly lost its memory."""
    count, probes = len(y), slice(-200, None)
    squares = 1e-10 * np.arange(count) - negative_squared_distances(
        coordinates[probes], coordinates
    )
    most = min(int(2 * count**0.5), count - 1)
    nearest = np.argsort(squares, axis=1)[:, : most + 1]
    changes = np.median(np.abs(y[probes, None] - y[nearest]), axis=0)
    level = np.median(np.abs(y[probes] - np.roll(y[probes], 77)))
    forgotten = np.flatnonzero(changes > 0.7 * level)
    rank = forgotten[0] if len(forgotten) and changes[1:3].max(initial=0) < 0.5 * level else most
    return float(
        np.sqrt(np.median(squares[np.arange(len(nearest)), nearest[:, rank]]) + count**-2.0)
    )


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
