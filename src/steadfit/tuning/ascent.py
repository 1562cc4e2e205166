"""Named groups of parameters with Gaussian priors, and damped Newton steps on them."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from steadfit.linalg.backend import Floats
from steadfit.linalg.cholesky import inverse_root

Values = dict[str, Floats]

_LONGEST_STEP = 1.5
_SCEPTICISM = 2.0  # an optional group is switched off unless it explains this many times chance


@dataclass(frozen=True)
class Group:
    """Parameters with a prior around `start`.

    An `optional` group is a departure from a simpler model. The strength of its prior is learned
    too, separately for each distinct label in `optional`, so it vanishes where it is not needed.
    """

    start: Floats
    precision: Floats
    optional: Floats | None = None


def independent(start: Floats, deviation: Floats | float) -> Group:
    return Group(start, np.diag(np.ones(len(start)) / deviation**2))


def optional(deviation: Floats, labels: Floats | None = None) -> Group:
    count = len(deviation)
    labels = np.zeros(count) if labels is None else labels
    return Group(np.zeros(count), np.diag(1 / deviation**2), labels)


def alike(start: Floats, deviation: float, common: float) -> Group:
    """Parameters that differ by about `deviation` and may move together by `common`."""
    count = max(len(start), 1)
    together = 1 / (count * common) ** 2
    return Group(start, (np.eye(len(start)) - 1 / count) / deviation**2 + together)


class Ascent:
    """Levenberg–Marquardt ascent of evidence × prior."""

    def __init__(self, groups: dict[str, Group]) -> None:
        ends = np.cumsum([len(group.start) for group in groups.values()])
        self.places = dict(zip(groups, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        self.origin = np.concatenate([group.start for group in groups.values()])
        self.point = self.origin.copy()
        self.precision = block_diag(*(g.precision for g in groups.values() if len(g.start)))
        self.optional = [
            self.places[name][group.optional == label]
            for name, group in groups.items()
            if group.optional is not None
            for label in np.unique(group.optional)
        ]
        self.strength = np.ones(len(self.optional))
        # The members of an optional group act on the same rows, so each should move less.
        self.stiffness = np.ones(len(self.point))
        for members in self.optional:
            self.stiffness[members] = 4.0
        self.damping = 1.0
        self.freedom = 0.0
        """How many parameters the data, rather than the priors, determine."""
        self.last, self.caution = np.zeros((2, len(self.point)))

    def values(self, step: Floats | float = 0.0) -> Values:
        point = self.point + step
        return {name: point[place] for name, place in self.places.items()}

    def gather(self, named: Values) -> Floats:
        """Return named derivatives side by side, in the order of the parameters."""
        return np.concatenate([named[name] for name in self.places], axis=-1)

    def prior_gain(self, step: Floats) -> float:
        return float(-step @ self.precision @ (self.point - self.origin + step / 2))

    def reconsider(self, gradient: Floats, information: Floats) -> None:
        """Match each optional group's prior to the size of its effect (MacKay's update)."""
        root = inverse_root(information + self.precision + 0.05 * np.eye(len(gradient)))
        offset = self.point - self.origin
        expected = offset + root @ (gradient - self.precision @ offset) @ root
        variance = (root * root).sum(axis=0)
        self.freedom = float(np.vdot(root @ information, root))
        for index, members in enumerate(self.optional):
            precision = self.precision[members, members]
            determined = (1 - variance[members] * precision).sum()
            factor = _SCEPTICISM * determined / (precision @ expected[members] ** 2 + 1e-12)
            strength = np.clip(self.strength[index] * np.clip(factor, 1 / 3, 3), 0.3, 1000)
            self.precision[members, members] *= strength / self.strength[index]
            self.strength[index] = strength

    def propose(
        self, gradient: Floats, information: Floats, held: list[str]
    ) -> tuple[Floats, float]:
        """Return a step that leaves the groups `held` alone, and what it should gain."""
        gradient = gradient - self.precision @ (self.point - self.origin)
        curvature = information + self.precision
        # A parameter whose slope turned round after a long step is more curved than it seemed.
        overshot = np.maximum(-gradient * self.last, 0) / (self.last**2 + 0.1 / self.stiffness)
        self.caution = 0.7 * self.caution + overshot
        damping = self.damping * self.stiffness + self.caution
        for name in held:
            damping[self.places[name]] = 1e30
        longest = _LONGEST_STEP / np.sqrt(self.stiffness)
        for _ in range(6):
            root = inverse_root(curvature + np.diag(damping))
            step = root @ gradient @ root
            excess = np.maximum(np.abs(step) / longest - 1, 0)
            if excess.max() < 0.2:
                break
            damping += excess / (root * root).sum(axis=0)
        step /= 1 + max(excess.max() - 0.2, 0)
        return step, float(step @ (gradient - curvature @ step / 2))

    def place(self, name: str, value: float) -> None:
        self.point[self.places[name]] = value

    def move(self, step: Floats) -> None:
        self.point, self.last = self.point + step, step

    def judge(self, achieved: float) -> None:
        """Adapt the damping to the share of the expected gain that a full step achieved."""
        factor = np.interp(achieved, [-1, 0.25, 0.6, 0.9], [5, 2, 1, 0.35])
        self.damping = float(np.clip(self.damping * factor, 0.02, 300))
