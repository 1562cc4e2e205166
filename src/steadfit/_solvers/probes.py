"""Rows without a target, at which the smoother gives the variance of f where there are no data.

They lie in each gap and beyond each end, at 1, 2, 4, … steps from the nearest row. Some of those
places and of the rows' own are probed again, for the trend alone.
"""

from typing import NamedTuple

import numpy as np

from steadfit._linalg.backend import Floats, Indices, Mask
from steadfit._model.timeline import Timeline

GAP = 1.5
"""Steps between two rows from which there is a probe between them."""

_REACH = 1000  # spans beyond the ends
_TREND_PROBES, _TREND_SPACING = 400, 4  # in all, and the fewest places between two


class Probes(NamedTuple):
    rows: Indices
    """Where the rows lie among the probes."""
    trend_only: Mask


def with_probes(timeline: Timeline, X: Floats) -> tuple[Floats, Probes]:
    """Return ordered rows with the probes among them. Each has its nearest row's other cells."""
    time, sensor = timeline.time(X), timeline.sensor(X)
    gaps = np.where(np.diff(sensor) == 0, np.diff(time), np.inf) / timeline.step
    source, offset = [np.arange(len(X))], [np.zeros(len(X))]
    for side, beside in ((1, np.append(gaps, np.inf)), (-1, np.append(np.inf, gaps))):
        at, steps = np.flatnonzero(beside > GAP), 1.0
        # The middle of a gap is probed from the left.
        if side > 0:
            source.append(middles := at[beside[at] < np.inf])
            offset.append(beside[middles] / 2)
        while len(at) and steps < _REACH * timeline.span / timeline.step:
            source.append(at := at[beside[at] > 3 * steps])
            offset.append(np.full(len(at), side * steps))
            steps *= 2
    sources, offsets = np.concatenate(source), np.concatenate(offset)
    places = sensor[sources] + 1j * (time[sources] + offsets * timeline.step)
    order = np.argsort(places, kind="stable")
    spacing = max(len(order) // _TREND_PROBES, _TREND_SPACING)
    again = (np.arange(len(order)) % spacing == 0) | (np.abs(offsets[order]) >= spacing / 2)
    order = np.repeat(order, 1 + again)
    trend_only = np.append(False, np.diff(order) == 0)
    probed = X[sources[order]]
    probed[:, timeline.column] += offsets[order] * timeline.step
    return probed, Probes(np.flatnonzero((order < len(X)) & ~trend_only), trend_only)
