"""Leave-one-out fits and the variance of f, by the Laplace approximation at the solution.

Each row acts as a Gaussian one of variance dᵢ = 2λ / (wᵢ ρᵢ″). With C = K + diag(d), its leverage
is hᵢ = 1 − dᵢ C⁻¹ᵢᵢ, and without it

    the variance of f is vᵢ = dᵢ hᵢ / (1 − hᵢ),      and f is fᵢ − vᵢ αᵢ,      αᵢ = wᵢ ρᵢ′ / 2λ.

That is one Newton step (Rad and Maleki, 2020), and exact for the squared loss. Variances are
multiplied by the sandwich estimate Σ αᵢ² / Σ 1/(dᵢ + vᵢ), so no loss is taken for a likelihood.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadfit._data.rows.canonical import Sample
from steadfit._linalg.backend import Floats
from steadfit._linalg.inverse import ApproximateInverse
from steadfit._model.kernel import Kernel
from steadfit._model.solution import Solution
from steadfit._model.spec import ModelSpec
from steadfit._solvers.base import floored

_LEAST_RANK, _RANK = 64, 500  # also count the inducing rows; a band costs their square a row
_STREAMED_ROWS = 3000  # that are left out in turn, of a table that was not solved whole
_EXACT_ROWS, _BASIS_BLOCK = 2500, 100  # sizes of the inverse of C
_LEAST_CURVATURE = 1e-5  # of the mean, for rows where the loss is flat or concave
_VAGUE = 100  # the intercept's prior deviation, over that of a row
_LEAST_FLATTENING = 0.5  # so that the variance is raised at most fourfold


@dataclass(frozen=True)
class PosteriorVariance:
    """gain · (K(x, x) − kᵀ(K + diag(noise))⁻¹k), over some rows that stand in for all."""

    kernel: Kernel
    coordinates: Floats
    basis: Floats
    noise: Floats
    intercept_std: float
    gain: float

    @cached_property
    def _exact(self) -> ApproximateInverse:
        return self.inverse(len(self.noise))

    def inverse(self, size: int) -> ApproximateInverse:
        basis = self._padded(self.basis)
        return ApproximateInverse(self.kernel, self.coordinates, basis, self.noise, size)

    def _padded(self, basis: Floats) -> Floats:
        return np.column_stack([basis, np.full(len(basis), self.intercept_std)])

    def __call__(self, coordinates: Floats, basis: Floats) -> Floats:
        return self.gain * self._exact.variance(coordinates, self._padded(basis))


class LeftOut(NamedTuple):
    """f and its variance without each of a sample's leading rows, and that variance elsewhere."""

    mean: Floats
    variance: Floats
    posterior: PosteriorVariance


def leave_one_out(spec: ModelSpec, solution: Solution, sample: Sample) -> LeftOut:
    kernel, fitted, objective = spec.kernel, solution.fitted, replace(spec.objective, clip=None)
    if solution.solver != "exact" or not sample.complete:
        fitted = fitted[:_STREAMED_ROWS]
    total_weight = sample.rows.weight.sum() * sample.count / len(sample.rows.y)
    rows = spec.working(total_weight, sample.rows.take(slice(len(fitted))))
    share = min(len(fitted) / sample.count, 1.0)

    at, second = objective.losses(rows, fitted).gradient, objective.second_derivative(rows, fitted)
    ridge = 2 * max(objective.regularization, 1e-30)
    curvature = floored(second, rows.weight, _LEAST_CURVATURE)
    noise, dual = ridge / curvature, -at / ridge

    # A row of a sample stands in for 1/share rows, and has their leverage between them.
    coordinates, basis = kernel.features(rows.x)
    vague = float(spec.fit_intercept * _VAGUE * (kernel.variance + np.median(noise)) ** 0.5)
    posterior = PosteriorVariance(kernel, coordinates, basis, noise * share, vague, 1.0)
    size, inducing = _EXACT_ROWS if len(fitted) <= _EXACT_ROWS else _RANK, _RANK
    if solution.solver == "nystrom":  # a curve that few centres resolve has as simple a variance
        centres = len(solution.function.dual)
        size, inducing = np.clip([centres, centres // 2], _LEAST_RANK, _RANK).tolist()
    diagonal = posterior.inverse(size if kernel.kernel_terms else _BASIS_BLOCK).diagonal()
    leverage = np.clip(1 - posterior.noise * diagonal, 0, 1 - 1e-9) * share
    # Of several replicates, just one is left out.
    count = spec.recording.replicates(sample.rows.weight[: len(fitted)])
    variance, dual = noise * leverage / (1 - leverage / count), dual / count
    sandwich = float(count @ dual**2 / (1 / (noise + variance / count)).sum())
    if spec.noise:
        # Rows that others predict exactly would drag it below what the likelihood itself says.
        sandwich = max(sandwich, 1.0)

    kept, others = slice(inducing), slice(inducing, inducing + _RANK)
    noise = noise[kept] * (min(inducing / len(fitted), 1.0) * share)
    posterior = PosteriorVariance(kernel, coordinates[kept], basis[kept], noise, vague, 1.0)
    # Rows in a loss's concave tail flatten the objective, which the floor above leaves out.
    gain = sandwich / max(float(second.sum() / curvature.sum()), _LEAST_FLATTENING) ** 2
    if len(fitted) > inducing:
        # Fewer, heavier rows leave wider gaps; the other rows show by how much.
        apparent = np.median(posterior(coordinates[others], basis[others]))
        gain *= float(np.median(variance[others]) / max(apparent, 1e-300))
    posterior = replace(posterior, gain=gain * spec.optimism)
    return LeftOut(fitted - variance * dual, sandwich * variance, posterior)
