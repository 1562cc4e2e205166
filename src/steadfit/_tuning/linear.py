"""The specification for the linear kernel, where rows far out in x have leverage."""

from dataclasses import replace

import numpy as np

from steadfit._data.rows.canonical import Sample
from steadfit._linalg.backend import Floats, Indices
from steadfit._linalg.quantiles import quantile
from steadfit._model.kernel import Kernel
from steadfit._model.layout import Layout
from steadfit._model.solution import Function
from steadfit._model.spec import ModelSpec
from steadfit._model.terms.linear import Linear
from steadfit._options import Options
from steadfit._tuning.blocks import BLOCK_ROWS
from steadfit._tuning.matching import Residuals, plain_transform
from steadfit.losses import Cauchy

_ROWS_PER_COEFFICIENT = 4
_CONCENTRATION_STEPS, _MOST_TRIALS, _TRIAL_OPERATIONS = 6, 60, 2e8
_INLIER = 4.5  # median absolute residuals, or three deviations of Gaussian noise
_RIDGES = np.logspace(-24, 2, 131)  # tried, over the largest eigenvalue


def tune_linear(
    options: Options, sample: Sample, layout: Layout, observations: float
) -> tuple[ModelSpec, Function | None]:
    expansion, intercept = layout.expansion, options.fit_intercept
    if not intercept:
        expansion = replace(expansion, knot=np.zeros_like(expansion.knot))
    kernel = Kernel(expansion, (Linear.dot_product(expansion),))
    loss, ridge, start = options.loss, options.regularization, None
    if loss is None or ridge is None or not loss.convex:
        rows = sample.rows.take(slice(max(BLOCK_ROWS, _ROWS_PER_COEFFICIENT * len(layout.role))))
        robust = plain_transform(Cauchy, intercept, sample.rows)
        basis, y = expansion(rows.x), robust(rows.y)
        coef = trimmed_fit(basis, y, rows.weight, intercept)
        if not options.kind.convex:
            start = Function(kernel, np.zeros((0, 0)), np.zeros(0), coef[:-1], coef[-1])
        if loss is None or ridge is None:
            fitted = basis @ coef[:-1] + coef[-1]
            held_out, levers, prior = ridge_fit(basis, y, rows.weight, fitted, intercept)
            residuals = Residuals(held_out, rows.weight, robust.unit, levers)
            loss = residuals.loss(options)
            ridge = residuals.regularization(loss, prior, observations) if ridge is None else ridge
    transform = plain_transform(options.kind, intercept, sample.rows)
    return ModelSpec(kernel, transform, loss, ridge, options.bounds, intercept), start


def trimmed_fit(basis: Floats, y: Floats, weight: Floats, intercept: bool) -> Floats:
    """Return the coefficients, with the intercept last, of a least-trimmed-squares fit.

    This is the concentration method of Rousseeuw and Van Driessen (2006), from the rows that are
    central in x, from those central in y, and from random handfuls.
    """
    design = np.column_stack([basis, np.full(len(y), float(intercept))])
    size = np.median(np.abs(design), axis=0)
    size = np.where(size > 0, size, np.abs(design).max(axis=0) + 1e-300)
    design, y = np.clip(design / size, -1e8, 1e8), np.clip(y, -1e30, 1e30)
    count, width = design.shape
    kept = min((count + width + 1) // 2, count)

    def concentrate(rows: Indices) -> tuple[float, Floats]:
        for _ in range(_CONCENTRATION_STEPS):
            weighted = design[rows].T * weight[rows]
            normal = weighted @ design[rows]
            normal += np.diag(1e-10 * np.diag(normal) + 1e-10 * weight.mean())
            coef = np.linalg.solve(normal, weighted @ y[rows])
            squares = (y - design @ coef) ** 2
            rows = np.argpartition(squares, kept - 1)[:kept]
        return float(weight[rows] @ squares[rows]), coef

    starts = [np.argsort(key)[:kept] for key in (np.abs(design).sum(axis=1), np.abs(y))]
    rng = np.random.default_rng(0)
    affordable = int(_TRIAL_OPERATIONS / (_CONCENTRATION_STEPS * count * width**2))
    trials = min(affordable, _MOST_TRIALS) if 2 * width < count else 0
    starts += [rng.choice(count, width + 1, replace=False) for _ in range(trials)]
    return min(map(concentrate, starts), key=lambda found: found[0])[1] / size


def ridge_fit(
    basis: Floats, y: Floats, weight: Floats, start: Floats, intercept: bool
) -> tuple[Floats, Floats, float]:
    """Fit the rows near `start` by ridge regression, with the ridge of greatest likelihood.

    Return leave-one-out residuals for all rows, their whitened features, and the prior variance
    of the coefficients.
    """
    count, width = basis.shape
    misfit = np.abs(y - start)
    # A trimmed fit passes through about `width` rows, which say nothing of the noise.
    level = min(0.5 + width / (2 * count), 1.0)
    share = weight / weight.mean() * (misfit <= _INLIER * quantile(misfit, level, weight))
    y = np.clip(y, -1e30, 1e30)
    if intercept:
        basis, y = basis - share @ basis / share.sum(), y - share @ y / share.sum()
    root = np.sqrt(share)
    left, singular, right = np.linalg.svd(basis * root[:, None], full_matrices=False)
    along, power = (root * y) @ left, singular**2
    beyond = ((root * y - left @ along) ** 2).sum()
    ridges = (power.max(initial=0) or 1.0) * _RIDGES[:, None]
    freedom = max(np.count_nonzero(share) - intercept, 1)
    noise = (beyond + (along**2 * ridges / (power + ridges)).sum(axis=1)) / freedom + 1e-14
    best = (freedom * np.log(noise) + np.log1p(power / ridges).sum(axis=1)).argmin()
    ridge = ridges[best, 0]
    residual = y - basis @ (along * singular / (power + ridge) @ right)
    leverage = left**2 @ (power / (power + ridge)) + intercept * share / share.sum()
    levers = basis @ right.T * np.sqrt(count / (power + ridge))
    held_out = residual / np.maximum(1 - leverage, 1e-6)
    return held_out, np.clip(levers, -1e3, 1e3), float(noise[best] / ridge)
