"""Lengths of time: the one that `--ahead` gives, and the usual one between a table's rows."""

import math
from dataclasses import dataclass
from typing import Literal, Self, cast

import polars as pl

from steadfit._model import calendar
from steadfit.cli.errors import InputError
from steadfit.cli.tables.text import quoted
from steadfit.cli.tables.zones import from_wall_clock, stored_zone, wall_clock

Scale = Literal["number", "elapsed", "wall clock", "months"]

_SECOND = 1_000_000
_HOUR, _DAY, _MONTH = (each * _SECOND for each in (calendar.HOUR, calendar.DAY, calendar.MONTH))
# The commonest gap is the step if it is this common. Otherwise the times are irregular.
_COMMON_SHARE = 0.25
# A step that leads from fewer rows than this to the next is no better than any other.
_REGULAR_SHARE = 0.5
_MONTH_SLACK = 4 * _DAY
_ROUNDING_SHARE = 0.05
_DIGITS = 13
_LARGEST_COUNT = 1e30


@dataclass(frozen=True)
class Step:
    """`size` is in months, in microseconds, or in a column's own units, with its `decimals`."""

    size: float
    scale: Scale
    month_end: bool = False
    decimals: int | None = None

    @classmethod
    def of(cls, count: float, unit: float | None) -> Self:
        """So many of one of the calendar's units, or of the column's own."""
        if unit is None:
            return cls(count, "number")
        if unit >= calendar.MONTH:
            return cls(count * round(unit / calendar.MONTH), "months")
        return cls(count * (unit * _SECOND), "wall clock" if unit >= calendar.DAY else "elapsed")

    @property
    def length(self) -> float:
        """The mean length, in the units of `ticks`."""
        return self.size * (_MONTH if self.scale == "months" else 1)

    def after(self, times: pl.Expr, dtype: pl.DataType, count: pl.Expr | int = 1) -> pl.Expr:
        distance = pl.lit(float(self.size)) * count
        if self.scale == "number":
            moved = times + distance
            return moved if self.decimals is None else moved.round(self.decimals)
        whole = distance.round().cast(pl.Int64)
        if self.scale == "elapsed":
            return times + pl.duration(microseconds=whole)
        unit = "mo" if self.scale == "months" else "us"
        later = wall_clock(times).dt.offset_by(whole.cast(pl.String) + unit)
        later = later.dt.month_end() if self.month_end else later
        return from_wall_clock(later, stored_zone(dtype))

    def __str__(self) -> str:
        if self.scale == "number":
            return f"{self.size:.10g}"
        units = [(Step.of(1, unit), names[0]) for unit, names in calendar.UNITS.items()]
        units = [each for each in units if (each[0].scale == "months") == (self.scale == "months")]
        unit, symbol = next((each for each in units if self.size % each[0].size == 0), units[-1])
        return f"{self.size / unit.size:.10g}{symbol}"


def parse_ahead(text: str) -> Step:
    if (found := calendar.split_duration(text)) and found[0] < _LARGEST_COUNT:
        step = Step.of(*found)
        if step.scale != "months" or step.size.is_integer():
            return step
    raise InputError(
        f"--ahead takes a length of time, above 0 and within reason, not {quoted(text)}. Try "
        "30min, 12h, 7d, 2w, 6mo or 1y, with months whole, or a plain number if the time is one."
    )


def ticks(times: pl.Expr) -> pl.Expr:
    """Numbers as they are, and dates in microseconds."""
    return times.to_physical()


def usual_step(earlier: pl.Series, later: pl.Series) -> Step:
    """The step that most often leads from a time to the next, of at least one such pair."""
    gaps = later.to_physical() - earlier.to_physical()
    gap = _usual(gaps)
    if earlier.dtype.is_float():
        # Rounding makes equal gaps differ, as in months written as years: 0.083 and 0.084.
        near = gaps.filter((gaps - gap).abs() <= _ROUNDING_SHARE * gap)
        return Step(
            cast(float, near.mean()), "number", decimals=_decimals(earlier.clone().append(later))
        )

    steps = [Step(gap, "elapsed"), Step(gap, "wall clock")]
    if (days := round(gap / _DAY)) and abs(gap - days * _DAY) <= _HOUR:
        steps.insert(0, Step(days * _DAY, "wall clock"))
    if (months := round(gap / _MONTH)) and abs(gap - months * _MONTH) <= _MONTH_SLACK:
        ends = (later.dt.day() == later.dt.days_in_month()).sum() > _REGULAR_SHARE * len(later)
        steps.insert(0, Step(months, "months", ends))

    # The calendar comes first, and so wins a tie.
    return max(steps, key=lambda step: regularity(step, earlier, later))


def regularity(step: Step, earlier: pl.Series, later: pl.Series) -> float:
    """The share of these pairs of times that are one step apart, or 0 if they are too few."""
    missed = ticks(step.after(pl.lit(earlier), earlier.dtype)) - ticks(pl.lit(later))
    slack = _ROUNDING_SHARE * step.size if step.scale == "number" else 0
    share: float = pl.select((missed.abs() <= slack).mean()).item()
    return share if share > _REGULAR_SHARE else 0


def _usual(gaps: pl.Series) -> float:
    commonest = gaps.mode().min()
    common = (gaps == commonest).sum() >= _COMMON_SHARE * len(gaps)
    return cast(float, commonest if common else gaps.quantile(0.5, "lower"))


def _decimals(values: pl.Series) -> int:
    """As many as the numbers have, up to where floating-point error begins."""
    whole_digits = math.ceil(math.log10(cast(float, values.abs().max()) or 1))
    most = max(0, _DIGITS - whole_digits)
    return next((each for each in range(most) if (values.round(each) == values).all()), most)
