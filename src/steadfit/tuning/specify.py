"""One specification from any mix of given and learned parameters."""

from collections.abc import Callable

from steadfit.features.columns import Column
from steadfit.features.layout import lay_out
from steadfit.options import Options
from steadfit.rows.base import Block
from steadfit.tuning.automatic import specify_automatic
from steadfit.tuning.linear import specify_linear
from steadfit.tuning.named import specify_named
from steadfit.tuning.tuned import Tuned


def specify(
    options: Options,
    sample: Block,
    count: float,
    columns: tuple[Column, ...],
    on_round: Callable[[], bool],
) -> Tuned:
    """Learn what the options leave open, from a sample in random order of `count` distinct rows."""
    if options.kernel is None:
        return specify_automatic(options, sample, count, columns, on_round)
    layout = lay_out(sample.x, columns, segments=0)
    if options.kernel == "linear":
        return specify_linear(options, sample, count, layout)
    return specify_named(options, sample, count, layout, on_round)
