"""The parts of one sensor's fit, each over the stretch that shows it best."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from steadfit.plots import _canvas as canvas
from steadfit.plots._canvas import Floats, Limits
from steadfit.plots._data import INTERACTIONS, OF_COLUMNS, TREND
from steadfit.plots._envelope import Bins
from steadfit.plots._trace import Trace

_SEASON_CYCLES = 2


class Part(NamedTuple):
    name: str
    limits: Limits
    places: Floats
    values: Floats
    periods: Sequence[float] = ()
    """Those that the part may follow too fast to be seen."""
    band: Floats | None = None


def parts_of(trace: Trace, coverage: float | None) -> list[Part]:
    """Return the trend, each season, the other temporal parts, and the other columns in sum."""
    at, target = trace.sample(trace.limits), trace.target
    whole, X = (trace.limits, trace.places[at]), trace.table(at)
    found = target.components(X)
    parts = [Part(TREND, *whole, found.pop(TREND), band=target.trend_band(X, found, coverage))]
    for name, period in zip([*found], trace.periods, strict=False):
        del found[name]
        limits = trace.latest(_SEASON_CYCLES * period)
        at = trace.sample(limits)
        # Between regular rows, as at night in a table of office hours, a season means nothing.
        places, X = (trace.places[at], trace.table(at)) if trace.regular else trace.grid(limits)
        parts.append(Part(name, limits, places, target.components(X)[name]))
    own = [name for name in found if not name.startswith(OF_COLUMNS)]
    parts += [Part(name, *whole, found.pop(name)) for name in own]
    if found:
        name = "other columns" + ", with interactions" * (INTERACTIONS in found)
        parts.append(Part(name, *whole, np.sum([*found.values()], axis=0), trace.periods))
    return parts


def draw_parts(trace: Trace, parts: Sequence[Part], panels: Sequence[Axes]) -> None:
    for part, ax in zip(parts, panels, strict=False):
        trace.axis.over(part.limits).set_up(ax)
        # Only the trend is known well enough to be drawn across a gap.
        least_gap = np.inf if part is parts[0] else trace.least_gap
        bins = Bins.of(ax, part.limits, part.periods, least_gap)
        low, high = (part.values, part.values) if part.band is None else part.band.T
        bins.area(part.places, low, high, color=canvas.CURVE, alpha=0.25, linewidth=0.6)
        bins.line(part.places, part.values, color=canvas.CURVE, linewidth=1)
        ax.set_ylim(canvas.padded(canvas.span(low, high, part.values)))
        trace.axis.finish(ax, canvas.literal(trace.target.name, 18), legend=False)
        title = f"{part.name}, {trace.name}" if trace.name else part.name
        ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    for ax in panels[: len(parts) - 1]:
        ax.set_xlabel("")
