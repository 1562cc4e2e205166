"""Records that stand in a table more than once, with some cells changed."""

import numpy as np

from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Mask

_CHANCE = 0.1  # the number of rows that may be expected to agree as well with a given row
_LEAST_SHARE = 0.1  # fewer copies do no harm, and may be coincidences
_LEAST_AGREEMENT = 0.5  # the share of the columns


def copies(rows: Block) -> Mask:
    """Mark all but the first of the rows that share a target and too many cells for chance.

    As in record linkage (Fellegi and Sunter, 1969), a shared value counts by its rarity.
    """
    found, order = np.zeros(len(rows.y), dtype=bool), np.argsort(rows.y, kind="stable")
    tied = np.flatnonzero(np.diff(rows.y[order]) == 0)
    first, second = order[tied], order[tied + 1]
    same = rows.x[first] == rows.x[second]
    same |= np.isnan(rows.x[first]) & np.isnan(rows.x[second])
    alike = same.mean(axis=1) >= _LEAST_AGREEMENT
    if alike.sum() < _LEAST_SHARE * len(found):
        return found
    log_chance = np.full(len(tied), np.log(len(found)))
    for values, shared in zip([rows.y, *rows.x.T], [True, *same.T], strict=True):
        _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
        log_chance += shared * np.log((counts[which[first]] - 1) / len(found) + 1e-300)
    found[second] = alike & (log_chance < np.log(_CHANCE))
    return found & (found.mean() >= _LEAST_SHARE)
