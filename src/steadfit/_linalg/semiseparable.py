"""Solving C α = y in linear time, for C = K + diag(noise) with a block semiseparable K.

For blocks b > c of consecutive rows, K_bc = U_b Φ_{b−1} ⋯ Φ_{c+1} V_cᵀ with each Φ diagonal. The
block Cholesky factorisation is then a Kalman filter, and the back substitution its smoother
(de Jong, 1989; Foreman-Mackey, Agol, Ambikasaran and Angus, 2017). From P = 0 and m = 0, forwards:

    LLᵀ = C_bb − U P Uᵀ,    W = L⁻¹(V − U P Φ),    z = L⁻¹(y − U m),
    P ← Φ P Φ + WᵀW,        m ← Φ m + Wᵀz.

From N = 0 and g = 0, backwards, with Ũ = L⁻¹U and T = Φ − ŨᵀW:

    α = L⁻ᵀ(z − W g),    (C⁻¹)_bb = L⁻ᵀ(I + W N Wᵀ)L⁻¹,    g ← Φ g + Uᵀα,    N ← T N Tᵀ + ŨᵀŨ.

With B rows a block and S columns in U, a row costs O(B² + S²).
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from steadfit._linalg.backend import Floats
from steadfit._linalg.cholesky import cholesky
from steadfit._linalg.threads import parallel_stream

_KEPT_BYTES = 2**28  # of factors; those of earlier stretches are computed again on the way back


class Blocks(NamedTuple):
    """For each block of a stretch: C_bb's lower triangle, U, V, Φ's diagonal, and y."""

    within: Floats
    left: Floats
    right: Floats
    decay: Floats
    y: Floats


class Smoothed(NamedTuple):
    dual: Floats
    """α"""
    precision: Floats
    """The diagonal of C⁻¹."""
    adjoint: Floats
    """g before the first block."""
    information: Floats
    """N there."""


class _Factors(NamedTuple):
    inverse: Floats
    """L⁻¹"""
    left: Floats
    gain: Floats
    """W"""
    decay: Floats
    innovation: Floats
    """z"""


Source = Callable[[slice], Blocks]


def smooth(source: Source, stretches: Sequence[slice], states: int) -> Smoothed:
    """Run both passes over the stretches that `source` makes on demand."""
    explained, mean = np.zeros((states, states)), np.zeros(states)
    checkpoints, kept = list[tuple[int, Floats, Floats]](), list[_Factors]()
    group = 1
    for index, blocks in enumerate(parallel_stream(source, stretches)):
        # Groups count back from the end, so that the one which is kept is whole.
        group = group if index else max(_KEPT_BYTES // sum(part.nbytes for part in blocks), 1)
        if not (index and (len(stretches) - index) % group):
            checkpoints.append((index, explained.copy(), mean.copy()))
            kept.clear()
        kept.append(_forward(blocks, explained, mean))
    information, adjoint, found = np.zeros((states, states)), np.zeros(states), []
    end = len(stretches)
    for begin, *start in reversed(checkpoints):
        kept = kept or [_forward(b, *start) for b in parallel_stream(source, stretches[begin:end])]
        while kept:
            found.append(_backward(kept.pop(), information, adjoint))
        end = begin
    dual, precision = (np.concatenate(each[::-1]).ravel() for each in zip(*found, strict=True))
    return Smoothed(dual, precision, adjoint, information)


def forecasts(source: Source, stretches: Sequence[slice], states: int) -> Iterator[Floats]:
    """Yield, for each stretch, E(y | the rows of earlier stretches)."""
    explained, mean = np.zeros((states, states)), np.zeros(states)
    for blocks in parallel_stream(source, stretches):
        carried = np.cumprod(np.vstack([mean, blocks.decay[:-1]]), axis=0)
        yield (blocks.left @ carried[..., None]).ravel()
        _forward(blocks, explained, mean)


def _forward(blocks: Blocks, explained: Floats, mean: Floats) -> _Factors:
    """Update P and m in place. The factors take the memory of the blocks."""
    for within, left, right, decay, y in zip(*blocks, strict=True):
        cross = left @ explained
        within -= cross @ left.T
        # LAPACK reads by columns, so its upper triangle is the lower one here.
        upper, failed = lapack.dpotrf(within.T)
        if failed:
            upper = np.triu(cholesky(np.tril(within) + np.tril(within, -1).T).T)
        within[...] = lapack.dtrtri(upper, overwrite_c=1)[0].T
        cross *= decay
        np.matmul(within, np.subtract(right, cross, out=cross), out=right)
        np.matmul(within, y - left @ mean, out=y)
        explained *= decay[:, None] * decay
        explained += right.T @ right
        mean *= decay
        mean += y @ right
    return _Factors(*blocks)


def _backward(factors: _Factors, information: Floats, adjoint: Floats) -> tuple[Floats, Floats]:
    """Update N and g in place, and return α and the diagonal of C⁻¹."""
    inverse, innovation = factors.inverse, factors.innovation
    whitened, spread = inverse @ factors.left, np.empty_like(inverse)
    for block in reversed(range(len(inverse))):
        left, gain, decay = whitened[block], factors.gain[block], factors.decay[block]
        innovation[block] -= gain @ adjoint
        adjoint *= decay
        adjoint += innovation[block] @ left
        cross = gain @ information
        np.matmul(cross, gain.T, out=spread[block])
        half = left.T @ ((spread[block] @ left + left) / 2 - cross * decay)
        information *= decay[:, None] * decay
        information += half
        information += half.T
    precision = np.einsum("bij,bij->bj", spread @ inverse + inverse, inverse)
    return (innovation[:, None] @ inverse)[:, 0], precision
