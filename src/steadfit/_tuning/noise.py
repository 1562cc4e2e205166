"""Estimating the noise model and the target transform from leave-one-out residuals, by EM.

The E-step replaces each row by a Gaussian one of variance v(x) / weight that pulls the fit as it
does. The parameters of v and of the transform take Newton steps with those of the kernel.
"""

from dataclasses import replace

import numpy as np

from steadfit._linalg.backend import Floats, Mask
from steadfit._model import priors
from steadfit._model.layout import Layout, Role
from steadfit._model.noise import NoiseModel, wrong_distance
from steadfit._model.priors import Offsets, Prior
from steadfit._model.transform import TargetTransform

_INITIAL_DF, _INITIAL_WRONG_SHARE = 3.0, 0.02
_LOG_VARIANCE_STD, _SLOPE_STD, _TRANSFORM_STD = 10.0, 0.2, 2.0  # prior deviations
_MOST_WAVES = 8  # of the variance function along one column
_NOISY_LEVELS = 30  # with this many levels or more, they share one variance
_STEEPEST = 7  # the log of the factor by which the transform's derivative may fall
_LEAST_VARIANCE = 1e-9
_MEASURABLE = 0.05  # of the fit's own variance; less noise cannot be seen, and hurts conditioning
_IGNORED = 1e-12  # the weight of a wrong value
_WEIGHT_GROWTH = 0.7  # of the way up in one round, or neighbours would vouch for each other
# A target that this share and count of the rows exceed is a tie, such as a zero or a rating. Ties
# would claim no noise at all, so they get a share of the mean squared residual.
_TIE_SHARE, _TIE_ROWS, _TIE_VARIANCE, _TIE_RESIDUAL = 0.05, 4, 0.1, 10
_DIFFERENCE_STEP = 1e-4


class NoiseEstimator:
    """`residual`, `fit_variance`, `valid`, `weight` and `score` have one value a row."""

    def __init__(
        self,
        y: Floats,
        sample_weight: Floats,
        layout: Layout,
        expanded: Floats,
        standard: TargetTransform,
        start: tuple[Mask, Floats, float],
        waves: int,
    ) -> None:
        """`start` has the rows taken as valid, a fit to all and the deviation of their differences.

        The variance function may follow so many `waves`, shared among the columns.
        """
        inliers, fitted, deviation = start
        self.y, self.standard = y, standard
        self.sample_weight = sample_weight / sample_weight.mean()
        self.u = np.clip(standard.standardise(y), -1e30, 1e30)
        self.valid, self.score = inliers.astype(float), np.zeros(0)
        self.weight = np.maximum(self.valid, _IGNORED) * self.sample_weight
        self.residual, self.fit_variance = self.u - standard.standardise(fitted), np.zeros(len(y))
        self.directions, self.std, self.labels = _variance_directions(layout, waves)
        self.design = expanded @ self.directions
        distinct, counts = np.unique(y, return_counts=True)
        ties = distinct[counts > max(_TIE_SHARE * len(y), _TIE_ROWS)]
        self.tied = np.isin(y, ties)
        self.noise = NoiseModel(
            df=_INITIAL_DF,
            wrong_shares=(_INITIAL_WRONG_SHARE, _INITIAL_WRONG_SHARE),
            wrong_distance=wrong_distance(self.residual, 1 - self.valid),
            expansion=layout.expansion,
            slopes=np.zeros(len(layout.role)),
            intercept=float(np.log(max((deviation / standard.unit) ** 2 / 2, _LEAST_VARIANCE))),
            floor=_LEAST_VARIANCE,
            ties=ties,
            tie_variance=self._tie_variance(self.valid),
        )

    def priors(self, delay: int, transform: bool) -> dict[str, Prior]:
        # Ties would reward a transform for merely stretching the axis around them.
        count = int(transform and not len(self.noise.ties))
        return {
            "intercept": priors.independent(1, _LOG_VARIANCE_STD),
            "slopes": priors.shrinking(self.std, self.labels, delay),
            "transform": priors.shrinking(np.full(count, _TRANSFORM_STD), delay=delay),
        }

    def model(self, offsets: Offsets) -> NoiseModel:
        slopes = self.directions @ offsets["slopes"]
        return replace(
            self.noise,
            expansion=self.noise.expansion.only(slopes != 0),
            slopes=slopes[slopes != 0],
            intercept=self.noise.intercept + offsets["intercept"].item(),
            typical_variance=float(np.median(self.variance(offsets))),
        )

    def transform(self, offset: Floats) -> TargetTransform:
        """Return the one whose derivative falls by exp(offset) over the range of the data."""
        ratio = float(np.exp(np.clip(offset.sum(), -_STEEPEST, _STEEPEST)))
        curvature = (ratio - 1) / (self.standard.high - ratio * self.standard.low)
        return replace(self.standard, curvature=curvature if abs(ratio - 1) > 1e-9 else 0.0)

    def transformed(self, offset: Floats) -> tuple[Floats, Floats]:
        """Return g(y) and log g′(y)."""
        transform = self.transform(offset)
        return np.clip(transform(self.y), -1e30, 1e30), np.log(transform.derivative(self.y))

    @property
    def floor(self) -> Floats:
        return self.noise.floor + self.tied * self.noise.tie_variance

    def variance(self, offsets: Offsets) -> Floats:
        exponent = self.noise.intercept + offsets["intercept"] + self.design @ offsets["slopes"]
        return np.exp(exponent) + self.floor

    def gaussian_rows(self, offsets: Offsets) -> tuple[Floats, Floats]:
        """Return the targets and the noise variances of the equivalent Gaussian rows."""
        y = np.clip(self.transformed(offsets["transform"])[0], -1e5, 1e5)
        return np.where(self.valid > 1e-9, y, 0.0), self.variance(offsets) / self.weight

    def variance_jacobian(self, offsets: Offsets) -> Floats:
        """Return the derivatives of each row's log variance."""
        free = 1 - self.floor / self.variance(offsets)
        return np.column_stack([free, free[:, None] * self.design])

    def derivatives(self, offsets: Offsets, dual: Floats, of_fit: Floats) -> list[Floats]:
        """Return each row's gradient and (∂C/∂θ) α; then the gradient that no Gaussian row has.

        That last is the Student-t's own score for the variance, and the transform's Jacobian.
        """
        noise, jacobian = self.gaussian_rows(offsets)[1], self.variance_jacobian(offsets)
        gaussian = noise * (dual**2 - 1 / (of_fit + noise)) / 2
        score = self.score if len(self.score) else gaussian + (1 - self.valid) / 2
        at, step = offsets["transform"], _DIFFERENCE_STEP
        moved = np.subtract(self.transformed(at + step), self.transformed(at - step)) / (2 * step)
        of_target, of_log_jacobian = (moved * self.valid)[..., None][..., : len(at)]
        return [
            np.hstack([score[:, None] * jacobian, of_log_jacobian - dual[:, None] * of_target]),
            np.hstack([(noise * dual)[:, None] * jacobian, -(2**0.5) * of_target]),
            np.append((score - gaussian) @ jacobian, of_log_jacobian.sum(axis=0)),
        ]

    def update(self, offsets: Offsets, held_out: Floats, fit_variance: Floats) -> None:
        """Take one E-step, from the fit that the other rows give each row and its variance."""
        transform, variance = self.transform(offsets["transform"]), self.variance(offsets)
        y, log_jacobian = self.transformed(offsets["transform"])
        self.residual, self.fit_variance = y - held_out, fit_variance
        noise, self.valid, precision, self.score = self.noise.updated(
            np.hypot(self.residual, np.sqrt(self.tied * self.noise.tie_variance)),
            self.u - transform.standardise(transform.inverse(held_out)),
            np.exp(log_jacobian),
            variance / self.sample_weight,
            fit_variance,
        )
        weight = np.maximum(precision * variance, _IGNORED * self.sample_weight)
        self.weight = weight - (1 - _WEIGHT_GROWTH) * np.maximum(weight - self.weight, 0)
        self.noise = replace(
            noise,
            floor=max(_LEAST_VARIANCE, _MEASURABLE * float(np.median(fit_variance))),
            tie_variance=self._tie_variance(np.minimum(self.weight / self.sample_weight, 1)),
        )

    def _tie_variance(self, weight: Floats) -> float:
        squares = np.minimum(np.abs(self.residual), _TIE_RESIDUAL) ** 2
        return _TIE_VARIANCE * float(np.mean(weight * squares) * self.tied.any())


def _variance_directions(layout: Layout, budget: int) -> tuple[Floats, Floats, Floats]:
    """Return combinations of Φ along which log v may vary, their prior deviations and columns."""
    waves, owners, frequency = layout.cosines(budget, min(budget, _MOST_WAVES))
    rises = np.diff(waves, axis=0, prepend=0) * (layout.role == Role.SEGMENT)[:, None]
    indicators = np.flatnonzero((layout.role == Role.INDICATOR) & ~layout.minor)
    indicators = indicators[: len(indicators) * (budget > 0 and len(indicators) < _NOISY_LEVELS)]
    levels = (np.arange(len(rises))[:, None] == indicators).astype(float)
    std = _SLOPE_STD / np.concatenate([frequency**0.5, np.ones(len(indicators))])
    labels = np.concatenate([owners, layout.expansion.column[indicators]]).astype(float)
    return np.hstack([rises, levels]), std, labels
