"""The rows that follow a table in time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import cast

import polars as pl

from steadfit._model.timeline import Timeline
from steadfit.cli.errors import InputError
from steadfit.cli.sensors import sensor_columns, series_step, varying
from steadfit.cli.steps import Step, parse_ahead, ticks
from steadfit.cli.tables import Table
from steadfit.cli.tables.names import listed
from steadfit.cli.tables.schema import Feature
from steadfit.cli.tables.spelling import spell
from steadfit.cli.tables.text import quoted
from steadfit.cli.tables.zones import wall_clock

MAX_FUTURE_ROWS = 1_000_000
_LAST_YEAR = 9000
# Steps to try at each end, since months and local days are not all of one length.
_SPARE_STEPS = 2
# So that rounding does not put the last of plain numbers past the end.
_ROUNDING_STEPS = 0.02
# A weekday or an hour is skipped if the table has it this rarely beside the commonest one, which
# it must have so many times.
_ABSENT_SHARE, _LEAST_CYCLES = 0.1, 3

_TIME = pl.col("time")


@dataclass(frozen=True)
class Future:
    """Rows in order of time. `features` is what the model predicts from, and `time` names one.

    `cells` are the same rows as the user would write them, in the columns that they fill.
    """

    features: pl.DataFrame
    cells: pl.DataFrame
    time: str
    step: Step


def needs_fit(table: Table) -> bool:
    """Whether whole numbers stand beside the time. Only a fit can tell if they label sensors."""
    numbers = [each.name for each in table.schema.features if each.kind == "number"]
    times = 0 if any(each.kind == "date" for each in table.schema.features) else 1
    if len(numbers) <= times:
        return False
    whole = table.select(numbers).lazy().select((pl.all() % 1 == 0).all()).collect().row(0)
    return whole.count(False) <= times


def future_rows(table: Table, duration: Step, timeline: Timeline | None = None) -> Future:
    """Continue each series at the usual step, from the table's last time to `duration` after it."""
    time = _time_feature(table, duration, timeline)
    # Under names of our own, because Polars takes a name such as * for a pattern.
    aliases = {name: str(at) for at, name in enumerate(table.features)} | {time.name: "time"}
    others = {alias: name for name, alias in aliases.items() if name != time.name}
    rows = table.select(table.features).lazy().collect().rename(aliases)
    rows = rows.with_row_index("origin").drop_nulls().sort("time", maintain_order=True)
    fitted = [str(at) for at in timeline.sensor_columns] if timeline else []
    keys = sensor_columns(rows, [*others], fitted)
    if unknown := varying(rows, [*others], keys):
        raise InputError(
            f"--ahead cannot know the future values of {listed([others[k] for k in unknown])}. "
            "Keep only the time, and any column that names sensors, with --feature or --drop; or "
            "write the future rows yourself and use steadfit predict."
        )
    step, _ = series_step(rows, keys)
    if step is None:
        raise InputError(
            f"--ahead needs two different times in one series to find the step, and column "
            f"{quoted(time.name)} has none. Leave out --ahead, or --drop what splits the series."
        )

    latest = rows.unique(keys, keep="last").sort("origin") if keys else rows.tail(1)
    future = _continued(latest, step, duration).filter(*_usual_times(rows["time"], step))
    if future.is_empty():
        raise InputError(
            f"--ahead {duration} holds only weekdays or hours that the table has no rows in. "
            "Give a longer time."
        )
    features = pl.DataFrame({name: future[aliases[name]] for name in table.features})
    cells = spell(table, time, future["time"])
    for name in others.values():
        written = table.own.lazy().select(table.source.column(name)).collect().to_series()
        cells.append(written.gather(future["origin"]).alias(name))
    return Future(features, pl.DataFrame(cells), time.name, step)


def _time_feature(table: Table, duration: Step, timeline: Timeline | None) -> Feature:
    times = [each for each in table.schema.features if each.kind == "date"]
    features = [table.schema.features[timeline.column]] if timeline else table.schema.features
    times = times or [each for each in features if each.kind == "number"]
    if not times:
        raise InputError(
            "--ahead needs a time to continue, and no feature holds dates or numbers. "
            "Choose one with --feature, or leave out --ahead."
        )
    time = times[0]
    if len(times) > 1:
        raise InputError(
            f"--ahead continues one time, but the features include "
            f"{listed([each.name for each in times])}. Name the time alone with --feature, or "
            "write the future rows yourself and use steadfit predict."
        )
    if time.kind == "number" and duration.scale != "number":
        raise InputError(
            f"Column {quoted(time.name)} holds plain numbers, so give --ahead a plain number in "
            "the same units, such as --ahead 10."
        )
    if time.kind == "date" and duration.scale == "number":
        raise InputError(
            f"Column {quoted(time.name)} holds dates, so --ahead needs a unit, "
            f"as in {duration}h, {duration}d or {duration}mo."
        )
    return time


def _usual_times(times: pl.Series, step: Step) -> Iterator[pl.Expr]:
    """Conditions that leave out the weekdays and the hours which the table leaves out."""
    if not times.dtype.is_temporal():
        return
    local, table = wall_clock(_TIME), times.to_frame()
    # A day that closes at 21:00 has that hour, but not the rest of it.
    clock = ticks(local) - ticks(local.dt.truncate("1d"))
    opens, closes = table.select(opens=clock.min(), closes=clock.max()).row(0)
    is_open = clock.is_between(opens - step.length, closes + step.length, closed="none")
    for unit, slot, also in (("1d", local.dt.weekday(), True), ("1h", local.dt.hour(), is_open)):
        if step.length <= parse_ahead(unit).length:
            slots, counts = table.select(local.dt.truncate(unit).unique()).group_by(slot).len()
            if (most := cast(int, counts.max())) >= _LEAST_CYCLES:
                yield slot.is_in(slots.filter(counts > _ABSENT_SHARE * most).implode()) & also


def _continued(latest: pl.DataFrame, step: Step, duration: Step) -> pl.DataFrame:
    """Each series keeps its own phase, and one that stopped early resumes with the others."""
    dtype, last = latest["time"].dtype, _TIME.max()
    n_steps = duration.length / step.length
    if n_steps * len(latest) > MAX_FUTURE_ROWS:
        raise InputError(
            f"--ahead {duration} would add {n_steps * len(latest):,.10g} rows at the table's step "
            f"of {step}; the limit is {MAX_FUTURE_ROWS:,}. Give a shorter time."
        )
    if dtype.is_temporal():
        room = latest.select(ticks(pl.lit(datetime(_LAST_YEAR, 1, 1))) - ticks(last)).item()
        if duration.length > room:
            raise InputError(
                f"--ahead {duration} would pass the year {_LAST_YEAR}. Give a shorter time."
            )
    end = replace(duration, month_end=step.month_end and duration.scale == "months").after(
        last, dtype
    )
    if dtype.is_float():
        end += _ROUNDING_STEPS * step.length

    behind = ((ticks(last) - ticks(_TIME)) / step.length).floor()
    counts = pl.select(count=pl.int_range(-_SPARE_STEPS, int(n_steps) + _SPARE_STEPS + 1))
    future = (
        latest.with_columns(last=last, end=end, behind=behind)
        .join(counts, how="cross", maintain_order="left_right")
        .with_columns(count=pl.col("count") + pl.col("behind"))
        .filter(pl.col("count") > 0)
        .with_columns(time=step.after(_TIME, dtype, pl.col("count")))
        .filter(_TIME.is_between(pl.col("last"), pl.col("end"), closed="right"))
        .unique(["origin", "time"])
        .sort("time", "origin")
    )
    if future.is_empty():
        raise InputError(
            f"--ahead {duration} is shorter than the table's step of {step}. Give at least that."
        )
    return future
