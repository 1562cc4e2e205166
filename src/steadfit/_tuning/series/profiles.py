"""Rough, robust estimates of a series' parts, from which the searches start."""

import numpy as np
from scipy.ndimage import median_filter

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Array, Floats
from steadfit._linalg.quantiles import group_medians, typical_size
from steadfit._model.calendar import Cycle
from steadfit._model.layout import Role, lay_out
from steadfit._model.timeline import Timeline

WINDOW = 9
"""Rows in a running median."""

_SPIKE = 4  # upper quintiles of the distance from that median
_BIN_ROWS, _LEAST_BINS, _SCATTERED_BINS = 5, 12, 48
_MOST_BINS, _PROFILE_ROWS = 2016, 100_000
_FITTED_ROWS, _SEGMENTS, _MOST_SEGMENTS, _ROWS_PER_SEGMENT = 4000, 200, 8, 15
_REWEIGHTINGS, _CAUCHY_SCALE, _RIDGE = 4, 3.5, 0.1  # the scale is in median absolute residuals
_SAMPLED_SIZES = 20_000


def winsorised(y: Floats) -> Floats:
    """Return y in units of its bulk's width, and no more than one such width beyond the bulk."""
    low, middle, high = np.quantile(
        y[:: len(y) // _SAMPLED_SIZES + 1].clip(-1e300, 1e300), [0.08, 0.5, 0.92]
    )
    width = high - low or typical(y - middle) or 1.0
    return (y.clip(low - width, high + width) - middle) / width


def typical(values: Floats, level: float = 0.5) -> float:
    """Return a quantile of the magnitudes that are not zero, from a sample of them."""
    if len(values) > _SAMPLED_SIZES:
        values = values[np.random.default_rng(0).integers(len(values), size=_SAMPLED_SIZES)]
    return typical_size(values, np.ones(len(values)), level)


def running_median(values: Floats, rows: int) -> Floats:
    return median_filter(values, min(rows, len(values) - 1) | 1, mode="mirror")


def profile_bins(timeline: Timeline, cycle: Cycle, rows: int) -> int:
    steps = max(round(cycle.length / timeline.step), 2 if timeline.regular else _SCATTERED_BINS)
    # With few cycles, fine bins would take in the short memory too.
    cycles = timeline.span / cycle.length * len(timeline.sensors)
    most = min(rows // _BIN_ROWS, _LEAST_BINS * cycles**2, _MOST_BINS)
    return min(steps, max(int(most), _LEAST_BINS))


def profile(timeline: Timeline, cycle: Cycle, X: Floats, y: Floats) -> Floats:
    """Return a season at ordered rows: by phase, the median of y less its running mean."""
    bins = profile_bins(timeline, cycle, len(y))
    per_cycle = len(y) / len(timeline.sensors) * cycle.length / timeline.span
    local = running_median(y, WINDOW)
    bound = _SPIKE * typical(y - local, 0.8)
    window = round(per_cycle if timeline.regular else max(per_cycle, _SCATTERED_BINS))
    detrended = y - _running_mean(y.clip(local - bound, local + bound), window)
    phase = cycle.phase(X)
    some: Array = slice(None)
    if len(y) > _PROFILE_ROWS:
        some = np.random.default_rng(0).integers(len(y), size=_PROFILE_ROWS)
    # The bins are centred on the first row's phase, as regular times then all are.
    position = (phase - phase[0] + 0.5 / bins) % 1 * bins
    groups = position[some].astype(np.intp)
    filled, medians = group_medians(groups, detrended[some])
    centres = np.bincount(groups, position[some])[filled] / np.bincount(groups)[filled]
    medians -= medians.mean()
    around = np.r_[centres[-1] - bins, centres, centres[0] + bins]
    return np.interp(position, around, np.pad(medians, 1, "wrap"))


def _running_mean(y: Floats, rows: int) -> Floats:
    """The window stays whole at the ends, and so holds a whole cycle."""
    rows = int(np.clip(rows, 1, len(y)))
    sums = np.cumsum(np.append(0, y))
    return np.pad((sums[rows:] - sums[:-rows]) / rows, ((rows - 1) // 2, rows // 2), "edge")


class AdditiveFit:
    """A robust ridge regression on a few ramps of each number, and on each level."""

    def __init__(self, rows: Block, columns: tuple[Column, ...]) -> None:
        """The rows are in random order."""
        rows = rows.take(slice(_FITTED_ROWS))
        most = min(_SEGMENTS, len(rows.y) // _ROWS_PER_SEGMENT) // len(columns)
        self.layout = lay_out(rows.x, columns, int(np.clip(most, 1, _MOST_SEGMENTS)))
        basis = self.layout.expansion(rows.x) * (self.layout.role != Role.BEYOND)
        basis, weight = np.column_stack([basis, np.full(len(basis), 100.0)]), np.ones(len(basis))
        for _ in range(_REWEIGHTINGS):
            gram = basis.T * weight @ basis + _RIDGE * np.eye(basis.shape[1])
            coef = np.linalg.solve(gram, weight * rows.y @ basis)
            residual = rows.y - basis @ coef
            weight = 1 / (1 + (residual / (_CAUCHY_SCALE * typical(residual) + 1e-300)) ** 2)
        self.coef, self.intercept = coef[:-1], 100 * coef[-1]

    def __call__(self, X: Floats, without: int | None = None) -> Floats:
        """Return the fit, or that without one column's effect."""
        kept = (self.layout.expansion.column != without) & (self.coef != 0)
        expansion = self.layout.expansion.only(kept)
        parts = [expansion(X[run]) @ self.coef[kept] for run in expansion.blocks(X)]
        return np.concatenate(parts) + self.intercept
