"""The specification for a named kernel."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadfit.features.layout import Layout, spreads
from steadfit.features.mapping import FeatureMap
from steadfit.kernels import Kernel, Term
from steadfit.options import Options
from steadfit.rows.base import Block
from steadfit.tuning.families import Mechanisms
from steadfit.tuning.findings import Findings
from steadfit.tuning.matching import least_noise
from steadfit.tuning.search import Search
from steadfit.tuning.tuned import Tuned, as_given, matched, straight_target


def specify_named(
    options: Options, sample: Block, count: float, layout: Layout, on_round: Callable[[], bool]
) -> Tuned:
    if options.loss is None or options.bandwidth is None or options.regularization is None:
        options = _complete(options, sample, count, layout, on_round)
    # From here on nothing is learned, so a refit from the fitted attributes is the same fit.
    assert options.kernel is not None
    assert options.bandwidth is not None
    projection = layout.in_units(np.broadcast_to(options.bandwidth, sample.x.shape[1])).projection
    none = np.zeros(len(projection))
    features = FeatureMap(layout.expansion, none, projection, none)
    target = straight_target(options, sample)
    spec = as_given(options, features, Kernel((Term(options.kernel),)), target)
    return Tuned(spec, options.bandwidth, None)


def _complete(
    options: Options, sample: Block, count: float, layout: Layout, on_round: Callable[[], bool]
) -> Options:
    """Learn whichever of the scale, the bandwidths and λ a named kernel lacks."""
    assert options.kernel is not None
    fixed = []
    if options.bandwidth is None:
        spread = spreads(sample.x, layout)
    else:
        spread = np.broadcast_to(options.bandwidth, sample.x.shape[1])
        fixed.append("bandwidth")
    layout = layout.in_units(spread)

    def prior_for_given_ridge(search: Search) -> float:
        found = Findings(search)
        free = replace(options, regularization=None)
        ridge = matched(free, found.residuals, found.unit, found.inflation, count).regularization
        assert ridge is not None
        assert options.regularization is not None
        return ridge / options.regularization

    tie = None if options.regularization is None else prior_for_given_ridge
    mechanisms = Mechanisms.plain(options.kernel)
    search = Search(sample, layout, mechanisms, options.fit_intercept, fixed, tie)
    search.run(on_round)
    found = Findings(search)
    prior = found.kernel.amplitude * found.inflation
    options = matched(options, found.residuals, found.unit, prior, count, least_noise(1.0, count))
    return options if fixed else replace(options, bandwidth=found.bandwidth())
