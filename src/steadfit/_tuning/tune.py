"""One specification from any mix of given and learned parameters."""

from collections.abc import Callable

from steadfit._data.columns import Column
from steadfit._data.rows.canonical import Sample
from steadfit._model.layout import lay_out
from steadfit._model.solution import Function
from steadfit._model.spec import ModelSpec
from steadfit._options import Options
from steadfit._tuning.default import tune_default
from steadfit._tuning.linear import tune_linear
from steadfit._tuning.named import tune_named


def tune(
    options: Options, sample: Sample, columns: tuple[Column, ...], on_round: Callable[[], bool]
) -> tuple[ModelSpec, Function | None, float]:
    """Learn what the options leave open. Also return a warm start, if any, and its error."""
    if options.kernel is None:
        return tune_default(options, sample, columns, on_round)
    layout = lay_out(sample.rows.x, columns, segments=0)
    if options.kernel == "linear":
        return *tune_linear(options, sample, layout), 0.0
    # No warm start, so that a refit from the fitted attributes is the same fit.
    return tune_named(options.kernel, options, sample, layout, on_round), None, 0.0
