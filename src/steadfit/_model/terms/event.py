"""Events that recur by a rule: k(x, x′) = v · the number of listed rules that both rows meet.

They are far too large and too few for a season's Gaussian prior. A rule is one step of a cycle, or
a holiday: a date such as 25 December, that date on a weekend, or a weekday such as the fourth
Thursday or the last Monday of a month.
"""

import calendar
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from steadfit._data.columns import Column
from steadfit._linalg.backend import Array, Floats, Indices
from steadfit._model.calendar import Cycle, dates, local_time
from steadfit._model.expansion import Expansion
from steadfit._model.summaries import TermSummary
from steadfit._model.terms.temporal import AMPLITUDE, TemporalTerm
from steadfit._model.timeline import Timeline

DATE, WEEKEND, NTH_WEEKDAY, LAST_WEEKDAY = range(4)
_SHAPE = 4, 12, 35  # a holiday's rule is its kind, its month and a day of it, in one number
_WEEKS = "first", "second", "third", "fourth", "fifth"
_RULES = slice(AMPLITUDE + 1, None)  # among the features


def rules_of(timeline: Timeline, cycle: Cycle, X: Floats) -> Indices:
    """Return, for each kind of rule in a cycle, the one that each row meets or −1."""
    if not cycle.is_calendar_year:
        return cycle.bins(X, round(cycle.length / timeline.step))[None]
    month, day, length, weekday = dates(local_time(X[:, cycle.column], cycle.zone or ""))
    days = np.array([day, day, day // 7 * 7 + weekday, weekday])
    rules = np.ravel_multi_index((np.arange(len(days))[:, None], month % 12, days), _SHAPE)
    rules[WEEKEND, weekday < calendar.SATURDAY] = -1
    rules[LAST_WEEKDAY, day < length - 7] = -1
    return np.asarray(rules)


@dataclass(frozen=True)
class Event(TemporalTerm):
    kind = "event"
    variance_std = 0.5  # the tuner's rows hold few events
    cycle: Cycle
    rules: Indices

    @classmethod
    def along(cls, timeline: Timeline, size: float, cycle: Cycle, rules: Indices) -> Self:
        return cls(cls.columns_of(timeline), timeline, size, True, cycle, rules)

    @property
    def states(self) -> tuple[Floats, Floats]:
        return np.full(len(self.rules), self.size), np.zeros(1)

    @property
    def component(self) -> str:
        return "holidays" if self.cycle.is_calendar_year else "season"

    @property
    def seasons(self) -> tuple[Cycle, ...]:
        return () if self.cycle.is_calendar_year else (self.cycle,)

    @property
    def width(self) -> int:
        return _RULES.start + (_SHAPE[0] if self.cycle.is_calendar_year else 1)

    def features(self, X: Array, expanded: Array = None) -> Array:
        found, rules = super().features(X), rules_of(self.timeline, self.cycle, X).T
        found[:, _RULES] = np.where(np.isin(rules, self.rules), rules, np.nan)
        return found

    def diagonal(self, features: Array) -> Array:
        return super().diagonal(features) * (~np.isnan(features[:, _RULES])).sum(axis=1)

    def loadings(self, features: Floats) -> Floats:
        met = (features[_RULES, ..., None] == self.rules).any(axis=0)
        return met * features[AMPLITUDE, ..., None]

    def stationary(self, a: Floats, b: Floats) -> Floats:
        return self.size * (a[_RULES] == b[_RULES]).sum(axis=0, dtype=np.int8)

    def describe(
        self, columns: tuple[Column, ...], expansion: Expansion, unit: float, coef: Floats
    ) -> list[TermSummary]:
        names, std = (columns[self.cycle.column].name,), unit * self.size**0.5
        if not self.cycle.is_calendar_year:
            period = self.length(columns, self.cycle.length)
            return [
                TermSummary(
                    "events", names, {"period": period, "std": std, "count": len(self.rules)}
                )
            ]
        rules: Any = np.transpose(np.unravel_index(self.rules, _SHAPE)).tolist()
        days = tuple(_spelled(*rule) for rule in rules if rule[0] != WEEKEND)
        return [TermSummary("holidays", names, {"std": std, "days": days})]


def _spelled(kind: int, month: int, day: int) -> str:
    name = calendar.month_name[month + 1]
    if kind == DATE:
        return f"{day + 1} {name}"
    week = "last" if kind == LAST_WEEKDAY else _WEEKS[day // 7]
    return f"{week} {calendar.day_name[day % 7]} of {name}"
