"""One specification from any mix of given and learned parameters."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadfit.curve import Curve
from steadfit.features.columns import Column
from steadfit.features.knots import axis
from steadfit.features.layout import Layout, lay_out
from steadfit.features.mapping import FARTHEST, FeatureMap
from steadfit.kernels import Kernel, Term
from steadfit.linalg.backend import Floats
from steadfit.linalg.quantiles import quantile, typical_size
from steadfit.losses import Cauchy, KinkedLoss, Squared
from steadfit.options import Options
from steadfit.rows.base import Block
from steadfit.spec import Spec
from steadfit.target import TargetMap
from steadfit.tuning.blocks import BLOCK_ROWS
from steadfit.tuning.families import Mechanisms
from steadfit.tuning.findings import Findings
from steadfit.tuning.linear import ridge_fit, trimmed_fit
from steadfit.tuning.matching import Residuals
from steadfit.tuning.search import Search

MECHANISMS = Mechanisms()
_SEGMENTS = 400  # shared among the columns; with more columns than this, all stay straight


class Tuned(NamedTuple):
    spec: Spec
    bandwidth: Floats | None
    """For each column, in its own units."""
    pilot: Curve | None
    """A fit to start from, in working units."""
    pilot_error: float = 0.0
    optimism: float = 1.0


def specify(
    options: Options,
    sample: Block,
    count: float,
    columns: tuple[Column, ...],
    on_round: Callable[[], bool],
) -> Tuned:
    """Learn what the options leave open, from a sample in random order of `count` distinct rows."""
    if options.kernel is None:
        return _automatic(options, sample, count, columns, on_round)
    target = _straight_target(options, sample)
    layout = lay_out(sample.x, columns, segments=0)
    if options.kernel == "linear":
        return _linear(options, sample, count, layout, target)
    if options.loss is None or options.bandwidth is None or options.regularization is None:
        options = _complete(options, sample, count, layout, on_round)
    # From here on nothing is learned, so a refit from the fitted attributes is the same fit.
    assert options.kernel is not None
    assert options.bandwidth is not None
    projection = layout.in_units(np.broadcast_to(options.bandwidth, len(columns))).projection
    none = np.zeros(len(projection))
    features = FeatureMap(layout.expansion, none, projection, none)
    spec = _as_given(options, features, Kernel((Term(options.kernel),)), target)
    return Tuned(spec, options.bandwidth, None)


def _as_given(options: Options, features: FeatureMap, kernel: Kernel, target: TargetMap) -> Spec:
    assert options.loss is not None
    assert options.regularization is not None
    loss = options.loss.in_units(target.unit)
    regularization = options.regularization * target.unit ** (2 - loss.degree)
    return Spec(
        features, kernel, target, loss, regularization, options.bounds, options.fit_intercept
    )


def _matched(
    options: Options, residuals: Residuals, unit: float, prior: float, count: float
) -> Options:
    """Fill in the loss and λ, in the user's units, for a kernel of this prior variance."""
    loss = residuals.loss(options, unit)
    regularization = options.regularization
    if regularization is None:
        regularization = residuals.ridge(loss) / (prior * count) / unit ** (2 - loss.degree)
    return replace(
        options, loss=options.loss or loss.in_units(1 / unit), regularization=regularization
    )


def _straight_target(options: Options, rows: Block) -> TargetMap:
    centre = float(quantile(rows.y, 0.5, rows.weight)) if options.fit_intercept else 0.0
    # Least squares follows the furthest row, and its square must not overflow.
    level = 1.0 if options.kind is Squared else 0.5
    return TargetMap(centre, typical_size(rows.y - centre, rows.weight, level) or 1.0)


def _linear(
    options: Options, sample: Block, count: float, layout: Layout, target: TargetMap
) -> Tuned:
    expansion = layout.expansion
    if not options.fit_intercept:
        expansion = replace(expansion, knot=np.zeros_like(expansion.knot))
    width = len(expansion.column)
    features = FeatureMap(expansion, np.zeros(width), np.zeros((width, 0)), np.ones(width))
    complete = options.loss is not None and options.regularization is not None
    pilot = None
    if not (complete and options.kind.convex):
        rows = sample.take(slice(max(2000, 4 * width)))
        robust = _straight_target(replace(options, kind=Cauchy), sample)
        basis, y = expansion(rows.x), robust(rows.y)
        coef = trimmed_fit(basis, y, rows.weight, options.fit_intercept)
        if not options.kind.convex:
            pilot = Curve(features, Kernel(), np.zeros((0, 0)), np.zeros(0), coef[:-1], coef[-1])
        if not complete:
            start = basis @ coef[:-1] + coef[-1]
            held_out, prior = ridge_fit(basis, y, rows.weight, start, options.fit_intercept)
            options = _matched(options, held_out, robust.unit, prior, count)
    return Tuned(_as_given(options, features, Kernel(), target), None, pilot)


def _spreads(sample: Block, layout: Layout) -> Floats:
    """Return the spread of each column of numbers: infinite if it never varies."""
    spread = np.ones(sample.x.shape[1])
    for column in layout.expansion.ramp_column:
        values = np.clip(sample.x[:, column][~np.isnan(sample.x[:, column])], -FARTHEST, FARTHEST)
        spread[column] = axis(values, 1).spread if len(values) and np.ptp(values) else np.inf
    return spread


def _complete(
    options: Options, sample: Block, count: float, layout: Layout, on_round: Callable[[], bool]
) -> Options:
    """Learn whichever of the scale, the bandwidths and λ a named kernel lacks."""
    assert options.kernel is not None
    fixed = []
    if options.bandwidth is None:
        spread = _spreads(sample, layout)
    else:
        spread = np.broadcast_to(options.bandwidth, sample.x.shape[1])
        fixed.append("bandwidth")
    layout = layout.in_units(spread)

    def prior_for_given_ridge(search: Search) -> float:
        found = Findings(search)
        free = replace(options, regularization=None)
        ridge = _matched(free, found.residuals, found.unit, found.inflation, count).regularization
        assert ridge is not None
        assert options.regularization is not None
        return ridge / options.regularization

    tie = None if options.regularization is None else prior_for_given_ridge
    mechanisms = Mechanisms.plain(options.kernel)
    search = Search(sample, layout, mechanisms, options.fit_intercept, fixed, tie)
    search.run(on_round)
    found = Findings(search)
    prior = found.kernel.amplitude * found.inflation
    options = _matched(options, found.residuals, found.unit, prior, count)
    return options if fixed else replace(options, bandwidth=found.bandwidth())


def _automatic(
    options: Options,
    sample: Block,
    count: float,
    columns: tuple[Column, ...],
    on_round: Callable[[], bool],
) -> Tuned:
    rows = sample.take(slice(BLOCK_ROWS))
    width = len(columns)
    segments = min(max(64 // width, 16), max(_SEGMENTS // width, 2), max(len(rows.y) // 6, 2))
    layout = lay_out(sample.x, columns, segments * (width <= _SEGMENTS))
    if width > _SEGMENTS:
        layout = layout.in_units(_spreads(sample, layout))

    def searched(rows: Block, mechanisms: Mechanisms) -> Findings:
        mechanisms = replace(mechanisms, linear=mechanisms.linear and width <= _SEGMENTS)
        search = Search(rows, layout, mechanisms, options.fit_intercept)
        search.run(on_round)
        return Findings(search)

    if options.loss is None and options.kind is Cauchy:
        found = searched(
            sample, replace(MECHANISMS, bend=MECHANISMS.bend and options.fit_intercept)
        )
        pilot, weighting = found.pilot(), found.weighting()
        loss, ridge = Cauchy(weighting.scale), weighting.regularization(count)
        spec = Spec(
            pilot.features,
            pilot.kernel,
            found.target,
            loss,
            ridge,
            options.bounds,
            options.fit_intercept,
            weighting,
        )
        return Tuned(spec, found.bandwidth(), pilot, found.pilot_error, found.optimism)

    if isinstance(options.loss, KinkedLoss) and options.loss.level != 0.5:
        # A quantile curve has the shape of the noise as well as that of the median.
        shift = searched(rows, replace(MECHANISMS, bend=False)).quantile_shift(options.loss.level)
        sample = rows._replace(y=rows.y + shift)
    found = searched(sample, replace(MECHANISMS, bend=False, noise_waves=0))
    pilot = found.pilot()
    options = _matched(options, found.residuals, found.unit, found.inflation, count)
    convex = options.kind.convex
    target = _straight_target(options, rows) if convex else found.target
    spec = _as_given(options, pilot.features, pilot.kernel, target)
    return Tuned(
        spec, found.bandwidth(), None if convex else pilot, found.pilot_error, found.optimism
    )
