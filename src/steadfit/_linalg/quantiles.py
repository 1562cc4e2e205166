"""Medians and other quantiles. A weight of 2 is the same as a repeated value."""

from typing import Any

import numpy as np

from steadfit._linalg.backend import Floats, Indices

_LOW_SHARE, _LOW_QUANTILE = 0.3, 0.385  # 30% of |N(0, 1)| lies below 0.385
_UNTIED_SHARE = 0.1


def quantile(values: Floats, level: Any, weight: Floats) -> Any:
    """Return inverted-CDF quantiles."""
    order = np.argsort(values)
    below = np.cumsum(weight[order])
    rank = np.searchsorted(below, np.asarray(level) * below[-1] * (1 - 1e-12))
    return values[order[rank]]


def typical_size(values: Floats, weight: Floats, level: float = 0.5) -> float:
    """Return a quantile of the magnitudes that are not zero, or 0 if all are."""
    some = values != 0
    return float(quantile(np.abs(values[some]), level, weight[some])) if some.any() else 0.0


def robust_deviation(residuals: Floats) -> float:
    """Return the Gaussian deviation that the smallest 30% of the residuals imply.

    Exact zeros are common among tied targets and say little of the other rows, so it is never
    below the smallest tenth of those others.
    """
    small = float(np.quantile(np.abs(residuals), _LOW_SHARE))
    untied = typical_size(residuals, np.ones(len(residuals)), _UNTIED_SHARE)
    return max(small / _LOW_QUANTILE, untied)


def group_medians(groups: Indices, values: Floats) -> tuple[Indices, Floats]:
    """Return the groups that have any value, and the median of each."""
    order = np.argsort(values)
    ranked = values[order[np.argsort(groups[order], kind="stable")]]
    counts = np.bincount(groups)
    filled = np.flatnonzero(counts)
    ends, counts = np.cumsum(counts)[filled], counts[filled]
    return filled, (ranked[ends - 1 - counts // 2] + ranked[ends - counts + counts // 2]) / 2
