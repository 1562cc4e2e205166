"""What the kernel sees of a row: coordinates for its distance, and a basis for its linear part."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadfit.linalg.backend import Array, Floats, Indices, Mask, like, namespace
from steadfit.linalg.threads import blocks

FARTHEST = 1e50  # the bound of a straight line, so that its powers stay finite


@dataclass(frozen=True)
class Expansion:
    """Simple functions of one column each: ramps of numbers, then indicators of categories.

    A ramp is x − knot held within [low, high] and divided by width, with `fill` for a missing x.
    An indicator of the level NaN marks missing cells.
    """

    fill: Floats
    ramp_column: Indices
    knot: Floats
    width: Floats
    low: Floats
    high: Floats
    indicator_column: Indices
    level: Floats

    @property
    def column(self) -> Indices:
        """The column behind each function."""
        return np.concatenate([self.ramp_column, self.indicator_column])

    def only(self, kept: Mask) -> "Expansion":
        ramps, levels = np.split(kept, [len(self.knot)])
        shapes = (each[ramps] for each in (self.knot, self.width, self.low, self.high))
        knot, width, low, high = shapes
        marked, level = self.indicator_column[levels], self.level[levels]
        return Expansion(self.fill, self.ramp_column[ramps], knot, width, low, high, marked, level)

    def __call__(self, codes: Array) -> Array:
        xp = namespace(codes)
        codes = like(codes, codes, "float64")
        ramps = xp.where(xp.isnan(codes), like(self.fill, codes), codes)[:, self.ramp_column]
        ramps -= like(self.knot, codes)
        xp.maximum(ramps, like(self.low, codes), out=ramps)
        xp.minimum(ramps, like(self.high, codes), out=ramps)
        ramps *= like(1 / self.width, codes)
        if not len(self.level):
            return ramps
        cells, level = codes[:, self.indicator_column], like(self.level, codes)
        matches = (cells == level) | (xp.isnan(cells) & xp.isnan(level))
        return xp.concat([ramps, like(matches, codes)], axis=1)


@dataclass(frozen=True)
class FeatureMap:
    """With Φ the expansion less its mean: coordinates Φ @ projection and basis Φ · amplitude."""

    expansion: Expansion
    mean: Floats
    projection: Floats
    amplitude: Floats

    @cached_property
    def in_basis(self) -> Indices:
        return np.flatnonzero(self.amplitude)

    @cached_property
    def in_distance(self) -> Mask:
        """Which columns move the coordinates."""
        moving = self.expansion.column[self.projection.any(axis=1)]
        return np.isin(np.arange(len(self.expansion.fill)), moving)

    def blocks(self, codes: Array, more: int = 0) -> list[slice]:
        """Return one or more runs of rows that fit the cache, with `more` numbers a row."""
        return blocks(codes, len(self.mean) + more, 2**18) or [slice(0, 0)]

    def expand(self, codes: Array) -> Array:
        expanded = self.expansion(codes)
        expanded -= like(self.mean, expanded)
        return expanded

    def coordinates(self, expanded: Array) -> Array:
        return expanded @ like(self.projection, expanded)

    def basis(self, expanded: Array) -> Array:
        basis = expanded[:, self.in_basis]
        basis *= like(self.amplitude[self.in_basis], expanded)
        return basis

    def __call__(self, codes: Array) -> tuple[Array, Array]:
        expanded = self.expand(codes)
        return self.coordinates(expanded), self.basis(expanded)
