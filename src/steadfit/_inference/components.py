"""The curve as a sum of named parts, in the target's units.

The parts add up in working units. Under a target transform or a clip, the trend is transformed
back as it is, and the other parts share what is left of the curve in proportion to their sizes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import cast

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

    @property
    def _base(self) -> str:
        return "trend" if self.spec.kernel.timeline else "intercept"

    def _of_column(self, index: int) -> str:
        timeline = self.spec.kernel.timeline
        of_trend = timeline is not None and index in TemporalTerm.columns_of(timeline)
        return "trend" if of_trend else f"effect of {self.columns[index].name}"

    def _parts(self, X: Floats) -> Iterator[tuple[str, Floats]]:
        """Yield names and values in working units. Several may have one name."""
        function, kernel = self.function, self.spec.kernel.static
        yield self._base, np.full(len(X), function.intercept)
        if isinstance(function, SeriesFunction):
            pairs = zip(function.kernel.temporal_terms, function.temporal(X).T, strict=True)
            for each, values in sorted(
                pairs, key=lambda pair: [c.length for c in pair[0].seasons] or [np.inf]
            ):
                yield self._of_cycle(*each.seasons) if each.seasons else each.component, values
            yield "short memory", function.delayed(X)
        basis, owner = kernel.features(X)[1], kernel.basis_columns
        for column in np.unique(owner):
            yield self._of_column(column), basis @ (function.coef * (owner == column))
        for term, own in zip(kernel.kernel_terms, kernel.spans, strict=True):
            alone = Kernel(kernel.expansion, (term,))
            part = Function(alone, function.centres[:, own], function.dual, np.zeros(0), 0.0)
            yield from self._of_kernel(part, term.columns, X)
        for sparse in function.sparse:
            name = self._of_column(*sparse.columns) if sparse.kind == "group" else "local detail"
            yield name, sparse.posterior(X).mean

    def _of_kernel(
        self, part: Function, columns: Indices, X: Floats
    ) -> Iterator[tuple[str, Floats]]:
        """A column's own effect is that with the others at their medians, or their first levels."""
        function, left, steady = self.function, part(X), cast(Callable[[Floats], Floats], part)
        centre = np.tile(part.kernel.expansion.fill, (len(X), 1))
        if isinstance(function, SeriesFunction) and (cycle := function.modulated):
            steady = partial(function.without_season, part)
            columns = columns[columns != cycle.column]
            centre[:, cycle.column] = cycle.origin
            yield self._of_cycle(cycle), (season := _season(function, part, cycle, X))
            left -= season
        yield self._base, (level := steady(centre[:1]).sum() + np.zeros(len(X)))
        for column in columns:
            effect = steady(np.where(np.arange(X.shape[1]) == column, X, centre)) - level
            yield self._of_column(column), effect
            left -= effect
        if len(columns) > 1 or steady is not part:
            yield "interactions", left - level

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
