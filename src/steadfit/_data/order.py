"""Whether a lazy table gives its rows in the same order, and in the same pairs, each time.

The table is computed twice, and the hashes of the rows of X and of each of its companions (y and
the weights) are compared.
"""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from steadfit._linalg.backend import Array, to_numpy

Hashes: TypeAlias = NDArray[np.uint64]

_DROPPED_BITS = 20
"""Of a float's 52. Parallel sums differ in their last digits from one computation to the next."""

_MIXER = 0x9E3779B97F4A7C15
"""The multiplier of Fibonacci hashing."""

_ADVICE = (
    "Fix the order first: persist() the table in Dask; in Polars collect() it, sort it by a "
    "unique key, or pass maintain_order to its joins, group_by and unique."
)
UNPLACED = (
    "X has an unstable order: its rows may come differently each time it is computed, as after a "
    "merge, join, shuffle or group_by, so results could not be lined up with them. "
    f"diagnose(X, y) gives each result beside its row. {_ADVICE}"
)


def unpaired(name: str) -> ValueError:
    return ValueError(
        f"{name} cannot be paired with the other arguments row by row, because a lazy table has "
        "an unstable order: its rows may come differently each time it is computed, as after a "
        f"merge, join, shuffle or group_by. {_ADVICE} fit, score and diagnose also take any "
        "order if their arguments are all lazy columns of one frame."
    )


def hashes(values: Array) -> Hashes:
    """Return a hash of each row of numbers."""
    found = np.zeros(len(values), dtype=np.uint64)
    for column in np.atleast_2d(to_numpy(values).T):
        bits = np.where(np.isnan(column), np.nan, column.astype(float)).view(np.uint64)
        found = (found ^ ((bits + 2 ** (_DROPPED_BITS - 1)) >> _DROPPED_BITS)) * _MIXER
        found ^= found >> 32
    return found


def same_order(first: Hashes, second: Hashes) -> bool:
    """Whether no row has moved. One that is found nowhere else was only rounded otherwise."""
    if len(first) != len(second):
        return False
    changed = first != second
    moved = np.isin(first[changed], second[changed]).any()
    return not moved and 2 * int(changed.sum()) <= len(first)


def compare(first: Mapping[str, Hashes], second: Mapping[str, Hashes]) -> bool:
    """Return whether all came in the same order twice; refuse a companion that left its X."""
    if all(same_order(first[name], second[name]) for name in first):
        return True
    for name in [name for name in first if name != "X"]:
        # A pair may vanish with one of its halves, but not by itself.
        halves = _lost(first["X"], second["X"]) + _lost(first[name], second[name])
        if _lost(_pairs(first, name), _pairs(second, name)) > halves:
            raise unpaired(name)
    return False


def _pairs(found: Mapping[str, Hashes], name: str) -> Hashes:
    return 3 * found["X"] + found[name]  # unequal factors, as the two may hold the same values


def _lost(first: Hashes, second: Hashes) -> int:
    """Return how many of the first rows have no match among the second."""
    rows = np.unique(np.concatenate([first, second]), return_inverse=True)[1]
    surplus = np.bincount(rows, np.repeat([1, -1], [len(first), len(second)]))
    return int(surplus.clip(0).sum())
