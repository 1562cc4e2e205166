"""Levenberg–Marquardt ascent of log marginal likelihood + log prior.

With gradient g, information I and prior precision P, a step solves (I + P + D) δ = g − Pθ. The
damping D is diagonal: a common part follows the share of the expected gain that steps achieve, and
each parameter's own part grows when it overshoots.
"""

import numpy as np
from scipy.linalg import block_diag

from steadfit._linalg.backend import Floats
from steadfit._linalg.cholesky import inverse_root
from steadfit._model.priors import Offsets, Prior

_LONGEST_STEP, _STEP_SLACK = 1.5, 0.2  # most parameters are logarithms; the slack saves solves
_SHORTENINGS = 6
_SHRINKING_STIFFNESS = 4.0  # such parameters act on the same rows, so each should move less
_DAMPING_RANGE = 0.02, 300
# The factor on the damping at each share of the expected gain: the usual trust-region thresholds.
_ACHIEVED, _DAMPING_FACTORS = (-1, 0.25, 0.6, 0.9), (5, 2, 1, 0.35)
_OVERSHOOT_MEMORY, _SHORT_SQUARED_STEP = 0.7, 0.1  # a shorter step says nothing of curvature
_SCEPTICISM = 2.0  # parameters shrink away unless they explain this many times chance
_STRENGTH_RANGE, _STRENGTH_GROWTH = (0.01, 1000), 3  # of a learned precision over its initial value
_VAGUE_PRECISION = 0.05  # keeps a posterior variance finite


class Optimiser:
    """The parameters of several owners, each of which has a dict of priors."""

    def __init__(self, owners: list[dict[str, Prior]]) -> None:
        priors = [prior for owner in owners for prior in owner.values()]
        sizes = [len(prior.precision) for prior in priors]
        places = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        each = iter(places)
        self.places = [{name: next(each) for name in owner} for owner in owners]
        self.precision = block_diag(*(p.precision for p in priors if len(p.precision)))
        self.delay = np.repeat([prior.delay for prior in priors], sizes)
        self.shrinking = [
            place[prior.labels == label]
            for place, prior in zip(places, priors, strict=True)
            if prior.labels is not None
            for label in np.unique(prior.labels)
        ]
        self.strength, self.stiffness = np.ones(len(self.shrinking)), np.ones(sum(sizes))
        for members in self.shrinking:
            self.stiffness[members] = _SHRINKING_STIFFNESS
        self.point, self.last_step, self.own_damping = np.zeros((3, sum(sizes)))
        self.damping, self.effective_parameters = 1.0, 0.0

    def offsets(self, step: Floats | float = 0.0) -> list[Offsets]:
        point = self.point + step
        return [{name: point[place] for name, place in owner.items()} for owner in self.places]

    def prior_gain(self, step: Floats) -> float:
        return float(-step @ self.precision @ (self.point + step / 2))

    def log_occam_factor(self, information: Floats) -> float:
        """Return Laplace's log of the evidence over the likelihood at the point."""
        volume = np.linalg.slogdet(information + self.precision)[1]
        volume -= np.linalg.slogdet(self.precision)[1]
        return float(-(self.point @ self.precision @ self.point + volume) / 2)

    def update_priors(self, gradient: Floats, information: Floats) -> None:
        """Set each shrinking prior's precision to (effective parameters) / ‖θ‖² (MacKay, 1992)."""
        root = inverse_root(information + self.precision + _VAGUE_PRECISION * np.eye(len(gradient)))
        mode = self.point + root @ (gradient - self.precision @ self.point) @ root
        variance = (root * root).sum(axis=0)
        self.effective_parameters = float(np.vdot(root @ information, root))
        for index, members in enumerate(self.shrinking):
            precision = self.precision[members, members]
            determined = (1 - variance[members] * precision).sum()
            factor = _SCEPTICISM * determined / (precision @ mode[members] ** 2 + 1e-12)
            factor = np.clip(factor, 1 / _STRENGTH_GROWTH, _STRENGTH_GROWTH)
            strength = np.clip(self.strength[index] * factor, *_STRENGTH_RANGE)
            self.precision[members, members] *= strength / self.strength[index]
            self.strength[index] = strength

    def propose(self, gradient: Floats, information: Floats, round_: int) -> tuple[Floats, float]:
        """Return a step in the parameters whose delay is over, and what it should gain."""
        gradient, curvature = gradient - self.precision @ self.point, information + self.precision
        # A parameter whose gradient turned round after a long step is more curved than it seemed.
        turned = np.maximum(-gradient * self.last_step, 0)
        self.own_damping *= _OVERSHOOT_MEMORY
        self.own_damping += turned / (self.last_step**2 + _SHORT_SQUARED_STEP / self.stiffness)
        damping = self.damping * self.stiffness + self.own_damping
        damping[self.delay > round_] = 1e30
        longest = _LONGEST_STEP / np.sqrt(self.stiffness)
        for _ in range(_SHORTENINGS):
            root = inverse_root(curvature + np.diag(damping))
            step = root @ gradient @ root
            excess = np.maximum(np.abs(step) / longest - 1, 0)
            if excess.max() < _STEP_SLACK:
                break
            damping += excess / (root * root).sum(axis=0)
        step /= 1 + max(excess.max() - _STEP_SLACK, 0)
        return step, float(step @ (gradient - curvature @ step / 2))

    def move(self, step: Floats) -> None:
        self.point, self.last_step = self.point + step, step

    def adapt_damping(self, achieved: float) -> None:
        factor = np.interp(achieved, _ACHIEVED, _DAMPING_FACTORS)
        self.damping = float(np.clip(self.damping * factor, *_DAMPING_RANGE))
