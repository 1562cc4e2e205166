"""Days that are unusual every year: k(x, x′) = v · the number of listed rules that both dates meet.

A rule is a date such as 25 December, that date on a weekend, or a weekday such as the fourth
Thursday or the last Monday of a month.
"""

import calendar
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from steadfit._data.columns import Column
from steadfit._linalg.backend import Array, Floats, Indices
from steadfit._model import priors
from steadfit._model.calendar import dates, local_time
from steadfit._model.expansion import Expansion
from steadfit._model.priors import Offsets, Prior
from steadfit._model.summaries import TermSummary
from steadfit._model.terms.temporal import AMPLITUDE, TemporalTerm
from steadfit._model.timeline import Timeline

DATE, WEEKEND, NTH_WEEKDAY, LAST_WEEKDAY = range(4)
_SHAPE = 4, 12, 35  # a rule is its kind, its month and a day or a week's weekday, in one number
_RULES = slice(3, 7)  # among the features
_VARIANCE_STD = 0.5  # of its logarithm; the tuner's rows hold few holidays


def rules_of(seconds: Floats, zone: str) -> Indices:
    """Return the rule of each kind that each date meets, or −1."""
    month, day, length, weekday = dates(local_time(seconds, zone))
    days = [day, day, day // 7 * 7 + weekday, weekday]
    rules = np.ravel_multi_index(
        (np.arange(len(days))[:, None], month % 12, np.array(days)), _SHAPE
    )
    rules[WEEKEND, weekday < calendar.SATURDAY] = -1
    rules[LAST_WEEKDAY, day < length - 7] = -1
    return np.asarray(rules)


@dataclass(frozen=True)
class Holiday(TemporalTerm):
    kind = "holiday"
    zone: str
    rules: Indices

    @classmethod
    def along(cls, timeline: Timeline, size: float, zone: str, rules: Indices) -> Self:
        return cls(cls.columns_of(timeline), timeline, size, True, zone, rules)

    @property
    def states(self) -> tuple[Floats, Floats]:
        return np.full(len(self.rules), self.size), np.zeros(1)

    @property
    def component(self) -> str:
        return "holidays"

    @property
    def width(self) -> int:
        return _RULES.stop

    def features(self, X: Array, expanded: Array = None) -> Array:
        found, rules = super().features(X), rules_of(X[:, self.timeline.column], self.zone).T
        found[:, _RULES] = np.where(np.isin(rules, self.rules), rules, np.nan)
        return found

    def diagonal(self, features: Array) -> Array:
        return super().diagonal(features) * (~np.isnan(features[:, _RULES])).sum(axis=1)

    def loadings(self, features: Floats) -> Floats:
        met = (features[_RULES, ..., None] == self.rules).any(axis=0)
        return met * features[AMPLITUDE, ..., None]

    def stationary(self, a: Floats, b: Floats) -> Floats:
        return self.size * (a[_RULES] == b[_RULES]).sum(axis=0, dtype=np.int8)

    def changes(self, a: Floats, b: Floats) -> Iterator[Floats]:
        yield self.stationary(a, b)

    def priors(self) -> dict[str, Prior]:
        return {"variance": priors.independent(1, _VARIANCE_STD)}

    def moved(self, offsets: Offsets) -> Self:
        return replace(self, size=self.size * np.exp(offsets["variance"]).item())

    def describe(
        self, columns: tuple[Column, ...], expansion: Expansion, unit: float, coef: Floats
    ) -> list[TermSummary]:
        rules: Any = np.transpose(np.unravel_index(self.rules, _SHAPE)).tolist()
        days = tuple(_spelled(*rule) for rule in rules if rule[0] != WEEKEND)
        learned = {"std": unit * self.size**0.5, "days": days}
        return [TermSummary("holidays", (columns[self.timeline.column].name,), learned)]


def _spelled(kind: int, month: int, day: int) -> str:
    name = calendar.month_name[month + 1]
    if kind == DATE:
        return f"{day + 1} {name}"
    week = (
        "last"
        if kind == LAST_WEEKDAY
        else ("first", "second", "third", "fourth", "fifth")[day // 7]
    )
    return f"{week} {calendar.day_name[day % 7]} of {name}"
