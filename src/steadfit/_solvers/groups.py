"""Fitting group effects to residuals, in time and memory that are linear in the rows.

Each round:

1. For each column, pool each level's rows, less the other columns' effects without that row. This
   is Gaussian belief propagation: exact for one column, and near it for crossed ones.
2. Set each τ² to Σ u² over the effective number of effects (MacKay, 1992).
3. Take a step of Fisher scoring in the noise's variance, and weigh the rows anew. That variance
   starts high and falls by steps, so that one wrong row does not discredit its whole level.
"""

from typing import NamedTuple

import numpy as np

from steadfit._linalg.backend import Floats
from steadfit._linalg.quantiles import group_medians
from steadfit._model.noise import NoiseModel
from steadfit._model.sparse.base import Pooled, Posterior
from steadfit._model.sparse.group import GroupTerm, level_positions
from steadfit._solvers.residuals import GaussianRows, ResidualRows
from steadfit._tuning.expectation import all_valid, expectation

_LEAST_ROUNDS, _MOST_ROUNDS = 3, 20
_LONGEST_STEP, _SETTLED = 1.5, 0.03  # in the logarithm of a variance
_LEAST_VARIANCE = 1e-9
_LEAST_KEPT = 0.05  # of its weight in a round, or a level's rows could reject each other at once
_OUTVOTING_ROWS = 5  # from which a level starts at its median, however far out that is
_SCORED_ROWS = 20_000


class Groups(NamedTuple):
    terms: list[GroupTerm]
    fit: Posterior
    """Their sum, without each row."""
    variance: Floats
    """Of each row's noise."""
    gaussian: GaussianRows


def solve_groups(
    X: Floats, levels: dict[int, int], rows: ResidualRows, noise: NoiseModel, shape: Floats
) -> Groups:
    """`levels` counts those of each grouping column; the noise's variance has this `shape`.

    The rows are in random order, and their residuals have a robust deviation of 1.
    """
    groups = [level_positions(X[:, at]) % (count + 2) for at, count in levels.items()]
    variances = np.full(len(groups) + 1, 1 / (len(groups) + 1))  # each τ², and last the noise's
    means, spreads = np.zeros((2, len(groups), len(X)))
    for index, (mean, group) in enumerate(zip(means, groups, strict=True)):
        medians = group_medians(group, rows.values - means.sum(axis=0))[1]
        _, level, counts = np.unique(group, return_inverse=True, return_counts=True)
        mean += (medians * (counts >= _OUTVOTING_ROWS))[level]
        variances[index] = max(variances[index], np.mean(mean**2))
    fit = Posterior(means.sum(axis=0), np.full(len(X), variances[:-1].sum()))
    spreads += variances[:-1, None]
    least = np.zeros(len(X))
    for taken in range(1, _MOST_ROUNDS + 1):
        gaussian, terms, steps = rows.weighed(noise, variances[-1] * shape, fit), [], []
        gaussian = gaussian._replace(precision=np.maximum(gaussian.precision, least))
        least = gaussian.precision * _LEAST_KEPT
        for index, (group, (column, count)) in enumerate(zip(groups, levels.items(), strict=True)):
            others, prior = np.arange(len(groups)) != index, variances[index]
            target = gaussian.target - means[others].sum(axis=0)
            precision = 1 / (1 / gaussian.precision + spreads[others].sum(axis=0))
            sums = Pooled.of(group, precision, target, count + 2)
            sums.precision[-1] = sums.total[-1] = 0.0  # rows of unknown levels share nothing
            left = sums.without(group, precision / rows.replicates, target)
            means[index], spreads[index] = left.posterior(0.0, prior)
            effects, of_effects = sums.posterior(0.0, prior)
            terms.append(GroupTerm(np.array([column]), effects, of_effects))
            determined = np.sum(1 - of_effects / prior) + 1e-300
            steps.append(np.log(effects @ effects / determined / prior + 1e-300))
        fit = Posterior(means.sum(axis=0), spreads.sum(axis=0))
        noise, step = _scored(rows, noise, variances[-1] * shape, fit)
        moves = np.clip([*steps, step], -_LONGEST_STEP, _LONGEST_STEP)
        before, variances = variances, np.maximum(variances * np.exp(moves), _LEAST_VARIANCE)
        # A variance that is slight beside the noise's need not settle.
        change = np.abs(variances - before) / np.maximum(before, before[-1])
        if taken >= _LEAST_ROUNDS and change.max() < _SETTLED:
            break
    variance = variances[-1] * shape
    return Groups(terms, fit, variance, rows.weighed(noise, variance, fit))


def _scored(
    rows: ResidualRows, noise: NoiseModel, variance: Floats, fit: Posterior
) -> tuple[NoiseModel, float]:
    """Return the noise model with its tails and wrong values learned, and the step in log v."""
    seen = rows.seen(variance, fit, slice(_SCORED_ROWS))
    if rows.robust:
        noise, found = expectation(noise, seen)
    else:
        found = all_valid(seen.residual, seen.variance, seen.fit_variance)
    information = noise.information(seen.variance, seen.fit_variance) * found.valid
    return noise, float(seen.replicates @ found.score / (seen.replicates @ information + 1))
