"""Which rows the tuner looks at, in blocks that it treats as independent of each other."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Floats, Indices
from steadfit._linalg.inverse import neighbourhoods
from steadfit._model.layout import Layout
from steadfit._model.recording import Recording
from steadfit._model.timeline import Timeline

BLOCK_ROWS = 2000
_LONG_TABLE, _RANDOM_ROWS, _NEIGHBOURHOOD_ROWS = 2500, 1500, 500
_NEIGHBOURHOODS, _GROWTH, _MOST_NEIGHBOURHOODS = 3, 0.35, 20  # grow as this power of the rows
_HALVED_ROWS, _SPLIT_ROWS = 375, 750  # from which a table is halved, and split further
_BOUNDED = 1e3  # only such functions are centred: one wild cell would move a line's mean


@dataclass(frozen=True)
class TuningRows:
    """Rows with their centred expansion, and their division into the `large` blocks."""

    X: Floats
    y: Floats
    weight: Floats
    expanded: Floats
    layout: Layout
    recording: Recording
    large: list[Indices]
    timeline: Timeline | None = None

    @classmethod
    def of(
        cls,
        rows: Block,
        large: list[Indices],
        layout: Layout,
        recording: Recording,
        timeline: Timeline | None = None,
    ) -> Self:
        expanded = layout.expansion(rows.x)
        mean = expanded.mean(axis=0) * (np.abs(expanded).max(axis=0) < _BOUNDED)
        expanded -= mean
        X = layout.expansion.cells(rows.x)
        return cls(
            X, rows.y, rows.weight, expanded, layout.centred(mean), recording, large, timeline
        )

    def with_rows(self, rows: Block, large: list[Indices]) -> Self:
        """Return other rows under the same layout, which stays centred as it is."""
        X, expanded = self.layout.expansion.cells(rows.x), self.layout.expansion(rows.x)
        return replace(self, X=X, y=rows.y, weight=rows.weight, expanded=expanded, large=large)

    def with_whole_lines(self) -> Self:
        """Return the same rows, with each straight line carried on beyond the farthest of them."""
        layout = self.layout.reaching(self.X)
        rows = Block(self.X, self.y, self.weight)
        return self if layout is self.layout else self.of(rows, self.large, layout, self.recording)

    @property
    def coordinates(self) -> Floats:
        return self.expanded @ self.layout.projection


def tuning_rows(sample: Block, layout: Layout, count: int) -> tuple[Block, list[Indices]]:
    """Return rows and their blocks: one of random rows, then whole neighbourhoods of the others.

    The first shows the broad shape. The others show the detail that only all the rows resolve,
    and there are more of them the more rows the whole table has, which is `count`.
    """
    if len(sample.y) <= _LONG_TABLE:
        return sample.take(slice(BLOCK_ROWS)), [np.arange(min(len(sample.y), BLOCK_ROWS))]
    points = layout.expansion.projected(sample.x[_RANDOM_ROWS:], layout.projection)
    groups = sorted(map(np.sort, neighbourhoods(points, _NEIGHBOURHOOD_ROWS)), key=min)
    most = min(round(_NEIGHBOURHOODS * (count / _LONG_TABLE) ** _GROWTH), _MOST_NEIGHBOURHOODS)
    chosen = [np.arange(_RANDOM_ROWS), *(_RANDOM_ROWS + group for group in groups[:most])]
    ends = np.cumsum([len(block) for block in chosen])
    return sample.take(np.concatenate(chosen)), np.split(np.arange(ends[-1]), ends[:-1])


def schedule(large: list[Indices]) -> list[tuple[int, int]]:
    """Return rising sizes of block, each with the most rounds to take at that size.

    A round costs about the size for each row, so most of the way is made on small blocks. The
    more rows there are, the less it matters that such blocks are blind to each other.
    """
    if len(large) > 1:
        return [(250, 9), (_NEIGHBOURHOOD_ROWS, 4)]
    if len(large[0]) >= _SPLIT_ROWS:
        return [(500, 13), (1000, 2), (BLOCK_ROWS, 2)]
    if len(large[0]) >= _HALVED_ROWS:
        return [(len(large[0]) // 2, 20), (BLOCK_ROWS, 5)]
    return [(BLOCK_ROWS, 30)]


def split(large: list[Indices], size: int, coordinates: Floats | None) -> list[Indices]:
    """Split blocks to about a size: in their order or, given coordinates, into neighbourhoods."""
    small = []
    for block in large:
        pieces = max(round(len(block) / size), 1)
        if coordinates is None:
            small += np.array_split(block, pieces)
        else:
            near = neighbourhoods(coordinates[block], -(-len(block) // pieces))
            small += [block[rows] for rows in near]
    return small
