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
    """The base class. A loss defines `rho(r)` and its derivative `psi(r)`; the rest follows."""

    convex: ClassVar[bool] = True
    degree: ClassVar[int] = 2
    """Scaling r and the loss's scale by c scales the loss by c ** degree."""

    def value(self, y: Any, prediction: Any) -> Array:
        """Return the loss of each prediction.

        Parameters
        ----------
        y : array-like or tensor
            The targets.
        prediction : array-like or tensor
            Broadcast against y.

        Returns
        -------
        ndarray or tensor
            ρ(y − prediction).
        """
        with np.errstate(over="ignore"):
            return self.rho(as_float(y) - as_float(prediction))

    def gradient(self, y: Any, prediction: Any) -> Array:
        """Return the derivative of each loss with respect to its prediction.

        Parameters
        ----------
        y : array-like or tensor
            The targets.
        prediction : array-like or tensor
            Broadcast against y.

        Returns
        -------
        ndarray or tensor
            −ψ(y − prediction).
        """
        with np.errstate(over="ignore"):
            return -self.psi(as_float(y) - as_float(prediction))

    @abstractmethod
    def rho(self, r: Array) -> Array:
        """Return the loss of residuals.

        Parameters
        ----------
        r : ndarray or tensor
            Residuals, y − prediction.

        Returns
        -------
        ndarray or tensor
            ρ(r), shaped like r.
        """

    @abstractmethod
    def psi(self, r: Array) -> Array:
        """Return the derivative of `rho`.

        Parameters
        ----------
        r : ndarray or tensor
            Residuals, y − prediction.

        Returns
        -------
        ndarray or tensor
            ψ(r) = ρ′(r), shaped like r.
        """

    def curvature(self, r: Array, psi: Array) -> Array:
        """Return the weights of iteratively reweighted least squares.

        Parameters
        ----------
        r : ndarray or tensor
            Residuals, y − prediction.
        psi : ndarray or tensor
            `psi(r)`, which the caller has already.

        Returns
        -------
        ndarray or tensor
            ψ(r)/r, the curvature of a parabola that touches the loss at r from above.
        """
        tiny = 1e-100
        at_zero = abs(r) < tiny
        xp = namespace(r)
        if not xp.any(at_zero):
            return psi / r
        r = xp.where(at_zero, tiny, r)
        return self.psi(r) / r

    def in_units(self, unit: float) -> "Loss":
        """Return the same loss for residuals that are divided by `unit`.

        Parameters
        ----------
        unit : float
            Positive, in the units of the target.

        Returns
        -------
        Loss
            With its scale, if it has one, divided by `unit`.
        """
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

    def _clipped_abs(self, r: Array) -> Array:
        """Return min(|r|, scale). Formulas built on it overflow only where their value does."""
        return namespace(r).clip(abs(r), None, self.scale)


@dataclass(frozen=True)
class Squared(Loss):
    """The loss of least squares: r²."""

    def rho(self, r: Array) -> Array:
        return r * r

    def psi(self, r: Array) -> Array:
        return 2 * r


@dataclass(frozen=True)
class KinkedLoss(Loss):
    """A piecewise linear loss: two half-lines that meet at zero."""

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
    """The absolute loss |r|, which the conditional median minimises."""

    @property
    def slopes(self) -> tuple[float, float]:
        return -1.0, 1.0


@dataclass(frozen=True)
class Quantile(KinkedLoss):
    """The pinball loss: q·r above zero and (q − 1)·r below.

    Parameters
    ----------
    quantile : float, default=0.5
        q, between 0 and 1. The conditional q-quantile minimises the loss.

    Examples
    --------
    >>> from steadfit.losses import Quantile
    >>> Quantile(0.9).value([-10, 10], 0)
    array([1., 9.])
    """

    quantile: float = 0.5

    def __post_init__(self) -> None:
        if not (isinstance(self.quantile, Real) and 0 < float(self.quantile) < 1):
            raise ValueError(f"The quantile must lie between 0 and 1, not {self.quantile!r}.")

    @property
    def slopes(self) -> tuple[float, float]:
        return self.quantile - 1, self.quantile


@dataclass(frozen=True)
class Rounded(Loss):
    """A smooth approximation of a kinked loss, with |r| replaced by √(r² + width²).

    Parameters
    ----------
    loss : KinkedLoss
        The loss to approximate.
    width : float
        Positive. Solvers reduce it in stages, to approach the loss itself.
    """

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
    """Huber's loss: ½r² if |r| ≤ δ, else δ|r| − ½δ².

    Parameters
    ----------
    delta : float, default=1.0
        δ > 0, in the units of the target. Beyond it the loss is linear.

    Examples
    --------
    >>> from steadfit.losses import Huber
    >>> Huber(delta=2.0).value([1, 2, 10], 0)
    array([ 0.5,  2. , 18. ])
    """

    delta: float = 1.0
    efficient = 1.345

    def rho(self, r: Array) -> Array:
        clipped = self._clipped_abs(r)
        return clipped * (abs(r) - clipped / 2)

    def psi(self, r: Array) -> Array:
        return namespace(r).clip(r, -self.delta, self.delta)


@dataclass(frozen=True)
class Cauchy(ScaledLoss):
    """The Cauchy loss: σ² log(1 + r²/σ²).

    Parameters
    ----------
    sigma : float, default=1.0
        σ > 0, in the units of the target. Beyond it a residual's influence falls towards zero.

    Examples
    --------
    >>> from steadfit.losses import Cauchy
    >>> loss = Cauchy(sigma=1.0)
    >>> loss.value([0, 1, 100], 0).round(2)
    array([0.  , 0.69, 9.21])
    >>> loss.gradient([1, 100], 0).round(2)
    array([-1.  , -0.02])
    """

    sigma: float = 1.0
    convex = False
    efficient = 2.385

    def rho(self, r: Array) -> Array:
        xp = namespace(r)
        smaller, larger = self._clipped_abs(r), xp.clip(abs(r), self.sigma, None)
        # log(1 + r²/σ²) = log(1 + σ²/r²) + 2 log(|r|/σ), so the ratio squared need not exceed 1.
        square = xp.clip(smaller / larger, 1e-10, None) ** 2
        log_term = xp.log1p(square)
        in_tail = log_term + 2 * (xp.log(larger) - math.log(self.sigma))
        return smaller * (smaller * xp.where(larger > self.sigma, in_tail, log_term / square))

    def psi(self, r: Array) -> Array:
        shrink = self.sigma / soft_abs(r, self.sigma)
        return 2 * (r * shrink) * shrink


@dataclass(frozen=True)
class Welsch(ScaledLoss):
    """The Welsch, or correntropy, loss: σ² (1 − exp(−r²/σ²)).

    Parameters
    ----------
    sigma : float, default=1.0
        σ > 0, in the units of the target. Beyond it the loss levels off at σ².
    """

    sigma: float = 1.0
    convex = False
    efficient = 2.985

    def rho(self, r: Array) -> Array:
        xp = namespace(r)
        clipped = xp.clip(abs(r), None, 7 * self.sigma)  # exp(−49) vanishes beside 1
        square = xp.clip(clipped / self.sigma, 1e-10, None) ** 2
        return clipped * (clipped * -xp.expm1(-square) / square)

    def psi(self, r: Array) -> Array:
        xp = namespace(r)
        r = xp.clip(r, -40 * self.sigma, 40 * self.sigma)
        return 2 * r * xp.exp(-((r / self.sigma) ** 2))


@dataclass(frozen=True)
class Tukey(ScaledLoss):
    """Tukey's bisquare loss: (c²/3) (1 − (1 − r²/c²)³) if |r| ≤ c, else c²/3.

    Parameters
    ----------
    c : float, default=1.0
        Positive, in the units of the target. Beyond it a residual has no influence.
    """

    c: float = 1.0
    convex = False
    efficient = 4.685

    def rho(self, r: Array) -> Array:
        clipped = self._clipped_abs(r)
        square = (clipped / self.c) ** 2
        return clipped * (clipped * (1 - square + square**2 / 3))

    def psi(self, r: Array) -> Array:
        r = namespace(r).clip(r, -self.c, self.c)
        return 2 * r * (1 - (r / self.c) ** 2) ** 2


LOSSES: dict[str, type[Loss]] = {
    kind.__name__.lower(): kind for kind in (Cauchy, Huber, Squared, Absolute, Welsch, Tukey)
}


def with_scale(kind: Any, scale: float) -> Loss:
    """Return a loss of this class, with this scale if it has one.

    Parameters
    ----------
    kind : subclass of Loss
        Such as a value of `LOSSES`.
    scale : float
        σ, δ or c.

    Returns
    -------
    Loss
        An instance of `kind`.
    """
    return kind(float(scale)) if hasattr(kind, "efficient") else kind()


def soft_abs(r: Array, width: float) -> Array:
    """Return a smooth approximation of |r|, without overflow.

    Parameters
    ----------
    r : ndarray or tensor
        Residuals, y − prediction.
    width : float
        The value at r = 0.

    Returns
    -------
    ndarray or tensor
        √(r² + width²).
    """
    xp = namespace(r)
    return xp.hypot(r, xp.full_like(r, width))
