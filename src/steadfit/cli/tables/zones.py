"""Time zones: finding one that explains a column's UTC offsets, and reading local times in it."""

import zoneinfo
from contextlib import suppress

import polars as pl

# Of the zones that agree, a fixed offset assumes the least, and then a well-known name reads best.
_PREFERRED = (
    "UTC",
    *(f"Etc/GMT{hours:+}" for hours in range(-14, 13) if hours),
    *("Europe/London", "Europe/Paris", "Europe/Athens", "Asia/Kolkata", "Australia/Darwin"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("America/Anchorage", "America/Santiago", "Asia/Jerusalem"),
    *("America/Halifax", "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
)
_REFUTING_ROWS = 10


def zone_of(moments: pl.Series, offsets: pl.Series) -> str | None:
    """An IANA zone that has each of these offsets at its moment, which is in UTC."""
    rows = pl.DataFrame({"moment": moments, "local": moments + offsets}).drop_nulls()

    def refuting(some: pl.DataFrame, zone: str) -> pl.DataFrame:
        return some.filter(wall_clock(from_utc(pl.col("moment"), zone)) != pl.col("local"))

    # The few rows that refuted earlier zones refute most others, so all are rarely needed.
    known = rows.clear()
    others = sorted(name for name in zoneinfo.available_timezones() if "/" in name)
    for zone in (*_PREFERRED, *others):
        # The system may know a zone that Polars does not.
        with suppress(pl.exceptions.ComputeError):
            if refuting(known, zone).is_empty():
                wrong = refuting(rows, zone)
                if wrong.is_empty():
                    return zone
                known = pl.concat([known, wrong.sample(min(len(wrong), _REFUTING_ROWS), seed=0)])
    return None


def stored_zone(dtype: pl.DataType) -> str | None:
    return dtype.time_zone if isinstance(dtype, pl.Datetime) else None


def wall_clock(moments: pl.Expr) -> pl.Expr:
    return moments.dt.replace_time_zone(None)


def from_utc(moments: pl.Expr, zone: str) -> pl.Expr:
    return moments.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)


def from_wall_clock(times: pl.Expr, zone: str | None) -> pl.Expr:
    """A time that the clocks repeat is the earlier, and one that they skip is an hour later."""
    if zone is None:
        return times
    return pl.coalesce(
        each.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for each in (times, times + pl.duration(hours=1))
    )
