"""Where in its cycle a row lies: of a fixed length, or a month or a year of the calendar."""

import re
from dataclasses import dataclass

import numpy as np

from steadfit._linalg.backend import Floats, Indices
from steadfit._text import number

HOUR, DAY, WEEK = 3600.0, 86_400.0, 604_800.0
YEAR = 365.2425 * DAY
MONTH = YEAR / 12
UNITS = {
    **{"year": YEAR, "month": MONTH, "week": WEEK, "day": DAY},
    **{"hour": HOUR, "minute": 60.0, "second": 1.0},
}
_MONTH_STARTS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]) / 365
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


def local_time(seconds: Floats, zone: str) -> Floats:
    """Return what the clocks of a zone show, in seconds since they showed 1970."""
    if zone in ("", "UTC"):
        return seconds
    import polars as pl

    whole = np.nan_to_num(seconds).clip(-_LATEST, _LATEST).astype(np.int64) * 1000
    local = pl.Series(whole).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone)
    return seconds + (local.dt.replace_time_zone(None).dt.epoch("ms").to_numpy() - whole) / 1000


def dates(seconds: Floats) -> tuple[Indices, Indices, Indices, Indices]:
    """Return the month since 1970, the day in it, its length and the weekday; all from 0."""
    days = np.floor(np.nan_to_num(seconds).clip(-_LATEST, _LATEST) / DAY).astype(np.int64)
    month = days.astype("M8[D]").astype("M8[M]")
    start, end = (each.astype("M8[D]").astype(np.int64) for each in (month, month + 1))
    return month.astype(np.intp), days - start, end - start, (days + 3) % 7


def parse_duration(text: str) -> float | None:
    """Return the seconds in a text such as "7d", "1.5 hours" or "year". "m" alone is ambiguous."""
    match = re.fullmatch(r"\s*(\d+\.?\d*)?\s*([a-z]+?)s?\s*", text.lower())
    lengths = [UNITS[name] for name in UNITS if match and name.startswith(match[2])]
    return float(match[1] or 1) * lengths[0] if match and len(lengths) == 1 else None


def duration(seconds: float) -> str:
    """Return a length of time in the largest unit that it fills."""
    unit = next((name for name, length in UNITS.items() if seconds >= 0.999 * length), "second")
    count = number(seconds / UNITS[unit])
    return f"{count} {unit}" + "s" * (count != "1")
