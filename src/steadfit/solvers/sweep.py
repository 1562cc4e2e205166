"""One pass of a curve over a part of the rows."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadfit.curve import Curve
from steadfit.linalg.backend import (
    Array,
    Floats,
    like,
    namespace,
    quickest,
    to_numpy,
)
from steadfit.rows.base import Block, add
from steadfit.solvers.stages import Stage


class Probe(NamedTuple):
    """Random directions, along which a row's squared length is its chance to be drawn."""

    by_centre: Floats
    by_basis: Floats
    constant: Floats


class Totals(NamedTuple):
    loss: float
    scatter: float
    by_centre: Floats
    by_column: Floats
    drawn: list[tuple[Floats, Floats]]
    """The codes of the rows that a probe drew, and their curvatures divided by their chances."""


@dataclass(frozen=True)
class Sweep:
    """The loss and its gradient on one part of the rows. Only this, the model, travels to them."""

    curve: Curve
    stage: Stage
    stride: int
    precision: str
    probe: Probe | None = None

    def __call__(self, part: Block) -> Totals:
        part = Block._make(map(quickest, part.take(slice(None, None, self.stride))))
        runs = self.curve.features.blocks(part.x)
        return Totals(*add(self.of_block(part.take(run)) for run in runs))

    def of_block(self, block: Block) -> Totals:
        coordinates, basis = self.curve.features(block.x)
        xp = namespace(basis)
        fitted = basis @ like(self.curve.coef, basis) + self.curve.intercept
        slope, curvature, totals = xp.zeros_like(fitted), xp.zeros_like(fitted), np.zeros(2)
        probe, probed = self.probe, fitted
        if probe:
            probed = basis @ like(probe.by_basis, basis) + like(probe.constant, basis)

        def slopes(rows: slice, kernel: Array) -> Array:
            terms = self.stage(block.take(rows), fitted[rows])
            totals[:] += terms.loss, terms.scatter
            slope[rows], curvature[rows] = terms.slope, terms.curvature
            if probe:
                probed[rows] += kernel @ like(probe.by_centre, kernel)
            return terms.slope

        by_centre = self.curve.sweep(coordinates, fitted, self.precision, slopes)
        by_column = np.append(to_numpy(slope @ basis), float(xp.sum(slope)))
        drawn = [_draw(block, self.stride * curvature, probed)] if probe else []
        return Totals(totals[0], totals[1], to_numpy(by_centre), by_column, drawn)


def _draw(block: Block, curvature: Array, probed: Array) -> tuple[Floats, Floats]:
    chance = to_numpy(curvature * namespace(probed).sum(probed * probed, axis=1)).clip(None, 1)
    # Seeded by the rows themselves, so that it does not matter where or when they are visited.
    rng = np.random.default_rng(zlib.crc32(to_numpy(block.y[:64]).tobytes()))
    rows = np.flatnonzero(rng.uniform(size=len(chance)) < chance)
    return to_numpy(block.x[rows]), to_numpy(curvature[rows]) / chance[rows]
