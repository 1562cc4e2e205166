"""Fitting the local term to residuals.

1. Weigh each row by its residual alone, so that a cluster of wrong rows cannot vouch for itself.
2. Pool the rows of each site, and choose how many neighbours a site needs.
3. Predict each row from the rest of its site and from the nearest other sites.
4. Weigh each row by what that leaves, and repeat 3 until few weights change.
"""

import numpy as np

from steadfit._data.rows.canonical import fingerprint
from steadfit._linalg.backend import Floats, Indices
from steadfit._model.noise import NoiseModel
from steadfit._model.sparse.base import Pooled, Posterior
from steadfit._model.sparse.local import LocalKernel, LocalTerm
from steadfit._solvers.residuals import GaussianRows, ResidualRows

_NEIGHBOURS = 16, 32, 64
_MOST_CELLS = 4e8  # of all the sites' kernel matrices, beyond which no more neighbours are tried
_PROBES = 6000
_FIRST_GAIN, _FURTHER_GAIN = 0.003, 0.001  # shares of the mean absolute error
_SIGNIFICANT = 2.5
_COUNTED_ERROR = 4.0  # times the residuals' robust deviation; larger errors count as this
_MOST_PASSES = 4
_UNSETTLED_SHARE, _WEIGHT_CHANGE = 0.03, 0.5  # of the rows, and of a row's pull on its own site


def solve_local(
    columns: Indices,
    cells: Floats,
    rows: ResidualRows,
    kernel: LocalKernel,
    noise: NoiseModel,
    variance: Floats,
) -> tuple[LocalTerm, Posterior] | None:
    """Return the term with its posterior without each row, or None if it gains next to nothing.

    The rows are in random order, and their residuals have a robust deviation of 1.
    """
    first, site = _sites(cells)
    prior = np.zeros(len(site)), np.full(len(site), kernel.term.variance)
    gaussian = rows.weighed(noise, variance, Posterior(*prior))
    term = LocalTerm(columns, kernel, cells[first], np.zeros(0), np.zeros(0), 0)

    def pooled(gaussian: GaussianRows, count: int) -> tuple[LocalTerm, Pooled]:
        """Also return the sums over the other rows of each row's site."""
        sums = Pooled.of(site, gaussian.precision, gaussian.target)
        others = sums.without(site, gaussian.precision / rows.replicates, gaussian.target)
        values = {"residuals": sums.total / sums.precision, "noise": 1 / sums.precision}
        return term.but(**values, neighbours=count), others

    term, others = pooled(gaussian, 0)
    count = _enough_neighbours(term, site, others, rows)
    if not count:
        return None

    # In the order of the tree's leaves, successive sites need the same memory.
    order = term.search.tree.indices
    near, points = term.search.nearest_others(order, count), term.search.points[order]
    place = np.argsort(order)[site]
    for taken in range(_MOST_PASSES):
        fit = others.posterior(*(each[place] for each in term.given(points, near)))
        before, gaussian = gaussian, rows.weighed(noise, variance, fit)
        term, others = pooled(gaussian, count)
        old, new = (1 / (1 + 1 / (it.precision * fit.variance)) for it in (before, gaussian))
        if taken and np.mean(np.abs(new - old) > _WEIGHT_CHANGE * (new + old)) < _UNSETTLED_SHARE:
            break
    return term, fit


def _sites(cells: Floats) -> tuple[Indices, Indices]:
    """Return the first row of each distinct one, in their order, and which of them each row is."""
    _, first, site = np.unique(fingerprint(cells, np.zeros(len(cells))), True, True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[site]


def _enough_neighbours(term: LocalTerm, site: Indices, others: Pooled, rows: ResidualRows) -> int:
    """Take more, starting from none, while they lower the leave-one-out error of some rows."""
    sites, residual, side = site[:_PROBES], rows.values[:_PROBES], rows.side[:_PROBES]
    others, points = Pooled(*(sums[:_PROBES] for sums in others)), term.search.points[sites]

    def errors(mean: Floats | float) -> Floats:
        error = residual - mean
        return np.minimum(np.abs(error) * (error * side >= 0), _COUNTED_ERROR)

    chosen, before = 0, errors(0.0)
    for count in _NEIGHBOURS:
        if chosen and len(term.sites) * count**2 > _MOST_CELLS:
            break
        around = term.given(points, term.search.nearest_others(sites, count))
        after = errors(others.posterior(*around).mean)
        gain = before - after
        chance = _SIGNIFICANT * gain.std() / len(gain) ** 0.5
        if gain.mean() <= max((_FURTHER_GAIN if chosen else _FIRST_GAIN) * before.mean(), chance):
            break
        chosen, before = count, after
    return chosen
