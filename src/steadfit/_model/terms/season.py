"""A season of any shape that may drift, with φ the phase:

    k(x, x′) = v exp(−|t − t′| / ℓ) Σₖ wₖ cos 2πk(φ − φ′),      wₖ ∝ ((κ² + 1)/(κ² + k²))ᵖ + ε.

That is a Matérn kernel on the circle, without its constant and with a learned smoothness p. The
floor ε gives single phases a value of their own. Phases are rounded to a fine
grid, so that the sum is looked up in a table.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.fft import irfft

from steadfit._data.columns import Column
from steadfit._linalg.backend import Array, Floats, Mask
from steadfit._model import priors
from steadfit._model.calendar import DAY, Cycle
from steadfit._model.expansion import Expansion
from steadfit._model.priors import Offsets, Prior
from steadfit._model.summaries import TermSummary
from steadfit._model.terms.temporal import AMPLITUDE, TemporalTerm, scaled_lag
from steadfit._model.timeline import Timeline

_PHASE = 3
_MOST_HARMONICS, _SCATTERED_HARMONICS = 500, 60
_TUNING_GRID, _GRID = 2048, 2**16  # at least so many phases
# Prior deviations, all of logarithms.
_VARIANCE_STD, _CORNER_STD, _EXPONENT_STD, _FLOOR_STD, _RANGE_STD = 3.0, 1.5, 0.7, 3.0, 2.0


@dataclass(frozen=True)
class Season(TemporalTerm):
    """`corner` is κ, `exponent` p, `floor` ε and `range` ℓ, infinite if it does not drift."""

    kind = "season"
    cycle: Cycle
    corner: float
    exponent: float
    floor: float
    range: float
    harmonics: Any
    """The k in the sum."""
    grid: int

    @classmethod
    def along(
        cls,
        timeline: Timeline,
        cycle: Cycle,
        size: float,
        shape: tuple[float, float, float],
        range_: float,
        shared: bool = False,
    ) -> Self:
        """`shape` is κ, p and ε. Regular times allow harmonics up to their Nyquist frequency."""
        length = 365 * DAY if cycle.is_calendar_year else cycle.length
        steps = max(round(length / timeline.step), 2)
        count = steps // 2 if timeline.regular else max(steps // 2, _SCATTERED_HARMONICS)
        harmonics = np.arange(1, min(count, _MOST_HARMONICS) + 1)
        # A whole number of phases to a step leaves regular times unrounded.
        grid = steps * -(-_TUNING_GRID // steps) if steps < _GRID // 4 else _GRID // 4
        known = cls.columns_of(timeline), timeline, size, shared
        return cls(*known, cycle, *shape, range_, harmonics, grid)

    def only(self, kept: Mask) -> Self:
        """Return the term with some of its harmonics, each as it was, on the fine grid."""
        size, grid = float(self.spectrum[kept].sum()), self.grid * -(-_GRID // self.grid)
        return replace(self, size=size, harmonics=self.harmonics[kept], grid=grid)

    @cached_property
    def spectrum(self) -> Floats:
        """v wₖ"""
        weights = self._matern + self.floor
        return self.size * weights / weights.sum()

    @property
    def _matern(self) -> Floats:
        ratios = (self.corner**2 + self.harmonics**2) / (self.corner**2 + 1)
        return ratios**-self.exponent

    @cached_property
    def _table(self) -> Floats:
        return self._tabulated(self.spectrum)

    @cached_property
    def _slope_tables(self) -> list[Floats]:
        """The table's derivatives in log κ, log p and log ε."""
        first, others = self.corner**2 + 1, self.corner**2 + self.harmonics**2
        of_matern = np.array(
            [2 * self.corner**2 * (1 / first - 1 / others), np.log(first / others)]
        )
        changes = [*self.exponent * self._matern * of_matern, self.floor + 0 * others]
        logs = np.array(changes[: 2 + bool(self.floor)]) / (self._matern + self.floor)
        logs -= logs @ self.spectrum[:, None] / self.size
        return [self._tabulated(self.spectrum * each) for each in logs]

    def _tabulated(self, spectrum: Floats) -> Floats:
        full = np.zeros(self.grid // 2 + 1)
        full[self.harmonics] = spectrum * self.grid / 2
        return irfft(full, self.grid)

    @cached_property
    def _circle(self) -> Any:
        return np.exp(2j * np.pi * np.arange(self.grid) / self.grid)

    @property
    def states(self) -> tuple[Floats, Floats]:
        return np.repeat(self.spectrum, 2), np.array([1 / self.range])

    @property
    def component(self) -> str:
        return "season"

    @property
    def seasons(self) -> tuple[Cycle, ...]:
        return (self.cycle,)

    @property
    def width(self) -> int:
        return _PHASE + 1

    def features(self, X: Array, expanded: Array = None) -> Array:
        found = super().features(X)
        found[:, _PHASE] = np.nan_to_num(self.cycle.phase(X) * self.grid).round() % self.grid
        return found

    def loadings(self, features: Floats) -> Floats:
        """Return cos 2πkφ and sin 2πkφ in turn."""
        turns = features[_PHASE, ..., None].astype(np.intp) * self.harmonics % self.grid
        return self._circle[turns].view(float) * features[AMPLITUDE, ..., None]

    def _lags(self, a: Floats, b: Floats) -> tuple[Any, Floats | None]:
        """Return places in the tables, of which a negative one counts from the end, and −τ/ℓ."""
        places = a[_PHASE].astype(np.intp) - b[_PHASE].astype(np.intp)
        return places, scaled_lag(a, b, 1 / self.range) if self.range < np.inf else None

    def stationary(self, a: Floats, b: Floats) -> Floats:
        places, lag = self._lags(a, b)
        values = self._table[places]
        return values if lag is None else np.multiply(values, np.exp(lag, out=lag), out=values)

    def changes(self, a: Floats, b: Floats) -> Iterator[Floats]:
        places, lag = self._lags(a, b)
        found = [table[places] for table in (self._table, *self._slope_tables)]
        if lag is not None:
            decay = np.exp(lag)
            for values in found:
                values *= decay
            lag *= found[0]
            found.append(np.negative(lag, out=lag))
        yield from found

    def priors(self) -> dict[str, Prior]:
        return {
            "variance": priors.independent(1, _VARIANCE_STD),
            "corner": priors.independent(1, _CORNER_STD),
            "exponent": priors.independent(1, _EXPONENT_STD),
            "floor": priors.independent(int(self.floor > 0), _FLOOR_STD),
            "range": priors.independent(int(self.range < np.inf), _RANGE_STD),
        }

    def moved(self, offsets: Offsets) -> Self:
        names = "size", "corner", "exponent", "floor", "range"
        pairs = zip(names, offsets.values(), strict=True)
        changes: dict[str, Any] = {n: getattr(self, n) * np.exp(by.sum()) for n, by in pairs}
        return replace(self, **changes)

    def describe(
        self, columns: tuple[Column, ...], expansion: Expansion, unit: float, coef: Floats
    ) -> list[TermSummary]:
        learned = {
            "period": self.length(columns, self.cycle.length),
            "std": unit * self.size**0.5,
            "harmonics": len(self.harmonics),
            "drifts within": self.length(columns, self.range) if self.range < np.inf else None,
        }
        names = (columns[index].name for index in self.columns[: 1 if self.shared else None])
        return [TermSummary("season", tuple(names), learned)]
