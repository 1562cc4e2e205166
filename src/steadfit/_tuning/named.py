"""The specification for a named kernel: one stationary term of variance 1."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np

from steadfit._data.rows.canonical import Sample
from steadfit._linalg.backend import Floats
from steadfit._model.kernel import Kernel
from steadfit._model.layout import Layout, spreads
from steadfit._model.radial import Radial
from steadfit._model.recording import Recording
from steadfit._model.spec import ModelSpec
from steadfit._model.terms.base import Term
from steadfit._model.terms.stationary import INITIAL_KERNELS, Stationary
from steadfit._options import Options
from steadfit._tuning.blocks import TuningRows, tuning_rows
from steadfit._tuning.matching import least_noise, plain_transform
from steadfit._tuning.noise import NoiseFamily
from steadfit._tuning.search import Search
from steadfit._tuning.start import robust_start
from steadfit.losses import Loss

_VARIANCE_RANGE = 1e-8, 1e8  # that a given λ may imply, beside the target's


def tune_named(
    shape: str,
    options: Options,
    sample: Sample,
    layout: Layout,
    recording: Recording,
    on_round: Callable[[], bool],
) -> ModelSpec:
    loss, bandwidth, ridge = options.loss, options.bandwidth, options.regularization
    if loss is None or bandwidth is None or ridge is None:
        loss, bandwidth, ridge = _learn(shape, options, sample, layout, recording, on_round)
    layout = layout.in_units(np.broadcast_to(bandwidth, len(layout.spread)))
    kernel = Kernel(layout.expansion, (Stationary.fixed(layout, (Radial(shape),), bandwidth),))
    transform = plain_transform(options.kind, options.fit_intercept, sample.rows)
    return ModelSpec(kernel, transform, loss, ridge, options.bounds, options.fit_intercept)


def _learn(
    shape: str,
    options: Options,
    sample: Sample,
    layout: Layout,
    recording: Recording,
    on_round: Callable[[], bool],
) -> tuple[Loss, Floats, float]:
    """Tune the kernel with a free variance p, which is the same as dividing λ by p."""
    bandwidth, ridge = options.bandwidth, options.regularization
    spread = spreads(sample.rows.x, layout) if bandwidth is None else bandwidth
    layout = layout.in_units(np.broadcast_to(spread, len(layout.spread)))
    data = TuningRows.of(*tuning_rows(sample.independent, layout, sample.count), layout, recording)
    start, radius = robust_start(data, options.fit_intercept)
    width, kernel = 2 * radius if bandwidth is None else 1.0, INITIAL_KERNELS[0]
    initial = Stationary.tunable(data.layout, width, (kernel._replace(shape=shape),), False)

    def matched(variance: float, least: float = 0) -> tuple[Loss, float]:
        residuals, prior = search.residuals(), variance * search.noise().inflation
        loss = residuals.loss(options)
        return loss, residuals.regularization(
            loss, prior, sample.observations(recording.replicate_weight), least
        )

    def with_implied_variance() -> list[Term]:
        assert ridge is not None
        variance = float(np.clip(matched(1.0)[1] / ridge, *_VARIANCE_RANGE))
        return [replace(initial, kernels=(Radial(shape, variance),))]

    fixed = ["bandwidth"] * (bandwidth is not None) + ["kernel variance"] * (ridge is not None)
    search = Search(data, [initial], start, NoiseFamily(), options.fit_intercept, fixed)
    search.run(on_round, rescaled=None if ridge is None else with_implied_variance)
    learned = cast(Stationary, search.kernel.terms[0])
    loss, suited = matched(learned.variance, least_noise(1.0, sample.count))
    return loss, learned.bandwidth if bandwidth is None else bandwidth, ridge or suited
