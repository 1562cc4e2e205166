"""Residuals against the distribution of noise that the fit learned."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from steadfit.estimator import RobustKernelRegressor
from steadfit.plots import _canvas as canvas
from steadfit.plots._data import Target

_REACH = 10
_BINS = 40


def residuals(
    model: RobustKernelRegressor,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    output: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw a histogram of the signed scores beside the counts that the noise model expects.

    Counts are on a log scale, to show the tails. Rows off the scale are counted at the edges.

    Parameters
    ----------
    model : RobustKernelRegressor
        Fitted.
    X : table of shape (n, n_features)
        With the columns of the fit.
    y : array-like of shape (n,) or (n, n_outputs)
        The targets of those rows. Censored ones are left out, unless they are flagged.
    sample_weight : array-like of shape (n,), optional
        Their weights, on the scale of the fit's, by which they are scored.
    output : int or str, default=0
        Which output, by position or name.
    ax : Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    target = Target.of(model, output)
    _, _, score, flag, sides, _ = target.diagnose(X, y, sample_weight)
    score = np.where(flag | (sides == 0), score, np.nan)
    ax = canvas.new_axes()[0] if ax is None else ax
    edges = np.linspace(-_REACH, _REACH, _BINS + 1)
    valid, flagged = (np.histogram(score[rows], edges)[0] for rows in (~flag, flag))
    ax.stairs(valid, edges, fill=True, color=canvas.ROWS, alpha=0.6, label="rows")
    if flag.any():
        total = valid + flagged
        ax.stairs(total, edges, baseline=valid, fill=True, color=canvas.FLAGGED, label="flagged")

    # The distribution is of valid rows, so it is scaled to their number over the range they cover.
    noise, unflagged = model.noise_law(target.index), np.abs(score[~flag & ~np.isnan(score)])
    count = len(unflagged) / (2 * noise.cdf(unflagged.max(initial=1)) - 1)
    along, half = np.linspace(-_REACH, _REACH, 400), _REACH / _BINS
    expected = count * (noise.cdf(along + half) - noise.cdf(along - half))
    ax.plot(along, expected, color=canvas.CURVE, label="learned noise distribution")

    beyond = {-1: int(np.sum(score < -_REACH)), 1: int(np.sum(score > _REACH))}
    highest = max(1, expected.max(), (valid + flagged).max(), *beyond.values())
    ax.set(yscale="log", xlim=(-1.05 * _REACH, 1.05 * _REACH), ylim=(0.5, 2 * highest))
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.tick_params(axis="y", which="minor", labelleft=False)
    for side, rows in beyond.items():
        if rows:
            at = side * 1.025 * _REACH, rows
            ax.plot(*at, marker=">" if side > 0 else "<", color=canvas.FLAGGED, clip_on=False)
            ax.annotate(
                f"{rows:,} beyond",
                at,
                (0, 7),
                textcoords="offset points",
                ha="right" if side > 0 else "left",
                color=canvas.FLAGGED,
                fontsize="small",
            )
    label = f"residual of {canvas.literal(target.name)}, in deviations of the noise"
    return canvas.finish(ax, label, "rows")
