"""A time series: its fit, its residuals and its components, over time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from steadfit.estimator import RobustKernelRegressor
from steadfit.plots import _canvas as canvas
from steadfit.plots._chart import Chart
from steadfit.plots._components import draw_parts, parts_of
from steadfit.plots._data import Features, Target
from steadfit.plots._trace import Readings, Sensors, Trace

MOST_SENSORS = 4
_PANEL, _PART = (9, 3), (9, 1.8)


def series(
    model: RobustKernelRegressor,
    X: Any,
    y: Any,
    *,
    future: Any = None,
    during: tuple[Any, Any] | None = None,
    sample_weight: Any = None,
    output: int | str = 0,
    coverage: float = 0.9,
    ax: Any = None,
) -> Any:
    """Draw a time series with its fit, band, gaps and flagged rows, in a panel for each sensor.

    Rows that are too many for dots are drawn as their range. Flagged rows are always marked.

    Parameters
    ----------
    model : RobustKernelRegressor
        Fitted to a time series.
    X : table of shape (n, n_features)
        With the columns of the fit. Its first sensors are drawn: four, or as many as `ax` has axes.
    y : array-like of shape (n,) or (n, n_outputs)
        The targets of those rows.
    future : table of shape (m, n_features), optional
        Rows to forecast.
    during : pair of times, optional
        The stretch to draw; by default the whole. A time without a zone is in the column's.
    sample_weight : array-like of shape (n,), optional
        The rows' weights, on the scale of the fit's, by which they are flagged.
    output : int or str, default=0
        Which output, by position or name.
    coverage : float, default=0.9
        The share of valid rows that the band should hold.
    ax : Axes or array-like of Axes, optional
        One for each sensor; by default on a new figure.

    Returns
    -------
    array-like of Axes
        `ax`, or an array of the new axes.
    """
    found = _diagnosed(Target.of(model, output), X, y, sample_weight, ax)
    return _drawn(charts(found, future, coverage, during), Chart.draw_fit, ax)


def residuals_over_time(
    model: RobustKernelRegressor,
    X: Any,
    y: Any,
    *,
    during: tuple[Any, Any] | None = None,
    sample_weight: Any = None,
    output: int | str = 0,
    ax: Any = None,
) -> Any:
    """Draw the signed scores of a time series, in a panel for each sensor.

    Parameters
    ----------
    model : RobustKernelRegressor
        Fitted to a time series.
    X : table of shape (n, n_features)
        As for `series`.
    y : array-like of shape (n,) or (n, n_outputs)
        The targets of those rows.
    during : pair of times, optional
        As for `series`.
    sample_weight : array-like of shape (n,), optional
        As for `series`.
    output : int or str, default=0
        Which output, by position or name.
    ax : Axes or array-like of Axes, optional
        One for each sensor; by default on a new figure.

    Returns
    -------
    array-like of Axes
        `ax`, or an array of the new axes.
    """
    found = _diagnosed(Target.of(model, output), X, y, sample_weight, ax)
    return _drawn(charts(found, during=during), Chart.draw_residuals, ax)


def components(
    model: RobustKernelRegressor,
    X: Any,
    *,
    output: int | str = 0,
    coverage: float | None = 0.9,
    ax: Any = None,
) -> Any:
    """Draw the trend, two cycles of each season, the other parts, and what other columns add.

    Parameters
    ----------
    model : RobustKernelRegressor
        Fitted to a time series.
    X : table of shape (n, n_features)
        With the columns of the fit. Its first sensor is drawn.
    output : int or str, default=0
        Which output, by position or name.
    coverage : float or None, default=0.9
        The chance that the band holds the true trend. There is none beside other columns.
    ax : array-like of Axes, optional
        One for each component; by default on a new figure.

    Returns
    -------
    array-like of Axes
        `ax`, or an array of the new axes.
    """
    (trace,) = Sensors(Target.of(model, output), Features(model, X)).first(1)
    parts = parts_of(trace, coverage)
    ax = canvas.new_axes(len(parts), 1, _PART) if ax is None else ax
    if np.size(ax) < len(parts):
        raise ValueError(f"ax must hold {len(parts)} axes, one a component, not {np.size(ax)}.")
    draw_parts(trace, parts, [*np.ravel(ax)])
    return ax


def charts(
    found: Sequence[Trace],
    future: Any = None,
    coverage: float = 0.9,
    during: tuple[Any, Any] | None = None,
) -> list[Chart]:
    sensors = found[0].sensors
    target, limits, ahead = sensors.target, during and sensors.axis.stretch(during), {}
    if future is not None:
        later = Sensors(target, Features(target.model, future), sensors.labels)
        ahead = {each.key: later.trace(each.key) for each in found if each.key in later.keys}
    return [Chart(trace, ahead.get(trace.key), coverage, limits) for trace in found]


def draw_each(
    found: Sequence[Chart], draw: Callable[[Chart, Axes], None], panels: Sequence[Axes]
) -> None:
    """Stack the panels, under one legend and over one label."""
    used = panels[: len(found)]
    for chart, panel in zip(found, used, strict=True):
        draw(chart, panel)
    canvas.add_legend(used[0], used)
    for panel in used[:-1]:
        panel.set_xlabel("")


def _diagnosed(target: Target, X: Any, y: Any, weight: Any, ax: Any) -> list[Trace]:
    seen, _, scores, flag, side, features = target.diagnose(X, y, weight)
    readings = Readings(seen, flag, side, scores.take)
    return Sensors(target, features).first(MOST_SENSORS if ax is None else np.size(ax), readings)


def _drawn(found: Sequence[Chart], draw: Callable[[Chart, Axes], None], ax: Any) -> Any:
    ax = canvas.new_axes(len(found), 1, _PANEL) if ax is None else ax
    draw_each(found, draw, [*np.ravel(ax)])
    return ax
