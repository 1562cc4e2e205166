"""The scale and the regularisation that suit any loss to the noise at hand."""

import numpy as np

from steadfit.linalg.backend import Floats
from steadfit.linalg.quantiles import quantile, tied_safe_deviation
from steadfit.losses import KinkedLoss, Loss, with_scale
from steadfit.options import Options

_BIAS_WEIGHT = 30  # rows behind a typical fitted value: bias, unlike variance, does not average out
_NUGGET = 10 * float(np.finfo(float).eps)


def least_noise(prior_variance: float, count: float) -> float:
    """Return the least noise variance s² at which K + s²I can be solved in double precision.

    Rounding moves the eigenvalues of K by about ε‖K‖, and ‖K‖ is at most its trace.
    """
    return _NUGGET * count * prior_variance


class Residuals:
    """Held-out residuals in working units, and what they say about an M-estimator.

    `levers` are whitened features through which a row can tilt the fit as well as shift it.
    """

    def __init__(self, values: Floats, weight: Floats, levers: Floats | None = None) -> None:
        self.levers = np.zeros((len(values), 0)) if levers is None else levers
        self.values, self.weight = np.clip(values, -1e60, 1e60), weight / weight.sum()
        self.deviation = max(tied_safe_deviation(self.values), 1e-7)

    def moments(self, loss: Loss) -> tuple[float, float, float]:
        """Return the squared mean pull, mean ψ², and mean ψ′ over a step that bridges kinks."""
        values, step = self.values, self.deviation / 2
        if isinstance(loss, KinkedLoss):
            values = values - quantile(values, loss.level, self.weight)
        psi = loss.psi(values)
        rise = self.weight @ (loss.psi(values + step) - loss.psi(values - step)) / (2 * step)
        tilt = (self.weight * psi) @ self.levers
        return (self.weight @ psi) ** 2 + tilt @ tilt, self.weight @ psi**2, max(float(rise), 1e-6)

    def loss(self, options: Options, unit: float) -> Loss:
        """Return the given loss, or else the one whose threshold makes the fit most precise."""
        if options.loss is not None:
            return options.loss.in_units(unit)

        def error(loss: Loss) -> float:
            pull, square, rise = self.moments(loss)
            return (square + _BIAS_WEIGHT * pull) / rise**2

        usual = vars(options.kind)["efficient"] * self.deviation
        return min(
            (with_scale(options.kind, usual * 2**k) for k in np.arange(0.5, -2.5, -0.5)), key=error
        )

    def ridge(self, loss: Loss, prior: float, least: float) -> float:
        """Return the nλ at which this loss acts like Gaussian noise under a prior of this variance.

        That noise, 2nλ / mean ψ′ in the kernel's units, is at least `least`.
        """
        _, square, rise = self.moments(loss)
        floor = max(float(loss.psi(np.array(1e-5))) ** 2, 1e-12)
        return max(min(max(square, floor) / (2 * rise), 1e30) / prior, least * rise / 2)
