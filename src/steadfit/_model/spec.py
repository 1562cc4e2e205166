"""Everything that fixes a fit, whether it was given or learned."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Array, namespace
from steadfit._model.kernel import Kernel
from steadfit._model.noise import NoiseModel
from steadfit._model.objective import Objective
from steadfit._model.recording import Recording, among
from steadfit._model.transform import TargetTransform
from steadfit.losses import Loss

_WIDEST_CLIP = 1e12  # in working units; stands in for an infinite bound


@dataclass(frozen=True)
class ModelSpec:
    """The loss, λ and the bounds are in the user's units; `objective` has them in working units."""

    kernel: Kernel
    transform: TargetTransform
    loss: Loss
    regularization: float
    bounds: tuple[float, float] | None
    fit_intercept: bool
    noise: NoiseModel | None = None
    """Makes the Cauchy loss a likelihood. Only the default fit has one."""
    optimism: float = 1.0
    """By what factor new squared errors exceed leave-one-out ones, which the tuner has seen."""
    recording: Recording = field(default_factory=Recording)
    support: tuple[float, float] = (-np.inf, np.inf)
    """Where valid targets lie, and so the bands."""
    may_interpolate: bool = False
    """Whether λ was given, so that a wrong row may have drawn the fit and its band to itself."""

    @cached_property
    def objective(self) -> Objective:
        unit, clip = self.transform.unit, None
        if self.bounds is not None:
            low, high = self.transform(np.array(self.bounds)).clip(-_WIDEST_CLIP, _WIDEST_CLIP)
            clip = float(low), float(high)
        ridge = self.regularization * unit ** (2 - self.loss.degree)
        loss, noise = self.loss.in_units(unit), self.noise
        if noise is None:
            return Objective(loss, ridge, clip)
        scale = noise.loss.sigma / noise.df**0.5
        return Objective(loss, ridge, clip, noise.caps, noise.temperature, scale)

    def working(self, total_weight: float, rows: Block) -> Block:
        """Return rows as the objective takes them, for a table of this total weight."""
        y = namespace(rows.y).where(rows.weight > 0, rows.y, self.transform.centre)
        side = self.recording.sides(y) if self.recording.censored else None
        working = Block(rows.x, self.transform(y), rows.weight / total_weight, side=side)
        if self.noise is None:
            return working
        tied = among(y, self.recording.ties)
        factor, scale, offset = self.noise.row_factors(rows, tied, self.transform.derivative(y))
        return working._replace(weight=working.weight * factor, scale=scale, cap_offset=offset)

    def centre(self, fitted: Array) -> Array:
        """Return what the noise is added to: f, clipped but for where it is the sum that is cut."""
        low, high = self.objective.clip or (-np.inf, np.inf)
        low = -np.inf if self.recording.floor in self.recording.below else low
        high = np.inf if self.recording.ceiling in self.recording.above else high
        return namespace(fitted).clip(fitted, low, high)

    def prediction(self, fitted: Array) -> Array:
        """Return values of f in the user's units, within the bounds."""
        values = self.transform.inverse(fitted)
        return values if self.bounds is None else namespace(values).clip(values, *self.bounds)

    def with_more_noise(self, variance: float, factor: float) -> Self:
        """Add this variance to the noise model or, without one, multiply it by `factor`."""
        if self.noise is None:
            loss = self.loss.in_units(factor**-0.5)
            return replace(self, loss=loss, regularization=self.regularization * factor)
        noise = self.noise.plus(variance)
        ridge = self.regularization * noise.regularization(1) / self.noise.regularization(1)
        loss = noise.loss.in_units(1 / self.transform.unit)
        return replace(self, loss=loss, regularization=ridge, noise=noise)
