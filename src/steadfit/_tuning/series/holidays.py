"""Which days of a daily series stand out year after year, and so are no wrong values."""

import numpy as np
from scipy.special import bdtrc

from steadfit._linalg.backend import Floats, Indices
from steadfit._model.terms.holiday import DATE, WEEKEND, rules_of
from steadfit._tuning.series.profiles import typical

_UNUSUAL = 3.0  # median absolute residuals
_CHANCE = 0.02  # how many rules may be expected to pass by chance
_LEAST_SHARE, _LEAST_YEARS = 0.5, 3  # of a rule's days that are unusual in the same direction
_MOST_RULES = 40


def find_holidays(seconds: Floats, zone: str, residual: Floats) -> tuple[Indices, Floats]:
    """Return the rules, most significant first by a binomial test, and their effect at each row."""
    rules, effect, found = rules_of(seconds, zone), np.zeros(len(residual)), []
    met = rules >= 0
    counts, bound = np.bincount(rules[met]), _UNUSUAL * typical(residual)
    # Several sensors' rows of one day are no independent evidence.
    repeats = len(seconds) / len(np.unique(seconds))
    for _ in range(_MOST_RULES):
        unusual = np.array([residual - effect > bound, residual - effect < -bound])
        hits = np.array([np.bincount(rules[met], (met * each)[met]) for each in unusual])
        days, trials = (hits / repeats).round(), np.ceil(counts / repeats).astype(int)
        p_values = bdtrc(days - 1, trials, unusual.mean(axis=1)[:, None])
        p_values[(hits < _LEAST_SHARE * counts) | (days < _LEAST_YEARS)] = 1
        p_values[:, found] = 1
        if p_values.min() * np.count_nonzero(counts) > _CHANCE:
            break
        rule = int(p_values.min(axis=0).argmin())
        members = (rules == rule).any(axis=0)
        # A date's effect differs on weekends, where it has a rule of its own.
        weekend = members & (rules[DATE] == rule) & met[WEEKEND]
        for rows in (members & ~weekend, weekend):
            effect[rows] += np.median((residual - effect)[rows]) if rows.any() else 0
        found += [rule, *rules[WEEKEND, weekend][:1].tolist()]
    return np.unique(np.array(found, np.intp)), effect
