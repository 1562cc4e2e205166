"""The objective that every solver minimises, in working units:

    J(f) = λ‖f‖² + Σ wᵢ ρᵢ(rᵢ),      rᵢ = g(yᵢ) − clip(f(xᵢ)),      Σ wᵢ = 1.

Without a noise model, ρᵢ is the loss L. With one, L is the Cauchy loss and

    ρᵢ(r) = −aᵢ τ log(exp(−L(r / sᵢ) / τ) + exp(−(c± + hᵢ) / τ)).

The first exponential is the row's Student-t density over its peak, and the second a flat density of
wrong values on r's side of the curve. So ρᵢ is a negative log-likelihood, which levels off where
a wrong value is the likelier. `NoiseModel` gives τ and c±, and `ModelSpec.working` the rest.

A row whose true value is at least yᵢ has r replaced by t · softplus(r / t + 0.8), and one that is
at most yᵢ by its mirror image. With t the Student-t's scale, L / τ is then within about a tenth of
the negative log probability of that half-line.
"""

from dataclasses import dataclass
from typing import NamedTuple

from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Array, like, namespace
from steadfit._linalg.quantiles import typical_size
from steadfit.losses import Loss, soft_abs

_CENSORING_OFFSET = 0.8
SHARP_CENSORING = 1e-3  # t without a noise model, where the loss is simply one-sided


class RowLosses(NamedTuple):
    total: float
    magnitude: float
    """Σ ψ(r) · clip(r, −1, 1): of the total's size, but no outlier can swamp it."""
    gradient: Array
    """In each row's fitted value."""
    curvature: Array
    """ψ(r) / r, the weight of iteratively reweighted least squares."""


@dataclass(frozen=True)
class Objective:
    """`rounding` is the width over which the clip's corners are rounded, for a solver's sake."""

    loss: Loss
    regularization: float
    clip: tuple[float, float] | None = None
    caps: tuple[float, float] | None = None
    temperature: float = 1.0
    censoring_scale: float = SHARP_CENSORING
    rounding: float = 0.0

    def __call__(self, rows: Block, fitted: Array, squared_norm: float) -> float:
        """Return J, given f at the rows and ‖f‖²."""
        return self.regularization * squared_norm + self.losses(rows, fitted).total

    def clipped(self, fitted: Array) -> Array:
        return fitted if self.clip is None else namespace(fitted).clip(fitted, *self.clip)

    def censored(self, residual: Array, side: Array) -> tuple[Array, Array]:
        """Return the residuals that the loss sees, and their derivatives in the plain ones."""
        xp, scale = namespace(residual), self.censoring_scale
        z = side * xp.clip(residual, -1e290, 1e290) / scale + _CENSORING_OFFSET
        softplus = xp.logaddexp(xp.zeros_like(z), z)
        seen = xp.where(side == 0, residual, side * scale * softplus)
        return seen, xp.where(side == 0, 1.0, xp.exp(z - softplus))

    def second_derivative(self, rows: Block, fitted: Array) -> Array:
        """Return each wᵢρᵢ″, by a central difference that is wide enough to bridge kinks."""
        step = max(typical_size(rows.y - fitted, rows.weight) / 2, 1e-9)
        below, above = (self.losses(rows, fitted + by).gradient for by in (-step, step))
        return (above - below) / (2 * step)

    def losses(self, rows: Block, fitted: Array) -> RowLosses:
        """Return Σ wᵢ ρᵢ with its derivatives. The rows' weights are wᵢaᵢ."""
        xp = namespace(fitted)
        if self.clip is not None:
            (low, high), middle = self.clip, sum(self.clip) / 2
            to_low, to_high = (soft_abs(fitted - end, self.rounding + 1e-100) for end in self.clip)
            passed = ((fitted - low) / to_low - (fitted - high) / to_high) / 2  # clip′
            # middle + (to_low − to_high) / 2, in a form that does not cancel far from the bounds
            rounded = middle + (high - low) * (fitted - middle) / (to_low + to_high)
            fitted = rounded if self.rounding else self.clipped(fitted)
        error = rows.y - fitted
        residual = error if rows.scale is None else error / rows.scale
        if rows.side is not None:
            residual, slope = self.censored(residual, rows.side)
            error = residual if rows.scale is None else residual * rows.scale
        value, psi = self.loss.rho(residual), self.loss.psi(residual)
        curvature, weight = self.loss.curvature(residual, psi), rows.weight
        if rows.side is not None:
            curvature = slope * (
                curvature * slope + xp.abs(psi) * (1 - slope) / self.censoring_scale
            )
            psi = psi * slope
        if self.caps is not None and rows.cap_offset is not None:
            cap = rows.cap_offset + like(self.caps, error)[like(error > 0, error, "int64")]
            tau = self.temperature
            mixed = -tau * xp.logaddexp(-value / tau, -cap / tau)
            weight = weight * xp.exp((mixed - value) / tau)  # the probability that it is valid
            value = mixed
        gradient, curvature = -weight * psi, weight * curvature
        if rows.scale is not None:
            gradient, curvature = gradient / rows.scale, curvature / rows.scale**2
        magnitude = abs(float(gradient @ xp.clip(error, -1.0, 1.0)))
        if self.clip is not None:
            # A row that pushes against a bound is curved by that bound's corner.
            corner = xp.abs(gradient) / (2 * xp.where(gradient > 0, to_low, to_high))
            curvature = curvature * passed**2 + corner * (4 * passed * (1 - passed))
            gradient = gradient * passed
        return RowLosses(float(rows.weight @ value), magnitude, gradient, curvature)
