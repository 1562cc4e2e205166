"""A time feature, from its one column or its parts, in its time zone."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from steadfit.cli.tables.dates import combine_parts, parse_offsets
from steadfit.cli.tables.schema import Part
from steadfit.cli.tables.source import Source
from steadfit.cli.tables.survey import Survey
from steadfit.cli.tables.text import counted, quoted
from steadfit.cli.tables.zones import from_utc, from_wall_clock, stored_zone, wall_clock, zone_of


def read_moments(source: Source, parts: Mapping[Part, Survey], zone: str | None = None) -> Survey:
    """The survey of the first part, with the values of the whole.

    They are in `zone`, which an earlier fit gives, or else in the file's own if it has one.
    """
    (first, found), *finer = parts.items()
    values = {part.unit: _expression(each.values) for part, each in parts.items()}
    moments, own = values[first.unit], stored_zone(source.dtypes[first.name])
    remarks = []
    if finer:
        if own:
            values["date"] = wall_clock(moments)
        moments = combine_parts(values)
        remarks.append(f"combined with {', '.join(quoted(p.name) for p, _ in finer)} into one time")

    inferred = None
    if (offsets := _offsets(source, [*parts][-1])) is not None:
        inferred = None if zone else zone_of(_collected(source, moments), offsets)
        zone = zone or inferred or "UTC"
        moments = from_utc(moments, zone)
    elif own:
        zone = zone or own
        moments = (from_wall_clock(moments, own) if finer else moments).dt.convert_time_zone(zone)
    else:
        moments = from_wall_clock(moments, zone)
    if zone:
        remarks.append(f"in the time zone {zone}" + ", which has these offsets" * bool(inferred))

    if finer and len(gaps := _collected(source, moments.is_null()).arg_true()):
        remarks.append(f"no time in {counted(len(gaps), 'row')}, such as {source.place(gaps[0])}")
        found = replace(found, missing=len(gaps) - found.unreadable)
    found = replace(found, conversion=replace(found.conversion, kind="date"))
    combined = tuple(parts) if finer else ()
    return replace(found, values=moments, parts=combined, zone=zone, remarks=tuple(remarks))


def _expression(values: pl.Series | pl.Expr) -> pl.Expr:
    return pl.lit(values) if isinstance(values, pl.Series) else values


def _collected(source: Source, values: pl.Expr) -> pl.Series:
    return source.cells.lazy().select(values).collect().to_series()


def _offsets(source: Source, part: Part) -> pl.Series | None:
    """Each row's UTC offset, if any cell has one. A cell without is then in UTC."""
    if part.kind == "number" or source.dtypes[part.name].is_temporal():
        return None
    batches = source.batches(part.name)
    offsets = pl.concat(parse_offsets(cells.cast(pl.String)) for _, cells in batches)
    return offsets.fill_null(strategy="zero") if offsets.count() else None
