"""Placeholders: repeated values such as −9999 that stand for a missing one."""

import re

import numpy as np

from steadfit._linalg.backend import Floats

_LEAST_REPEATS, _LEAST_VALUES = 3, 5
_TRIMMED = 0.1  # of the distinct values at each end; the others are the body
# The gap to the nearest other value, in widths of the body: of a customary code, and of any value.
_CODE_GAP, _ANY_GAP = 1.0, 20.0
_NEGATIVE_GAP = 3  # median gaps, for the one negative value of a column
_NINES = re.compile(r"9{2,}(\.9+)?|9\.9+")
_INTEGER_LIMITS = {2**bits - less for bits in (8, 10, 12, 15, 16, 31, 32) for less in (0, 1)}


def placeholders(values: Floats) -> Floats:
    """Return the repeated values that lie far from all the others. Zero is never one."""
    distinct, counts = np.unique(values[~np.isnan(values)].clip(-1e300, 1e300), return_counts=True)
    if len(distinct) < 2 or counts.max() < _LEAST_REPEATS:
        return distinct[:0]
    if len(distinct) < _LEAST_VALUES:
        return distinct[[_stands_off(distinct, index) for index in range(len(distinct))]]
    trimmed, steps = int(np.ceil(_TRIMMED * len(distinct))), np.diff(distinct)
    low, high = distinct[trimmed], distinct[-1 - trimmed]
    nearest = np.minimum(np.r_[np.inf, steps], np.r_[steps, np.inf])
    suspect = (counts >= _LEAST_REPEATS) & (distinct != 0) & ((distinct < low) | (distinct > high))
    far = suspect & (nearest > _ANY_GAP * (high - low))
    for index in np.flatnonzero(suspect & (nearest > _CODE_GAP * (high - low))):
        far[index] |= _is_customary(float(distinct[index]))
    if suspect[0] and distinct[0] < 0 <= distinct[1] and distinct[0].is_integer():
        far[0] |= steps[0] > _NEGATIVE_GAP * np.median(steps)
    return distinct[far]


def _stands_off(distinct: Floats, index: int) -> bool:
    """So few values have no body, so only a code of nines counts, and a positive one beside two."""
    value, others = float(distinct[index]), np.delete(distinct, index)
    far = np.abs(others - value).min() > _ANY_GAP * np.ptp(others)
    return bool(far and _NINES.fullmatch(f"{abs(value):.7g}") and (value < 0 or len(others) > 1))


def _is_customary(value: float) -> bool:
    """Whether it is all nines, the limit of an integer type, or a negative whole number."""
    if value < 0 and value.is_integer():
        return True
    return value in _INTEGER_LIMITS or bool(_NINES.fullmatch(f"{abs(value):.7g}"))
