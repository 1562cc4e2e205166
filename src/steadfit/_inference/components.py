"""The curve as a sum of named parts, in the target's units.

The parts add up in working units. Under a target transform or a clip, the trend is transformed
back as it is, and the other parts share what is left of the curve in proportion to their sizes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadfit._data.columns import Column
from steadfit._linalg.backend import Floats, Indices
from steadfit._model.calendar import Cycle, duration
from steadfit._model.kernel import Kernel
from steadfit._model.series import SeriesFunction
from steadfit._model.solution import Function
from steadfit._model.spec import ModelSpec
from steadfit._model.terms.temporal import TemporalTerm
from steadfit._text import number

_AVERAGED_ROWS, _PHASES = 64, 48
_LEAST_CHANGE = 1e-6  # in working units, over which a slope is taken


@dataclass(frozen=True)
class Components:
    spec: ModelSpec
    function: Function
    columns: tuple[Column, ...]

    def _of_cycle(self, cycle: Cycle) -> str:
        spelled = duration if self.columns[cycle.column].kind == "date" else number
        return f"season {spelled(cycle.length)}"

    def _of_columns(self, columns: Indices) -> str:
        timeline = self.spec.kernel.timeline
        others = np.setdiff1d(columns, TemporalTerm.columns_of(timeline) if timeline else [])
        if len(others) == 1:
            return f"effect of {self.columns[others[0]].name}"
        return "interactions" if len(others) else "trend"

    def _parts(self, X: Floats) -> Iterator[tuple[str, Floats]]:
        """Yield names and values in working units. Several may have one name."""
        function, kernel = self.function, self.spec.kernel.static
        yield (
            "trend" if self.spec.kernel.timeline else "intercept",
            np.full(len(X), function.intercept),
        )
        if isinstance(function, SeriesFunction):
            pairs = zip(function.kernel.temporal_terms, function.temporal(X).T, strict=True)
            for each, values in sorted(
                pairs, key=lambda pair: [c.length for c in pair[0].seasons] or [np.inf]
            ):
                yield self._of_cycle(*each.seasons) if each.seasons else each.component, values
            yield "short memory", function.delayed(X)
        basis, owner = kernel.features(X)[1], kernel.basis_columns
        for column in np.unique(owner):
            yield self._of_columns(column), basis @ (function.coef * (owner == column))
        for term, own in zip(kernel.kernel_terms, kernel.spans, strict=True):
            alone = Kernel(kernel.expansion, (term,))
            part = Function(alone, function.centres[:, own], function.dual, np.zeros(0), 0.0)
            if isinstance(function, SeriesFunction) and (cycle := function.modulated):
                main, season = function.without_season(part, X), _season(function, part, cycle, X)
                yield self._of_columns(term.columns), main
                yield self._of_cycle(cycle), season
                yield "interactions", part(X) - main - season
            else:
                yield self._of_columns(term.columns), part(X)

    @cached_property
    def names(self) -> list[str]:
        blank = np.full((1, len(self.columns)), np.nan)
        return list(dict.fromkeys(name for name, _ in self._parts(blank)))

    def __call__(self, X: Floats) -> Floats:
        parts, prediction = np.zeros((len(X), len(self.names))), self.spec.prediction
        for name, values in self._parts(X):
            parts[:, self.names.index(name)] += values
        base, change = parts[:, 0], parts[:, 1:].sum(axis=1)
        curve = prediction(base + change)
        change = np.where(np.abs(change) < _LEAST_CHANGE, _LEAST_CHANGE, change)
        parts *= ((prediction(base + change) - prediction(base)) / change)[:, None]
        parts[:, 0] = curve - parts[:, 1:].sum(axis=1)
        return parts


def _season(function: SeriesFunction, part: Function, cycle: Cycle, X: Floats) -> Floats:
    """Return a part's mean over the training rows' other columns, by phase and centred."""
    some = function.rows[np.random.default_rng(0).integers(len(function.rows), size=_AVERAGED_ROWS)]
    grid = np.tile(some, (_PHASES, 1))
    times = cycle.origin + cycle.length * np.arange(_PHASES) / _PHASES
    grid[:, cycle.column] = times.repeat(len(some))
    means, phases = part(grid).reshape(_PHASES, -1).mean(axis=1), cycle.phase(grid[:: len(some)])
    return np.nan_to_num(np.interp(cycle.phase(X), phases, means - means.mean(), period=1))
