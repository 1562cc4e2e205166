"""How the tuner sees the target: its bend, the size of its noise, and each row's precision."""

import numpy as np

from steadfit.features.knots import axis, ramps
from steadfit.features.layout import Layout, Role
from steadfit.linalg.backend import Floats
from steadfit.noise import Law, Profile, learn_law
from steadfit.target import TargetMap
from steadfit.tuning.ascent import Group, Values, independent, optional
from steadfit.tuning.families import Mechanisms, cosines
from steadfit.tuning.start import Start
from steadfit.knobs import K

_LEAST_VARIANCE = 1e-9
_IGNORED = 1e-12  # the relative precision of a wrong value
_NOISE_WAVES = 8  # shared among the columns
_NOISY_LEVELS = 30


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
        self.y, self.weight, self.straight, self.mechanisms = y, weight / weight.mean(), straight, mechanisms
        self.standard = np.clip(straight.standardise(y), -1e30, 1e30)
        self.valid = start.trusted.astype(float)
        self.trust = np.maximum(self.valid, _IGNORED) * self.weight
        self.fitted = straight.standardise(start.level)
        self.first_variance = max((start.noise / straight.unit) ** 2 / 2, _LEAST_VARIANCE)
        self.law = Law()
        self.residual, self.doubt = self.standard - self.fitted, np.zeros(len(y))
        self.score: Floats | None = None

        self.directions, self.deviation = _noise_directions(layout, mechanisms.varying_noise)
        self.by_feature = expanded @ self.directions
        trusted = self.standard[start.trusted]
        varies = mechanisms.varying_noise and np.ptp(trusted) > 0
        self.knots = axis(trusted, 6).knots if varies else np.zeros(1)
        self.ramp_mean = ramps(self.fitted, self.knots).mean(axis=0)

        # Many equal targets (zeros, ratings) would claim no noise at all, and outweigh the rest.
        distinct, counts = np.unique(y, return_counts=True)
        self.ties = distinct[counts > max(0.05 * len(y), 4)]
        self.tied = np.isin(y, self.ties)
        self.tied_variance = K.tf * np.mean(self.valid * np.clip(self.standard - self.fitted, -10, 10) ** 2)

    def groups(self) -> dict[str, Group]:
        return {
            "noise": independent(np.log([self.first_variance]), 10.0),
            "noise by feature": optional(self.deviation),
            "noise by fit": optional(np.full(len(self.knots) - 1, K.hfsd)),
            "bend": optional(np.full(int(self.mechanisms.bend), K.tsd)),
        }

    def target(self, bend: Floats) -> TargetMap:
        """Return the map whose slope falls by a factor of exp(bend) over the range of the data."""
        low, high = self.straight.low, self.straight.high
        ratio = float(np.exp(np.clip(bend.sum(), -7, 7)))
        curvature = (ratio - 1) / (high - ratio * low) if abs(ratio - 1) > 1e-9 else 0.0
        return TargetMap(self.straight.centre, self.straight.unit, curvature, low, high)

    def profile(self, values: Values) -> Profile:
        level = float(values["noise"][0] - self.ramp_mean @ values["noise by fit"])
        by_feature = self.directions @ values["noise by feature"]
        return Profile(level, by_feature, self.knots, values["noise by fit"], _LEAST_VARIANCE)

    def design(self) -> Values:
        """Return how each group of parameters moves each row's log variance."""
        return {
            "noise": np.ones((len(self.y), 1)),
            "noise by feature": self.by_feature,
            "noise by fit": ramps(self.fitted, self.knots) - self.ramp_mean,
        }

    def variance(self, values: Values) -> Floats:
        exponent = sum(columns @ values[name] for name, columns in self.design().items())
        return np.exp(exponent) + self.floor

    @property
    def floor(self) -> Floats:
        return _LEAST_VARIANCE + self.tied * self.tied_variance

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
            self.law, np.hypot(self.residual, np.sqrt(self.tied * self.tied_variance*K.hy)), doubt, variance / self.weight, error, np.exp(log_slope)
        )
        self.likelihood = belief.likelihood
        trust = np.maximum(belief.precision * variance, _IGNORED * self.weight)
        # Trust may fall at once but grows by steps, or neighbours would vouch for each other.
        self.trust = np.minimum(trust, K.damp * trust + (1 - K.damp) * self.trust)
        self.valid, self.score = belief.valid, belief.score
        self.fitted = (self.fitted + fitted) / 2
        self.tied_variance = K.tf * np.mean(self.valid * np.clip(self.residual, -K.tc, K.tc) ** 2)


def _noise_directions(layout: Layout, varying: bool) -> tuple[Floats, Floats]:
    """Return combinations of the expansion along which the noise may vary, and by how much."""
    waves, _, frequency = cosines(layout, _NOISE_WAVES, _NOISE_WAVES * varying)
    segment = layout.role == Role.SEGMENT
    rises = np.diff(waves, axis=0, prepend=0) * segment[:, None]
    indicators = np.flatnonzero(layout.role == Role.INDICATOR)
    indicators = indicators[: len(indicators) * (varying and len(indicators) < _NOISY_LEVELS)]
    levels = (np.arange(len(segment))[:, None] == indicators).astype(float)
    return np.hstack([rises, levels]), 0.5 / np.concatenate([frequency**0.5, np.ones(len(indicators))])
