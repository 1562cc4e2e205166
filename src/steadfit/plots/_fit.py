"""The fit, with its band and the flagged rows."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from matplotlib.axes import Axes

from steadfit.estimator import RobustKernelRegressor
from steadfit.plots import _canvas as canvas
from steadfit.plots._axis import NumberAxis, axis_of
from steadfit.plots._canvas import Floats
from steadfit.plots._data import Features, Target, thinned
from steadfit.plots._series import series
from steadfit.plots._trace import Sensors

_CURVE_STEPS = 1000
_ROWS_PER_STEP_OF_BAND = 25


def fit(
    model: RobustKernelRegressor,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    output: int | str = 0,
    coverage: float = 0.9,
    max_points: int = 5000,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows, the fit, its band and the flagged rows.

    With one feature the rows are set against it, and with several against their fitted values.
    A single time series is drawn over time, as by `series`.

    Parameters
    ----------
    model : RobustKernelRegressor
        Fitted.
    X : table of shape (n, n_features)
        With the columns of the fit.
    y : array-like of shape (n,) or (n, n_outputs)
        The targets of those rows. Censored ones are hollow triangles at their limit.
    sample_weight : array-like of shape (n,), optional
        Their weights, on the scale of the fit's, by which they are flagged. The band is that of a
        row of typical weight.
    output : int or str, default=0
        Which output, by position or name.
    coverage : float, default=0.9
        The share of valid rows that the band should hold.
    max_points : int, default=5000
        The most unflagged rows to draw, unless they are a series. Flagged rows are all drawn, at
        the edge if they are off the scale.
    ax : Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    Axes
        The axes drawn on.

    Examples
    --------
    >>> from steadfit import RobustKernelRegressor, datasets, plots
    >>> X, y, _ = datasets.make_problem("holder", 100, noise_scale=0.05, random_state=0)
    >>> ax = plots.fit(RobustKernelRegressor().fit(X, y), X, y)
    >>> ax.figure.savefig("fit.png")
    """
    target = Target.of(model, output)
    if target.timeline and len(Sensors(target, Features(model, X)).keys) == 1:
        ax = canvas.new_axes()[0] if ax is None else ax
        series(model, X, y, sample_weight=sample_weight, output=output, coverage=coverage, ax=ax)
        return ax
    seen, fitted, _, flag, side, features = target.diagnose(X, y, sample_weight)
    valid = thinned(np.flatnonzero(~flag & ~np.isnan(seen)), max_points)
    rows = np.union1d(valid, np.flatnonzero(flag))
    if not len(rows):
        raise ValueError("y has no value to plot.")
    seen, fitted, flag, columns = seen[rows], fitted[rows], flag[rows], features.take(rows)
    # The scale is that of the valid rows, so that wrong ones cannot flatten the picture.
    trusted = np.flatnonzero(~flag | flag.all())
    ax = canvas.new_axes()[0] if ax is None else ax

    if len(columns) == 1:
        axis = axis_of(columns[0], target.placeholders[0])
        places, cells = axis.sweep(_CURVE_STEPS)
        along = features.join([cells])
        curve, band = target.predict(along), target.band(along, coverage, "observation")
    else:
        axis = NumberAxis(nw.new_series(f"fitted {target.name}", fitted, backend="polars"))
        axis.limits = canvas.widened(canvas.span(fitted[trusted]), fitted, 0.5)
        some = features.join([column[trusted] for column in columns])
        places = curve = np.linspace(*axis.limits, 200)
        band = _typical_band(fitted[trusted], target.band(some, coverage, "observation"), places)

    axis.set_up(ax)
    ax.set_ylim(canvas.padded(canvas.widened(canvas.span(seen[trusted], curve), seen, 0.3)))
    axis.draw_curve(ax, places, curve, label="fit")
    axis.draw_band(ax, places, band, canvas.CURVE, f"{100 * coverage:g}% band")
    canvas.scatter(ax, axis.places, seen, flag, side[rows])
    return axis.finish(ax, canvas.literal(target.name), legend=True)


def _typical_band(fitted: Floats, band: Floats, places: Floats) -> Floats:
    """Rows with one fitted value differ in their bands, so take the median among neighbours."""
    steps = int(np.clip(len(fitted) // _ROWS_PER_STEP_OF_BAND, 1, 30))
    groups = np.array_split(np.argsort(fitted), steps)
    centres = [np.median(fitted[rows]) for rows in groups]
    reaches = np.array([np.median(band[rows] - fitted[rows, None], axis=0) for rows in groups])
    return np.column_stack([places + np.interp(places, centres, reach) for reach in reaches.T])
