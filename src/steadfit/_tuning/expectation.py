"""The E-step: what each row's leave-one-out residual says under the noise model.

A Student-t is a scale mixture of Gaussians, to each of which the fit's own variance adds exactly.
Within one Gaussian a censored row has the moments of a truncated normal.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, softmax

from steadfit._linalg.backend import Floats
from steadfit._linalg.quantiles import quantile
from steadfit._model import noise as model
from steadfit._model.noise import FAR, LEAST_VALID_SHARE, NoiseModel

_DFS = np.array([0.5, 0.7, 1, 1.4, 2, 3, 4.5, 7, 12, 30, 100])
# The mixture's log variances over v and, for each ν, their probabilities.
_LOG_VARIANCES = np.r_[-5:-1.6:0.85, -1.2:1.3:0.4, 1.9, 2.8, 4, 5.5, 7, 8.5, 10, 12, 14, 16]
_OVER_SCALE = _LOG_VARIANCES + 2 * np.log1p(1 / _DFS[:, None])
_MIXTURES = softmax(
    np.log(np.gradient(_LOG_VARIANCES)) - _DFS[:, None] / 2 * (_OVER_SCALE + np.exp(-_OVER_SCALE)),
    1,
)
# Wrong values lie beyond the signal, of spread 1, but within these multiples of the valid errors'
# upper decile.
_CLEAR_OF_SIGNAL, _CLEAR_OF_NOISE, _USUAL_ERRORS = 4.8, (4, 5.5), 0.9
_TIE_DEVIATIONS = 3.0  # about a step of a grid: the least that a usual error is, beside ties
_MEAN_DF = 8  # when tuning for the squared loss
_EM_STEPS = 8
_SEED_SHARE = 0.003  # of wrong values, from which EM can still grow them
_LEAST_WRONG_ROWS = 0.05  # keeps their density positive
_LARGEST_SCORE = 1e3  # of one squared standardised residual, in the variance's gradient
_DEEPEST = 30  # deviations; beyond, a Gaussian's tail is as good as zero
_ROOT_TWO_PI = (2 * np.pi) ** 0.5


class HeldOut(NamedTuple):
    """For each row: r, e, g′, v, the fit's variance, its side if censored, and its replicates."""

    residual: Floats
    error: Floats
    jacobian: Floats
    variance: Floats
    fit_variance: Floats
    side: Floats
    replicates: Floats


class Responsibilities(NamedTuple):
    valid: Floats
    """The probability that the row is valid."""
    precision: Floats
    """Of a Gaussian row that would pull the fit as it does."""
    shift: Floats
    """That row's target less this one's, which is zero unless it is censored."""
    score: Floats
    """The derivative of log p(y) in log v."""
    log_density: Floats


def expectation(
    noise: NoiseModel, rows: HeldOut, learn: bool = True
) -> tuple[NoiseModel, Responsibilities]:
    """Re-estimate ν, π and q by EM if they are to be learned, and weigh each row."""
    own = rows.variance[:, None] * np.exp(_LOG_VARIANCES)
    total = rows.fit_variance[:, None] + own
    square = np.clip(rows.residual, -FAR, FAR)[:, None] ** 2 / total
    gaussians = np.exp(-np.minimum(square / 2, 600)) * (rows.jacobian / _ROOT_TWO_PI)[:, None]
    gaussians /= np.sqrt(total)
    error, cut = rows.error.copy(), np.flatnonzero(rows.side)
    side, deviation = rows.side[cut, None], np.sqrt(total[cut])
    gaussians[cut], mean, square[cut] = _truncated(side * rows.residual[cut, None] / deviation)
    error[cut] *= error[cut] * rows.side[cut] > 0
    wrong = model.wrong_density(error, noise.wrong_distance)
    wrong[cut] *= _ROOT_TWO_PI * np.sqrt(rows.variance[cut]) / rows.jacobian[cut]

    if learn:
        best, shares, is_wrong, density = _mixture(gaussians @ _MIXTURES.T, wrong, noise, rows)
    else:
        best, shares = int(np.abs(_DFS - noise.df).argmin()), noise.wrong_shares
        wrong *= np.take(shares, rows.error > 0)
        density = max(1 - sum(shares), LEAST_VALID_SHARE) * gaussians @ _MIXTURES[best]
        density += wrong + 1e-300
        is_wrong = wrong / density
    # Each Gaussian's responsibility for the row, over its total variance.
    weights = gaussians * _MIXTURES[best]
    weights *= ((1 - is_wrong) / (weights.sum(axis=1) + 1e-300))[:, None] / total
    score = (weights * own * (np.minimum(square, _LARGEST_SCORE) - 1)).sum(axis=1) / 2
    # The first and second derivatives of log p(y) in the fit give the Gaussian row.
    slope = (weights[cut] * side * deviation * mean).sum(axis=1)
    weights[cut] *= np.clip(1 - square[cut] + mean**2, 1e-9, 1)
    curvature, shift = weights.sum(axis=1), np.zeros(len(error))
    left = (weights * own).sum(axis=1) + is_wrong + 1e-300
    left[cut] = np.maximum(1 - curvature[cut] * rows.fit_variance[cut], left[cut])
    shift[cut] = slope / (curvature[cut] + 1e-300) - rows.residual[cut]
    if learn:
        usual = rows.replicates * (1 - is_wrong) * (error != 0)
        distance = wrong_distance(error, is_wrong, usual, noise.tie_variance)
        noise = replace(noise, df=float(_DFS[best]), wrong_shares=shares, wrong_distance=distance)
    return noise, Responsibilities(1 - is_wrong, curvature / left, shift, score, np.log(density))


def all_valid(residual: Floats, variance: Floats, fit_variance: Floats) -> Responsibilities:
    """Weigh rows for a fit of the mean, under a Student-t of fixed and light tails.

    A Gaussian would pay for any kernel that passes through one large value.
    """
    total, df = variance + fit_variance, _MEAN_DF
    square, ones = residual**2 / total, np.ones(len(residual))
    weight = (df + 1) / (df + square)
    score = variance / total * (weight * square - 1) / 2
    density = -((df + 1) * np.log1p(square / df) + np.log(2 * np.pi * total)) / 2
    return Responsibilities(ones, weight / variance, 0 * ones, score, density)


def _truncated(bound: Floats) -> tuple[Floats, Floats, Floats]:
    """Return P(z > bound) for a standard normal z, and E z and E z² given that."""
    bound = np.clip(bound, -_DEEPEST, _DEEPEST)
    log_tail = log_ndtr(-bound)
    mean = np.exp(-(bound**2) / 2 - log_tail) / _ROOT_TWO_PI
    return np.exp(log_tail), mean, 1 + bound * mean


def _mixture(
    densities: Floats, wrong_density: Floats, noise: NoiseModel, rows: HeldOut
) -> tuple[int, tuple[float, float], Floats, Floats]:
    """Return the likeliest ν's position, π₋ and π₊, and each row's P(wrong) and density.

    Each candidate ν gets its own shares, since a heavy tail and wrong values compete. One row is
    taken off each count, so that the tail wins where the two explain the same rows.
    """
    sides = np.stack([rows.error <= 0, rows.error > 0]).astype(float)
    shapes, counts = sides.T * wrong_density[:, None], sides * rows.replicates
    shares = np.tile(np.maximum(noise.wrong_shares, _SEED_SHARE)[:, None], len(_DFS))
    for _ in range(_EM_STEPS):
        wrong, valid = shapes @ shares, np.maximum(1 - shares.sum(axis=0), LEAST_VALID_SHARE)
        mixed = valid * densities + wrong + 1e-300
        shares = np.maximum(counts @ (wrong / mixed) - 1, _LEAST_WRONG_ROWS) / rows.replicates.sum()
    best = int((rows.replicates @ np.log(mixed)).argmax())
    below, above = shares[:, best].tolist()
    return best, (below, above), wrong[:, best] / mixed[:, best], mixed[:, best]


def wrong_distance(error: Floats, wrong: Floats, valid: Floats, tie_variance: float) -> float:
    """Return the median error of the wrong values, given each row's weight as one and as valid."""
    size = np.clip(np.abs(error), 0, FAR)
    usual = max(
        quantile(size, _USUAL_ERRORS, valid + 1e-12), _TIE_DEVIATIONS * tie_variance**0.5, 1e-9
    )
    least = np.clip(_CLEAR_OF_SIGNAL, *np.multiply(_CLEAR_OF_NOISE, usual))
    # One imagined row keeps it put if none is wrong.
    return float(max(quantile(np.append(size, least), 0.5, np.append(wrong, 1)), least))
