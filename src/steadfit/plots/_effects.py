"""How the prediction moves with one feature while the others stay at typical values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from steadfit.estimator import RobustKernelRegressor
from steadfit.plots import _canvas as canvas
from steadfit.plots._axis import axis_of
from steadfit.plots._canvas import Floats
from steadfit.plots._data import EFFECT, TREND, Features, Target, position, thinned

_SAMPLE_ROWS = 5000
_CURVE_STEPS = 400
_MOST_PANELS = 12


def effect(
    model: RobustKernelRegressor,
    X: Any,
    feature: int | str,
    *,
    output: int | str = 0,
    coverage: float | None = 0.9,
    ax: Axes | None = None,
    **line: Any,
) -> Axes:
    """Draw the prediction along one feature, with the others at their median or commonest value.

    Along the time of a series that is the trend, without the seasons and the short memory.

    Parameters
    ----------
    model : RobustKernelRegressor
        Fitted.
    X : table of shape (n, n_features)
        With the columns of the fit.
    feature : int or str
        Which feature, by position or name.
    output : int or str, default=0
        Which output, by position or name.
    coverage : float or None, default=0.9
        The chance that the band holds the true curve; None leaves the band out.
    ax : Axes, optional
        Where to draw; by default on a new figure.
    **line
        Matplotlib's keywords for the line, so that several models can share the axes.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    profiles = _Profiles(model, X, output)
    return profiles.draw(canvas.new_axes()[0] if ax is None else ax, feature, coverage, line)


def effects(
    model: RobustKernelRegressor,
    X: Any,
    features: Sequence[int | str] | None = None,
    *,
    output: int | str = 0,
    coverage: float | None = 0.9,
    ax: Any = None,
) -> Any:
    """Draw `effect` for several features on one vertical scale.

    Parameters
    ----------
    model : RobustKernelRegressor
        Fitted.
    X : table of shape (n, n_features)
        With the columns of the fit.
    features : sequence of int or str, optional
        By default the most important ones: twelve, or as many as `ax` has axes.
    output : int or str, default=0
        Which output, by position or name.
    coverage : float or None, default=0.9
        The chance that the band holds the true curve; None leaves the band out.
    ax : array-like of Axes, optional
        One for each feature; by default on a new figure.

    Returns
    -------
    array-like of Axes
        `ax`, or an array of the new axes.
    """
    profiles = _Profiles(model, X, output)
    if features is None:
        ranked = np.argsort(-model.feature_importances_, kind="stable").tolist()
        features = ranked[: _MOST_PANELS if ax is None else np.size(ax)]
    if ax is None:
        columns = 2 if len(features) == 4 else min(len(features), 3)
        grid = canvas.new_axes(-(-len(features) // columns), columns, (4, 3))
        for spare in grid[len(features) :]:
            spare.remove()
        ax = grid[: len(features)]
    if np.size(ax) < len(features):
        raise ValueError(f"ax must hold {len(features)} axes, one a feature, not {np.size(ax)}.")
    panels = [
        profiles.draw(panel, feature, coverage, {})
        for panel, feature in zip(np.ravel(ax), features, strict=False)
    ]
    shared = canvas.padded(canvas.span([panel.get_ylim() for panel in panels]), 0.03)
    for panel in panels:
        panel.set_ylim(shared)
    return ax


class _Profiles:
    def __init__(self, model: RobustKernelRegressor, X: Any, output: int | str) -> None:
        self.target, self.features = Target.of(model, output), Features(model, X)
        sample = self.features.take(thinned(np.arange(len(self.features)), _SAMPLE_ROWS))
        self.axes = list(map(axis_of, sample, self.target.placeholders))
        self.typical = [axis.column[[axis.typical_row()]] for axis in self.axes]

    def draw(
        self, ax: Axes, feature: int | str, coverage: float | None, line: dict[str, Any]
    ) -> Axes:
        index = position("feature", feature, [column.name for column in self.typical])
        axis = self.axes[index]
        places, cells = axis.sweep(_CURVE_STEPS)
        columns = [column[[0] * len(places)] for column in self.typical]
        rows = self.features.join([*columns[:index], cells, *columns[index + 1 :]])

        earlier = ax.get_ylim() if ax.has_data() else ()
        curve, band = self._curve(index, rows, coverage)
        limits = canvas.span(curve)
        axis.set_up(ax)
        axis.draw_curve(ax, places, curve, **line)
        if band is not None:
            axis.draw_band(ax, places, band, ax.lines[-1].get_color(), "")
            # A band that flares where there are no rows may leave the picture.
            usual = np.median(band - curve[:, None], axis=0)
            limits = canvas.widened(canvas.span(np.add.outer(limits, usual)), band, 0.25)
        ax.set_ylim(canvas.padded(canvas.span(limits, earlier)))
        axis.draw_rug(ax)
        return axis.finish(ax, canvas.literal(self.target.name), legend="label" in line)

    def _curve(self, index: int, rows: Any, coverage: float | None) -> tuple[Floats, Floats | None]:
        target = self.target
        if target.timeline and index == target.timeline.column:
            # The other parts change faster than a sweep's steps, and would alias.
            parts = target.components(rows)
            levels = [part for name, part in parts.items() if name.startswith(EFFECT)]
            return sum(levels, parts[TREND]), target.trend_band(rows, parts, coverage)
        band = None if coverage is None else target.band(rows, coverage, "curve")
        return target.predict(rows), band
