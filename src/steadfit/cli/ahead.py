"""The rows that follow a table in time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from steadfit.cli.errors import InputError
from steadfit.cli.steps import Step, ticks, usual_step
from steadfit.cli.tables import Table
from steadfit.cli.tables.names import listed
from steadfit.cli.tables.schema import Feature
from steadfit.cli.tables.spelling import spell
from steadfit.cli.tables.text import quoted

MAX_FUTURE_ROWS = 1_000_000
_LAST_YEAR = 9000
# Steps to try at each end, since months and local days are not all of one length.
_SPARE_STEPS = 2
# So that rounding does not put the last of plain numbers past the end.
_ROUNDING_STEPS = 0.02
# A column names series if the table has this many more readings with it than without.
_PARALLEL_SHARE = 0.05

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


def future_rows(table: Table, duration: Step) -> Future:
    """Continue each series at the usual step, from the table's last time to `duration` after it."""
    time = _time_feature(table, duration)
    # Under names of our own, because Polars takes a name such as * for a pattern.
    aliases = {name: str(at) for at, name in enumerate(table.features)} | {time.name: "time"}
    keys = {alias: name for name, alias in aliases.items() if name != time.name}
    rows = table.select(table.features).lazy().collect().rename(aliases)
    rows = rows.with_row_index("origin").drop_nulls().sort("time", maintain_order=True)
    step = _step(rows, [*keys])
    if step is None:
        raise InputError(
            f"--ahead needs two different times in one series to find the step, and column "
            f"{quoted(time.name)} has none. Leave out --ahead, or --drop what splits the series."
        )
    if varying := [name for key, name in keys.items() if _varies(rows, [*keys], key, step)]:
        raise _unknown_ahead(varying)

    latest = (
        rows.unique([*keys], keep="last", maintain_order=True).sort("origin")
        if keys
        else rows.tail(1)
    )
    future = _continued(latest, step, duration)
    features = pl.DataFrame({name: future[aliases[name]] for name in table.features})
    cells = spell(table, time, future["time"])
    for name in keys.values():
        written = table.own.lazy().select(table.source.column(name)).collect().to_series()
        cells.append(written.gather(future["origin"]).alias(name))
    return Future(features, pl.DataFrame(cells), time.name, step)


def _time_feature(table: Table, duration: Step) -> Feature:
    measured = [each for each in table.schema.features if each.kind not in ("category", "boolean")]
    times = [each for each in measured if each.kind == "date"]
    times = times or [each for each in measured if each.kind == "number"]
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
    if others := [each.name for each in measured if each != time]:
        raise _unknown_ahead(others)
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


def _unknown_ahead(names: Sequence[str]) -> InputError:
    return InputError(
        f"--ahead cannot know the future values of {listed(names)}. Keep only the time, and any "
        "text column that names sensors, with --feature or --drop; or write the future rows "
        "yourself and use steadfit predict."
    )


def _step(rows: pl.DataFrame, keys: Sequence[str]) -> Step | None:
    earlier = _TIME.shift().over(keys) if keys else _TIME.shift()
    pairs = rows.select(earlier.alias("earlier"), _TIME).filter(pl.col("earlier") < _TIME)
    return usual_step(*pairs) if len(pairs) else None


def _varies(rows: pl.DataFrame, keys: Sequence[str], key: str, step: Step) -> bool:
    """Whether a category changes along one series, as the weather does, and so names none."""
    others = [each for each in keys if each != key]
    if rows.n_unique(keys) == (rows.n_unique(others) if others else 1):
        return False
    readings, merged = (rows.n_unique(["time", *each]) for each in (keys, others))
    return readings < (1 + _PARALLEL_SHARE) * merged and _step(rows, others) == step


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
