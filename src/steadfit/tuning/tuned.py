"""What tuning returns, and how given parameters enter it."""

from dataclasses import replace
from typing import NamedTuple

from steadfit.curve import Curve
from steadfit.features.mapping import FeatureMap
from steadfit.kernels import Kernel
from steadfit.linalg.backend import Floats
from steadfit.linalg.quantiles import quantile, typical_size
from steadfit.losses import Squared
from steadfit.options import Options
from steadfit.rows.base import Block
from steadfit.spec import Spec
from steadfit.target import TargetMap
from steadfit.tuning.matching import Residuals


class Tuned(NamedTuple):
    spec: Spec
    bandwidth: Floats | None
    """For each column, in its own units."""
    pilot: Curve | None
    """A fit to start from, in working units."""
    pilot_error: float = 0.0
    optimism: float = 1.0


def as_given(options: Options, features: FeatureMap, kernel: Kernel, target: TargetMap) -> Spec:
    assert options.loss is not None
    assert options.regularization is not None
    loss = options.loss.in_units(target.unit)
    regularization = options.regularization * target.unit ** (2 - loss.degree)
    return Spec(
        features, kernel, target, loss, regularization, options.bounds, options.fit_intercept
    )


def matched(
    options: Options,
    residuals: Residuals,
    unit: float,
    prior: float,
    count: float,
    least: float = 0,
) -> Options:
    """Fill in the loss and λ, in the user's units, for a kernel of this prior variance."""
    loss = residuals.loss(options, unit)
    regularization = options.regularization
    if regularization is None:
        regularization = residuals.ridge(loss, prior, least) / count / unit ** (2 - loss.degree)
    return replace(
        options, loss=options.loss or loss.in_units(1 / unit), regularization=regularization
    )


def straight_target(options: Options, rows: Block) -> TargetMap:
    centre = float(quantile(rows.y, 0.5, rows.weight)) if options.fit_intercept else 0.0
    # Least squares follows the furthest row, and its square must not overflow.
    level = 1.0 if options.kind is Squared else 0.5
    return TargetMap(centre, typical_size(rows.y - centre, rows.weight, level) or 1.0)
