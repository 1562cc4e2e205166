"""One specification from any mix of given and learned parameters."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from steadfit._data.columns import Column
from steadfit._data.rows.canonical import Sample
from steadfit._model.calendar import Cycle
from steadfit._model.layout import lay_out
from steadfit._model.recording import Recording
from steadfit._model.solution import Function
from steadfit._model.spec import ModelSpec
from steadfit._options import Options
from steadfit._tuning.default import tune_default
from steadfit._tuning.linear import tune_linear
from steadfit._tuning.named import tune_named


class Tuned(NamedTuple):
    spec: ModelSpec
    start: Function | None
    """A warm start for the solver."""
    error: float
    """About how far that is off, in working units."""


def tune(
    options: Options,
    sample: Sample,
    columns: tuple[Column, ...],
    recording: Recording,
    cycles: tuple[Cycle, ...],
    on_round: Callable[[], bool],
) -> Tuned:
    """Learn what the options leave open."""
    if options.kernel is None:
        return Tuned(*tune_default(options, sample, columns, recording, cycles, on_round))
    layout, start = lay_out(sample.rows.x, columns, segments=0), None
    if options.kernel == "linear":
        observations = sample.observations(recording.replicate_weight)
        spec, start = tune_linear(options, sample, layout, observations)
    else:
        # No warm start, so that a refit from the fitted attributes is the same fit.
        spec = tune_named(options.kernel, options, sample, layout, recording, on_round)
    return Tuned(replace(spec, recording=recording), start, 0.0)
