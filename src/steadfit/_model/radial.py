"""Radial kernels, as functions of s = −r² for the distance r between two rows."""

import math
from collections.abc import Callable
from typing import NamedTuple

from steadfit._linalg.backend import Array, namespace

_NEGLIGIBLE = -69.0  # exp of less is no different from zero, and slower to compute and multiply


def _decay(exponent: Array) -> Array:
    """Overwrite an array with its exponential."""
    xp = namespace(exponent)
    if math.prod(exponent.shape) and exponent.min() < _NEGLIGIBLE:
        xp.maximum(exponent, xp.full_like(exponent[:1], _NEGLIGIBLE), out=exponent)
    return xp.exp(exponent, out=exponent)


def _minus_r(s: Array, factor: float) -> Array:
    """Overwrite −r² with −factor·r."""
    xp = namespace(s)
    xp.sqrt(xp.abs(s, out=s), out=s)
    s *= -factor
    return s


def gaussian(s: Array) -> Array:
    """exp(−r²)"""
    return _decay(s)


def laplace(s: Array) -> Array:
    """exp(−r)"""
    return _decay(_minus_r(s, 1.0))


def matern32(s: Array) -> Array:
    """(1 + √3 r) exp(−√3 r)"""
    t = _minus_r(s, math.sqrt(3))
    value = 1 - t
    value *= _decay(t)
    return value


def matern52(s: Array) -> Array:
    """(1 + √5 r + 5r²/3) exp(−√5 r)"""
    t = _minus_r(s, math.sqrt(5))
    return (1 + t * (t / 3 - 1)) * _decay(t)


def _laplace_slope(s: Array, value: Array) -> Array:
    # The derivative is infinite at r = 0, where callers multiply it by a difference of zero.
    twice_r = _minus_r(s, -2.0)
    twice_r[twice_r < 1e-6] = math.inf
    return value / twice_r


def _matern32_slope(s: Array, value: Array) -> Array:
    return 1.5 * value / (1 - _minus_r(s, math.sqrt(3)))


def _matern52_slope(s: Array, value: Array) -> Array:
    t = _minus_r(s, math.sqrt(5))
    return 5 / 6 * value * (1 - t) / (1 + t * (t / 3 - 1))


# Each kernel, which may overwrite s, and its derivative in s from s and its value.
SHAPES: dict[str, tuple[Callable[[Array], Array], Callable[[Array, Array], Array]]] = {
    "gaussian": (gaussian, lambda s, value: value),
    "laplace": (laplace, _laplace_slope),
    "matern32": (matern32, _matern32_slope),
    "matern52": (matern52, _matern52_slope),
}


class Radial(NamedTuple):
    """variance · shape(stretch · r)"""

    shape: str
    variance: float = 1.0
    stretch: float = 1.0

    def __call__(self, s: Array, overwrite: bool = False) -> Array:
        """Return the kernel at s = −r²."""
        if not overwrite:
            s = s * self.stretch**2
        elif self.stretch != 1:
            s *= self.stretch**2
        value = SHAPES[self.shape][0](s)
        if self.variance != 1:
            value *= self.variance
        return value

    def slope(self, s: Array, value: Array) -> Array:
        """Return the derivative in s, given the kernel's value there."""
        return SHAPES[self.shape][1](s * self.stretch**2, value) * self.stretch**2
