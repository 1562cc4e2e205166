"""The report's pictures of a time series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from steadfit._data.training import Targets
from steadfit.cli.ahead import Future
from steadfit.cli.fitting import FitResult
from steadfit.cli.report.pictures import Picture, at_both_widths
from steadfit.plots._canvas import Floats, Indices
from steadfit.plots._chart import Chart
from steadfit.plots._components import draw_parts, parts_of
from steadfit.plots._data import Features, Target
from steadfit.plots._series import MOST_SENSORS, charts, draw_each
from steadfit.plots._trace import Readings, Sensors

# Inches of each panel. The legend and the label take a little more.
_ALONE, _STACKED, _RESIDUALS, _PART = 3.2, 2.1, 1.9, 1.55
_MARGIN = 0.6


@dataclass(frozen=True)
class SeriesPictures:
    """`shown` counts the sensors that have a panel, and `unseen_flags` the flagged rows in none."""

    whole: Picture
    close_up: Picture | None
    components: Picture
    residuals: Picture
    shown: int
    sensors: int
    unseen_flags: int
    has_future: bool


def series_pictures(
    result: FitResult, output: int, future: Future | None, coverage: float
) -> SeriesPictures:
    table, target = result.table, Target(result.model, output)
    X = table.select(table.features).lazy().collect()
    y, flag, limits = result.y[:, output], result.flagged[:, output], table.limits[output]

    def scores(rows: Indices) -> Floats:
        return target.signed_scores(X[rows], Targets(y[rows], (limits,)), table.weights_at(rows))

    readings = Readings(y, flag, limits.sides(y), scores)
    sensors = Sensors(target, Features(result.model, X))
    found = sensors.first(MOST_SENSORS, readings)
    first = found[0]
    # Several targets may run along different columns.
    ahead = future.features if future and future.time == first.axis.column.name else None
    whole = charts(found, ahead, coverage)
    close = [near for chart in whole if (near := chart.close_up())]
    parts, height = parts_of(first, coverage), _ALONE if len(whole) == 1 else _STACKED
    return SeriesPictures(
        _stacked(whole, Chart.draw_fit, height),
        _stacked(close, Chart.draw_fit, height) if close else None,
        at_both_widths(partial(draw_parts, first, parts), len(parts) * _PART + _MARGIN, len(parts)),
        _stacked(charts(found), Chart.draw_residuals, _RESIDUALS),
        len(found),
        len(sensors.keys),
        int(flag.sum() - np.sum([flag[trace.rows].sum() for trace in found])),
        ahead is not None,
    )


def _stacked(found: Sequence[Chart], draw: Callable[[Chart, Axes], None], height: float) -> Picture:
    return at_both_widths(
        partial(draw_each, found, draw), len(found) * height + _MARGIN, len(found)
    )
