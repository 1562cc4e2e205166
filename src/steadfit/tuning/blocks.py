"""Which rows the tuner looks at, in blocks that it treats as independent of each other."""

import numpy as np

from steadfit.features.layout import Layout
from steadfit.linalg.backend import Floats, Indices
from steadfit.linalg.inverse import neighbourhoods
from steadfit.linalg.threads import blocks
from steadfit.rows.base import Block

BLOCK_ROWS = 2000
_SMALL_BLOCK_ROWS = 500
_MOST_NEIGHBOURHOODS = 8


def tuning_rows(sample: Block, layout: Layout) -> tuple[Block, list[Indices]]:
    """Return rows and their blocks: one of random rows, then whole neighbourhoods of the others.

    The first shows the broad shape. The others show the detail that only all the rows resolve.
    """
    chosen, rest = [np.arange(min(len(sample.y), BLOCK_ROWS))], sample.x[BLOCK_ROWS:]
    if len(rest) >= _SMALL_BLOCK_ROWS:
        runs = blocks(rest, len(layout.role))
        points = np.concatenate([layout.expansion(rest[run]) @ layout.projection for run in runs])
        groups = sorted(map(np.sort, neighbourhoods(points, 2 * _SMALL_BLOCK_ROWS)), key=min)
        count = min(2 + len(groups) // 4, _MOST_NEIGHBOURHOODS)
        chosen += [BLOCK_ROWS + group for group in groups[:count]]
    ends = np.cumsum([len(block) for block in chosen])
    return sample.take(np.concatenate(chosen)), np.split(np.arange(ends[-1]), ends[:-1])


def small_blocks(large: list[Indices], coordinates: Floats | None = None) -> list[Indices]:
    """Split blocks in their order or, given coordinates, into neighbourhoods."""
    small = []
    for block in large:
        pieces = max(round(len(block) / _SMALL_BLOCK_ROWS), 1)
        if coordinates is None:
            small += np.array_split(block, pieces)
        else:
            size = -(-len(block) // pieces)
            small += [block[near] for near in neighbourhoods(coordinates[block], size)]
    return small
