"""The covariance of a series in state-space form, for the Kalman smoother.

Each temporal term brings its own states. Those of the static terms never decay: the intercept, the
basis, and Nyström features of the kernels over the other columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from steadfit._linalg import semiseparable
from steadfit._linalg.backend import Floats, Mask
from steadfit._linalg.cholesky import lower_inverse
from steadfit._linalg.lowrank import pivoted_cholesky
from steadfit._linalg.semiseparable import Blocks, Smoothed
from steadfit._linalg.threads import slices
from steadfit._model.kernel import Kernel
from steadfit._model.terms.temporal import AMPLITUDE, SEGMENT, TIME, decays

UNSEEN = 1e7
"""The noise variance of a row that says nothing; the target's own is about 1."""

_INTERCEPT_STD = 10.0
_SPANNED_ROWS = 3000
_CENTRES, _OPERATIONS = (200, 1000), 1e9  # the most centres: within these, √(operations / rows)
_UNEXPLAINED = 0.05  # of a held-out row's variance: what the centres may miss
_BLOCK_ROWS, _STRETCH_CELLS = (56, 128), 2**19
_LARGEST_EXPONENT = 150
_JITTER = 1e-13  # of the prior variance, which the filter subtracts from itself


@dataclass(frozen=True)
class StaticFeatures:
    """ψ, with ψ(x) · ψ(x′) about the covariance of the static terms."""

    kernel: Kernel
    centres: Floats
    whitener: Floats
    intercept_std: float

    @classmethod
    def of(cls, kernel: Kernel, X: Floats, noise: float, intercept: bool) -> Self:
        """The rows are in random order."""
        points = kernel.features(X[:_SPANNED_ROWS])[0]

        def enough(rank: int, unexplained: Floats) -> bool:
            return bool(unexplained.mean() < _UNEXPLAINED * noise)

        most = int(np.clip((_OPERATIONS / len(X)) ** 0.5, *_CENTRES))
        low = pivoted_cholesky(kernel, points, most, np.ones(len(points)), enough)
        whitener = lower_inverse(low.factor[low.pivots])
        return cls(kernel, points[low.pivots], whitener, _INTERCEPT_STD * intercept)

    def __call__(self, X: Floats) -> Floats:
        coordinates, basis = self.kernel.features(X)
        spanned = self.kernel(coordinates, self.centres) if len(self.centres) else basis[:, :0]
        return np.column_stack(
            [spanned @ self.whitener.T, basis, np.full(len(X), self.intercept_std)]
        )

    def coefficients(self, sums: Floats) -> tuple[Floats, Floats, float]:
        """Return the dual, the basis's coefficients and the intercept of ψ · sums."""
        rank = len(self.centres)
        return sums[:rank] @ self.whitener, sums[rank:-1], float(sums[-1] * self.intercept_std)


@dataclass(frozen=True)
class StateSpace:
    """`X` is in the timeline's order. Rows marked `trend_only` lack the other temporal terms."""

    kernel: Kernel
    static: StaticFeatures
    X: Floats
    trend_only: Mask

    @cached_property
    def static_states(self) -> int:
        return self.static(self.X[:1]).shape[1]

    @cached_property
    def states(self) -> int:
        return self.static_states + sum(len(term.states[0]) for term in self.kernel.temporal_terms)

    @property
    def block_rows(self) -> int:
        return int(np.clip(self.states // 2, *_BLOCK_ROWS))

    def smooth(self, y: Floats, noise: Floats) -> Smoothed:
        size = self.block_rows
        stretches = slices(len(y), size * max(_STRETCH_CELLS // (size * (size + self.states)), 1))
        found = semiseparable.smooth(partial(self.blocks, y, noise, size), stretches, self.states)
        return found._replace(dual=found.dual[: len(y)], precision=found.precision[: len(y)])

    def forecasts(self, y: Floats, noise: Floats, stretches: list[slice]) -> Iterator[Floats]:
        """Yield for each stretch what the rows before it predict."""
        source = partial(self.blocks, y, noise, self.block_rows)
        found = semiseparable.forecasts(source, stretches, self.states)
        return (values[: at.stop - at.start] for values, at in zip(found, stretches, strict=True))

    def blocks(self, y: Floats, noise: Floats, size: int, rows: slice) -> Blocks:
        """The last block is filled up with its last row, unseen. The static states come first."""
        wanted = np.arange(rows.start - 1, rows.stop + (rows.start - rows.stop) % size)
        at, count = wanted.clip(0, rows.stop - 1), (len(wanted) - 1) // size
        X, trend_only = self.X[at], self.trend_only[at]
        # `early` is V at the time before its block, so that U · early is the block of K.
        left, right, early = (np.empty((count, size, self.states)) for _ in range(3))
        decay, end = np.ones((count, self.states)), self.static_states
        static = self.static(X[1:]).reshape(count, size, end)
        left[..., :end] = early[..., :end] = static
        broken = []
        for term in self.kernel.temporal_terms:
            features, (weights, rates) = term.features(X).T, term.states
            if term.component != "trend":
                features[AMPLITUDE, trend_only] = 0
            own, edges = features[:, 1:].reshape(-1, count, size), features[:, ::size]
            states, end = slice(end, end + len(weights)), end + len(weights)
            # exp(−c(t − t′)) = exp(−ct) exp(ct′), unless that overflows or a segment ends.
            whole = np.diff(edges[TIME]) * rates.max() < _LARGEST_EXPONENT
            whole &= np.diff(edges[SEGMENT]) == 0
            elapsed = (own[TIME] - edges[TIME, :-1, None]) * whole[:, None]
            fading = np.exp(-rates * elapsed[..., None])
            loadings, decay[:, states] = term.loadings(own), fading[:, -1]
            np.multiply(loadings, fading, out=left[..., states])
            np.multiply(loadings, weights / fading, out=early[..., states])
            if len(cut := np.flatnonzero(~whole)):
                own, first, last = own[:, cut], edges[:, cut], edges[:, cut + 1]
                left[cut, :, states] = loadings[cut] * decays(term, own, first[..., None])
                ending = loadings[cut] * decays(term, own, last[..., None]) * weights
                decay[cut, states], early[cut, :, states] = decays(term, first, last), 0
                inner = term.covariance(own[..., None], own[:, :, None])
                broken.append((cut, states, ending, inner))
        within = left @ early.mT
        np.multiply(early, decay[:, None], out=right)
        for blocks, states, ending, covariance in broken:
            right[blocks, :, states] = ending
            within[blocks] += covariance
        diagonal = within.reshape(count, -1)[:, :: size + 1]
        diagonal *= 1 + _JITTER
        diagonal += np.where(wanted == at, noise[at], UNSEEN**2)[1:].reshape(count, size)
        return Blocks(within, left, right, decay, y[at[1:]].reshape(count, size))
