"""Φ(x): the piecewise-linear functions and indicators from which the terms are built."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from steadfit._linalg.backend import Array, Floats, Indices, Mask, like, namespace
from steadfit._linalg.threads import blocks, parallel_map

FARTHEST = 1e50  # the bound of a straight line, so that its powers stay finite
_KEYS = (  # in model files
    *("fill", "ramp_column", "knot", "width", "low", "high", "indicator_column", "level", "mean"),
    *("placeholder_column", "placeholder", "embedded_column", "frequency"),
)


@dataclass(frozen=True)
class Expansion:
    """Functions of one column each, less their `mean`: ramps of numbers, indicators, embeddings.

    A ramp is clip(x − knot, low, high) / width, with its column's `fill` for a missing x. An
    indicator is 1 where x is its `level`; the level NaN marks missing cells. A cell that holds a
    `placeholder` of its column is missing. An embedding of a category's level x is cos(ωx) for its
    `frequency` ω, and 0 for no known level: a random Fourier feature of "the levels are the same".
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
    placeholder_column: Indices = field(default_factory=lambda: np.zeros(0, np.intp))
    placeholder: Floats = field(default_factory=lambda: np.zeros(0))
    embedded_column: Indices = field(default_factory=lambda: np.zeros(0, np.intp))
    frequency: Floats = field(default_factory=lambda: np.zeros(0))

    def to_record(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _KEYS}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Expansion":
        return cls(*(record[key] for key in _KEYS))

    @property
    def column(self) -> Indices:
        """The column behind each function."""
        return np.concatenate([self.ramp_column, self.indicator_column, self.embedded_column])

    def only(self, kept: Mask) -> "Expansion":
        ramps, levels, waves = np.split(kept, np.cumsum([len(self.knot), len(self.level)]))
        names = "ramp_column", "knot", "width", "low", "high"
        changes = {name: getattr(self, name)[ramps] for name in names}
        changes |= {name: getattr(self, name)[levels] for name in ("indicator_column", "level")}
        changes |= {name: getattr(self, name)[waves] for name in ("embedded_column", "frequency")}
        return replace(self, mean=self.mean[kept], **changes)

    def blocks(self, X: Array, more: int = 0) -> list[slice]:
        """Return runs of rows whose expansion, and `more` numbers a row, fit the cache."""
        return blocks(X, len(self.mean) + more)

    def projected(self, X: Floats, projection: Floats) -> Floats:
        """Return Φ(X) · projection, without holding all of Φ."""
        return np.concatenate(parallel_map(lambda at: self(X[at]) @ projection, self.blocks(X)))

    def cells(self, X: Array) -> Array:
        """Return X with its placeholders as NaN."""
        return without_placeholders(X, self.placeholder_column, self.placeholder)

    def blank(self, X: Array) -> Array:
        """Mark the missing cells, and those of a category whose level has no indicator."""
        xp = namespace(X)
        X = self.cells(X)
        blank = xp.isnan(X)
        for column in np.setdiff1d(self.indicator_column, self.ramp_column).tolist():
            levels = self.level[self.indicator_column == column]
            blank[:, column] = ~xp.isin(X[:, column], like(levels, X))
            blank[:, column] &= ~(xp.isnan(X[:, column]) & bool(np.isnan(levels).any()))
        return blank

    def __call__(self, X: Array) -> Array:
        xp = namespace(X)
        X = self.cells(like(X, X, "float64"))
        values = xp.where(xp.isnan(X), like(self.fill, X), X)[:, self.ramp_column]
        values -= like(self.knot, X)
        xp.maximum(values, like(self.low, X), out=values)
        xp.minimum(values, like(self.high, X), out=values)
        values *= like(1 / self.width, X)
        if len(self.level):
            cells, level = X[:, self.indicator_column], like(self.level, X)
            matches = (cells == level) | (xp.isnan(cells) & xp.isnan(level))
            values = xp.concat([values, like(matches, X)], axis=1)
        if len(self.frequency):
            cells = X[:, self.embedded_column]
            waves = xp.where(cells >= 0, xp.cos((cells + 1) * like(self.frequency, X)), 0.0)
            values = xp.concat([values, waves], axis=1)
        values -= like(self.mean, X)
        return values


def without_placeholders(X: Array, columns: Indices, values: Floats) -> Array:
    """Return X with NaN for each of these values in its column."""
    xp = namespace(X)
    X = xp.asarray(X, copy=True) if len(values) else X
    for column, value in zip(columns.tolist(), values.tolist(), strict=True):
        X[:, column] = xp.where(X[:, column] == value, xp.nan, X[:, column])
    return X
