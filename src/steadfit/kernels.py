"""Kernels as functions of the distance r between rows that are already divided by γ."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from steadfit.linalg.backend import Array, namespace
from steadfit.linalg.distance import negative_squared_distances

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
    return (1 - t) * _decay(t)


def matern52(s: Array) -> Array:
    """(1 + √5 r + 5r²/3) exp(−√5 r)"""
    t = _minus_r(s, math.sqrt(5))
    return (1 + t * (t / 3 - 1)) * _decay(t)


class Shape(NamedTuple):
    """A kernel of s = −r², which it may overwrite, and its derivative in s from s and its value."""

    value: Callable[[Array], Array]
    slope: Callable[[Array, Array], Array]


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


SHAPES = {
    "gaussian": Shape(gaussian, lambda s, value: value),
    "laplace": Shape(laplace, _laplace_slope),
    "matern32": Shape(matern32, _matern32_slope),
    "matern52": Shape(matern52, _matern52_slope),
}


@dataclass(frozen=True)
class Term:
    """amplitude · shape(stretch · r)"""

    shape: str
    amplitude: float = 1.0
    stretch: float = 1.0

    def __call__(self, s: Array) -> Array:
        """Return the term at s = −r², which is overwritten."""
        if self.stretch != 1:
            s *= self.stretch**2
        value = SHAPES[self.shape].value(s)
        if self.amplitude != 1:
            value *= self.amplitude
        return value

    def slope(self, s: Array, value: Array) -> Array:
        """Return the derivative in s, given the term's value there."""
        return SHAPES[self.shape].slope(s * self.stretch**2, value) * self.stretch**2


@dataclass(frozen=True)
class Kernel:
    """A sum of terms over one distance. With no term it is zero."""

    terms: tuple[Term, ...] = ()

    @property
    def amplitude(self) -> float:
        """The kernel at distance zero."""
        return sum(term.amplitude for term in self.terms)

    def __call__(self, a: Array, b: Array) -> Array:
        """Return the kernel between each row of `a` and each row of `b`."""
        return self.at(negative_squared_distances(a, b))

    def at(self, s: Array) -> Array:
        """Return the kernel at s = −r², which is overwritten."""
        if not self.terms:
            return 0 * s
        xp = namespace(s)
        others = [term(xp.asarray(s, copy=True)) for term in self.terms[1:]]
        total = self.terms[0](s)
        for other in others:
            total += other
        return total
