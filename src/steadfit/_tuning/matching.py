"""The scale and the λ that suit any loss to the noise at hand.

An M-estimator acts as least squares would under noise of variance E ψ² / (E ψ′)² (Huber, 1964). The
scale minimises that, plus a squared bias. Under a prior of variance p, nλ = E ψ² / (2 p E ψ′).
"""

import numpy as np

from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Floats
from steadfit._linalg.quantiles import quantile, robust_deviation, typical_size
from steadfit._model.transform import TargetTransform
from steadfit._options import Options
from steadfit.losses import KinkedLoss, Loss, Squared, with_scale

_BIAS_WEIGHT = 30  # rows behind a typical fitted value: bias, unlike variance, does not average out
_SCALES = 2 ** np.arange(0.5, -2.5, -0.5)  # tried, over the scale that is 95% efficient
_LEAST_DEVIATION, _LEAST_RESIDUAL = 1e-7, 1e-5  # of the target's spread, so that exact data fit
_NUGGET = 10 * float(np.finfo(float).eps)


def least_noise(prior_variance: float, count: float) -> float:
    """Return the least noise variance s² at which K + s²I can be solved in double precision.

    Rounding moves the eigenvalues of K by about ε‖K‖, and ‖K‖ is at most its trace.
    """
    return _NUGGET * count * prior_variance


def plain_transform(kind: type[Loss], intercept: bool, rows: Block) -> TargetTransform:
    """Return a change of origin and unit only, which leaves the minimum where it is."""
    centre = float(quantile(rows.y, 0.5, rows.weight)) if intercept else 0.0
    # Least squares follows the furthest row, and its square must not overflow.
    level = 1.0 if kind is Squared else 0.5
    return TargetTransform(centre, typical_size(rows.y - centre, rows.weight, level) or 1.0)


class Residuals:
    """Leave-one-out residuals, in this `unit` of the target.

    `levers` are whitened features through which a row can tilt the fit as well as shift it.
    """

    def __init__(
        self, values: Floats, weight: Floats, unit: float, levers: Floats | None = None
    ) -> None:
        self.levers = np.zeros((len(values), 0)) if levers is None else levers
        self.values, self.weight = np.clip(values, -1e60, 1e60), weight / weight.sum()
        self.unit, self.deviation = unit, max(robust_deviation(self.values), _LEAST_DEVIATION)

    def moments(self, loss: Loss) -> tuple[float, float, float]:
        """Return the squared bias of ψ, E ψ², and E ψ′ over a step that bridges kinks."""
        values, step = self.values, self.deviation / 2
        if isinstance(loss, KinkedLoss):
            values = values - quantile(values, loss.level, self.weight)
        psi = loss.psi(values)
        rise = self.weight @ (loss.psi(values + step) - loss.psi(values - step)) / (2 * step)
        tilt = (self.weight * psi) @ self.levers
        return (self.weight @ psi) ** 2 + tilt @ tilt, self.weight @ psi**2, max(float(rise), 1e-6)

    def loss(self, options: Options) -> Loss:
        """Return the given loss or else the most precise of its kind, in the user's units."""

        def error(loss: Loss) -> float:
            bias, square, rise = self.moments(loss)
            return (square + _BIAS_WEIGHT * bias) / rise**2

        if options.loss is not None:
            return options.loss
        scales = vars(options.kind)["efficient"] * self.deviation * _SCALES
        return min((with_scale(options.kind, s) for s in scales), key=error).in_units(1 / self.unit)

    def regularization(self, loss: Loss, prior: float, count: float, least: float = 0) -> float:
        """Return λ in the user's units. The equivalent noise 2nλ / E ψ′ is at least `least`."""
        loss = loss.in_units(self.unit)
        _, square, rise = self.moments(loss)
        square = max(square, float(loss.psi(np.array(_LEAST_RESIDUAL))) ** 2, 1e-12)
        ridge = max(min(square / (2 * rise), 1e30) / prior, least * rise / 2)
        return ridge / count / self.unit ** (2 - loss.degree)
