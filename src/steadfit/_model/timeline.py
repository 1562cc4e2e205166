"""Which column of a table is its time, and which tell its sensors apart."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from steadfit._linalg.backend import Floats, Indices, Mask

Places = NDArray[np.complex128]
"""sensor + i · time. NumPy sorts and searches such numbers by sensor first, and then by time."""

_FARTHEST = 1e50
_HORIZON, _LEAST_HORIZON = 0.03, 12  # of the span, and in steps
_MOST_HORIZON = 0.15


@dataclass(frozen=True)
class Timeline:
    """`origin`, the usual `step` and the `span` of the bulk of the times are in their units."""

    column: int
    origin: float
    step: float
    span: float
    regular: bool
    """Whether the times lie whole steps apart."""
    sensor_columns: Indices = field(default_factory=lambda: np.zeros(0, np.intp))
    sensors: Floats = field(default_factory=lambda: np.zeros(1))
    """The `sensor_keys` that were seen, in rising order."""
    amplitudes: Floats = field(default_factory=lambda: np.ones(1))
    """The size of each sensor's own terms."""

    @property
    def horizon(self) -> float:
        """How far ahead forecasts are tested."""
        return min(max(_HORIZON * self.span, _LEAST_HORIZON * self.step), _MOST_HORIZON * self.span)

    def has_covariates(self, X: Floats) -> bool:
        return bool(X.shape[1] > 1 + len(self.sensor_columns))

    def time(self, X: Floats) -> Floats:
        """Return the time since the origin, or NaN."""
        return X[:, self.column].clip(-_FARTHEST, _FARTHEST) - self.origin

    def sensor(self, X: Floats) -> Indices:
        """Return each row's position among the sensors, or −1 for one that was never seen."""
        if not len(self.sensor_columns):
            return np.zeros(len(X), np.intp)
        keys = sensor_keys(X[:, self.sensor_columns])
        position = np.searchsorted(self.sensors, keys).clip(0, len(self.sensors) - 1)
        return np.where(self.sensors[position] == keys, position, -1)

    def known(self, X: Floats) -> Mask:
        """Mark the rows that have a time and a sensor that was seen."""
        return ~np.isnan(X[:, self.column]) & (self.sensor(X) >= 0)

    def places(self, X: Floats) -> Places:
        return self.sensor(X) + 1j * np.nan_to_num(self.time(X))

    def order(self, X: Floats) -> Indices:
        """Return the known rows, by sensor and then by time."""
        known = np.flatnonzero(self.known(X))
        order = known[np.argsort(X[known, self.column], kind="stable")]
        return order[np.argsort(self.sensor(X)[order], kind="stable")]


def between(known: Places, places: Places) -> tuple[Indices, Indices, Floats]:
    """Return the known places of the same sensor on each side, and the share of the way between."""
    after = np.searchsorted(known, places).clip(1, len(known) - 1)
    before = np.where(known[after - 1].real == places.real, after - 1, after)
    after = np.where(known[after].real == places.real, after, before)
    width = (known[after] - known[before]).imag
    return before, after, (places - known[before]).imag.clip(0, width) / np.maximum(width, 1e-300)


def sensor_keys(cells: Floats) -> Floats:
    """Return one number for each combination of labels. Powers of π keep whole ones apart."""
    keys = np.zeros(len(cells))
    for labels in cells.T:
        keys = keys * np.pi + np.nan_to_num(labels, nan=-np.e)
    return keys
