"""One feature along a horizontal axis, whether it holds numbers, dates or categories."""

from collections import Counter
from copy import copy
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cached_property
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from steadfit._data.columns import seconds, survey
from steadfit._model.calendar import DAY
from steadfit.plots._canvas import (
    CURVE,
    ROWS,
    Floats,
    Limits,
    bulk,
    finish,
    literal,
    padded,
    write_ticks_in_full,
)

_MOST_CATEGORIES = 20
_LETTERS_PER_INCH, _DATE_LETTERS = 11, 8
_DATE_TICKS = 6, 10  # with fewer, some spans suit none of Matplotlib's intervals
_WEEKDAY_SPAN = 22  # days, within which ticks name the day of the week
_DASH = np.array([-0.35, 0.35, np.nan])
"""A category's stretch of the axis, and a gap after it."""


class NumberAxis:
    """`places` says where each row stands on the axis; `sweep` gives new rows all along it."""

    unit = 1.0
    """The model's units in one of the axis."""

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
        return places, self.cells_at(places)

    def cells_at(self, places: Floats) -> Any:
        backend = self.column.implementation
        return nw.new_series(self.column.name, self._cells(places), backend=backend)

    def stretch(self, during: tuple[Any, Any]) -> Limits:
        """Return where a user's two ends stand."""
        low, high = map(self._place, during)
        if not low < high:
            raise ValueError(f"during must be an earlier and a later time, not {during!r}.")
        return low, high

    def _place(self, time: Any) -> float:
        if isinstance(time, timedelta | np.timedelta64):
            return float(seconds(np.timedelta64(time)))
        return float(time)

    def over(self, limits: Limits) -> Self:
        """Return the axis of one stretch."""
        part = copy(self)
        part.limits = limits
        return part

    @property
    def label(self) -> str:
        return literal(self.column.name)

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
        return finish(ax, self.label, ylabel, legend)


class _DateFormatter(dates.ConciseDateFormatter):
    """Matplotlib's own names the last tick's month, which misleads when most are in another."""

    def __init__(self, locator: dates.DateLocator, zone: tzinfo | None, start: datetime) -> None:
        super().__init__(locator, zone)
        self._start = start

    def get_offset(self) -> str:
        return f"from {self._start.date()}" if super().get_offset() else ""


class DateAxis(NumberAxis):
    """In the column's time zone, if it has one."""

    unit = DAY

    @cached_property
    def zone(self) -> tzinfo | None:
        known = self.column.drop_nulls()
        return getattr(known[0], "tzinfo", None) if len(known) else None

    @property
    def label(self) -> str:
        if self.zone is None:
            return super().label
        # A zone whose clocks never change goes by its offset: Etc/GMT-2 is two hours ahead.
        offset = self.zone.utcoffset(None)
        ((*_, name),) = survey(self.column[:1].to_frame().to_native())
        return f"{super().label} ({literal(name if offset is None else timezone(offset))})"

    def _places(self, column: Any) -> Floats:
        moments = column.cast(nw.Datetime("us")) if column.dtype == nw.Date else column
        ticks = moments.dt.timestamp("us").cast(nw.Float64).to_numpy()
        days = ticks / 86_400e6 + dates.date2num(np.datetime64(0, "us"))
        return np.where(moments.is_null().to_numpy(), np.nan, days)

    def _place(self, time: Any) -> float:
        if getattr(time, "tzinfo", None) is None:
            time = np.datetime64(time, "us").item().replace(tzinfo=self.zone)
        return float(dates.date2num(time))

    def _cells(self, places: Floats) -> Any:
        return np.datetime64(dates.get_epoch(), "us") + (places * 86_400e6).astype("m8[us]")

    def set_up(self, ax: Axes) -> None:
        # Matplotlib refuses dates, and ticks, beyond the years 1 to 9999.
        drawable = dates.date2num(np.array(["1000", "9000"], dtype="datetime64[D]"))
        ax.set_xlim(*np.clip(padded(self.limits, 0.03), *drawable))
        start = dates.num2date(np.clip(self.limits[0], *drawable), self.zone)
        most = int(np.clip(_letters_across(ax) / _DATE_LETTERS, *_DATE_TICKS))
        locator = dates.AutoDateLocator(self.zone, minticks=most // 3, maxticks=most)
        formatter = _DateFormatter(locator, self.zone, start=start)
        if np.ptp(self.limits) < _WEEKDAY_SPAN:
            formatter.formats[2] = formatter.zero_formats[3] = "%a %d"
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(formatter)
        if most == _DATE_TICKS[0]:  # where the label would run into the offset
            ax.set_xlabel("", loc="left")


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
