"""The linear-time solver against the dense matrix that its blocks stand for."""

from itertools import pairwise

import numpy as np
import pytest

from steadfit._linalg import semiseparable
from steadfit._linalg.semiseparable import Blocks

BLOCKS, ROWS = 14, 5
RATES = np.array([0, 0.02, 0.5, 3.0])


class System:
    """K = Σⱼ hⱼ(x) hⱼ(x′) exp(−cⱼ |t − t′|), with random loadings at uneven, tied times."""

    def __init__(self, rng, edges):
        count = BLOCKS * ROWS
        self.time = np.cumsum(rng.exponential(size=count) * (rng.random(count) > 0.2))
        self.loadings, self.y = rng.normal(size=(count, len(RATES))), rng.normal(size=count)
        fading = np.exp(-np.abs(self.time[:, None] - self.time)[..., None] * RATES)
        self.dense = np.einsum("is,js,ijs->ij", self.loadings, self.loadings, fading)
        self.dense += np.diag(rng.uniform(0.05, 1, count))
        self.stretches, self.made = [slice(*pair) for pair in pairwise(edges)], 0

    def block(self, index):
        own = slice(index * ROWS, (index + 1) * ROWS)
        time, loadings = self.time[own, None], self.loadings[own]
        before, last = self.time[max(own.start - 1, 0)], time[-1]
        return (
            np.tril(self.dense[own, own]),
            loadings * np.exp(-RATES * (time - before)),
            loadings * np.exp(-RATES * (last - time)),
            np.exp(-RATES * (last - before)),
            self.y[own],
        )

    def __call__(self, stretch):
        self.made += 1
        parts = zip(*map(self.block, range(stretch.start, stretch.stop)), strict=True)
        return Blocks(*map(np.array, parts))

    def check(self):
        found = semiseparable.smooth(self, self.stretches, len(RATES))
        inverse = np.linalg.inv(self.dense)
        np.testing.assert_allclose(found.dual, inverse @ self.y, atol=1e-9)
        np.testing.assert_allclose(found.precision, np.diag(inverse), rtol=1e-9)
        first = self.loadings * np.exp(-RATES * (self.time[:, None] - self.time[0]))
        np.testing.assert_allclose(found.adjoint, first.T @ inverse @ self.y, atol=1e-9)
        np.testing.assert_allclose(found.information, first.T @ inverse @ first, atol=1e-9)


@pytest.mark.parametrize("edges", [(0, 14), (0, 1, 6, 13, 14), range(15)])
def test_smoothing_solves_the_dense_system_in_one_pass_over_any_stretches(rng, edges):
    system = System(rng, edges)
    system.check()
    assert system.made == len(system.stretches)


@pytest.mark.parametrize("kept", [0, 1, 2, 3, 6])
def test_stretches_that_do_not_fit_in_memory_are_computed_once_more(rng, kept, monkeypatch):
    size = sum(part.nbytes for part in System(rng, ())(slice(0, 2)))
    monkeypatch.setattr(semiseparable, "_KEPT_BYTES", kept * size)
    system = System(rng, range(0, 15, 2))
    system.check()
    assert 7 < system.made < 14


def test_a_forecast_is_the_mean_given_the_earlier_stretches_alone(rng):
    system = System(rng, (0, 3, 4, 10, 14))
    forecasts = semiseparable.forecasts(system, system.stretches, len(RATES))
    for stretch, found in zip(system.stretches, forecasts, strict=True):
        past, own = slice(stretch.start * ROWS), slice(stretch.start * ROWS, stretch.stop * ROWS)
        dual = np.linalg.solve(system.dense[past, past], system.y[past])
        np.testing.assert_allclose(found, system.dense[own, past] @ dual, atol=1e-9)
