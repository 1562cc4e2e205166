"""Deciding what each column holds, and converting it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import polars as pl

from steadfit._data.censoring import parse_censored
from steadfit.cli.tables.categories import are_truths, find_categories, parse_truths
from steadfit.cli.tables.conventions import CENSORED_DECIMAL, DATE_ORDER, DECIMAL, Convention
from steadfit.cli.tables.dates import (
    MICROSECONDS_PER_HOUR,
    are_compact_dates,
    parse_dates,
    parse_times,
)
from steadfit.cli.tables.numbers import finite, marks_look_like_grouping, parse_numbers
from steadfit.cli.tables.options import ReadOptions
from steadfit.cli.tables.schema import Kind, Schema
from steadfit.cli.tables.source import SAMPLE_CELLS, Source
from steadfit.cli.tables.text import fill_gaps, is_missing, strings, tidy
from steadfit.cli.tables.zones import stored_zone

_READABLE_SHARE = 0.8


@dataclass(frozen=True)
class Conversion:
    kind: Kind
    convert: Callable[[pl.Series], pl.Series]
    convention: str | None = None
    categories: tuple[str, ...] = ()
    censored: bool = False
    """Whether it reads cells such as <0.5."""


def stored_kind(dtype: pl.DataType) -> Kind | None:
    """The kind of a column whose file declares its type."""
    if dtype.is_numeric() or dtype == pl.Duration:
        return "number"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    if dtype == pl.Time:
        return "time"
    return "boolean" if dtype == pl.Boolean else None


def holds_plain_cells(dtype: pl.DataType) -> bool:
    return not dtype.is_nested() and dtype != pl.Binary


@dataclass
class ColumnReader:
    """Reads one file's columns, each with the help of the others and of an earlier fit."""

    source: Source
    options: ReadOptions
    fit: Schema
    _samples: dict[str, pl.Series] = field(default_factory=dict)
    _kinds: dict[str, Kind | None] = field(default_factory=dict)

    @cached_property
    def missing(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.fit.missing, *self.options.missing)))

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark that the user gives or the file as a whole shows."""
        return self.options.decimal or DECIMAL.shown_by(self._text_samples("number"))

    @cached_property
    def date_order(self) -> str | None:
        return self.options.date_order or DATE_ORDER.shown_by(self._text_samples("date"))

    def sample(self, name: str) -> pl.Series:
        """Some of a column's cells, none of them missing; empty only if all are."""
        if name not in self._samples:
            sample = self._present(self.source.sample(name))
            if sample.is_empty():
                batches = self.source.batches(name)
                sample = pl.concat(self._present(each).head(SAMPLE_CELLS) for _, each in batches)
            self._samples[name] = sample
        return self._samples[name]

    def kind(self, name: str) -> Kind | None:
        """What a column appears to hold; None if nothing."""
        if name not in self._kinds:
            self._kinds[name] = stored_kind(self.source.dtypes[name]) or _guess_kind(
                self.sample(name)
            )
        return self._kinds[name]

    def holds_truths(self, name: str) -> bool:
        return holds_plain_cells(self.source.dtypes[name]) and are_truths(
            tidy(self.sample(name)).to_list()
        )

    def conversion(self, name: str, kind: Kind, known: Sequence[str] = ()) -> Conversion:
        if stored_kind(self.source.dtypes[name]) == kind:
            return self._blanking_codes(Conversion(kind, _convert_stored))
        if kind == "category":
            return self._categories(name, known)

        convention = None
        if kind == "number":
            convention = self._decimal_mark(name, DECIMAL)
        elif kind == "date":
            convention = self.options.date_order or DATE_ORDER.settle(
                self.source,
                name,
                self.sample(name),
                lambda _: self.date_order or self.fit.date_order,
            )
        return self._blanking_codes(
            Conversion(kind, lambda cells: _parse(cells, kind, convention), convention)
        )

    def target_conversion(self, name: str) -> Conversion:
        """To numbers, of which those in text may be censored."""
        if stored_kind(self.source.dtypes[name]):
            return self.conversion(name, "number")
        mark, missing = self._decimal_mark(name, CENSORED_DECIMAL), self.missing
        parse = partial(parse_numbers, decimal=mark or ".")

        def censored(text: pl.Series) -> pl.Series:
            return parse_censored(text, parse).set(is_missing(text, missing), None)

        def convert(cells: pl.Series) -> pl.Series:
            text = cells.cast(pl.String)
            return fill_gaps(parse(text), text, censored)

        return self._blanking_codes(Conversion("number", convert, mark, censored=True))

    def is_missing(self, cells: pl.Series) -> pl.Series:
        """Whether cells that gave no value were meant to be empty."""
        if cells.dtype == pl.Duration:
            return cells.is_null()
        text = cells.cast(pl.String)
        spelt_out = is_missing(text, self.missing)
        if not self._missing_codes:
            return spelt_out
        return spelt_out | parse_numbers(text, self.decimal or ".").is_in(self._missing_codes)

    @cached_property
    def _missing_codes(self) -> list[float]:
        """Numbers that stand for a gap, however a cell spells them: -200 is also -200,0."""
        codes = parse_numbers(strings(self.missing), self.options.decimal or ".")
        return codes.drop_nulls().to_list()

    def _blanking_codes(self, conversion: Conversion) -> Conversion:
        if not self.missing:
            return conversion
        spellings, codes = self.missing, self._missing_codes

        def convert(cells: pl.Series) -> pl.Series:
            values = conversion.convert(cells)
            if conversion.kind == "number":
                return values.set(values.is_in(codes), None)
            return values.set(is_missing(cells.cast(pl.String), spellings), None)

        return replace(conversion, convert=convert)

    def _categories(self, name: str, known: Sequence[str]) -> Conversion:
        category = find_categories(self.source, name, self.missing, known)
        categories = tuple(sorted(set(category.values())))
        if not known and are_truths(categories):
            return self.conversion(name, "boolean")
        old, new = strings(list(category)), strings(list(category.values()))

        def convert(cells: pl.Series) -> pl.Series:
            text = cells.cast(pl.String)
            return text.replace_strict(old, new, default=None, return_dtype=pl.String)

        return Conversion("category", convert, categories=categories)

    def _decimal_mark(self, name: str, convention: Convention) -> str | None:
        return self.options.decimal or convention.settle(
            self.source, name, self.sample(name), partial(self._break_decimal_tie, name)
        )

    def _break_decimal_tie(self, name: str, cell: str) -> str | None:
        # Columns can come from different sources, so the others do not overrule this one's look.
        mark = self.decimal
        if mark and mark in cell and marks_look_like_grouping(self.sample(name), mark):
            return "." if mark == "." and self.source.separator != ";" else None
        # A lone point is a decimal point, except among semicolons, which go with decimal commas.
        usual = "." if "." in cell and self.source.separator != ";" else None
        if self.source.separator == ",":
            return self.decimal or usual or self.fit.decimal
        return self.decimal or self.fit.decimal or usual

    def _present(self, cells: pl.Series) -> pl.Series:
        text = cells.cast(pl.String)
        if not self.missing and text.cast(pl.Float64, strict=False).is_finite().all(
            ignore_nulls=False
        ):
            return text
        return text.filter(~is_missing(text, self.missing))

    def _text_samples(self, kind: Kind) -> list[pl.Series]:
        names = [name for name, dtype in self.source.dtypes.items() if dtype == pl.String]
        return [self.sample(name) for name in names if self.kind(name) == kind]


def _guess_kind(sample: pl.Series) -> Kind | None:
    """The kind that reads the most cells, if it fails only on strays."""
    if sample.is_empty():
        return None
    best: Kind = "category"
    most = 0
    if sample.str.contains(r"\d").any():
        # 20240131 is a number too, so it takes every cell to make such a column dates.
        if are_compact_dates(sample):
            return "date"
        for kind in ("number", "date", "time"):
            readable = sample.filter(_parse(sample, kind, None).is_not_null())
            if len(readable) == len(sample):
                return kind
            # By spellings too: "not measured" may fill half a column of measurements.
            if len(readable) > most and (
                len(readable) >= min(_READABLE_SHARE * len(sample), max(2, len(sample) - 1))
                or readable.n_unique() > _READABLE_SHARE * sample.n_unique()
            ):
                best, most = kind, len(readable)
    return best


def _parse(cells: pl.Series, kind: Kind, convention: str | None) -> pl.Series:
    text = cells.cast(pl.String)
    if kind == "number":
        return parse_numbers(text, convention or ".")
    if kind == "date":
        return parse_dates(text, convention or "dmy")
    return parse_times(text) if kind == "time" else parse_truths(text)


def _convert_stored(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Duration:
        return cells.dt.total_seconds(fractional=True)
    if cells.dtype == pl.Time:
        return cells.cast(pl.Int64) / (1000 * MICROSECONDS_PER_HOUR)
    if cells.dtype.is_numeric():
        return finite(cells.cast(pl.Float64))
    if cells.dtype == pl.Boolean:
        return cells
    return cells.cast(pl.Datetime("us", stored_zone(cells.dtype)))
