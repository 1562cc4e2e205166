"""Each row's part in the objective, and the easier objectives that lead up to it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from steadfit.linalg.backend import Array, like, namespace
from steadfit.losses import Cauchy, KinkedLoss, Loss, Rounded, ScaledLoss, soft_abs
from steadfit.rows.base import Block
from steadfit.spec import Spec

_ROUNDINGS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)


class RowTerms(NamedTuple):
    """The weighted loss of some rows, and each row's slope and curvature in its fitted value.

    `scatter` is like the loss, but no row counts as further off than the target's spread.
    """

    loss: float
    scatter: float
    slope: Array
    curvature: Array


@dataclass(frozen=True)
class Stage:
    """A smooth objective. A stage that is not `final` only prepares the start of the next."""

    loss: Loss
    ceilings: tuple[float, float] | None = None
    """Where the loss levels off below and above the curve."""
    softness: float = 1.0
    """Over what range of loss a ceiling sets in."""
    clip: tuple[float, float] | None = None
    rounding: float = 0.0
    """Over what range the kinks of the clip or of the loss are rounded."""
    within: tuple[float, float] | None = None
    """Bounds that the targets, rather than the fit, are held to."""
    final: bool = True

    @classmethod
    def posed(cls, spec: Spec) -> "Stage":
        """Return the specification's loss as it stands, without its clip."""
        if spec.weighting is None:
            return cls(spec.loss)
        return cls(spec.loss, spec.weighting.ceilings, spec.weighting.softness)

    @property
    def effort(self) -> tuple[float, int]:
        """The relative tolerance and the most steps."""
        if not self.final:
            return 1e-3, 2
        if self.rounding:
            return 1e-7, 300
        return (1e-13 if self.loss.convex else 3e-7), 1000

    def __call__(self, rows: Block, fitted: Array) -> RowTerms:
        xp = namespace(fitted)
        if self.clip is not None:
            low, high = self.clip
            above, below = (
                soft_abs(fitted - low, self.rounding),
                soft_abs(fitted - high, self.rounding),
            )
            gain = ((fitted - low) / above - (fitted - high) / below) / 2
            # (above − below) / 2, in a form that does not cancel far from the bounds
            fitted = (low + high) / 2 + (high - low) * (fitted - (low + high) / 2) / (above + below)
        error = (rows.y if self.within is None else xp.clip(rows.y, *self.within)) - fitted
        residual = error if rows.scale is None else error / rows.scale
        value, psi = self.loss.rho(residual), self.loss.psi(residual)
        curvature, weight = self.loss.curvature(residual, psi), rows.weight
        if self.ceilings is not None and rows.headroom is not None:
            ceiling = rows.headroom + like(self.ceilings, error)[like(error > 0, error, "int64")]
            level = self.softness * xp.logaddexp(-value / self.softness, -ceiling / self.softness)
            weight = weight * xp.exp(-(value + level) / self.softness)
            value = -level
        slope, curvature = -weight * psi, weight * curvature
        if rows.scale is not None:
            slope, curvature = slope / rows.scale, curvature / rows.scale**2
        scatter = float(slope @ -xp.clip(error, -1.0, 1.0))
        if self.clip is not None:
            # A row that pushes against a bound is bent by that bound's corner.
            corner = xp.abs(slope) / (2 * xp.where(slope > 0, above, below))
            slope, curvature = slope * gain, curvature * gain**2 + corner * 4 * gain * (1 - gain)
        return RowTerms(float(rows.weight @ value), abs(scatter), slope, curvature)


def plan(last: Stage, error: float) -> list[Stage]:
    """Return the stages that end in `last`, from a start that is off by about `error`.

    A falling Cauchy scale finds the bulk of the data before a redescending loss
    can lock on to a part of it. A clipped row has no gradient, so a clipped fit starts from one
    to clipped targets. Kinks are rounded less and less.
    """
    loss, stages = last.loss, []
    kinked = isinstance(loss, KinkedLoss)
    opening = replace(last, clip=None, within=last.clip, final=False)
    if error and isinstance(loss, ScaledLoss) and not loss.convex:
        goal = loss.scale * Cauchy.efficient / loss.efficient
        count = int(np.clip(np.log(error / goal) / np.log(3), 0, 12))
        scales = np.geomspace(max(goal, error), goal, count + 1)[
            : count + (type(loss) is not Cauchy)
        ]
        stages = [replace(opening, loss=Cauchy(float(scale)), ceilings=None) for scale in scales]
    if not kinked and last.clip is None:
        return [*stages, last]

    def rounded(stage: Stage, width: float) -> Stage:
        smooth = Rounded(loss, width) if isinstance(loss, KinkedLoss) else loss
        return replace(stage, loss=smooth, rounding=width)

    reach = 1.0
    if last.clip is not None:
        reach = min(reach, (last.clip[1] - last.clip[0]) / 2)
        stages.append(rounded(opening, 0.1 * reach))
    return stages + [rounded(last, share * reach) for share in _ROUNDINGS]


def at_guess(stage: Stage, rows: Block, guess: Array) -> tuple[Array, Array]:
    """Return the slope at zero, and the curvature, of parabolas fitted to the losses at a guess."""
    terms = stage(rows, guess)
    return terms.slope - terms.curvature * guess, terms.curvature
