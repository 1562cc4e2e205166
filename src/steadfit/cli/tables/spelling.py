"""New rows in the style of the user's own: the reverse of reading a time."""

from collections.abc import Iterator, Sequence

import polars as pl

from steadfit.cli.errors import InputError
from steadfit.cli.tables.dates import ORDINAL, parse_dates, parse_part, parse_times
from steadfit.cli.tables.schema import Feature, Part, Unit
from steadfit.cli.tables.source import SAMPLE_CELLS
from steadfit.cli.tables.table import Table
from steadfit.cli.tables.text import quoted
from steadfit.cli.tables.zones import stored_zone

# The strftime directives for each field. The first wins where the cells cannot tell them apart.
_DIRECTIVES = {
    "y": ("%Y", "%y"),
    "m": ("%m", "%-m", "%B", "%b"),
    "d": ("%d", "%-d"),
    "H": ("%H", "%-H", "%I", "%-I"),
    "M": ("%M", "%-M"),
    "S": ("%S", "%-S"),
}
_OPTIONAL = ("%A", "%a", "%p", "%P", "%:z", "%z", "%:::z", "%.3f", "%.6f", "%.9f")
_DATE_FIELDS = {"dmy": ("ymdHMS", "dmyHMS", "mdyHMS", "my"), "mdy": ("ymdHMS", "mdyHMS", "my")}
_PART_FIELDS = {"time": "HMS", "year": "y", "month": "m", "day": "d"}
_PART_FIELDS |= {"hour": "H", "minute": "M", "second": "S"}
_PLAIN = {"time": "%T%.f", "year": "%Y", "month": "%-m", "day": "%-d"}
_PLAIN |= {"date": "%F", "hour": "%-H", "minute": "%-M", "second": "%-S%.f"}
_EXAMPLES = 5
_LONGEST_EXAMPLE = 60
_MATCHING_SHARE = 0.5


def spell(table: Table, feature: Feature, times: pl.Series) -> list[pl.Series]:
    """The cells, in each column of a feature, that stand for these dates or numbers."""
    if feature.kind == "number":
        return [_typed(table, feature.name, _numbers(table, feature.name, times))]
    parts = feature.time_parts
    return [_typed(table, part.name, _cells(table, feature, part, times)) for part in parts]


def _typed(table: Table, name: str, cells: pl.Series) -> pl.Series:
    dtype = table.source.dtypes[name]
    typed = cells.cast(dtype, strict=False)
    if len(lost := typed.is_null().arg_true()):
        raise InputError(
            f"In {table.name}, column {quoted(name)} is stored as {dtype}, which cannot hold "
            f"{quoted(cells[lost[0]])}. Store it in a wider type."
        )
    return typed.alias(name)


def _numbers(table: Table, name: str, values: pl.Series) -> pl.Series:
    dtype = table.source.dtypes[name]
    if dtype == pl.Duration:
        return (values * 1e9).round().cast(pl.Int64).cast(pl.Duration("ns"))
    if dtype.is_numeric():
        return values
    return values.cast(pl.String).str.strip_suffix(".0").str.replace(r"\.", table.decimal)


def _cells(table: Table, feature: Feature, part: Part, times: pl.Series) -> pl.Series:
    dtype, plain = table.source.dtypes[part.name], _PLAIN[part.unit]
    if dtype == pl.Time:
        return times.dt.time()
    if dtype.is_temporal():
        if not feature.parts:
            return times
        return times.dt.date().cast(pl.Datetime).dt.replace_time_zone(stored_zone(dtype))
    if part.unit == "date" and not feature.parts:
        plain += " %T%.f" * bool(feature.zone or times.dt.time().cast(pl.Int64).sum())
    if part.kind != "number" and feature.zone and part == feature.time_parts[-1]:
        plain += "%:z"
    cells = times.dt.strftime(plain)
    order = table.schema.date_order or "dmy"
    if form := _usual_format(table, feature, part, order):
        styled = times.dt.strftime(form)
        # A style can lose something, such as the century.
        if _read(styled, part.unit, order).equals(_read(cells, part.unit, order)):
            cells = styled
    return _read(cells, part.unit, order) if dtype.is_float() else cells


def _read(cells: pl.Series, unit: Unit, order: str) -> pl.Series:
    if unit == "date":
        return parse_dates(cells, order)
    return parse_times(cells) if unit == "time" else parse_part(cells, unit, ".")


def _usual_format(table: Table, feature: Feature, part: Part, order: str) -> str | None:
    """The strftime format that gives the most of a column's cells, if it gives enough."""
    stride = -(-table.n_rows // SAMPLE_CELLS)
    columns = (
        table.own.lazy().select(table.source.column(part.name).cast(pl.String).str.strip_chars()),
        table.select([feature.name]).lazy().select(pl.first().alias("moment")),
    )
    rows = pl.concat(columns, how="horizontal").collect().drop_nulls()
    # At random, because a stride could meet the same hour of every day.
    cells, moments = rows.sample(max(1, len(rows) // stride), seed=0, shuffle=True)
    cells = cells.str.replace(ORDINAL, "$1")  # or the 21st would be written as the 21th
    layouts = _DATE_FIELDS[order] if part.unit == "date" else (_PART_FIELDS[part.unit],)
    forms = dict.fromkeys(
        form
        for at, cell in enumerate(cells.head(_EXAMPLES))
        if len(cell) <= _LONGEST_EXAMPLE
        for fields in layouts
        for form in _formats(cell, moments.slice(at, 1), fields)
    )
    matches = {form: int((moments.dt.strftime(form) == cells).sum()) for form in forms}
    best = max(matches, key=lambda form: (matches[form], form.count("%")), default=None)
    return best if best and matches[best] >= _MATCHING_SHARE * len(cells) else None


def _formats(cell: str, moment: pl.Series, fields: Sequence[str]) -> Iterator[str]:
    """Every format that writes one moment as this cell, with its fields in this order."""
    if not cell:
        yield ""
        return
    zoned = stored_zone(moment.dtype) is not None
    ways = [(each, fields[1:]) for field in fields[:1] for each in _DIRECTIVES[field]]
    ways += [(each, fields) for each in _OPTIONAL if zoned or not each.endswith("z")]
    if not cell[0].isdigit():
        ways.append((cell[0].replace("%", "%%"), fields))
    for form, left in ways:
        if cell.startswith(text := moment.dt.strftime(form).item()):
            yield from (form + rest for rest in _formats(cell[len(text) :], moment, left))
