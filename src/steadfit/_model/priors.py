"""Gaussian priors on hyperparameters, which are held as offsets from their initial values."""

from typing import NamedTuple

import numpy as np

from steadfit._linalg.backend import Array, Floats, Indices

Offsets = dict[str, Floats]

SIMPLE_ROUNDS = 5
"""After this many rounds of tuning, it is known which columns matter."""


class Prior(NamedTuple):
    """N(0, precision⁻¹). The tuner leaves the parameters alone for its first `delay` rounds.

    With `labels`, the precision of each label's parameters is learned too (automatic relevance
    determination), so that they shrink to zero where the data do not ask for them.
    """

    precision: Floats
    labels: Array | None = None
    delay: float = 0


def independent(count: int, std: float) -> Prior:
    return Prior(np.eye(count) / std**2)


def exchangeable(count: int, std: float, common_std: float) -> Prior:
    """Parameters that differ by about `std`, and whose mean may move by `common_std`."""
    size = max(count, 1)
    return Prior((np.eye(count) - 1 / size) / std**2 + 1 / (size * common_std) ** 2)


def shrinking(std: Floats, labels: Array | None = None, delay: int = 0) -> Prior:
    return Prior(np.diag(1 / std**2), np.zeros(len(std)) if labels is None else labels, delay)


def membership(labels: Indices) -> Floats:
    """Return a 0/1 matrix with a column for each distinct label."""
    return (labels[:, None] == np.unique(labels)).astype(float)
