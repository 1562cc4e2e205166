"""Losses of the residual r = y − prediction. They know no data, solver or estimator."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from steadfit._linalg.backend import Array, as_float, namespace

__all__ = ["Absolute", "Cauchy", "Huber", "Loss", "Quantile", "Squared", "Tukey", "Welsch"]


@dataclass(frozen=True)
class Loss(ABC):
    """A loss is `rho(r)` and its derivative `psi(r)`; the rest follows from them."""

    convex: ClassVar[bool] = True
    degree: ClassVar[int] = 2
    """Scaling r and the loss's scale by c scales the loss by c ** degree."""

    def value(self, y: Any, prediction: Any) -> Array:
        """Return the loss of each prediction."""
        with np.errstate(over="ignore"):
            return self.rho(as_float(y) - as_float(prediction))

    def gradient(self, y: Any, prediction: Any) -> Array:
        """Return the derivative of each loss with respect to its prediction."""
        with np.errstate(over="ignore"):
            return -self.psi(as_float(y) - as_float(prediction))

    @abstractmethod
    def rho(self, r: Array) -> Array:
        """Return the loss of residuals."""

    @abstractmethod
    def psi(self, r: Array) -> Array:
        """Return the derivative of `rho`."""

    def curvature(self, r: Array, psi: Array) -> Array:
        """Return psi / r, the curvature of a parabola that touches the loss at r from above."""
        tiny = 1e-100
        exact = abs(r) < tiny
        xp = namespace(r)
        if not xp.any(exact):
            return psi / r
        r = xp.where(exact, tiny, r)
        return self.psi(r) / r

    def in_units(self, unit: float) -> "Loss":
        """Return the same loss for residuals that are divided by `unit`."""
        return self


@dataclass(frozen=True)
class ScaledLoss(Loss):
    """A loss with one threshold, in the units of the target."""

    efficient: ClassVar[float]
    """The threshold, in deviations of Gaussian noise, that is 95% efficient."""

    def __post_init__(self) -> None:
        if not (isinstance(self.scale, Real) and 0 < float(self.scale) < math.inf):
            name = type(self).__name__
            raise ValueError(f"The scale of {name} must be a positive number, not {self.scale!r}.")

    @property
    def scale(self) -> float:
        """The threshold, whatever the loss calls it."""
        return next(iter(vars(self).values()))

    def in_units(self, unit: float) -> Loss:
        return with_scale(type(self), self.scale / unit)

    def _inner(self, r: Array) -> Array:
        """Return min(|r|, scale). Formulas built on it overflow only where their value does."""
        return namespace(r).clip(abs(r), None, self.scale)


@dataclass(frozen=True)
class Squared(Loss):
    """r²"""

    def rho(self, r: Array) -> Array:
        return r * r

    def psi(self, r: Array) -> Array:
        return 2 * r


@dataclass(frozen=True)
class KinkedLoss(Loss):
    """Two half-lines that meet at zero."""

    degree = 1

    @property
    @abstractmethod
    def slopes(self) -> tuple[float, float]:
        """The derivative below and above zero."""

    @property
    def level(self) -> float:
        """The quantile that minimises it."""
        below, above = self.slopes
        return above / (above - below)

    def rho(self, r: Array) -> Array:
        return r * self.psi(r)

    def psi(self, r: Array) -> Array:
        below, above = self.slopes
        sign = namespace(r).sign(r)
        return sign * ((above - below) / 2 + sign * (above + below) / 2)


@dataclass(frozen=True)
class Absolute(KinkedLoss):
    """|r|"""

    @property
    def slopes(self) -> tuple[float, float]:
        return -1.0, 1.0


@dataclass(frozen=True)
class Quantile(KinkedLoss):
    """q·r above zero and (q − 1)·r below, which the conditional q-quantile minimises."""

    quantile: float = 0.5

    def __post_init__(self) -> None:
        if not (isinstance(self.quantile, Real) and 0 < float(self.quantile) < 1):
            raise ValueError(f"The quantile must lie between 0 and 1, not {self.quantile!r}.")

    @property
    def slopes(self) -> tuple[float, float]:
        return self.quantile - 1, self.quantile


@dataclass(frozen=True)
class Rounded(Loss):
    """A kinked loss with |r| replaced by √(r² + width²), for solvers to approach it by."""

    loss: KinkedLoss
    width: float

    def rho(self, r: Array) -> Array:
        below, above = self.loss.slopes
        return (above - below) / 2 * soft_abs(r, self.width) + (above + below) / 2 * r

    def psi(self, r: Array) -> Array:
        below, above = self.loss.slopes
        return (above - below) / 2 * r / soft_abs(r, self.width) + (above + below) / 2

    def curvature(self, r: Array, psi: Array) -> Array:
        below, above = self.loss.slopes
        return (above - below) / 2 / soft_abs(r, self.width)


@dataclass(frozen=True)
class Huber(ScaledLoss):
    """½r² if |r| ≤ δ, else δ|r| − ½δ²"""

    delta: float = 1.0
    efficient = 1.345

    def rho(self, r: Array) -> Array:
        inner = self._inner(r)
        return inner * (abs(r) - inner / 2)

    def psi(self, r: Array) -> Array:
        return namespace(r).clip(r, -self.delta, self.delta)


@dataclass(frozen=True)
class Cauchy(ScaledLoss):
    """σ² log(1 + r²/σ²)"""

    sigma: float = 1.0
    convex = False
    efficient = 2.385

    def rho(self, r: Array) -> Array:
        xp = namespace(r)
        inner, outer = self._inner(r), xp.clip(abs(r), self.sigma, None)
        small = xp.clip(inner / outer, 1e-10, None) ** 2
        near = xp.log1p(small)
        far = near + 2 * (xp.log(outer) - math.log(self.sigma))
        return inner * (inner * xp.where(outer > self.sigma, far, near / small))

    def psi(self, r: Array) -> Array:
        shrink = self.sigma / soft_abs(r, self.sigma)
        return 2 * (r * shrink) * shrink


@dataclass(frozen=True)
class Welsch(ScaledLoss):
    """σ² (1 − exp(−r²/σ²)), also called correntropy"""

    sigma: float = 1.0
    convex = False
    efficient = 2.985

    def rho(self, r: Array) -> Array:
        xp = namespace(r)
        size = xp.clip(abs(r), None, 7 * self.sigma)  # exp(−49) vanishes beside 1
        square = xp.clip(size / self.sigma, 1e-10, None) ** 2
        return size * (size * -xp.expm1(-square) / square)

    def psi(self, r: Array) -> Array:
        xp = namespace(r)
        r = xp.clip(r, -40 * self.sigma, 40 * self.sigma)
        return 2 * r * xp.exp(-((r / self.sigma) ** 2))


@dataclass(frozen=True)
class Tukey(ScaledLoss):
    """(c²/3) (1 − (1 − r²/c²)³) if |r| ≤ c, else c²/3, also called bisquare"""

    c: float = 1.0
    convex = False
    efficient = 4.685

    def rho(self, r: Array) -> Array:
        inner = self._inner(r)
        square = (inner / self.c) ** 2
        return inner * (inner * (1 - square + square**2 / 3))

    def psi(self, r: Array) -> Array:
        r = namespace(r).clip(r, -self.c, self.c)
        return 2 * r * (1 - (r / self.c) ** 2) ** 2


LOSSES: dict[str, type[Loss]] = {
    kind.__name__.lower(): kind for kind in (Cauchy, Huber, Squared, Absolute, Welsch, Tukey)
}


def with_scale(kind: Any, scale: float) -> Loss:
    """Return a loss of this class, with this scale if it has one."""
    return kind(float(scale)) if hasattr(kind, "efficient") else kind()


def soft_abs(r: Array, width: float) -> Array:
    """Return √(r² + width²) without overflow."""
    xp = namespace(r)
    return xp.hypot(r, xp.full_like(r, width))
