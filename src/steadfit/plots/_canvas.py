"""Axes, colours and limits that the plots share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.transforms import ScaledTranslation
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Limits = tuple[float, float]

CURVE, ROWS, FLAGGED = "#0b63a8", "#7d8590", "#d1410c"
FUTURE, ENVELOPE, GAP = "#1a7f55", "#c3c8cf", "#f8f1dd"
RASTER_POINTS = 500
_FENCE = 5
_LEGEND_INCHES, _TITLE_INCHES = 0.9, 0.22  # across one entry, and up one line
_CENSORED = {"below a limit": "v", "above a limit": "^"}


def new_axes(rows: int = 1, columns: int = 1, size: tuple[float, float] = (7, 4.2)) -> Any:
    """Return a flat array of axes on a new figure; `size` is that of each."""
    # Importing pyplot picks a back end, which callers who bring their own axes may not want.
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure.subplots(rows, columns, squeeze=False).ravel()


def literal(text: object, longest: int = 50) -> str:
    """Return a name as Matplotlib must have it to show it as written, with no mathtext."""
    shown = "".join(each if each.isprintable() else " " for each in str(text))
    return (shown if len(shown) <= longest else shown[: longest - 1] + "…").replace("$", r"\$")


def span(*values: Any) -> Limits:
    """Return the least and the greatest of the finite values."""
    joined = np.concatenate([np.ravel(each) for each in values])
    finite = joined[np.isfinite(joined)]
    return (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)


def bulk(values: Floats) -> Limits:
    """Return the span of the values, without any that lie far beyond the rest."""
    # Distinct values, so that a placeholder counts once however many rows hold it.
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) < 4:
        return span(distinct)
    trimmed = 1 + len(distinct) // 20
    return widened((distinct[trimmed], distinct[-1 - trimmed]), distinct, _FENCE)


def widened(limits: Limits, values: Floats, reach: float) -> Limits:
    """Return limits that take in the values within `reach` of their own widths."""
    low, high = padded(limits, reach)
    return span(limits, values[(values >= low) & (values <= high)])


def padded(limits: Limits, share: float = 0.06) -> Limits:
    low, high = limits
    margin = share * (high - low or abs(high) or 1)
    return low - margin, high + margin


def scatter(ax: Axes, x: Floats, y: Floats, flag: Any, side: Floats) -> None:
    """Draw rows within the axes' limits. Those beyond stand at the edge, pointing outwards.

    A censored row is hollow, and points to the `side` on which its value lies.
    """
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    known = np.isfinite(x) & ~np.isnan(y)
    beyond = [y > top, y < bottom, x > right, x < left]
    marker = np.select([*beyond, side < 0, side > 0], [*"^v><", *_CENSORED], "o")
    x, y = np.clip(x, left, right), np.clip(y, bottom, top)
    small = float(np.clip(4000 / max(len(x), 1), 4, 20))
    bold = float(np.clip(4000 / max(np.sum(flag), 1), 5, 16))
    for name, colour, rows in (("rows", ROWS, known & ~flag), ("flagged", FLAGGED, known & flag)):
        for shape in sorted(set(marker[rows].tolist()), reverse=True):
            chosen = rows & (marker == shape)
            hollow = shape in _CENSORED
            faint = colour == ROWS and (shape == "o" or hollow)
            ax.scatter(
                x[chosen],
                y[chosen],
                s=small if faint else bold if shape == "o" else 36,
                facecolors="none" if hollow else colour,
                edgecolors=colour,
                marker=_CENSORED.get(shape, shape),
                alpha=0.6 if faint else 1,
                linewidths=0.8 * hollow,
                clip_on=False,
                in_layout=False,
                zorder=1.5 if faint else 3,
                rasterized=bool(chosen.sum() > RASTER_POINTS),
                label=name if shape == "o" else shape if hollow else "off scale",
            )


def write_ticks_in_full(axis: Axis) -> None:
    """Matplotlib's own ticks put a factor such as 1e6 in a corner, where readers miss it."""

    def tick(value: float, _: float) -> str:
        low, high = axis.get_view_interval()
        value = 0 if abs(value) < 1e-9 * abs(high - low) else value
        # Years are not grouped.
        grouping = "," if max(abs(low), abs(high)) >= 10_000 else ""
        return f"{value:{grouping}.11g}".replace("-", "−")

    axis.set_major_formatter(tick)


def finish(ax: Axes, xlabel: str, ylabel: str, legend: bool = True) -> Axes:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    if legend:
        add_legend(ax, [ax])
    return ax


def add_legend(ax: Axes, of: Sequence[Axes]) -> None:
    """Above the axes and their title, where it hides no row."""
    pairs = (pair for each in of for pair in zip(*each.get_legend_handles_labels(), strict=True))
    entries = {label: handle for handle, label in pairs}
    lift = _TITLE_INCHES * bool(ax.get_title("left"))
    ax.legend(
        entries.values(),
        entries,
        loc="lower left",
        bbox_to_anchor=(0, 1.025),
        bbox_transform=ax.transAxes + ScaledTranslation(0, lift, ax.figure.dpi_scale_trans),
        ncols=max(2, int(ax.bbox.width / ax.figure.dpi / _LEGEND_INCHES)),
        frameon=False,
        fontsize="small",
        borderaxespad=0,
        columnspacing=1,
        handlelength=1.4,
        handletextpad=0.4,
    )
