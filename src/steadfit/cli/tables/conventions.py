"""Settling the decimal mark and the order of dates, which some cells leave open."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import polars as pl

from steadfit._data.censoring import without_signs
from steadfit.cli.errors import InputError
from steadfit.cli.tables.dates import order_readings
from steadfit.cli.tables.numbers import decimal_readings
from steadfit.cli.tables.options import DATE_ORDERS, DECIMAL_MARKS
from steadfit.cli.tables.source import Source
from steadfit.cli.tables.text import quoted


@dataclass(frozen=True)
class Evidence:
    """The choice that most one-way cells show, and a cell that reads both ways, with its row."""

    choice: str | None
    two_way: tuple[int, str] | None


@dataclass(frozen=True)
class Convention:
    choices: tuple[str, str]
    readings: Callable[[pl.Series], tuple[pl.Series, pl.Series]]
    advice: str

    def weigh(self, batches: Iterable[tuple[int, pl.Series]]) -> Evidence:
        lead, two_way = 0, None
        for start, batch in batches:
            text = batch.cast(pl.String)
            first, second = self.readings(text)
            lead += int(first.sum()) - int(second.sum())
            both = (first & second).arg_true()
            if two_way is None and len(both):
                two_way = start + both[0], text[both[0]]
        return Evidence(self.choices[lead < 0] if lead else None, two_way)

    def shown_by(self, samples: Iterable[pl.Series]) -> str | None:
        """The choice on which all the columns that show one agree."""
        shown = {self.weigh([(0, sample)]).choice for sample in samples} - {None}
        return shown.pop() if len(shown) == 1 else None

    def settle(
        self, source: Source, column: str, sample: pl.Series, tie_break: Callable[[str], str | None]
    ) -> str | None:
        """A column's own choice, else the tie-break's for a two-way cell; None if it is moot."""
        evidence = self.weigh([(0, sample)])
        if evidence.choice is None:
            evidence = self.weigh(source.batches(column))
        if evidence.choice or evidence.two_way is None:
            return evidence.choice
        row, cell = evidence.two_way
        if choice := tie_break(cell):
            return choice
        raise InputError(
            f"In {source.name}, column {quoted(column)} can be read in two ways, and nothing "
            f"settles which: see {quoted(cell)} on {source.place(row)}. {self.advice}"
        )


DECIMAL = Convention(
    DECIMAL_MARKS,
    decimal_readings,
    "Give the decimal mark: --decimal . reads 1,234 as 1234, and --decimal , reads 1.234 as 1234.",
)
CENSORED_DECIMAL = replace(DECIMAL, readings=lambda text: decimal_readings(without_signs(text)))
DATE_ORDER = Convention(
    DATE_ORDERS,
    order_readings,
    "Give --date-order dmy if the day comes first, or --date-order mdy if the month does.",
)
