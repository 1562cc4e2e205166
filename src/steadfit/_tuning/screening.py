"""Which columns of a wide table the target, or what a fit leaves of it, depends on.

A distance over hundreds of idle columns hides the few that matter, so these tests decide which
columns enter it. They use ranks only, and no wrong value can sway them.
"""

import numpy as np
from scipy.special import chdtrc, ndtri
from scipy.stats import rankdata

from steadfit._data.columns import Column
from steadfit._linalg.backend import Array, Floats, Indices
from steadfit._linalg.threads import parallel_map

_BINS, _COARSE_BINS = 16, 4
_EDGE_ROWS = 2000  # enough to place the bins
_TESTS = 6
_DIFFUSE = 0.01  # a p-value


def is_diffuse(curvatures: Floats) -> bool:
    """Whether some columns curve the target, even if each does too little to stand out."""
    some = curvatures[curvatures > 0]
    return bool(len(some) and chdtrc(len(some), some.sum()) < _DIFFUSE)


def screen(X: Floats, y: Floats, columns: tuple[Column, ...]) -> tuple[Floats, Floats]:
    """Test for a trend, a curve, a change of spread, and a product with any other column.

    Return each column's Bonferroni p-value, and its statistic for a curve: a χ² of one degree of
    freedom if there is none.
    """
    level = normal_scores(y)
    spread = normal_scores(np.abs(level))

    def of_column(index: int) -> tuple[Floats, float]:
        fine = coarse = _bins(X[:, index], columns[index])
        if columns[index].kind != "category":
            coarse = fine // (_BINS // _COARSE_BINS)
        counts = np.bincount(fine)
        rank = (np.cumsum(counts) - counts / 2)[fine] / len(y) - 0.5
        tests = (fine, level), (coarse, level), (coarse, spread)
        return rank.astype(np.float32), min(_p_value_of_groups(*test) for test in tests)

    found = parallel_map(of_column, range(len(columns)))
    ranks, by_groups = map(np.array, zip(*found, strict=True))
    squares = ranks**2 - (ranks**2).mean(axis=1, keepdims=True)
    scores = level.astype(np.float32)[None]
    trend, curvature = (_association(each, scores)[:, 0] for each in (ranks, squares))
    product = len(ranks) * chdtrc(1, _association(ranks, ranks * scores).max(axis=1))
    least = np.min([by_groups, chdtrc(1, trend), chdtrc(1, curvature), product], axis=0)
    return _TESTS * least, curvature


def normal_scores(values: Floats) -> Floats:
    scores = ndtri(rankdata(values) / (len(values) + 1))
    return (scores - scores.mean()) / (scores.std() or 1.0)


def _bins(values: Floats, column: Column) -> Indices:
    """Return each row's category or quantile bin. Missing cells have a bin of their own."""
    missing = np.isnan(values)
    if column.kind == "category":
        return np.where(missing, 0, values + 2).astype(np.intp)
    known = np.sort(values[~missing][:_EDGE_ROWS])
    edges = known[np.arange(1, _BINS) * len(known) // _BINS] if len(known) else known
    # Halfway between the two sides, so that a much repeated value is parted from both.
    bins = (np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")) // 2
    return np.where(missing, _BINS, bins)


def _p_value_of_groups(groups: Indices, scores: Floats) -> float:
    counts = np.bincount(groups)
    between = np.sum(np.bincount(groups, scores) ** 2 / np.maximum(counts, 1))
    freedom = np.count_nonzero(counts) - 1
    return float(chdtrc(freedom, between)) if freedom else 1.0


def _association(left: Array, right: Array) -> Floats:
    """Return for each pair of rows a χ² of one degree of freedom, if their product has mean 0."""
    return (left @ right.T) ** 2 / (left**2 @ (right**2).T + 1e-20)
