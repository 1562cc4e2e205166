"""One form for all tables that hold the same rows, whatever their order and repetition."""

from dataclasses import dataclass

import numpy as np

from steadfit._data.rows.base import Block, Census, Rows
from steadfit._linalg.backend import Floats, Indices
from steadfit._linalg.threads import parallel_map


@dataclass(frozen=True)
class Sample:
    """Distinct rows in random order, in memory."""

    rows: Block
    destination: Indices
    """Where each drawn row went among them."""
    complete: bool
    count: int
    """About how many distinct rows the whole table has."""

    @classmethod
    def of(cls, rows: Rows, size: int, seed: int, census: Census) -> "Sample":
        drawn, total = rows.sample(size, seed, census), sum(census.counts)
        merged, destination = canonical(drawn, seed)
        count = round(total * len(merged.y) / len(drawn.y))
        return cls(merged, destination, len(drawn.y) == total, count)


def canonical(block: Block, seed: int) -> tuple[Block, Indices]:
    """Merge identical rows and shuffle by the seed alone; also return where each row went.

    Any leading run of the result is a random sample. Sorting is by target first, so that the
    order and units of the columns matter only among tied targets.
    """
    order = np.argsort(block.y)
    starts = np.ones(len(order), dtype=bool)
    starts[1:] = np.diff(block.y[order]) != 0
    if not starts.all():
        x = np.where(np.isnan(block.x), np.inf, block.x)
        sums = _rank_sums(x)
        order = np.lexsort((sums, block.y))
        if (~starts[1:] & (np.diff(sums[order]) == 0)).any():
            order = np.lexsort((*x.T, sums, block.y))
        x = x[order]
        starts[1:] |= (x[1:] != x[:-1]).any(axis=1)
    shuffle = np.random.default_rng(seed).permutation(np.count_nonzero(starts))
    destination = np.empty(len(order), dtype=np.intp)
    destination[order] = np.argsort(shuffle)[np.cumsum(starts) - 1]
    merged = block.take(order[starts][shuffle])
    return merged._replace(weight=np.bincount(destination, block.weight)), destination


def _rank_sums(x: Floats) -> Indices:
    """Return a sort key that depends on neither the columns' order nor their units."""
    ranks = parallel_map(lambda column: np.unique(column, return_inverse=True)[1], list(x.T))
    return sum((rank * rank for rank in ranks), np.zeros(len(x), dtype=np.intp))
