"""How the targets were written down: rounding, floors, limits, placeholders and repeats.

A density is unbounded at a tie, so tied values must not be taken as exact draws. One at a floor, a
ceiling or a detection limit has the probability of a half-line (Tobin, 1958). Any other has the
variance of its rounding besides that of the noise.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from steadfit._data.rows.base import Block
from steadfit._data.training import Limits
from steadfit._linalg.backend import Array, Floats, Mask, like, namespace

_TIE_SHARE, _TIE_ROWS = 0.05, 4  # a value that more rows than both of these share is a tie
_OTHER_ROWS = 3  # fewer that differ from the commonest value are exceptions to a constant
_TIED = 0.25  # ties that have a smaller share of the rows between them do no harm
_PILE = 2.0  # deviations of a Poisson count by which a floor's rows outnumber the next value's
_BELOW_ZERO = 0.05  # of the zeros: so few negative values do not disprove a floor there
_ON_GRID = 0.85  # the share of rows that shows a grid; wrong values need not lie on it
_GRID_VALUES = 4  # so many distinct values on it show a grid if they hold just most of the rows
_DIVISIBLE = 720_720  # by every count up to 16
_COARSE = 0.25  # of the deviations' upper quartile: with longer steps, a floor is one more value


def _none() -> Floats:
    return np.zeros(0)


@dataclass(frozen=True)
class Recording:
    """All in the user's units."""

    placeholders: Floats = field(default_factory=_none)
    below: Floats = field(default_factory=_none)
    """Values that stand for anything at or below them."""
    above: Floats = field(default_factory=_none)
    ties: Floats = field(default_factory=_none)
    step: float = 0.0
    """Of the grid that the ties lie on, if there is one."""
    floor: float = -np.inf
    ceiling: float = np.inf
    replicate_weight: float = 0.0
    """The weight of one reading if equal rows are replicates, or 0 if they are copies."""

    @classmethod
    def of(cls, rows: Block, limits: Limits, codes: Floats, cut: bool) -> Self:
        """Read it off distinct rows, which are without the placeholders in `codes`.

        With `cut`, ties at the floor and the ceiling stand for half-lines.
        """
        known = cls(codes, np.array(limits.below), np.array(limits.above))
        known = replace(known, replicate_weight=_replicate_weight(rows))
        exact = known.sides(rows.y) == 0
        values, which = np.unique(rows.y[exact].clip(-1e300, 1e300), return_inverse=True)
        counts = np.bincount(which, known.replicates(rows.weight)[exact]).astype(float)
        if counts.sum() - counts.max(initial=0) < _OTHER_ROWS:
            return known
        floor, ceiling = _floor(values, counts), 0 - _floor(-values[::-1], counts[::-1])
        step = _step(values, counts)
        tied = counts > max(_TIE_SHARE * counts.sum(), _TIE_ROWS)
        inside = rows.y[exact & (rows.y != floor) & (rows.y != ceiling)]
        reach = np.quantile(np.abs(inside - np.median(rows.y)), 0.75) if len(inside) else 0.0
        if cut and step < _COARSE * reach:
            low, high = tied & (values == floor), tied & (values == ceiling)
            below, above = np.append(known.below, values[low]), np.append(known.above, values[high])
            known, tied = replace(known, below=below, above=above), tied & ~low & ~high
        ties = values[tied & (counts[tied].sum() > _TIED * counts.sum())]
        return replace(known, ties=ties, step=step, floor=floor, ceiling=ceiling)

    @property
    def censored(self) -> bool:
        return bool(len(self.below) or len(self.above))

    def inside(self, y: Floats) -> Mask:
        """Mark the targets that lie at no floor, ceiling or limit."""
        return (y != self.floor) & (y != self.ceiling) & (self.sides(y) == 0)

    def sides(self, y: Array) -> Array:
        """Return −1 where the true value is at most y, 1 where it is at least y, and else 0."""
        return like(among(y, self.above), y, "float64") - like(among(y, self.below), y, "float64")

    def replicates(self, weight: Floats) -> Floats:
        """Return how many independent readings each distinct row stands for."""
        return weight / self.replicate_weight if self.replicate_weight else np.ones(len(weight))

    def rounded(self, y: Array) -> Array:
        if not (self.step and len(self.ties)):
            return y
        origin = float(self.ties[0])
        return origin + self.step * namespace(y).round((y - origin) / self.step)


def among(y: Array, values: Floats) -> Array:
    return namespace(y).any(y[:, None] == like(values, y), axis=1)


def _floor(values: Floats, counts: Floats) -> float:
    """Return a repeated zero with next to nothing below it, or a least value where rows pile up."""
    zeros = counts[values == 0].sum()
    if zeros > 1 and counts[values < 0].sum() <= _BELOW_ZERO * zeros < np.inf and values[-1] > 0:
        return 0.0
    piled = counts[0] - counts[1] > _PILE * (counts[0] + counts[1]) ** 0.5
    return float(values[0]) if piled else -np.inf


def _step(values: Floats, counts: Floats) -> float:
    """Return the usual gap between repeated values, or between any, if the rows lie on its grid."""
    origin = values[counts.argmax()]
    for gaps in np.diff(values[counts > 1]), np.diff(values):
        if len(gaps) and counts.max() > 1:
            step, others = float(np.quantile(gaps, 0.5, method="lower")), values != origin
            position = (values[others] - origin).clip(-1e9 * step, 1e9 * step) / step
            on_grid = np.abs(position - position.round()) < 1e-3
            share = np.average(on_grid, weights=counts[others])
            if share > _ON_GRID or (share > 0.5 and on_grid.sum() >= _GRID_VALUES):
                return step
    return 0.0


def _shared(keys: Array) -> Mask:
    _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[which] > 1


def _replicate_weight(rows: Block) -> float:
    """Equal rows are replicates if chance can explain them.

    It can if most of them have a value that other settings give too, and theirs or most settings
    gave several values.
    """
    # The unit is the weights' greatest common divisor, whatever their scale.
    parts = rows.weight / rows.weight.min() * _DIVISIBLE
    if np.ptp(parts) < 1 or parts.max() > 2**53 or not np.allclose(parts, parts.round(), 1e-10):
        return 0.0
    unit = float(rows.weight.min() * np.gcd.reduce(parts.round().astype(np.int64)) / _DIVISIBLE)
    settings = np.ascontiguousarray(np.nan_to_num(rows.x, nan=np.inf) + 0.0)
    varied = _shared(settings.view(f"V{settings.itemsize * settings.shape[1]}")[:, 0])
    by_chance = _shared(rows.y) & (varied | (varied.mean() > 0.5))
    return unit if np.average(by_chance, weights=rows.weight - unit) > 0.5 else 0.0
