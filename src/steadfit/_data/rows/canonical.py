"""One form for all tables that hold the same rows, whatever their order and repetition."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from steadfit._data.rows.base import Block, Census, Rows
from steadfit._data.rows.copies import copies
from steadfit._linalg.backend import Floats, Indices, Mask
from steadfit._linalg.threads import parallel_map

_LEADING_ROWS, _LEVEL_ROWS, _MOST_RARE_LEVELS = 2000, 8, 25


@dataclass(frozen=True)
class Sample:
    """Distinct rows in memory, in random order but for rare levels first and copies last."""

    rows: Block
    destination: Indices
    """Where each drawn row went among them."""
    complete: bool
    count: int
    """About how many distinct rows the whole table has."""
    copies: int = 0

    @classmethod
    def of(cls, rows: Rows, size: int, seed: int, census: Census, labels: list[int]) -> "Sample":
        """`labels` are the columns of categories."""
        drawn, total = rows.sample(size, seed, census), sum(census.counts)
        merged, destination = canonical(drawn, seed)
        count = round(total * len(merged.y) / len(drawn.y))
        copied = copies(merged)
        order = np.lexsort((~_first_of_rare_levels(merged.x[:, labels]), copied))
        merged, destination = merged.take(order), np.argsort(order)[destination]
        return cls(merged, destination, len(drawn.y) == total, count, int(copied.sum()))

    @property
    def independent(self) -> Block:
        return self.rows.take(slice(len(self.rows.y) - self.copies))

    def leading(self, size: int) -> "Sample":
        """Return a sample of at most so many of these rows."""
        if size >= len(self.rows.y):
            return self
        copies = max(size - len(self.independent.y), 0)
        return replace(self, rows=self.rows.take(slice(size)), complete=False, copies=copies)

    def observations(self, replicate_weight: float) -> float:
        """Return about how many independent readings the whole table has."""
        weight = self.independent.weight
        held = weight.sum() / replicate_weight if replicate_weight else len(weight)
        return float(held * self.count / len(self.rows.y))


def _first_of_rare_levels(codes: Floats) -> Mask:
    """Mark a few rows of each level that the leading rows would miss."""
    marked = np.zeros(len(codes), dtype=bool)
    for column in codes.T if len(codes) > _LEADING_ROWS else ():
        _, level, counts = np.unique(column, return_inverse=True, return_counts=True)
        leading = np.bincount(level[:_LEADING_ROWS], minlength=len(counts))
        rare = np.flatnonzero(leading < np.minimum(counts, _LEVEL_ROWS))
        for index in rare[np.argsort(-counts[rare], kind="stable")][:_MOST_RARE_LEVELS]:
            marked[np.flatnonzero(level == index)[:_LEVEL_ROWS]] = True
    return marked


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


def fingerprint(X: Floats, y: Floats) -> NDArray[np.uint64]:
    """Hash each row. Model files store the result, so it must never change."""
    keys = np.zeros(len(y), dtype=np.uint64)
    cells = np.vstack([X.T, y], dtype=float) + 0.0
    cells[np.isnan(cells)] = np.inf
    factor, shift = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)
    for column in cells.view(np.uint64):
        keys ^= column
        keys *= factor
        keys ^= keys >> shift
    return keys
