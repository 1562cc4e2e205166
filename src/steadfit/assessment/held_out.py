"""Leave-one-out fits, and the variance of the curve, from the loss's curvature at the solution."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadfit.fitting import Fit
from steadfit.kernels import Kernel
from steadfit.linalg.backend import Floats
from steadfit.linalg.inverse import NearInverse
from steadfit.linalg.quantiles import typical_size
from steadfit.solvers.base import floored
from steadfit.solvers.stages import Stage

_ANCHORS = 500  # a band costs their square for each row
_STREAMED_ROWS = 3000


@dataclass(frozen=True)
class Doubt:
    """The posterior variance of the curve, given some rows that stand in for all."""

    kernel: Kernel
    coordinates: Floats
    basis: Floats
    noise: Floats
    constant: float
    """The prior deviation of the intercept."""
    gain: float
    """From the kernel's units to the target's."""

    @cached_property
    def _inverse(self) -> NearInverse:
        return self.inverse(len(self.noise))

    def inverse(self, size: int) -> NearInverse:
        return NearInverse(
            self.kernel, self.coordinates, self._padded(self.basis), self.noise, size
        )

    def _padded(self, basis: Floats) -> Floats:
        return np.column_stack([basis, np.full(len(basis), self.constant)])

    def __call__(self, coordinates: Floats, basis: Floats) -> Floats:
        return self.gain * self._inverse.variance(coordinates, self._padded(basis))


class HeldOut(NamedTuple):
    """For the leading rows of the sample, the curve without the row and its variance."""

    fitted: Floats
    variance: Floats
    doubt: Doubt


def hold_out(fit: Fit) -> HeldOut:
    spec, fitted = fit.spec, fit.solution.fitted
    if fit.solution.solver != "exact" or not fit.sample.complete:
        fitted = fitted[:_STREAMED_ROWS]
    rows = fit.working.take(slice(len(fitted)))
    rows = rows._replace(weight=rows.weight * len(fit.sample.rows.y) / fit.sample.count)
    share = min(len(fitted) / fit.sample.count, 1.0)

    stage = Stage.posed(spec)
    step = max(typical_size(rows.y - fitted, rows.weight) / 2, 1e-9)
    rise = (stage(rows, fitted + step).slope - stage(rows, fitted - step).slope) / (2 * step)
    ridge = 2 * max(spec.regularization, 1e-30)
    curvature = floored(rise, rows.weight, 1e-5)
    noise = ridge / curvature
    dual = -stage(rows, fitted).slope / ridge

    coordinates, basis = spec.features(rows.x)
    constant = spec.fit_intercept * 100 * (spec.kernel.amplitude + np.median(noise)) ** 0.5
    doubt = Doubt(spec.kernel, coordinates, basis, noise * share, float(constant), 1.0)
    size = 2500 if len(fitted) <= 2500 else 500
    diagonal = doubt.inverse(size if spec.kernel.terms else 100).diagonal()
    # With all the rows in, a row's variance is that of the stand-in that carries its share.
    within = np.clip(1 - doubt.noise * diagonal, 0, 1 - 1e-9) * share
    variance = noise * within / (1 - within)
    # The sandwich estimate of the kernel's prior variance: no loss is taken for a likelihood.
    gain = float(dual @ dual / (1 / (noise + variance)).sum())

    kept = slice(_ANCHORS)
    anchored = min(_ANCHORS / len(fitted), 1.0) * share
    doubt = replace(
        doubt, coordinates=coordinates[kept], basis=basis[kept], noise=noise[kept] * anchored
    )
    if len(fitted) > _ANCHORS:
        # Fewer, heavier rows leave wider gaps; the other rows show by how much.
        others = slice(_ANCHORS, _ANCHORS + 500)
        apparent = np.median(doubt(coordinates[others], basis[others]))
        doubt = replace(doubt, gain=float(np.median(variance[others]) / max(apparent, 1e-300)))
    # Rows in a loss's concave tail flatten the objective, which the floor above leaves out.
    flattening = max(float(rise.sum() / curvature.sum()), 0.5)
    doubt = replace(doubt, gain=gain * doubt.gain / flattening**2)
    return HeldOut(fitted - variance * dual, gain * variance, doubt)
