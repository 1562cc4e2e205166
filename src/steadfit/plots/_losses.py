"""Losses and their gradients, side by side."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from steadfit.losses import Absolute, Cauchy, Huber, Loss, Squared
from steadfit.plots import _canvas as canvas

_USUAL = Squared(), Absolute(), Huber(2.0), Cauchy(1.0)
_SYMBOLS = {"delta": "δ", "sigma": "σ", "quantile": "q"}


def losses(
    losses: Loss | Sequence[Loss] = _USUAL,
    *,
    reach: float | None = None,
    ax: Any = None,
) -> Any:
    """Draw losses and their gradients, side by side.

    The gradient is with respect to the prediction. Dotted lines mark each loss's δ, σ or c.

    Parameters
    ----------
    losses : Loss or sequence of Loss, optional
        By default `Squared()`, `Absolute()`, `Huber(2.0)` and `Cauchy(1.0)`.
    reach : float, optional
        The largest residual drawn; by default three times the largest scale, or 3 without one.
    ax : pair of Axes, optional
        For the losses and for the gradients; by default on a new figure.

    Returns
    -------
    pair of Axes
        The axes drawn on.
    """
    losses = [losses] if isinstance(losses, Loss) else losses
    ax = canvas.new_axes(1, 2, (5, 4)) if ax is None else ax
    if np.size(ax) != 2:
        raise ValueError(f"ax must be a pair of axes, not {np.size(ax)}.")
    scales = [getattr(loss, "scale", None) for loss in losses]
    reach = reach or 3 * max(filter(None, scales), default=1)
    residual = np.linspace(-reach, reach, 801)
    for panel, method, name in zip(ax, ("value", "gradient"), ("loss", "gradient"), strict=True):
        curves = [getattr(loss, method)(residual, np.zeros(1)) for loss in losses]
        for loss, scale, curve in zip(losses, scales, curves, strict=True):
            (line,) = panel.plot(residual, curve, label=_label(loss))
            if scale is not None:
                _mark_scale(panel, loss, scale, method, line.get_color())
        # The squared loss would dwarf the others, so it is left to run off the scale.
        slower = [
            c for loss, c in zip(losses, curves, strict=True) if not isinstance(loss, Squared)
        ]
        panel.set(xlim=(-reach, reach), ylim=canvas.padded(canvas.span(*slower or curves), 0.15))
        panel.axhline(0, color=canvas.ROWS, linewidth=0.5, zorder=0)
        canvas.finish(panel, "residual, y − prediction", name, legend=method == "value")
    return ax


def _label(loss: Loss) -> str:
    settings = (f", {_SYMBOLS.get(name, name)} = {value:g}" for name, value in asdict(loss).items())
    return type(loss).__name__ + "".join(settings)


def _mark_scale(panel: Any, loss: Loss, scale: float, method: str, colour: str) -> None:
    name = next(iter(asdict(loss)))
    for at, sign in ((-scale, "−"), (scale, "")):
        panel.axvline(at, color=colour, linestyle=":", linewidth=1)
        panel.scatter(at, getattr(loss, method)(at, 0.0), s=16, color=colour, zorder=3)
        panel.annotate(
            sign + _SYMBOLS.get(name, name),
            (at, 0.01),
            xycoords=panel.get_xaxis_transform(),
            ha="center",
            va="bottom",
            color=colour,
            bbox={"color": panel.get_facecolor(), "pad": 0.5},
        )
