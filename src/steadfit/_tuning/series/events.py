"""Which days or steps of a cycle stand out time after time, and so are no wrong values."""

import numpy as np
from scipy.special import bdtrc

from steadfit._linalg.backend import Floats, Indices
from steadfit._model.calendar import DAY, Cycle
from steadfit._model.terms.event import DATE, WEEKEND, Event, rules_of
from steadfit._model.timeline import Timeline
from steadfit._tuning.series.profiles import running_median, typical

_LEAST_STEPS, _DAILY = 24, 0.1  # in a cycle that may have events; a step this near a day is one
_WINDOW, _HOLIDAY_WINDOW = 5, 21  # rows, from whose median an event stands out
_UNUSUAL = 2.5  # median absolute steps between rows
_CHANCE = 0.02  # how many rules may be expected to pass by chance
_LEAST_SHARE, _LEAST_TIMES = 0.5, 3  # of a rule's rows that are unusual in the same direction
_MOST_RULES, _TESTED_ROWS = 40, 200_000


def find_events(
    timeline: Timeline, cycle: Cycle, X: Floats, y: Floats
) -> tuple[list[Event], Floats]:
    """Return their term, if there are any, and their effect at each of these ordered rows."""
    holidays = cycle.is_calendar_year
    if not timeline.regular or (
        abs(timeline.step / DAY - 1) > _DAILY
        if holidays
        else cycle.length < _LEAST_STEPS * timeline.step
    ):
        return [], np.zeros(len(y))
    some = y[:_TESTED_ROWS]
    residual = some - running_median(some, _HOLIDAY_WINDOW if holidays else _WINDOW)
    # Several sensors' rows of one time are no independent evidence.
    repeats = len(some) / len(np.unique(X[: len(some), cycle.column]))
    bound = _UNUSUAL * typical(np.diff(some))
    effects = _effects(rules_of(timeline, cycle, X[: len(some)]), residual, bound, repeats)
    if not effects:
        return [], np.zeros(len(y))
    rules, sizes = np.array([*effects]), np.array([*effects.values()])
    table = np.bincount(rules, sizes, (met := rules_of(timeline, cycle, X)).max() + 2)
    return [Event.along(timeline, float(np.mean(sizes**2)), cycle, np.sort(rules))], table[met].sum(
        axis=0
    )


def _effects(rules: Indices, residual: Floats, bound: float, repeats: float) -> dict[int, float]:
    """Take the rule of the least p-value in a binomial test, subtract its median, and repeat."""
    met, found = rules >= 0, dict[int, float]()
    counts = np.bincount(rules[met])
    for _ in range(_MOST_RULES):
        unusual = np.array([residual > bound, residual < -bound])
        hits = np.array([np.bincount(rules[met], (met * each)[met]) for each in unusual])
        times, trials = (hits / repeats).round(), np.ceil(counts / repeats).astype(int)
        p_values = bdtrc(times - 1, trials, unusual.mean(axis=1)[:, None])
        p_values[(hits < _LEAST_SHARE * counts) | (times < _LEAST_TIMES)] = 1
        p_values[:, [*found]] = 1
        if p_values.min() * np.count_nonzero(counts) > _CHANCE:
            break
        rule = int(p_values.min(axis=0).argmin())
        members = (rules == rule).any(axis=0)
        # A date's effect differs on weekends, where it has a rule of its own.
        weekend = (rules[DATE] == rule) & met[WEEKEND] if len(rules) > 1 else members & False
        found[rule] = float(
            np.median(residual[members & ~weekend if (members & ~weekend).any() else members])
        )
        residual[members] -= found[rule]
        if weekend.any():
            found[int(rules[WEEKEND, weekend][0])] = more = float(np.median(residual[weekend]))
            residual[weekend] -= more
    return found
