"""Laying an expansion over a sample of rows."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from steadfit.features.columns import Column
from steadfit.features.knots import axis
from steadfit.features.mapping import FARTHEST, Expansion
from steadfit.linalg.backend import Floats, Indices, Mask

_MOST_COORDINATES = 16  # of one categorical column


class Role(IntEnum):
    LINE = 0
    SEGMENT = 1
    BEYOND = 2
    """A half-line that carries on from the first or the last segment."""
    INDICATOR = 3


@dataclass(frozen=True)
class Layout:
    """An expansion with what each function is for, and each column's spread in its own units.

    `projection` gives coordinates in units of those spreads; `coordinate_column` says whose.
    """

    expansion: Expansion
    role: Indices
    projection: Floats
    coordinate_column: Indices
    spread: Floats

    @property
    def minor(self) -> Mask:
        """Which functions belong to a column that has no coordinate."""
        return ~np.isin(self.expansion.column, self.coordinate_column)

    def in_units(self, spread: Floats) -> "Layout":
        """Return the layout with each column's coordinates divided by a further spread."""
        projection = self.projection / spread[self.coordinate_column]
        return replace(self, projection=projection, spread=self.spread * spread)


def lay_out(
    codes: Floats, columns: tuple[Column, ...], segments: int, major: Mask | None = None
) -> Layout:
    """With no segments, numbers stay straight lines and missing ones take the median.

    A column that is not `major` gets no coordinate, and of its ramps only the line.
    """
    major = np.ones(len(columns), dtype=bool) if major is None else major
    ramps: list[tuple[float, ...]] = []  # column, role, knot, width, low, high, length
    indicators: list[tuple[int, float]] = []
    fill, spread = np.zeros(len(columns)), np.ones(len(columns))
    for index, column in enumerate(columns):
        missing = np.isnan(codes[:, index])
        values = np.clip(codes[~missing, index], -FARTHEST, FARTHEST)
        if column.kind == "category":
            levels = np.unique(codes[:, index])
            indicators += [(index, level) for level in levels if level != -1 and len(levels) > 1]
            continue
        if len(values):
            fill[index] = np.partition(values, len(values) // 2)[len(values) // 2]
        if not segments:
            ramps.append((index, Role.LINE, fill[index], 1, -FARTHEST, FARTHEST, 1))
            continue
        if missing.any() and len(values):
            indicators.append((index, np.nan))
        if len(values) and values.min() < values.max():
            spread[index], added = _ramps(values, segments)
            ramps += [(index, *ramp) for ramp in (added if major[index] else added[:1])]
    owner, role, knot, width, low, high, length = np.reshape(ramps, (-1, 7)).T.copy()
    marked, level = np.reshape(indicators, (-1, 2)).T.copy()
    expansion = Expansion(
        fill, owner.astype(np.intp), knot, width, low, high, marked.astype(np.intp), level
    )
    role = np.concatenate([role, np.full(len(level), Role.INDICATOR)]).astype(np.intp)
    projection, whose = _projection(expansion, length)
    return Layout(expansion, role, projection[:, major[whose]], whose[major[whose]], spread)


def spreads(codes: Floats, layout: Layout) -> Floats:
    """Return the spread of each column of numbers: infinite if it never varies."""
    spread = np.ones(codes.shape[1])
    for column in layout.expansion.ramp_column:
        values = np.clip(codes[:, column][~np.isnan(codes[:, column])], -FARTHEST, FARTHEST)
        spread[column] = axis(values, 1).spread if len(values) and np.ptp(values) else np.inf
    return spread


def _ramps(values: Floats, segments: int) -> tuple[float, list[tuple[float, ...]]]:
    knots, lengths, spread, low, high = axis(values, segments)
    widths, reach = np.diff(knots), 2.5 * (high - low)
    return spread, [
        (Role.LINE, (low + high) / 2, spread, -reach, reach, 0),
        (Role.BEYOND, knots[0], widths[0], -1e3 * widths[0] / lengths[0], 0, lengths[0]),
        *(
            (Role.SEGMENT, knot, width, 0, width, length)
            for knot, width, length in zip(knots, widths, lengths, strict=False)
        ),
        (Role.BEYOND, knots[-1], widths[-1], 0, 1e3 * widths[-1] / lengths[-1], lengths[-1]),
    ]


def _projection(expansion: Expansion, length: Floats) -> tuple[Floats, Indices]:
    """Give each number one coordinate, and each level its own or a random direction."""
    numbers, position = np.unique(expansion.ramp_column, return_inverse=True)
    marked, first, counts = np.unique(
        expansion.indicator_column, return_index=True, return_counts=True
    )
    widths = np.minimum(counts, _MOST_COORDINATES)
    projection = np.zeros((len(expansion.column), len(numbers) + widths.sum()))
    projection[np.arange(len(length)), position] = length
    start = len(numbers)
    for row, count, width in zip(len(length) + first, counts, widths, strict=True):
        directions = np.eye(width)
        if count > width:
            directions = np.random.default_rng(0).standard_normal((count, width))
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        projection[row : row + count, start : start + width] = directions
        start += width
    return projection, np.concatenate([numbers, np.repeat(marked, widths)])
