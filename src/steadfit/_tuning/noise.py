"""Estimating the noise model and the target transform from leave-one-out residuals, by EM.

The E-step replaces each row by a Gaussian one of variance v(x) / weight that pulls the fit as it
does. The parameters of v and of the transform take Newton steps with those of the kernel.
"""

from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from steadfit._linalg.backend import Floats
from steadfit._linalg.quantiles import quantile
from steadfit._model import priors
from steadfit._model.layout import Layout, Role
from steadfit._model.noise import LARGEST_LOG_VARIANCE, NoiseModel
from steadfit._model.priors import Offsets, Prior
from steadfit._model.recording import among
from steadfit._model.transform import TargetTransform
from steadfit._tuning.blocks import TuningRows
from steadfit._tuning.expectation import (
    HeldOut,
    Responsibilities,
    all_valid,
    expectation,
    wrong_distance,
)
from steadfit._tuning.start import Start

_INITIAL_WEIGHT_POWER = 0.5
# Prior deviations.
_LOG_VARIANCE_STD, _SLOPE_STD, _WEIGHT_POWER_STD, _TRANSFORM_STD = 2.0, 0.2, 0.7, 1.4
_MOST_WAVES = 8  # of the variance function along one column
_NOISY_LEVELS = 30  # with this many levels or more, they share one variance
_STEEPEST = 7  # the log of the factor by which the transform's derivative may fall
_LEAST_VARIANCE = 1e-9
_MEASURABLE = 0.15  # of the fit's own variance; less noise cannot be seen, and hurts conditioning
IGNORED = 1e-12  # the weight of a wrong value
_WEIGHT_GROWTH = 0.7  # of the way up in one round, or neighbours would vouch for each other
# Ties would claim no noise at all. Their variance is this share of the square of this quantile of
# the errors, so they are taken as exact only if so many rows are fitted exactly.
_TIE_VARIANCE, _TIE_QUANTILE = 0.1, 0.85
_DIFFERENCE_STEP = 1e-4


class NoiseFamily(NamedTuple):
    """What may be learned: a target transform, waves of the variance, and tails or wrong values."""

    transform: bool = False
    waves: int = 0
    robust: bool = True
    measurable: float = _MEASURABLE


class NoiseEstimator:
    """`residual`, `fit_variance`, `valid`, `weight`, `shift` and `score` have one value a row."""

    def __init__(self, rows: TuningRows, start: Start, family: NoiseFamily) -> None:
        self.standard, self.family = start.transform, family
        self.of_series = rows.timeline is not None
        self.step = rows.recording.step / self.standard.unit
        # The logarithm's pole stays a step away, or it would stretch the rounding without bound.
        steps = (self.standard.high - self.standard.low) / (self.step + 1e-300)
        self.steepest = min(_STEEPEST, np.log1p(steps))
        self.directions, self.std, self.labels = _variance_directions(rows.layout, family.waves)
        typical = float(np.median(rows.weight))
        weighted = bool(np.ptp(rows.weight) and not rows.recording.replicate_weight)
        self._take(rows, typical, weighted)
        self.valid, self.score = start.inliers.astype(float), np.zeros(0)
        self.weight = np.maximum(self.valid, IGNORED) * self.count
        self.held_out = self.standard(start.fitted)
        self.residual = self.transformed(np.zeros(0))[0] - self.held_out
        error = self.u - self.standard.standardise(start.fitted)
        tie_variance, usual = self._tie_variance(), self.valid * (error != 0)
        self.noise = replace(
            NoiseModel.initial(rows.layout.expansion, max(start.variance, _LEAST_VARIANCE)),
            wrong_distance=wrong_distance(error, 1 - self.valid, usual, tie_variance),
            expansion=rows.layout.expansion,
            slopes=np.zeros(len(rows.layout.role)),
            floor=_LEAST_VARIANCE,
            weight_power=_INITIAL_WEIGHT_POWER * weighted,
            typical_weight=typical,
            tie_variance=tie_variance,
            timeline=rows.timeline,
        )
        self.of_sensor = self.noise.of_sensor(rows.X)

    def _take(self, rows: TuningRows, typical_weight: float, weighted: bool) -> None:
        self.y, recording = rows.y, rows.recording
        self.side, self.tied = recording.sides(rows.y), among(rows.y, recording.ties)
        self.count, self.inside = recording.replicates(rows.weight), recording.inside(rows.y)
        self.u = np.clip(self.standard.standardise(rows.y), -1e30, 1e30)
        self.fit_variance, self.shift, self.blur = np.zeros((3, len(rows.y)))
        self.lightness = np.log(typical_weight / rows.weight)[:, None][:, : int(weighted)]
        self.design = np.hstack([rows.expanded @ self.directions, self.lightness])

    def on(self, rows: TuningRows, offsets: Offsets, held_out: Floats, of_fit: Floats) -> Self:
        """Return the same noise model with other rows, weighed by this fit without each."""
        other = copy(self)
        other._take(rows, self.noise.typical_weight, bool(self.lightness.shape[1]))
        other.of_sensor, other.weight = self.noise.of_sensor(rows.X), np.full(len(rows.y), np.inf)
        other.update(offsets, held_out, of_fit)
        return other

    def priors(self, delay: int) -> dict[str, Prior]:
        # Ties would reward a transform for merely stretching the axis around them.
        count = int(self.family.transform and bool(self.standard.curvature or not self.tied.any()))
        return {
            "intercept": priors.independent(1, _LOG_VARIANCE_STD),
            "slopes": priors.shrinking(self.std, self.labels, delay),
            "weight power": priors.independent(self.lightness.shape[1], _WEIGHT_POWER_STD),
            "transform": priors.shrinking(np.full(count, _TRANSFORM_STD), delay=delay),
        }

    def model(self, offsets: Offsets) -> NoiseModel:
        slopes = self.directions @ offsets["slopes"]
        return replace(
            self.noise,
            expansion=self.noise.expansion.only(slopes != 0),
            slopes=slopes[slopes != 0],
            intercept=self.noise.intercept + offsets["intercept"].item(),
            weight_power=self.noise.weight_power + float(offsets["weight power"].sum()),
            typical_variance=float(np.median(self.variance(offsets))),
        )

    def transform(self, offset: Floats) -> TargetTransform:
        """Return the start's, with a derivative that falls by exp(offset) more over its range."""
        return self.standard.curved(float(np.clip(offset.sum(), -self.steepest, self.steepest)))

    def transformed(self, offset: Floats) -> tuple[Floats, Floats]:
        """Return g(y) and log g′(y)."""
        transform = self.transform(offset)
        return np.clip(transform(self.y), -1e30, 1e30), np.log(transform.derivative(self.y))

    @property
    def floor(self) -> Floats:
        return self.noise.floor * self.of_sensor + self.tied * self.noise.tie_variance + self.blur

    def variance(self, offsets: Offsets) -> Floats:
        slopes = np.append(offsets["slopes"], offsets["weight power"] + self.noise.weight_power)
        exponent = self.noise.intercept + offsets["intercept"] + self.design @ slopes
        return np.exp(np.minimum(exponent, LARGEST_LOG_VARIANCE)) * self.of_sensor + self.floor

    def gaussian_rows(self, offsets: Offsets) -> tuple[Floats, Floats]:
        """Return the targets and the noise variances of the equivalent Gaussian rows."""
        y = np.clip(self.transformed(offsets["transform"])[0] + self.shift, -1e5, 1e5)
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
        score = self.score if len(self.score) else gaussian + (1 - self.valid * self.count) / 2
        at, step = offsets["transform"], _DIFFERENCE_STEP
        moved = np.subtract(self.transformed(at + step), self.transformed(at - step)) / (2 * step)
        moved[1] *= self.count * (self.side == 0)
        of_target, of_log_jacobian = (moved * self.valid)[..., None][..., : len(at)]
        return [
            np.hstack([score[:, None] * jacobian, of_log_jacobian - dual[:, None] * of_target]),
            np.hstack([(noise * dual)[:, None] * jacobian, -(2**0.5) * of_target]),
            np.append((score - gaussian) @ jacobian, of_log_jacobian.sum(axis=0)),
        ]

    def weighed(
        self, offsets: Offsets, held_out: Floats, fit_variance: Floats
    ) -> tuple[NoiseModel, Responsibilities]:
        """Take the E-step, from the fit that the other rows give each row and its variance."""
        transform, variance = self.transform(offsets["transform"]), self.variance(offsets)
        y, log_jacobian = self.transformed(offsets["transform"])
        residual = y - held_out
        if not self.family.robust:
            return self.noise, all_valid(residual, variance, fit_variance)
        residual = np.where(self.tied, np.hypot(residual, self.noise.tie_variance**0.5), residual)
        error = self.u - transform.standardise(transform.inverse(held_out))
        seen = residual, error, np.exp(log_jacobian), variance, fit_variance, self.side, self.count
        return expectation(self.noise, HeldOut(*seen))

    def log_densities(self, offsets: Offsets, held_out: Floats, fit_variance: Floats) -> Floats:
        density = self.weighed(offsets, held_out, fit_variance)[1].log_density
        return density - (self.side == 0) * np.log(self.standard.unit)

    def rescore(self, offsets: Offsets, held_out: Floats, fit_variance: Floats) -> None:
        self.score = self.weighed(offsets, held_out, fit_variance)[1].score * self.count

    def update(self, offsets: Offsets, held_out: Floats, fit_variance: Floats) -> None:
        noise, found = self.weighed(offsets, held_out, fit_variance)
        self.residual = self.transformed(offsets["transform"])[0] - held_out
        self.fit_variance, self.valid, self.shift = fit_variance, found.valid, found.shift
        self.held_out, self.score = held_out, found.score * self.count
        weight = np.maximum(found.precision * self.variance(offsets), IGNORED) * self.count
        self.weight = weight - (1 - _WEIGHT_GROWTH) * np.maximum(weight - self.weight, 0)
        floor = max(
            _LEAST_VARIANCE,
            self.family.measurable * float(np.median(fit_variance / self.of_sensor)),
        )
        self.noise = replace(noise, floor=floor, tie_variance=self._tie_variance())

    @property
    def misfit(self) -> Floats:
        """The residuals, which are zero where a censored row is fitted within its half-line."""
        return self.residual * (self.residual * self.side >= 0)

    def _tie_variance(self) -> float:
        """That of rounding to the grid, unless the fit is finer; or as the errors suggest."""
        if not self.tied.any():
            return 0.0
        size = np.abs(self.misfit)
        rounding = min(
            self.step**2 / 12, np.average(size.clip(0, self.step) ** 2, weights=self.count)
        )
        if self.of_series:  # a sharp season could follow the grid's own staircase
            rounding = self.step**2 / 12
        usual = quantile(size, _TIE_QUANTILE, self.count * (self.inside + 1e-9))
        return max(rounding, _TIE_VARIANCE * min(float(usual), self.step or np.inf) ** 2)


def _variance_directions(layout: Layout, budget: int) -> tuple[Floats, Floats, Floats]:
    """Return combinations of Φ along which log v may vary, their prior deviations and columns."""
    waves, owners, frequency = layout.cosines(budget, min(budget, _MOST_WAVES))
    owner, is_segment = layout.expansion.column, layout.role == Role.SEGMENT
    rises = np.diff(waves, axis=0, prepend=0) * is_segment[:, None]
    # A number with two values is a category in all but name.
    is_level = (layout.role == Role.INDICATOR) | (
        is_segment & (np.bincount(owner, is_segment)[owner] == 1)
    )
    is_level &= ~layout.minor & (np.bincount(owner, is_level)[owner] < _NOISY_LEVELS) & (budget > 0)
    levels = (np.arange(len(rises))[:, None] == np.flatnonzero(is_level)).astype(float)
    std = _SLOPE_STD / np.concatenate([frequency**0.5, np.ones(is_level.sum())])
    labels = np.concatenate([owners, owner[is_level]]).astype(float)
    return np.hstack([rises, levels]), std, labels
