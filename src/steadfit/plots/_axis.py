"""One feature along a horizontal axis, whether it holds numbers, dates or categories."""

from collections import Counter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from steadfit.plots._canvas import (
    CURVE,
    ROWS,
    Floats,
    bulk,
    finish,
    literal,
    padded,
    write_ticks_in_full,
)

_MOST_CATEGORIES = 20
_LETTERS_PER_INCH = 11
_DASH = np.array([-0.35, 0.35, np.nan])
"""A category's stretch of the axis, and a gap after it."""


class NumberAxis:
    """`places` says where each row stands on the axis; `sweep` gives new rows all along it."""

    def __init__(self, column: Any, placeholders: tuple[float, ...] = ()) -> None:
        self.column, places = column, self._places(column)
        self.places = np.where(np.isin(places, placeholders), np.nan, places)
        self.limits = bulk(self.places)

    def _places(self, column: Any) -> Floats:
        return column.cast(nw.Float64).to_numpy()

    def _cells(self, places: Floats) -> Any:
        return places

    def typical_row(self) -> int:
        order = np.argsort(self.places)
        return int(order[np.count_nonzero(~np.isnan(self.places)) // 2])

    def sweep(self, steps: int) -> tuple[Floats, Any]:
        places = np.linspace(*self.limits, steps)
        backend = self.column.implementation
        return places, nw.new_series(self.column.name, self._cells(places), backend=backend)

    def set_up(self, ax: Axes) -> None:
        ax.set_xlim(padded(self.limits, 0.03))
        write_ticks_in_full(ax.xaxis)
        digits = max(len(f"{end:,.0f}") for end in self.limits)
        ax.locator_params(axis="x", nbins=max(2, int(_letters_across(ax) / max(digits + 1, 5))))

    def draw_curve(self, ax: Axes, places: Floats, curve: Floats, **style: Any) -> None:
        ax.plot(places, curve, **{"color": CURVE, "linewidth": 1.6, **style})

    def draw_band(self, ax: Axes, places: Floats, band: Floats, colour: Any, label: str) -> None:
        ax.fill_between(places, *band.T, color=colour, alpha=0.22, linewidth=0, label=label)

    def draw_rug(self, ax: Axes) -> None:
        """Mark where the rows are, with a tick for each hundredth of them."""
        ticks = np.sort(self.places)[:: max(1, len(self.places) // 100)]
        ax.vlines(ticks, 0, 0.025, color=ROWS, linewidth=0.6, transform=ax.get_xaxis_transform())

    def finish(self, ax: Axes, ylabel: str, legend: bool) -> Axes:
        write_ticks_in_full(ax.yaxis)
        return finish(ax, literal(self.column.name), ylabel, legend)


class DateAxis(NumberAxis):
    """In UTC, for moments that have a zone."""

    def _places(self, column: Any) -> Floats:
        moments = column.cast(nw.Datetime("us")) if column.dtype == nw.Date else column
        ticks = moments.dt.timestamp("us").cast(nw.Float64).to_numpy()
        days = ticks / 86_400e6 + dates.date2num(np.datetime64(0, "us"))
        return np.where(moments.is_null().to_numpy(), np.nan, days)

    def _cells(self, places: Floats) -> Any:
        return np.datetime64(dates.get_epoch(), "us") + (places * 86_400e6).astype("m8[us]")

    def set_up(self, ax: Axes) -> None:
        # Matplotlib refuses dates, and ticks, beyond the years 1 to 9999.
        drawable = dates.date2num(np.array(["1000", "9000"], dtype="datetime64[D]"))
        ax.set_xlim(*np.clip(padded(self.limits, 0.03), *drawable))
        locator = dates.AutoDateLocator(minticks=3, maxticks=8)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


class CategoryAxis(NumberAxis):
    """The commonest categories in sorted order. Rows of the others are off the scale."""

    def __init__(self, column: Any) -> None:
        gaps = column.is_null().to_list()
        cells = [None if gap else cell for cell, gap in zip(column.to_list(), gaps, strict=True)]
        common = [cell for cell, _ in Counter(cells).most_common(_MOST_CATEGORIES)]
        self.levels = sorted(common, key=lambda cell: (cell is None, _sort_key(cell)))
        place = {cell: index for index, cell in enumerate(self.levels)}
        self.column, self._commonest = column, cells.index(common[0])
        self._codes = np.array([place.get(cell, len(place)) for cell in cells])
        self.places = self._codes + np.random.default_rng(0).uniform(-0.25, 0.25, len(cells))
        self.limits = -0.5, len(place) - 0.5

    def typical_row(self) -> int:
        return self._commonest

    def draw_rug(self, ax: Axes) -> None:
        """Every category shown has rows."""

    def sweep(self, steps: int) -> tuple[Floats, Any]:
        places, rows = (each[: len(self.levels)] for each in np.unique(self._codes, True))
        return places.astype(float), self.column[rows]

    def set_up(self, ax: Axes) -> None:
        names = ["(missing)" if cell is None else literal(cell, 18) for cell in self.levels]
        room = _letters_across(ax) / len(names)
        ax.set_xlim(self.limits)
        ax.set_xticks(range(len(names)), names)
        if max(map(len, names)) > room:
            for label in ax.get_xticklabels():
                label.set(rotation=50, ha="right", rotation_mode="anchor", fontsize="small")

    def draw_curve(self, ax: Axes, places: Floats, curve: Floats, **style: Any) -> None:
        super().draw_curve(ax, np.add.outer(places, _DASH).ravel(), np.repeat(curve, 3), **style)

    def draw_band(self, ax: Axes, places: Floats, band: Floats, colour: Any, label: str) -> None:
        super().draw_band(
            ax, np.add.outer(places, _DASH).ravel(), np.repeat(band, 3, axis=0), colour, label
        )


def axis_of(column: Any, placeholders: tuple[float, ...]) -> NumberAxis:
    if column.dtype.is_numeric():
        return NumberAxis(column, placeholders)
    return DateAxis(column) if column.dtype in (nw.Date, nw.Datetime) else CategoryAxis(column)


def _letters_across(ax: Axes) -> float:
    return _LETTERS_PER_INCH * ax.bbox.width / ax.figure.dpi


def _sort_key(cell: Any) -> tuple[float, str]:
    return (cell, "") if isinstance(cell, int | float) else (np.inf, str(cell))
