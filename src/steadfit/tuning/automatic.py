"""The specification for the default kernel."""

from collections.abc import Callable
from dataclasses import replace

from steadfit.features.columns import Column
from steadfit.losses import Cauchy, KinkedLoss
from steadfit.options import Options
from steadfit.rows.base import Block
from steadfit.spec import Spec
from steadfit.tuning.blocks import BLOCK_ROWS
from steadfit.tuning.exploring import explore
from steadfit.tuning.families import Mechanisms
from steadfit.tuning.findings import Findings
from steadfit.tuning.matching import least_noise
from steadfit.tuning.tuned import Tuned, as_given, matched, straight_target

MECHANISMS = Mechanisms()


def specify_automatic(
    options: Options,
    sample: Block,
    count: float,
    columns: tuple[Column, ...],
    on_round: Callable[[], bool],
) -> Tuned:
    rows = sample.take(slice(BLOCK_ROWS))

    def searched(rows: Block, mechanisms: Mechanisms) -> Findings:
        return explore(rows, columns, mechanisms, options.fit_intercept, on_round)

    if options.loss is None and options.kind is Cauchy:
        found = searched(
            sample, replace(MECHANISMS, bend=MECHANISMS.bend and options.fit_intercept)
        )
        pilot, weighting = found.pilot(), found.weighting(count)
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
    least = least_noise(found.prior_variance, count)
    options = matched(options, found.residuals, found.unit, found.inflation, count, least)
    convex = options.kind.convex
    target = straight_target(options, rows) if convex else found.target
    spec = as_given(options, pilot.features, pilot.kernel, target)
    return Tuned(
        spec, found.bandwidth(), None if convex else pilot, found.pilot_error, found.optimism
    )
