"""One pass of a curve over a part of the rows."""

from dataclasses import dataclass

import numpy as np

from steadfit.curve import Curve
from steadfit.linalg.backend import (
    Array,
    Floats,
    like,
    namespace,
    to_numpy,
)
from steadfit.rows.base import Block, add
from steadfit.solvers.stages import Stage


@dataclass(frozen=True)
class Sweep:
    """The loss and its gradient on one part of the rows. Only this, the model, travels to them."""

    curve: Curve
    stage: Stage
    stride: int
    precision: str

    def __call__(self, part: Block) -> tuple[float, float, Floats, Floats]:
        part = part.take(slice(None, None, self.stride))
        features = self.curve.features
        return add(map(self.of_block, map(part.take, features.blocks(part.x))))

    def of_block(self, block: Block) -> tuple[float, float, Floats, Floats]:
        coordinates, basis = self.curve.features(block.x)
        xp = namespace(basis)
        fitted = basis @ like(self.curve.coef, basis) + self.curve.intercept
        slope, totals = xp.zeros_like(fitted), np.zeros(2)

        def slopes(rows: slice) -> Array:
            terms = self.stage(block.take(rows), fitted[rows])
            totals[:] += terms.loss, terms.scatter
            slope[rows] = terms.slope
            return terms.slope

        by_centre = self.curve.sweep(coordinates, fitted, self.precision, slopes)
        by_column = np.append(to_numpy(slope @ basis), float(xp.sum(slope)))
        return totals[0], totals[1], to_numpy(by_centre), by_column
