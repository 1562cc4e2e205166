"""Noticing columns that are the parts of one time, such as Date and Time, or year and month."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from steadfit.cli.tables.columns import ColumnReader, Conversion, holds_plain_cells
from steadfit.cli.tables.dates import parse_part
from steadfit.cli.tables.names import name_words
from steadfit.cli.tables.schema import Part, Unit

_DAY = "date day dd d dy dom datum tag jour fecha dia día data giorno dag 日 日付 日期"
_HOUR = "hour hh h hr stunde heure hora ora uur 時 时"
_NAMES: dict[Unit, str] = {
    "date": f"{_DAY} dt time datetime timestamp",
    "time": f"{_HOUR} time tm zeit uhrzeit tijd tid 時刻 时间",
    "year": "year yyyy yy y yr jahr année annee an año ano anno jaar 年",
    "month": "month mm m mo mon mth mnth monat mois mes mês mese maand 月",
    "day": _DAY,
    "hour": _HOUR,
    "minute": "minute minutes mm m min mi mn minuto 分",
    "second": "second seconds ss s sec sekunde seconde segundo 秒",
}
_WORDS = {unit: set(names.split()) for unit, names in _NAMES.items()}
_PART_WORDS = set().union(*_WORDS.values())
_SAME_MEANING = r"(?<=day) ?of ?month|(?:(?<=hour)|(?<=time)) ?of ?day|\b(?:utc|gmt|local|ending)\b"
# What may come after each part, in order of preference.
_FINER: dict[Unit, tuple[Unit, ...]] = {
    "date": ("time", "hour"),
    "year": ("month",),
    "month": ("day",),
    "day": ("time", "hour"),
    "hour": ("minute",),
    "minute": ("second",),
}
_VALID_SHARE = 0.9
_DAYS_IN_WEEK = 7
# A date of another name, such as a birth date, goes with a plain hour only if it repeats so often.
_FEWEST_ROWS_PER_DATE = 2


def find_parts(reader: ColumnReader, names: Sequence[str]) -> list[tuple[Part, ...]]:
    """The sets of these columns that make a time, each from its coarsest part to its finest."""
    names = [name for name in names if holds_plain_cells(reader.source.dtypes[name])]
    # Parts share the rest of their names: start_date goes with start_time.
    families: dict[tuple[str, ...], list[Part]] = {(): []}
    for name in names:
        words = _words(name)
        if found := [at for at, word in enumerate(words) if word in _PART_WORDS]:
            word = words.pop(found[-1])
            parts = (Part(name, unit) for unit in _WORDS if word in _WORDS[unit])
            families.setdefault(tuple(words), []).extend(parts)

    times = [_time_among(reader, family) for family in families.values()]
    dates = [name for name in names if reader.kind(name) == "date"]
    if not any(times) and len(dates) == 1 and _repeats(reader, dates[0]):
        times = [_time_among(reader, [Part(dates[0], "date"), *families[()]])]
    return [parts for parts in times if parts]


def part_conversion(reader: ColumnReader, part: Part) -> Conversion:
    if part.unit in ("date", "time"):
        return reader.conversion(part.name, part.kind)
    # Deaf to --missing, since 0 may stand for a lost reading but is still an hour.
    return Conversion("number", partial(parse_part, unit=part.unit, decimal=reader.decimal or "."))


def _words(name: str) -> list[str]:
    """Without what stands in brackets, as in "Date (dd/mm/yyyy)"."""
    words = name_words(re.sub(r"[(\[].*", "", name).lstrip("#"))
    return re.sub(_SAME_MEANING, "", " ".join(words)).split()


def _time_among(reader: ColumnReader, family: Sequence[Part]) -> tuple[Part, ...]:
    def following(parts: Sequence[Part], units: Sequence[Unit]) -> Iterator[Part]:
        free = [part for part in family if part.name not in {each.name for each in parts}]
        for unit in units:
            yield from (part for part in free if part.unit == unit and _fits(reader, parts, part))

    # Beside a whole date, a year and a month are features that the user has derived from it.
    parts: list[Part] = []
    units: Sequence[Unit] = ("date", "year")
    while part := next(following(parts, units), None):
        parts.append(part)
        units = _FINER.get(part.unit, ())
    return tuple(parts) if len(parts) > 1 else ()


def _fits(reader: ColumnReader, coarser: Sequence[Part], part: Part) -> bool:
    """Whether a column's values are what its name says, and add to the coarser parts."""
    if part.unit in ("date", "time"):
        return reader.kind(part.name) == part.kind and not _has_clock(reader, coarser)
    values = _sampled(reader, part)
    if values.count() < max(1, min(_VALID_SHARE * len(values), max(2, len(values) - 1))):
        return False
    if part.unit == "day":
        # Several months of days that never pass 7 are days of the week.
        weekdays = values.drop_nulls().n_unique() > 1 and (values <= _DAYS_IN_WEEK).all()
        return not (weekdays and _sampled(reader, coarser[-1]).drop_nulls().n_unique() > 2)
    if part.unit in ("minute", "second"):
        # Elsewhere in the table, or beside a max, names such as min, mm and s are measurements.
        names = reader.source.dtypes.names()
        beside = names.index(part.name) == names.index(coarser[-1].name) + 1
        return beside and not ("min" in _words(part.name) and ["max"] in map(_words, names))
    return not _has_clock(reader, coarser)


def _has_clock(reader: ColumnReader, parts: Sequence[Part]) -> bool:
    dates = (_sampled(reader, part) for part in parts if part.unit == "date")
    return any(each.dt.time().cast(pl.Int64).cast(pl.Boolean).any() for each in dates)


def _repeats(reader: ColumnReader, name: str) -> bool:
    source = reader.source
    distinct = source.cells.lazy().select(source.column(name).n_unique()).collect().item()
    return bool(source.n_rows >= _FEWEST_ROWS_PER_DATE * distinct)


def _sampled(reader: ColumnReader, part: Part) -> pl.Series:
    stored = part.unit == "date" and reader.source.dtypes[part.name].is_temporal()
    cells = reader.source.sample(part.name) if stored else reader.sample(part.name)
    return part_conversion(reader, part).convert(cells)
