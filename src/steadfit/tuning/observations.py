"""How the tuner sees the target: its bend, the size of its noise, and each row's precision."""

import numpy as np

from steadfit.features.layout import Layout, Role
from steadfit.linalg.backend import Floats
from steadfit.noise import Law, Profile, learn_law, reach_of
from steadfit.target import TargetMap
from steadfit.tuning.ascent import Group, Values, independent, optional
from steadfit.tuning.families import Mechanisms, cosines
from steadfit.tuning.start import Start

_LEAST_VARIANCE = 1e-9
_IGNORED = 1e-12  # the relative precision of a wrong value
_NOISY_LEVELS = 30  # with more levels than this, they share one noise
_TIED_SHARE = 0.1  # of the mean squared residual


class Observations:
    """Each row acts as a Gaussian one with variance (noise variance) / `trust`."""

    def __init__(
        self,
        y: Floats,
        weight: Floats,
        expanded: Floats,
        layout: Layout,
        start: Start,
        straight: TargetMap,
        mechanisms: Mechanisms,
    ) -> None:
        self.y, self.weight = y, weight / weight.mean()
        self.straight, self.mechanisms = straight, mechanisms
        self.standard = np.clip(straight.standardise(y), -1e30, 1e30)
        self.valid = start.trusted.astype(float)
        self.trust = np.maximum(self.valid, _IGNORED) * self.weight
        self.first_variance = max((start.noise / straight.unit) ** 2 / 2, _LEAST_VARIANCE)
        self.least_variance = _LEAST_VARIANCE
        self.residual = self.standard - straight.standardise(start.level)
        self.doubt = np.zeros(len(y))
        self.law = Law(3.0, 0.02, 0.02, reach_of(self.residual, 1 - self.valid))
        self.score: Floats | None = None

        self.directions, self.deviation, self.labels = _noise_directions(
            layout, mechanisms.noise_waves
        )
        self.by_feature = expanded @ self.directions

        # Many equal targets (zeros, ratings) would claim no noise at all, and outweigh the rest.
        # They would also reward a bend for merely stretching the axis around them.
        distinct, counts = np.unique(y, return_counts=True)
        self.ties = distinct[counts > max(0.05 * len(y), 4)]
        self.tied = np.isin(y, self.ties)
        self.tied_variance = _TIED_SHARE * np.mean(
            self.valid * np.clip(self.residual, -10, 10) ** 2
        )

    def groups(self) -> dict[str, Group]:
        return {
            "noise": independent(np.log([self.first_variance]), 10.0),
            "varying noise": optional(self.deviation, self.labels),
            "bend": optional(np.full(int(self.mechanisms.bend and not len(self.ties)), 2.0)),
        }

    def target(self, bend: Floats) -> TargetMap:
        """Return the map whose slope falls by a factor of exp(bend) over the range of the data."""
        low, high = self.straight.low, self.straight.high
        ratio = float(np.exp(np.clip(bend.sum(), -7, 7)))
        curvature = (ratio - 1) / (high - ratio * low) if abs(ratio - 1) > 1e-9 else 0.0
        return TargetMap(self.straight.centre, self.straight.unit, curvature, low, high)

    def profile(self, values: Values) -> Profile:
        slopes = self.directions @ values["varying noise"]
        return Profile(float(values["noise"][0]), slopes, self.least_variance)

    def variance(self, values: Values) -> Floats:
        return np.exp(values["noise"] + self.by_feature @ values["varying noise"]) + self.floor

    def design(self, values: Values) -> Values:
        """Return how each parameter of the noise moves each row's log variance."""
        free = (1 - self.floor / self.variance(values))[:, None]
        return {"noise": free, "varying noise": free * self.by_feature}

    @property
    def floor(self) -> Floats:
        return self.least_variance + self.tied * self.tied_variance

    def bent(self, bend: Floats) -> tuple[Floats, Floats]:
        """Return the working target, and the log of the map's slope at each row."""
        target = self.target(bend)
        return np.clip(target(self.y), -1e30, 1e30), np.log(target.slope(self.y))

    def seen(self, values: Values) -> tuple[Floats, Floats]:
        """Return the target and the noise variance of the equivalent Gaussian rows."""
        y = np.where(self.valid > 1e-9, np.clip(self.bent(values["bend"])[0], -1e5, 1e5), 0.0)
        return y, self.variance(values) / self.trust

    def learn(self, values: Values, held_out: Floats, doubt: Floats) -> None:
        """Judge every row by the fit that the others give it."""
        target, variance = self.target(values["bend"]), self.variance(values)
        y, log_slope = self.bent(values["bend"])
        self.residual, self.doubt = y - held_out, doubt
        fitted = target.standardise(target.inverse(held_out))
        error = (self.standard - fitted) * self.mechanisms.wrong_values
        self.law, belief = learn_law(
            self.law,
            np.hypot(self.residual, np.sqrt(self.tied * self.tied_variance)),
            doubt,
            variance / self.weight,
            error,
            np.exp(log_slope),
        )
        trust = np.maximum(belief.precision * variance, _IGNORED * self.weight)
        # Trust may fall at once but grows by steps, or neighbours would vouch for each other.
        self.trust = np.minimum(trust, 0.7 * trust + 0.3 * self.trust)
        self.valid, self.score = belief.valid, belief.score
        # Noise far below the fit's own error cannot be measured, and only hurts the conditioning.
        self.least_variance = max(_LEAST_VARIANCE, 0.05 * float(np.median(doubt)))
        heeded = np.minimum(self.trust / self.weight, 1)
        self.tied_variance = _TIED_SHARE * np.mean(heeded * np.clip(self.residual, -10, 10) ** 2)


def _noise_directions(layout: Layout, budget: int) -> tuple[Floats, Floats, Floats]:
    """Return combinations of the expansion along which the noise may vary, how far, and whose."""
    waves, owners, frequency = cosines(layout, budget, min(budget, 8))
    segment = layout.role == Role.SEGMENT
    rises = np.diff(waves, axis=0, prepend=0) * segment[:, None]
    indicators = np.flatnonzero((layout.role == Role.INDICATOR) & ~layout.minor)
    indicators = indicators[: len(indicators) * (budget > 0 and len(indicators) < _NOISY_LEVELS)]
    levels = (np.arange(len(segment))[:, None] == indicators).astype(float)
    deviation = 0.2 / np.concatenate([frequency**0.5, np.ones(len(indicators))])
    labels = np.concatenate([owners, layout.expansion.column[indicators]]).astype(float)
    return np.hstack([rises, levels]), deviation, labels
