"""The residuals that a sparse term is fitted to, and their weights."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadfit._linalg.backend import Floats
from steadfit._linalg.threads import parallel_map, slices
from steadfit._model.noise import NoiseModel
from steadfit._model.sparse.base import Posterior
from steadfit._tuning.expectation import HeldOut, all_valid, expectation
from steadfit._tuning.noise import IGNORED

_WEIGHED_ROWS = 4096


class GaussianRows(NamedTuple):
    """Rows that pull a fit as the true ones do."""

    target: Floats
    precision: Floats


@dataclass(frozen=True)
class ResidualRows:
    """For each row: its residual, its side if censored, its replicates and its relative weight."""

    values: Floats
    side: Floats
    replicates: Floats
    weight: Floats
    robust: bool

    def seen(self, variance: Floats, fit: Posterior, at: slice) -> HeldOut:
        """Return some rows as the E-step takes them, given the fit without each."""
        residual = self.values[at] - fit.mean[at]
        known = variance[at], fit.variance[at], self.side[at], self.replicates[at]
        return HeldOut(residual, residual, np.ones(len(residual)), *known)

    def weighed(self, noise: NoiseModel, variance: Floats, fit: Posterior) -> GaussianRows:
        """Take the E-step under a fixed noise model, of this variance at each row."""

        def of_run(at: slice) -> tuple[Floats, Floats]:
            rows = self.seen(variance, fit, at)
            if self.robust:
                found = expectation(noise, rows, learn=False)[1]
            else:
                found = all_valid(0 * rows.residual, rows.variance, rows.fit_variance)
            precision = np.maximum(found.precision, IGNORED / rows.variance)
            target = np.where(found.valid > 1e-9, self.values[at] + found.shift, fit.mean[at])
            return target, precision * self.weight[at]

        found = parallel_map(of_run, slices(len(self.values), _WEIGHED_ROWS))
        return GaussianRows(*map(np.concatenate, zip(*found, strict=True)))
