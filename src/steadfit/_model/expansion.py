"""Φ(x): the piecewise-linear functions and indicators from which the terms are built."""

from dataclasses import dataclass

import numpy as np

from steadfit._linalg.backend import Array, Floats, Indices, Mask, like, namespace
from steadfit._linalg.threads import blocks

FARTHEST = 1e50  # the bound of a straight line, so that its powers stay finite


@dataclass(frozen=True)
class Expansion:
    """Functions of one column each, less their `mean`: ramps of numbers, then indicators.

    A ramp is clip(x − knot, low, high) / width, with its column's `fill` for a missing x. An
    indicator is 1 where x is its `level`; the level NaN marks missing cells.
    """

    fill: Floats
    ramp_column: Indices
    knot: Floats
    width: Floats
    low: Floats
    high: Floats
    indicator_column: Indices
    level: Floats
    mean: Floats

    @property
    def column(self) -> Indices:
        """The column behind each function."""
        return np.concatenate([self.ramp_column, self.indicator_column])

    def only(self, kept: Mask) -> "Expansion":
        ramps, levels = np.split(kept, [len(self.knot)])
        knot, width, low, high = (v[ramps] for v in (self.knot, self.width, self.low, self.high))
        owner, marked = self.ramp_column[ramps], self.indicator_column[levels]
        level, mean = self.level[levels], self.mean[kept]
        return Expansion(self.fill, owner, knot, width, low, high, marked, level, mean)

    def blocks(self, X: Array, more: int = 0) -> list[slice]:
        """Return runs of rows whose expansion, and `more` numbers a row, fit the cache."""
        return blocks(X, len(self.mean) + more)

    def __call__(self, X: Array) -> Array:
        xp = namespace(X)
        X = like(X, X, "float64")
        values = xp.where(xp.isnan(X), like(self.fill, X), X)[:, self.ramp_column]
        values -= like(self.knot, X)
        xp.maximum(values, like(self.low, X), out=values)
        xp.minimum(values, like(self.high, X), out=values)
        values *= like(1 / self.width, X)
        if len(self.level):
            cells, level = X[:, self.indicator_column], like(self.level, X)
            matches = (cells == level) | (xp.isnan(cells) & xp.isnan(level))
            values = xp.concat([values, like(matches, X)], axis=1)
        values -= like(self.mean, X)
        return values
