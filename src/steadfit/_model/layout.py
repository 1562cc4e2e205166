"""Laying an expansion over a sample of rows."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from steadfit._data.columns import MANY_LEVELS, Column
from steadfit._linalg.backend import Floats, Indices, Mask
from steadfit._model.expansion import FARTHEST, Expansion, without_placeholders
from steadfit._model.knots import axis
from steadfit._model.placeholders import placeholders

_MOST_COORDINATES, _MOST_INDICATORS = 16, 1000  # of one categorical column
_LINE_REACH = 2.5  # ranges of the bulk from its middle; a wild cell counts as no further out
_DISTANCE_REACH = 1e3  # spreads beyond the outer knots, where every kernel has long vanished
_SEARCHED_ROWS = 10_000  # for placeholders; a rarer one does no more harm than a wild cell
_WAVED_COLUMNS = 100  # in a wider table, a wave for each column costs more than it finds


class Role(IntEnum):
    LINE = 0
    SEGMENT = 1
    BEYOND = 2
    """A half-line that carries on from the first or the last segment."""
    INDICATOR = 3
    EMBEDDING = 4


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
    segments: int

    @property
    def minor(self) -> Mask:
        """Which functions belong to a column that has no coordinate."""
        return ~np.isin(self.expansion.column, self.coordinate_column)

    @property
    def numbers(self) -> Indices:
        """The columns of numbers that have a coordinate. Theirs come first."""
        return np.intersect1d(self.expansion.ramp_column, self.coordinate_column)

    @property
    def groups(self) -> Indices:
        """Which functions share a prior variance: those of a column, or of all the minor ones."""
        return np.where(self.minor, -1, self.expansion.column)

    def cosines(self, budget: int, most: int) -> tuple[Floats, Indices, Floats]:
        """Return cosine waves along each column's segments, with their columns and frequencies.

        A wave has a value for each function of the expansion; a half-line takes its neighbour's.
        """
        owner, is_segment = self.expansion.column, self.role == Role.SEGMENT
        columns = np.unique(owner[is_segment])
        waves, labels = [], []
        for column in columns if len(columns) <= _WAVED_COLUMNS else ():
            segments = np.flatnonzero((owner == column) & is_segment)
            along = (np.arange(len(segments)) + 0.5) / len(segments)
            count = min(max(budget // len(columns), 1), most, len(segments) - 1)
            for frequency in range(1, count + 1):
                wave, values = np.zeros(len(owner)), np.cos(np.pi * frequency * along)
                wave[segments[0] - 1 : segments[-1] + 2] = np.pad(values, 1, "edge")
                waves.append(wave)
                labels.append((column, frequency))
        owners, frequencies = np.reshape(labels, (-1, 2)).T
        return np.reshape(waves, (len(waves), len(owner))).T, owners.astype(np.intp), frequencies

    def centred(self, mean: Floats) -> "Layout":
        return replace(self, expansion=replace(self.expansion, mean=mean))

    def reaching(self, X: Floats) -> "Layout":
        """Return the layout with no line cut short of these rows; uncentred, if that changes it."""
        ramps, lines = self.expansion, np.flatnonzero(self.role == Role.LINE)
        offsets = np.abs(X[:, ramps.ramp_column[lines]] - ramps.knot[lines])
        farthest = np.nanmax(offsets, axis=0, initial=0)
        short = (ramps.high[lines] < farthest) & (farthest < _DISTANCE_REACH * ramps.high[lines])
        if not short.any():
            return self
        low, high, reach = ramps.low.copy(), ramps.high.copy(), _LINE_REACH * farthest[short]
        low[lines[short]], high[lines[short]] = -reach, reach
        return replace(self, expansion=replace(ramps, low=low, high=high, mean=0 * ramps.mean))

    def in_units(self, spread: Floats) -> "Layout":
        """Return the layout with each column's coordinates divided by a further spread."""
        projection = self.projection / spread[self.coordinate_column]
        return replace(self, projection=projection, spread=self.spread * spread)


def is_grouping(column: Column) -> bool:
    """Whether a category has so many levels that their effects should be a sparse term."""
    return len(column.levels) > MANY_LEVELS


def lay_out(
    X: Floats,
    columns: tuple[Column, ...],
    segments: int,
    major: Mask | None = None,
    embed: bool = False,
) -> Layout:
    """With no segments, numbers stay as they are and missing ones take the median.

    A column that is not `major` gets no coordinate, and of its ramps only the line. With
    `embed`, a grouping column gets an embedding in place of its indicators.
    """
    major = np.ones(len(columns), dtype=bool) if major is None else major
    codes = _placeholders(X[:_SEARCHED_ROWS], columns if segments else ())
    X = without_placeholders(X, *codes)
    ramps: list[tuple[float, ...]] = []  # column, role, knot, width, low, high, length
    indicators: list[tuple[int, float]] = []
    embedded: list[int] = []
    fill, spread = np.zeros(len(columns)), np.ones(len(columns))
    for index, column in enumerate(columns):
        missing = np.isnan(X[:, index])
        values = np.clip(X[~missing, index], -FARTHEST, FARTHEST)
        if column.kind == "category":
            if embed and is_grouping(column):
                embedded += [index] * _MOST_COORDINATES * bool(major[index])
            else:
                indicators += [(index, level) for level in _levels(X[:, index], column)]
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
    others = np.repeat([Role.INDICATOR, Role.EMBEDDING], [len(level), len(embedded)])
    role = np.concatenate([role, others]).astype(np.intp)
    frequency = np.random.default_rng(0).uniform(0, np.pi, _MOST_COORDINATES)
    embedding = np.array(embedded, np.intp), np.resize(frequency, len(embedded))
    owner, marked, mean = owner.astype(np.intp), marked.astype(np.intp), np.zeros(len(role))
    expansion = Expansion(
        fill, owner, knot, width, low, high, marked, level, mean, *codes, *embedding
    )
    projection, whose = _projection(expansion, length)
    kept = major[whose]
    return Layout(expansion, role, projection[:, kept], whose[kept], spread, segments)


def _levels(codes: Floats, column: Column) -> Floats:
    """Return those that get an indicator: the commonest, with NaN for missing cells."""
    levels, counts = np.unique(np.where(codes >= len(column.levels), -1, codes), return_counts=True)
    counts *= (levels != -1) & (len(levels) > 1)
    common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_INDICATORS)]
    return levels[np.sort(common)]


def hidden(X: Floats, columns: list[int]) -> Floats:
    """Return X with these columns constant, so that a layout gives them no functions."""
    return np.where(np.isin(np.arange(X.shape[1]), columns), 0.0, X) if columns else X


def spreads(X: Floats, layout: Layout) -> Floats:
    """Return the spread of each column of numbers: infinite if it never varies."""
    spread = np.ones(X.shape[1])
    for column in layout.expansion.ramp_column:
        values = np.clip(X[:, column][~np.isnan(X[:, column])], -FARTHEST, FARTHEST)
        spread[column] = axis(values, 1).spread if len(values) and np.ptp(values) else np.inf
    return spread


def _placeholders(X: Floats, columns: tuple[Column, ...]) -> tuple[Indices, Floats]:
    numbers = (index for index, column in enumerate(columns) if column.kind != "category")
    found = [(index, value) for index in numbers for value in placeholders(X[:, index])]
    owners, values = np.reshape(found, (-1, 2)).T.copy()
    return owners.astype(np.intp), values


def _ramps(values: Floats, segments: int) -> tuple[float, list[tuple[float, ...]]]:
    knots, lengths, spread, low, high = axis(values, segments)
    widths, reach = np.diff(knots), _LINE_REACH * (high - low)
    beyond = _DISTANCE_REACH * widths / lengths
    return spread, [
        (Role.LINE, (low + high) / 2, spread, -reach, reach, 0),
        (Role.BEYOND, knots[0], widths[0], -beyond[0], 0, lengths[0]),
        *((Role.SEGMENT, knots[i], width, 0, width, lengths[i]) for i, width in enumerate(widths)),
        (Role.BEYOND, knots[-1], widths[-1], 0, beyond[-1], lengths[-1]),
    ]


def _projection(expansion: Expansion, length: Floats) -> tuple[Floats, Indices]:
    """A number or an embedding gets one coordinate, and a level its own or a random direction."""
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
    embedded = expansion.embedded_column
    own = np.eye(len(projection), len(embedded), len(embedded) - len(projection))
    projection = np.hstack([projection, own * (2 / _MOST_COORDINATES) ** 0.5])
    return projection, np.concatenate([numbers, np.repeat(marked, widths), embedded])
