"""Converting a whole column, and saying in plain words how that went."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from steadfit._data.censoring import sides
from steadfit._data.training import Limits
from steadfit.cli.tables.columns import ColumnReader, Conversion
from steadfit.cli.tables.schema import Kind, Part
from steadfit.cli.tables.text import counted, quoted

KIND_WORDS: dict[Kind, str] = {
    "number": "numbers",
    "boolean": "yes or no",
    "date": "dates",
    "time": "times of day",
    "category": "categories",
}
_CONVENTION_WORDS = {",": " with a decimal comma", "dmy": ", day first", "mdy": ", month first"}


@dataclass(frozen=True)
class Survey:
    """`values` is the converted column, or for a lazy file the expression that gives it.

    `parts`, `zone` and `remarks` are those of a time that the column holds or begins.
    """

    conversion: Conversion
    values: pl.Series | pl.Expr
    readable: int
    missing: int
    unreadable: int
    first_unreadable: str | None
    limits: Limits
    parts: tuple[Part, ...] = ()
    zone: str | None = None
    remarks: tuple[str, ...] = ()

    def describe(self, known: Collection[str] = ()) -> str:
        kind, categories = self.conversion.kind, self.conversion.categories
        if kind == "category":
            parts = [counted(len(categories), "category", "categories")]
        else:
            parts = [KIND_WORDS[kind] + _CONVENTION_WORDS.get(self.conversion.convention or "", "")]
        parts += self.remarks
        if known and (new := sorted(set(categories).difference(known))):
            parts.append(f"{len(new):,} not seen in the fit, such as {quoted(new[0])}")
        if self.missing and not self.parts:
            parts.append(f"{self.missing:,} missing")
        if self.unreadable:
            parts.append(f"{self.unreadable:,} unreadable, such as {self.first_unreadable}")
        return "; ".join(parts)


def survey(reader: ColumnReader, name: str, conversion: Conversion) -> Survey:
    source = reader.source
    readable, unreadable, first_unreadable, limits = 0, 0, None, Limits()
    for start, cells in source.batches(name):
        converted = conversion.convert(cells)
        readable += converted.count()
        if conversion.censored:
            side = sides(cells.cast(pl.String)) * converted.is_not_null().to_numpy()
            limits = limits.including(converted.to_numpy(), side)
        if converted.null_count() > cells.null_count():
            gaps = (converted.is_null() & cells.is_not_null()).arg_true()
            strays = gaps.filter(~reader.is_missing(cells.gather(gaps)).fill_null(False))
            unreadable += len(strays)
            if first_unreadable is None and len(strays):
                first_unreadable = (
                    f"{quoted(cells[strays[0]])} on {source.place(start + strays[0])}"
                )

    values: pl.Series | pl.Expr = converted
    if isinstance(source.cells, pl.LazyFrame):
        values = source.column(name).map_batches(
            conversion.convert, return_dtype=converted.dtype, is_elementwise=True
        )
    missing = source.n_rows - readable - unreadable
    return Survey(conversion, values, readable, missing, unreadable, first_unreadable, limits)
