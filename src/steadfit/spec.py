"""Everything that fixes a fit, whether it was given or learned."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steadfit.features.mapping import FeatureMap
from steadfit.kernels import Kernel
from steadfit.linalg.backend import Array, Floats, like, namespace
from steadfit.losses import Cauchy, Loss
from steadfit.noise import Law, Profile
from steadfit.rows.base import Block
from steadfit.target import TargetMap


@dataclass(frozen=True)
class Weighting:
    """Turns the Cauchy loss into the negative log-likelihood of a learned noise.

    The loss's scale follows the noise along x and is widened by the fit's own typical variance,
    `doubt`, so that no row is rejected for an error that the fit could have made. The loss levels
    off where a wrong value becomes the likelier story.
    """

    profile: Profile
    law: Law
    typical: float
    doubt: float
    ties: Floats
    tied_variance: float

    @property
    def scale(self) -> float:
        """The Cauchy scale at the typical variance."""
        freedom = self.law.freedom
        return math.sqrt(freedom**3 * (self.typical + self.doubt)) / (freedom + 1)

    @property
    def softness(self) -> float:
        """The loss that counts as one unit of log-likelihood."""
        return 2 * self.scale**2 / (self.law.freedom + 1)

    def regularization(self, count: float) -> float:
        return self.softness / (2 * count) / (1 + self.doubt / self.typical)

    @cached_property
    def ceilings(self) -> tuple[float, float]:
        """The loss below and above the curve at which a typical row is as likely wrong as valid."""
        law, errors = self.law, self.scale * np.geomspace(1e-2, 1e8, 2000)
        shape = math.exp(math.lgamma((law.freedom + 1) / 2) - math.lgamma(law.freedom / 2))
        peak = (1 - min(law.below + law.above, 0.9)) * shape / math.sqrt(math.pi) / self.scale
        loss = Cauchy(self.scale).rho(errors)

        def crossing(sign: int) -> float:
            odds = np.log(law.wrong_density(sign * errors) / peak + 1e-300) + loss / self.softness
            return float(loss[np.argmax(odds > 0) if odds.max() > 0 else -1])

        return crossing(-1), crossing(1)

    def __call__(self, rows: Block, expanded: Array, target: TargetMap) -> Block:
        xp = namespace(expanded)
        tied = xp.any(rows.y[:, None] == like(self.ties, expanded), axis=1)
        variance = self.profile(expanded) + like(tied, expanded) * self.tied_variance
        scale = xp.sqrt((variance + self.doubt) / (self.typical + self.doubt))
        headroom = self.softness * xp.log(target.slope(rows.y) / scale)
        return Block(
            rows.x, rows.y, rows.weight * scale**2 * self.typical / variance, scale, headroom
        )


@dataclass(frozen=True)
class Spec:
    """Minimise λ‖f‖² + mean loss(target(y) − clip(f(x))). All but `bounds` is in working units."""

    features: FeatureMap
    kernel: Kernel
    target: TargetMap
    loss: Loss
    regularization: float
    bounds: tuple[float, float] | None
    fit_intercept: bool
    weighting: Weighting | None = None

    @cached_property
    def clip(self) -> tuple[float, float] | None:
        if self.bounds is None:
            return None
        low, high = self.target(np.array(self.bounds)).clip(-1e12, 1e12).tolist()
        return low, high

    def with_more_noise(self, factor: float) -> "Spec":
        """Return the same model under noise of `factor` times the variance."""
        weighting = self.weighting
        if weighting is not None:
            level, floor = (
                weighting.profile.level + math.log(factor),
                weighting.profile.floor * factor,
            )
            weighting = replace(
                weighting,
                profile=replace(weighting.profile, level=level, floor=floor),
                typical=weighting.typical * factor,
                doubt=weighting.doubt * factor,
                tied_variance=weighting.tied_variance * factor,
            )
        loss, ridge = self.loss.in_units(factor**-0.5), self.regularization * factor
        return replace(self, loss=loss, regularization=ridge, weighting=weighting)

    def clipped(self, fitted: Array) -> Array:
        return fitted if self.clip is None else namespace(fitted).clip(fitted, *self.clip)

    def prediction(self, fitted: Array) -> Array:
        """Return values of the curve in the user's units, within the bounds."""
        values = self.target.inverse(fitted)
        return values if self.bounds is None else namespace(values).clip(values, *self.bounds)
