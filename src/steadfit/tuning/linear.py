"""The specification for the linear kernel, where rows far out in x have leverage."""

from dataclasses import replace

import numpy as np

from steadfit.curve import Curve
from steadfit.features.layout import Layout
from steadfit.features.mapping import FeatureMap
from steadfit.kernels import Kernel
from steadfit.linalg.backend import Floats, Indices
from steadfit.linalg.quantiles import quantile
from steadfit.losses import Cauchy
from steadfit.options import Options
from steadfit.rows.base import Block
from steadfit.tuning.matching import Residuals
from steadfit.tuning.tuned import Tuned, as_given, matched, straight_target

_TRIAL_OPERATIONS = 2e8


def specify_linear(options: Options, sample: Block, count: float, layout: Layout) -> Tuned:
    expansion = layout.expansion
    if not options.fit_intercept:
        expansion = replace(expansion, knot=np.zeros_like(expansion.knot))
    width = len(expansion.column)
    features = FeatureMap(expansion, np.zeros(width), np.zeros((width, 0)), np.ones(width))
    complete = options.loss is not None and options.regularization is not None
    pilot = None
    if not (complete and options.kind.convex):
        rows = sample.take(slice(max(2000, 4 * width)))
        robust = straight_target(replace(options, kind=Cauchy), sample)
        basis, y = expansion(rows.x), robust(rows.y)
        coef = trimmed_fit(basis, y, rows.weight, options.fit_intercept)
        if not options.kind.convex:
            pilot = Curve(features, Kernel(), np.zeros((0, 0)), np.zeros(0), coef[:-1], coef[-1])
        if not complete:
            start = basis @ coef[:-1] + coef[-1]
            held_out, prior = ridge_fit(basis, y, rows.weight, start, options.fit_intercept)
            options = matched(options, held_out, robust.unit, prior, count)
    target = straight_target(options, sample)
    return Tuned(as_given(options, features, Kernel(), target), None, pilot)


def trimmed_fit(basis: Floats, y: Floats, weight: Floats, intercept: bool) -> Floats:
    """Return the coefficients, with the intercept last, of a least-trimmed-squares fit.

    This is the concentration method of Rousseeuw and Van Driessen, from the rows that are central
    in x, from those central in y, and from random handfuls.
    """
    design = np.column_stack([basis, np.full(len(y), float(intercept))])
    size = np.median(np.abs(design), axis=0)
    size = np.where(size > 0, size, np.abs(design).max(axis=0) + 1e-300)
    design, y = np.clip(design / size, -1e8, 1e8), np.clip(y, -1e30, 1e30)
    count, width = design.shape
    kept = min((count + width + 1) // 2, count)

    def concentrate(rows: Indices) -> tuple[float, Floats]:
        for _ in range(6):
            weighted = design[rows].T * weight[rows]
            normal = weighted @ design[rows]
            normal += np.diag(1e-10 * np.diag(normal) + 1e-10 * weight.mean())
            coef = np.linalg.solve(normal, weighted @ y[rows])
            squares = (y - design @ coef) ** 2
            rows = np.argpartition(squares, kept - 1)[:kept]
        return float(weight[rows] @ squares[rows]), coef

    starts = [np.argsort(key)[:kept] for key in (np.abs(design).sum(axis=1), np.abs(y))]
    rng = np.random.default_rng(0)
    trials = min(int(_TRIAL_OPERATIONS / (6 * count * width**2)), 60) if 2 * width < count else 0
    starts += [rng.choice(count, width + 1, replace=False) for _ in range(trials)]
    return min(map(concentrate, starts), key=lambda found: found[0])[1] / size


def ridge_fit(
    basis: Floats, y: Floats, weight: Floats, start: Floats, intercept: bool
) -> tuple[Residuals, float]:
    """Fit the rows near `start` by ridge regression, with the ridge of greatest evidence.

    Return leave-one-out residuals for all rows, and the prior variance of the coefficients.
    """
    count, width = basis.shape
    misfit = np.abs(y - start)
    # A trimmed fit passes through about `width` rows, which say nothing of the noise.
    level = min(0.5 + width / (2 * count), 1.0)
    share = weight / weight.mean() * (misfit <= 4.5 * quantile(misfit, level, weight))
    y = np.clip(y, -1e30, 1e30)
    if intercept:
        basis, y = basis - share @ basis / share.sum(), y - share @ y / share.sum()
    root = np.sqrt(share)
    left, singular, right = np.linalg.svd(basis * root[:, None], full_matrices=False)
    along, power = (root * y) @ left, singular**2
    beyond = ((root * y - left @ along) ** 2).sum()
    ridges = (power.max(initial=0) or 1.0) * np.logspace(-24, 2, 131)[:, None]
    freedom = max(np.count_nonzero(share) - intercept, 1)
    noise = (beyond + (along**2 * ridges / (power + ridges)).sum(axis=1)) / freedom + 1e-14
    best = (freedom * np.log(noise) + np.log1p(power / ridges).sum(axis=1)).argmin()
    ridge = ridges[best, 0]
    residual = y - basis @ (along * singular / (power + ridge) @ right)
    leverage = left**2 @ (power / (power + ridge)) + intercept * share / share.sum()
    levers = basis @ right.T * np.sqrt(count / (power + ridge))
    held_out = residual / np.maximum(1 - leverage, 1e-6)
    return Residuals(held_out, weight, np.clip(levers, -1e3, 1e3)), float(noise[best] / ridge)
