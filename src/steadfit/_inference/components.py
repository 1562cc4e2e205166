"""The curve as a sum of named parts, in the target's units.

The parts add up in working units. Under a target transform or a clip, the trend is transformed
back as it is, and the other parts share what is left of the curve in proportion to their sizes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadfit._data.columns import Column
from steadfit._linalg.backend import Floats
from steadfit._model.calendar import duration
from steadfit._model.series import SeriesFunction
from steadfit._model.solution import Function
from steadfit._model.spec import ModelSpec
from steadfit._model.terms.base import Term
from steadfit._model.terms.temporal import TemporalTerm
from steadfit._text import number

_LEAST_CHANGE = 1e-6  # in working units, over which a slope is taken


@dataclass(frozen=True)
class Components:
    spec: ModelSpec
    function: Function
    columns: tuple[Column, ...]

    def _of_term(self, term: Term) -> str:
        if isinstance(term, TemporalTerm) and not term.seasons:
            return term.component
        if isinstance(term, TemporalTerm):
            (cycle,) = term.seasons
            spelled = duration if self.columns[cycle.column].kind == "date" else number
            return f"season {spelled(cycle.length)}"
        return self._of_column(term.columns[0]) if len(term.columns) == 1 else "interactions"

    def _of_column(self, index: int) -> str:
        timeline = self.spec.kernel.timeline
        of_trend = timeline is not None and index in TemporalTerm.columns_of(timeline)
        return "trend" if of_trend else f"effect of {self.columns[index].name}"

    @cached_property
    def _labels(self) -> list[str]:
        """The part that each basis function, each static kernel and each temporal term goes to."""
        kernel = self.spec.kernel
        labels = [
            *map(self._of_column, kernel.basis_columns),
            *map(self._of_term, kernel.kernel_terms),
        ]
        return labels + ["short memory"] * (kernel.timeline is not None)

    @cached_property
    def names(self) -> list[str]:
        kernel = self.spec.kernel
        seasons = [self._of_term(term) for term in kernel.temporal_terms if term.seasons]
        others = sorted({*self._labels}, key=lambda name: (name != "short memory", name))
        base = "intercept" if kernel.timeline is None else "trend"
        return list(dict.fromkeys([base, *seasons, *others]))

    def __call__(self, X: Floats) -> Floats:
        function, kernel = self.function, self.spec.kernel.static
        coordinates, basis = kernel.features(X)
        values = [basis * function.coef]
        for term, own in zip(kernel.kernel_terms, kernel.spans, strict=True):
            covariance = term.against(function.centres[:, own])
            runs = kernel.expansion.blocks(X, len(function.dual))
            parts = [covariance(coordinates[run, own], None, None) @ function.dual for run in runs]
            values.append(np.concatenate(parts)[:, None])
        if isinstance(function, SeriesFunction):
            values += [function.temporal(X), function.delayed(X)[:, None]]
        parts = np.hstack(values) @ (np.array(self._labels)[:, None] == np.array(self.names))
        base, change = parts[:, 0] + function.intercept, parts[:, 1:].sum(axis=1)
        curve = self.spec.prediction(base + change)
        change = np.where(np.abs(change) < _LEAST_CHANGE, _LEAST_CHANGE, change)
        parts *= ((self.spec.prediction(base + change) - self.spec.prediction(base)) / change)[
            :, None
        ]
        parts[:, 0] = curve - parts[:, 1:].sum(axis=1)
        return parts
