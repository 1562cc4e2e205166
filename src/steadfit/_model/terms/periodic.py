"""The stationary kernels with cos 2πφ and sin 2πφ as two more coordinates for each cycle.

So an angle has no seam, and the shape of a season may depend on the other columns (MacKay, 1998).
"""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Array, Floats, like, namespace, to_numpy
from steadfit._model.calendar import Cycle
from steadfit._model.expansion import Expansion
from steadfit._model.layout import Layout
from steadfit._model.summaries import TermSummary
from steadfit._model.terms.base import Derivatives, Term
from steadfit._model.terms.stationary import Stationary

_INITIAL_BANDWIDTH = 2.0  # the diameter of the circle


@dataclass(frozen=True)
class Periodic(Stationary):
    """`bandwidth` ends with one for each cycle, in radians."""

    kind = "periodic"
    cycles: tuple[Cycle, ...] = ()

    @classmethod
    def propose(cls, layout: Layout, rows: Block, radius: float) -> list[Term]:
        return []

    @classmethod
    def around(cls, plain: Stationary, cycles: tuple[Cycle, ...]) -> Self:
        """Return a tunable term with these cycles besides its own coordinates."""
        metric, count = plain._metric, len(cycles)
        axes = block_diag(metric.axes, np.eye(2 * count) / _INITIAL_BANDWIDTH)
        labels = len(plain.bandwidth) + np.arange(count).repeat(2)
        metric = metric._replace(
            axes=axes,
            mixing=np.eye(axes.shape[1]),
            coordinate_column=np.append(metric.coordinate_column, labels),
            waves=np.pad(metric.waves, ((0, 2 * count), (0, 0))),
        )
        columns = np.union1d(plain.columns, [cycle.column for cycle in cycles]).astype(np.intp)
        bandwidth = np.append(plain.bandwidth, np.full(count, _INITIAL_BANDWIDTH))
        return cls(columns, axes, plain.kernels, bandwidth, metric, cycles)

    @property
    def seasons(self) -> tuple[Cycle, ...]:
        return self.cycles

    def _extended(self, X: Array, expanded: Array) -> Array:
        """Return Φ with the points on the circles. A missing cell lies at the centre."""
        cells = to_numpy(X).astype(float, copy=False)
        phases = np.column_stack([cycle.phase(cells) for cycle in self.cycles])
        points = np.nan_to_num(np.exp(2j * np.pi * phases).view(float))
        return namespace(expanded).concat([expanded, like(points, expanded)], axis=1)

    def features(self, X: Array, expanded: Array) -> Array:
        return super().features(X, self._extended(X, expanded))

    def derivatives(
        self, X: Floats, expanded: Floats, dual: Floats, inverse: Floats
    ) -> Derivatives:
        return self._derivatives(self._extended(X, expanded), dual, inverse)

    @property
    def column_bandwidth(self) -> Floats:
        found = self.bandwidth[: -len(self.cycles)].copy()
        for cycle, radians in zip(self.cycles, self.bandwidth[len(found) :], strict=True):
            found[cycle.column] = min(found[cycle.column], radians * cycle.length / (2 * np.pi))
        return found

    def describe(
        self, columns: tuple[Column, ...], expansion: Expansion, unit: float, coef: Floats
    ) -> list[TermSummary]:
        found = super().describe(columns, expansion, unit, coef)
        return [replace(each, kind=f"periodic {each.kind}") for each in found]

    def to_record(self) -> dict[str, Any]:
        return super().to_record() | {"cycles": [asdict(cycle) for cycle in self.cycles]}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        cycles = tuple(Cycle(**cycle) for cycle in record["cycles"])
        return replace(super().from_record(record), cycles=cycles)
