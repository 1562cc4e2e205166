"""Dates and times of day as people write them."""

from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from steadfit.cli.tables.numbers import parse_numbers
from steadfit.cli.tables.schema import Unit
from steadfit.cli.tables.text import by_spelling, fill_gaps, fold

DATETIME = pl.Datetime("us")
MICROSECONDS_PER_HOUR = 3_600_000_000
ORDINAL = r"([0-9])(?:st|nd|rd|th)\b"

_ISO_FORMATS = (
    "%Y-%m-%d",
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.fZ",
)
_ONE_WAY_FORMATS = ("%d-%B-%y", "%B-%d-%y", "%d-%B-%Y", "%B-%d-%Y", "%Y-%m-%d", "%Y-%B-%d")
_MONTH_FORMATS = ("%d-%Y-%m", "%d-%B-%Y", "%d-%m-%Y")
_ORDERED_FORMATS = {"dmy": ("%d-%m-%y", "%d-%m-%Y"), "mdy": ("%m-%d-%y", "%m-%d-%Y")}

# Only recent years, because other runs of digits are more likely to be numbers.
_COMPACT = (
    r"^\s*((?:1[89]|20)[0-9]{2})([0-9]{2})([0-9]{2})"
    r"(?:[-Tt:_ ]?([0-9]{2})(?::?([0-9]{2}))?(?::?([0-9]{2}(?:\.[0-9]+)?))? ?([-+Zz].*)?)?\s*$"
)
_CLOCK_AFTER_DATE = r"(?i)[ t][0-9]{1,2}(?::[0-9]{2}|\.[0-9]{2}(?:\.[0-9]{2})?\s*$).*"
_CLOCK = (
    r"^t?(?<hour>[01]?[0-9]|2[0-4])[:.](?<minute>[0-5][0-9])"
    r"(?:[:.](?<second>[0-5][0-9](?:[.,][0-9]+)?))? ?(?:(?<half>[ap])\.?m\.?)? ?"
    r"(?<utc>z|utc|gmt)?(?:(?<east>[-+])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?$"
)
# The lowest value of each part, and the first that is too high. There are leap seconds.
_PART_RANGES = {"year": (1000, 3000), "month": (1, 13), "day": (1, 32)}
_PART_RANGES |= {"hour": (0, 25), "minute": (0, 60), "second": (0, 61)}
_PARTS_PER_HOUR = {"time": 1, "hour": 1, "minute": 60, "second": 3600}


def parse_dates(text: pl.Series, order: str) -> pl.Series:
    """Read each cell the only way it can be read; `order` decides those with two readings."""
    orders = sorted(_ORDERED_FORMATS, key=lambda each: each != order)
    formats = [form for each in orders for form in _ORDERED_FORMATS[each]]
    return fill_gaps(_parse_iso(text), text, lambda rest: _parse_moments(rest, formats))


def parse_times(text: pl.Series) -> pl.Series:
    """Hours since midnight, in UTC where a cell gives its offset."""
    return by_spelling(text, _parse_clocks)


def parse_offsets(text: pl.Series) -> pl.Series:
    """The UTC offsets that dates or times of day end in, as durations; null without one."""
    clocks = (" " + _punctuate(text)).str.extract(_CLOCK_AFTER_DATE, 0)
    hours = by_spelling(clocks, lambda each: _clock_parts(each).select(_offset()).to_series())
    return pl.select(_duration(pl.lit(hours))).to_series()


def parse_part(cells: pl.Series, unit: Unit, decimal: str) -> pl.Series:
    """Years, months and so on as numbers, and null where they are impossible."""

    def parse(text: pl.Series) -> pl.Series:
        values = parse_numbers(text, decimal)
        if unit == "month":
            names = _parse_days("1 " + text.set(values.is_not_null(), None) + " 2000", ())
            values = values.fill_null(names.dt.month())
        whole = (values == values.floor()) | (unit == "second")
        return values.set(~(whole & values.is_between(*_PART_RANGES[unit], closed="left")), None)

    return by_spelling(cells.cast(pl.String), parse)


def combine_parts(parts: Mapping[Unit, pl.Expr]) -> pl.Expr:
    """Moments from parts that have been parsed; null if one is, or if there is no such day."""
    if "date" in parts:
        days = parts["date"].dt.truncate("1d")
    else:
        # Through text, because Polars raises an error for the numbers of 30 February.
        numbers = parts["year"], parts["month"], parts.get("day", pl.lit(1))
        spelt = pl.concat_str([each.cast(pl.Int32) for each in numbers], separator="-")
        days = spelt.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    hours = (
        part / _PARTS_PER_HOUR[unit] for unit, part in parts.items() if unit in _PARTS_PER_HOUR
    )
    return days + _duration(sum(hours, pl.lit(0.0)))


def are_compact_dates(text: pl.Series) -> bool:
    return text.str.contains(_COMPACT).all() and not _parse_moments(text, ()).has_nulls()


def order_readings(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Which cells are dates with the day first, and which with the month first."""
    leading = text.str.extract(r"^\D*\d{1,2}\W+\d{1,2}\W+\d{2,4}", 0)
    day_first, month_first = (
        by_spelling(leading, partial(_parse_days, ordered_formats=formats))
        for formats in _ORDERED_FORMATS.values()
    )
    differ = day_first.ne_missing(month_first)
    return day_first.is_not_null() & differ, month_first.is_not_null() & differ


def _parse_iso(text: pl.Series) -> pl.Series:
    first = text.drop_nulls().head(1)
    for form in _ISO_FORMATS:
        if _strptime(first, form).count():
            return _strptime(text, form)
    return pl.Series(dtype=DATETIME).clear(len(text))


def _strptime(text: pl.Series, form: str) -> pl.Series:
    moments = text.str.to_datetime(form, time_unit="us", strict=False).dt.replace_time_zone(None)
    # %Y would take the 24 of 1/2/24 for a year of antiquity.
    return moments.set(moments.dt.year() < 1000, None)


def _parse_moments(text: pl.Series, ordered_formats: Sequence[str]) -> pl.Series:
    text = _punctuate(text)
    # Days and clock times each repeat, even where no two moments do.
    clock = text.str.extract(_CLOCK_AFTER_DATE, 0)
    days = by_spelling(
        text.str.replace(_CLOCK_AFTER_DATE, ""), lambda each: _parse_days(each, ordered_formats)
    )
    return days + pl.select(_duration(pl.lit(parse_times(clock.fill_null("0:00"))))).to_series()


def _duration(hours: pl.Expr) -> pl.Expr:
    return (hours * MICROSECONDS_PER_HOUR).round().cast(pl.Int64).cast(pl.Duration("us"))


def _punctuate(text: pl.Series) -> pl.Series:
    """Spell 20240131:0930 as 2024-01-31 09:30:00."""
    compact = text.str.contains(_COMPACT).arg_true()
    *parts, rest = text.gather(compact).str.extract_groups(_COMPACT).struct.unnest()
    spelt = pl.format(
        "{}-{}-{} {}:{}:{}{}", *(part.fill_null("00") for part in parts), rest.fill_null("")
    )
    return text.clone().scatter(compact, pl.select(spelt).to_series())


def _parse_days(text: pl.Series, ordered_formats: Sequence[str]) -> pl.Series:
    parts = (
        fold(text)
        .str.replace(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*", "")
        .str.replace(ORDINAL, "$1")
        .str.replace(r"\bsept\b", "sep")
        .str.replace_all(r"[-/., 年月日]+", "-")
        .str.strip_chars("-")
    )
    # A month stands for its first day.
    months = "1-" + parts.set(~parts.str.contains(r"^[0-9]{4}-\w+$|^\w+-[0-9]{4}$"), None)
    whole_dates = parts.set(months.is_not_null(), None)
    attempts = [_strptime(whole_dates, form) for form in (*ordered_formats, *_ONE_WAY_FORMATS)]
    attempts += [_strptime(months, form) for form in _MONTH_FORMATS]
    return pl.select(pl.coalesce(attempts)).to_series()


def _parse_clocks(text: pl.Series) -> pl.Series:
    half, hour = pl.col("half"), _number("hour")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    hours = hour + _number("minute") / 60 + _number("second").fill_null(0) / 3600
    return _clock_parts(text).select(hours - _offset().fill_null(0)).to_series()


def _clock_parts(text: pl.Series) -> pl.DataFrame:
    return fold(text).str.extract_groups(_CLOCK).struct.unnest()


def _number(part: str) -> pl.Expr:
    return pl.col(part).str.replace(",", ".").cast(pl.Float64)


def _offset() -> pl.Expr:
    """Hours east of UTC, from the parts of a clock."""
    hours = _number("zone_hour") + _number("zone_minute").fill_null(0) / 60
    east = pl.when(pl.col("east") == "-").then(-hours).otherwise(hours)
    return east.fill_null(pl.when(pl.col("utc").is_not_null()).then(0.0))
