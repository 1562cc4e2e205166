"""The family of terms along time, which a Kalman filter solves in linear time.

Within a segment, and 0 between segments,

    k(x, x′) = s s′ Σⱼ aⱼ hⱼ(x) hⱼ(x′) exp(−cⱼ |t − t′|).

Each j is a state. A segment is a sensor's rows, a part of them, or all the rows; s is the sensor's
amplitude, and 0 for a row without a time or of a sensor that was never seen.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from steadfit._data.columns import Column
from steadfit._linalg.backend import Array, Floats, Indices
from steadfit._model.calendar import Cycle, duration
from steadfit._model.priors import Offsets, Prior, independent
from steadfit._model.terms.base import Derivatives, KernelTerm
from steadfit._model.timeline import Timeline

TIME, SEGMENT, AMPLITUDE = range(3)
"""The leading features."""

FADING = 0.15
"""The share of the span below which a range is short."""

_NEGLIGIBLE = 60.0  # exp(−x) beyond is as good as zero, and its powers would be slow subnormals


@dataclass(frozen=True)
class TemporalTerm(KernelTerm):
    """`size` is k(x, x) at amplitude 1. A `shared` term is the same for all the sensors."""

    variance_std: ClassVar[float]
    """The prior deviation of log `size`, for a kind that has no other parameter."""
    timeline: Timeline
    size: float
    shared: bool

    @property
    @abstractmethod
    def states(self) -> tuple[Floats, Floats]:
        """a, and c for each state or for all."""

    @property
    @abstractmethod
    def component(self) -> str:
        """The column of `components` that it goes to."""

    @abstractmethod
    def stationary(self, a: Floats, b: Floats) -> Floats:
        """Return k within a segment at amplitude 1, for features that broadcast."""

    def changes(self, a: Floats, b: Floats) -> Iterator[Floats]:
        """Yield the derivative of `stationary` in each parameter, in the order of the priors."""
        yield self.stationary(a, b)

    def priors(self) -> dict[str, Prior]:
        return {"variance": independent(1, self.variance_std)}

    def moved(self, offsets: Offsets) -> Self:
        return replace(self, size=self.size * np.exp(offsets["variance"]).item())

    @property
    def fades(self) -> bool:
        """Whether it forgets its past well within the span, and is no trend."""
        reach = self.states[1].min() * self.timeline.span * FADING
        return bool(reach > 1) and self.component != "trend"

    def loadings(self, features: Floats) -> Floats:
        """Return s · h, along a last axis that broadcasts with the states."""
        return features[AMPLITUDE, ..., None]

    def segments(self, X: Floats, sensor: Indices) -> Indices:
        return 0 * sensor if self.shared else sensor

    @staticmethod
    def columns_of(timeline: Timeline) -> Indices:
        return np.append(timeline.column, timeline.sensor_columns)

    @property
    def width(self) -> int:
        return 3

    @property
    def variance(self) -> float:
        return self.size

    def diagonal(self, features: Array) -> Array:
        return self.size * features[:, AMPLITUDE] ** 2

    def features(self, X: Array, expanded: Array = None) -> Array:
        """`expanded` is not needed. Transposed, each feature is contiguous."""
        time, sensor = self.timeline.time(X), self.timeline.sensor(X)
        amplitude = 1.0 if self.shared else self.timeline.amplitudes[sensor] * (sensor >= 0)
        found, missing = np.empty((self.width, len(X))), np.isnan(time)
        found[TIME], found[SEGMENT] = np.where(missing, 0, time), self.segments(X, sensor)
        found[AMPLITUDE] = amplitude * ~missing
        return found.T

    def covariance(self, a: Floats, b: Floats) -> Floats:
        """Return k for features along the first axis, whose other axes broadcast."""
        return _scaled(self.stationary(a, b), _factor(a, b))

    def against(self, points: Array) -> Callable[..., Array]:
        return partial(_against, self, np.ascontiguousarray(points.T))

    def derivatives(
        self, X: Floats, expanded: Floats, dual: Floats, inverse: Floats
    ) -> Derivatives:
        features = self.features(X).T
        a, b = features[:, :, None], features[:, None]
        factor, traces, effects = _factor(a, b), [], []
        for change in self.changes(a, b):
            change = _scaled(change, factor)
            traces.append(np.vdot(inverse, change))
            effects.append(change @ dual)
        return (np.dot(effects, dual) - traces) / 2, np.transpose(effects)

    def length(self, columns: tuple[Column, ...], value: float) -> str | float:
        """Return a stretch of time as a summary gives it."""
        return duration(value) if columns[self.timeline.column].kind == "date" else value

    def to_record(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        record = record | {"timeline": Timeline(**record["timeline"])}
        if "cycle" in record:
            record["cycle"] = Cycle(**record["cycle"])
        return cls(*(record[each.name] for each in fields(cls)))


def scaled_lag(a: Floats, b: Floats, rate: float) -> Floats:
    """Return −rate · |t − t′|."""
    lag = np.subtract(a[TIME], b[TIME])
    np.abs(lag, out=lag)
    lag *= -rate
    return np.maximum(lag, -_NEGLIGIBLE, out=lag)


def decays(term: TemporalTerm, a: Floats, b: Floats) -> Floats:
    """Return exp(−c |t − t′|) within a segment and else 0, with the rates along a last axis."""
    exponent = np.abs(a[TIME] - b[TIME])[..., None] * -term.states[1]
    # Not zero but subnormal, a product of many decays would slow the filter tenfold.
    alive = (a[SEGMENT] == b[SEGMENT])[..., None] & (exponent > -_NEGLIGIBLE)
    return np.exp(np.maximum(exponent, -_NEGLIGIBLE)) * alive


def _factor(a: Floats, b: Floats) -> Floats | None:
    """Return s s′ within a segment and 0 between them, or None if that is 1 throughout."""
    factor = None
    if (
        a.size
        and b.size
        and np.ptp([each(f[SEGMENT]) for f in (a, b) for each in (np.min, np.max)])
    ):
        factor = a[SEGMENT] == b[SEGMENT]
    if (a[AMPLITUDE] != 1).any() or (b[AMPLITUDE] != 1).any():
        factor = _scaled(a[AMPLITUDE] * b[AMPLITUDE], factor)
    return factor


def _scaled(values: Floats, factor: Floats | None) -> Floats:
    return values if factor is None else values * factor


def _against(
    term: TemporalTerm, points: Floats, rows: Floats, stop: int | None, out: Array
) -> Floats:
    return term.covariance(np.ascontiguousarray(rows.T)[:, :, None], points[:, None, :stop])
