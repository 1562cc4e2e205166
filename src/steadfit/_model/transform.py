"""The target in working units: centred, of spread about 1, and perhaps with its skew taken out."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from steadfit._linalg.backend import Array, Floats, namespace

_LARGEST = 1e300
_WIDEST_RATIO = 1e10  # to the median; beyond it, 1 + c·u would lose its digits


@dataclass(frozen=True)
class TargetTransform:
    """With u = (y − centre) / unit: log(1 + c·u) / c for u in [low, high], straight beyond.

    c is the curvature, and with c = 0 it is u itself. It is one-to-one on the whole line, so wrong
    values of either sign need no special treatment and predictions do not explode.
    """

    centre: float
    unit: float
    curvature: float = 0.0
    low: float = -1.0
    high: float = 1.0

    @classmethod
    def logarithmic(cls, y: Floats) -> Self | None:
        """Return log|y| over the targets of the median's sign, with a spread of 1, if they vary."""
        sign = np.sign(np.median(y)) if len(y) else 0
        sizes = np.abs(y[np.sign(y) == sign])
        if not sign or len(sizes) < 2 or not np.ptp(sizes):
            return None
        middle = float(np.median(sizes))
        sizes = sizes.clip(middle / _WIDEST_RATIO, min(middle * _WIDEST_RATIO, _LARGEST))
        spread, ends = float(np.log(sizes).std()), np.array([sizes.min(), sizes.max()])
        low, high = sorted(sign * (ends / middle - 1) / spread)
        return (
            cls(sign * middle, middle * spread, sign * spread, low, high)
            if low < 0 < high
            else None
        )

    def curved(self, log_ratio: float) -> Self:
        """Return the transform whose derivative falls by exp(log_ratio) more from low to high."""
        if abs(log_ratio) < 1e-9:
            return self
        ratio = (1 + self.curvature * self.high) / (1 + self.curvature * self.low)
        ratio *= math.exp(log_ratio)
        return replace(self, curvature=(ratio - 1) / (self.high - ratio * self.low))

    def straight(self, z: Floats) -> Floats:
        """Return working values in the user's units, as if there were no curvature."""
        return self.centre + self.unit * z

    def followed_by(self, other: "TargetTransform") -> Self:
        """Return y ↦ other(straight(self(y))), for another transform that has no curvature."""
        ratio = other.unit / self.unit
        centre = float(self.inverse(self.standardise(np.array(other.centre))))
        shift = float(self.standardise(np.array(centre)))
        factor = ratio * (1 + self.curvature * shift)
        low, high = (self.low - shift) / factor, (self.high - shift) / factor
        return type(self)(centre, self.unit * factor, self.curvature * ratio, low, high)

    def standardise(self, y: Array) -> Array:
        with np.errstate(over="ignore"):
            return namespace(y).clip((y - self.centre) / self.unit, -_LARGEST, _LARGEST)

    def derivative(self, y: Array) -> Array:
        """Return the derivative in u."""
        return 1 / (
            1 + self.curvature * namespace(y).clip(self.standardise(y), self.low, self.high)
        )

    def __call__(self, y: Array) -> Array:
        u = self.standardise(y)
        if not self.curvature:
            return u
        xp = namespace(u)
        inside = xp.clip(u, self.low, self.high)
        return xp.log1p(self.curvature * inside) / self.curvature + (u - inside) / (
            1 + self.curvature * inside
        )

    def inverse(self, z: Array) -> Array:
        if self.curvature:
            xp = namespace(z)
            ends = (
                math.log1p(self.curvature * end) / self.curvature for end in (self.low, self.high)
            )
            inside = xp.clip(z, *ends)
            growth = xp.expm1(self.curvature * inside)
            z = growth / self.curvature + (z - inside) * (1 + growth)
        return self.centre + self.unit * z

    @property
    def log_shift(self) -> float | None:
        """The s for which this is log|y − s| in other units, or None if it is straight."""
        return self.centre - self.unit / self.curvature if self.curvature else None
