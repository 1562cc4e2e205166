"""Where in its cycle a row lies: of a fixed length, or a month or a year of the calendar."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from steadfit._linalg.backend import Floats, Indices
from steadfit._text import number

HOUR, DAY, WEEK = 3600.0, 86_400.0, 604_800.0
YEAR = 365.2425 * DAY
MONTH = YEAR / 12
UNITS = {
    YEAR: ("y", "yr", "year"),
    3 * MONTH: ("q", "quarter"),
    MONTH: ("mo", "mon", "month"),
    WEEK: ("w", "wk", "week"),
    DAY: ("d", "day"),
    HOUR: ("h", "hr", "hour"),
    60.0: ("min", "minute"),
    1.0: ("s", "sec", "second"),
    0.001: ("ms", "millisecond"),
}
"""By its seconds, each unit's spellings, from its symbol to its name. "m" would be ambiguous."""
_MONTH_STARTS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]) / 365
_ANGLE_CYCLES, _TRIMMED = 1.1, 0.02  # an angle spans no more, but for this share at each end
_LATEST = 2e11  # seconds from 1970, in the year 8300


@dataclass(frozen=True)
class Cycle:
    """A period of a column, in its units. `zone` is None unless it follows the calendar.

    Then it runs in that zone's local time, and `YEAR` and `MONTH` stand for whole ones of any
    length, so that a date has the same phase in every year.
    """

    column: int
    length: float
    origin: float = 0.0
    zone: str | None = None

    @property
    def is_calendar_year(self) -> bool:
        return self.length == YEAR and self.zone is not None

    def bins(self, X: Floats, count: int) -> Indices:
        """Return which of so many even parts of the cycle each row lies in."""
        # A quarter keeps times on the hour, and on the half hour, clear of the edges.
        return (np.nan_to_num(self.phase(X)) * count + 0.25).astype(np.intp) % count

    def phase(self, X: Floats) -> Floats:
        """Return the share of its cycle that each row has passed, or NaN."""
        values = X[:, self.column]
        if self.zone is not None:
            values = local_time(values, self.zone)
            if self.length in (MONTH, YEAR):
                month, day, length, _ = dates(values)
                share = (day + values % DAY / DAY) / length
                at = month % 12 + share
                return share if self.length == MONTH else np.interp(at, range(13), _MONTH_STARTS)
        turns = (values - self.origin) / self.length
        return turns - np.floor(turns)


def angle_columns(X: Floats, cycles: Iterable[Cycle]) -> list[int]:
    """Return the columns that go round their cycle about once, and so have no trend."""
    found = []
    for cycle in cycles:
        known = X[:, cycle.column][~np.isnan(X[:, cycle.column])]
        span = np.ptp(np.quantile(known, [_TRIMMED, 1 - _TRIMMED])) if len(known) else 0
        found += [cycle.column] * bool(cycle.zone is None and span <= _ANGLE_CYCLES * cycle.length)
    return found


def local_time(seconds: Floats, zone: str) -> Floats:
    """Return what the clocks of a zone show, in seconds since they showed 1970."""
    if zone in ("", "UTC"):
        return seconds
    import polars as pl

    whole = np.nan_to_num(seconds).clip(-_LATEST, _LATEST).astype(np.int64) * 1000
    local = pl.Series(whole).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone)
    return seconds + (local.dt.replace_time_zone(None).dt.epoch("ms").to_numpy() - whole) / 1000


def dates(seconds: Floats) -> tuple[Indices, ...]:
    """Return the month since 1970, the day in it, its length and the weekday; all from 0."""
    days = np.floor(np.nan_to_num(seconds).clip(-_LATEST, _LATEST) / DAY).astype(np.int64)
    first, count = days.min(initial=2**40), np.ptp(days) + 1 if len(days) else 0
    if 2 * count < len(days):  # the calendar is slow, and many rows share a day
        return tuple(each[days - first] for each in dates((first + np.arange(count)) * DAY))
    month = days.astype("M8[D]").astype("M8[M]")
    start, end = (each.astype("M8[D]").astype(np.int64) for each in (month, month + 1))
    return month.astype(np.intp), days - start, end - start, (days + 3) % 7


def split_duration(text: str) -> tuple[float, float | None] | None:
    """Return the count in "7d", "1.5 hours", "year" or "12", and the seconds of any unit."""
    match = re.fullmatch(r"\+?((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)? *([a-z]*)", text.strip().lower())
    if not match or not 0 < (count := float(match[1] or 1)) < np.inf:
        return None
    if match[1] and not match[2]:
        return count, None
    spellings = {match[2], match[2].removesuffix("s")}
    return next(((count, unit) for unit, names in UNITS.items() if spellings & {*names}), None)


def parse_duration(text: str) -> float | None:
    """Return the seconds in a text that has a unit."""
    count, unit = split_duration(text) or (0, None)
    return count * unit if unit else None


def duration(seconds: float, digits: int = 4) -> str:
    """Return a length of time in the largest unit of which it is one, or at least two."""
    units = [unit for unit in UNITS if unit != 3 * MONTH]
    fits = (u for u in units if seconds >= 2 * u or number(seconds / u, digits) == "1")
    unit = next(fits, units[-1])
    count = number(seconds / unit, digits)
    return f"{count} {UNITS[unit][-1]}" + "s" * (count != "1")
