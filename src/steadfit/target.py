"""The target in working units: centred, of spread about 1, and perhaps with its skew taken out."""

import math
from dataclasses import dataclass

import numpy as np

from steadfit.linalg.backend import Array, namespace

_LARGEST = 1e300


@dataclass(frozen=True)
class TargetMap:
    """With u = (y − centre) / unit: log(1 + bend·u) / bend for u in [low, high], straight beyond.

    It is one-to-one on the whole line, so wrong values of either sign need no special treatment
    and predictions do not explode.
    """

    centre: float
    unit: float
    bend: float = 0.0
    low: float = -1.0
    high: float = 1.0

    def standardise(self, y: Array) -> Array:
        with np.errstate(over="ignore"):
            return namespace(y).clip((y - self.centre) / self.unit, -_LARGEST, _LARGEST)

    def slope(self, y: Array) -> Array:
        """Return the derivative of the map in u."""
        return 1 / (1 + self.bend * namespace(y).clip(self.standardise(y), self.low, self.high))

    def __call__(self, y: Array) -> Array:
        u = self.standardise(y)
        if not self.bend:
            return u
        xp = namespace(u)
        inside = xp.clip(u, self.low, self.high)
        return xp.log1p(self.bend * inside) / self.bend + (u - inside) / (1 + self.bend * inside)

    def inverse(self, z: Array) -> Array:
        if self.bend:
            xp = namespace(z)
            ends = (math.log1p(self.bend * end) / self.bend for end in (self.low, self.high))
            inside = xp.clip(z, *ends)
            growth = xp.expm1(self.bend * inside)
            z = growth / self.bend + (z - inside) * (1 + growth)
        return self.centre + self.unit * z
