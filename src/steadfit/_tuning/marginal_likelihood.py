"""log N(y; 0, C) = −½ yᵀC⁻¹y − ½ log|C| + constant, for C = K + diag(noise) on one block of rows.

Rasmussen and Williams, Gaussian Processes for Machine Learning (2006), section 5.4.
"""

import numpy as np
from scipy.linalg import lapack

from steadfit._linalg.backend import Floats
from steadfit._linalg.cholesky import factorise, invert_factorised
from steadfit._linalg.threads import blas_threads, parallel_map, slices, triangle_shares
from steadfit._model.kernel import Kernel
from steadfit._model.solution import Function

_INTERCEPT_VARIANCE = 10.0  # vague beside a target of spread 1
_JITTER = 1e-12  # of each row's prior variance, so that C can be factorised


def prior_covariance(kernel: Kernel, coordinates: Floats, basis: Floats, intercept: bool) -> Floats:
    """Return the lower triangle of K."""
    covariance, constant = kernel.against(coordinates), _INTERCEPT_VARIANCE * intercept
    lower = np.zeros((len(basis), len(basis)))

    def fill(strips: list[slice]) -> None:
        for rows in strips:
            strip = covariance(coordinates[rows], rows.stop)
            strip += constant
            np.add(strip, basis[rows] @ basis[: rows.stop].T, out=lower[rows, : rows.stop])

    parallel_map(fill, triangle_shares(coordinates))
    of_basis = np.einsum("ij,ij->i", basis, basis)
    np.fill_diagonal(lower, kernel.diagonal(coordinates) + constant + of_basis)
    return lower


class MarginalLikelihood:
    """`value` is −∞ if rounding defeats it, and `dual` is α = C⁻¹y."""

    def __init__(self, covariance: Floats, noise: Floats, y: Floats) -> None:
        self.prior = np.diag(covariance)
        self.noise = noise + _JITTER * self.prior
        self.factor = covariance.copy()
        np.fill_diagonal(self.factor, self.prior + self.noise)
        with blas_threads(len(y)):
            definite = factorise(self.factor)
        self.dual, self.value = lapack.dpotrs(self.factor.T, y)[0], -np.inf
        if definite:
            self.value = -0.5 * self.dual @ y - np.log(np.diag(self.factor)).sum()

    def coefficients(self, intercept: bool) -> tuple[Floats, float]:
        """Return α and b of the fit Kα + b. An intercept is not penalised, so α adds up to zero."""
        if not intercept:
            return self.dual, 0.0
        of_ones = lapack.dpotrs(self.factor.T, np.ones(len(self.dual)))[0]
        constant = float(self.dual.sum() / of_ones.sum())
        return self.dual - constant * of_ones, constant

    def leave_one_out(self) -> tuple[Floats, Floats]:
        """Return the residuals αᵢ / C⁻¹ᵢᵢ and the fit's variances. The factor becomes `inverse`."""
        self.inverse = self.factor
        with blas_threads(len(self.dual)):
            invert_factorised(self.inverse)
        for rows in slices(len(self.dual), 128):  # LAPACK fills in one triangle only
            self.inverse[: rows.start, rows] = self.inverse[rows, : rows.start].T
            corner = np.tril(self.inverse[rows, rows])
            self.inverse[rows, rows] = corner + np.tril(corner, -1).T
        diagonal = np.diag(self.inverse)
        return self.dual / diagonal, np.clip(1 / diagonal - self.noise, 0, self.prior)

    @property
    def leave_one_out_value(self) -> float:
        """Σ log p(yᵢ | the others), with the same constant left out."""
        diagonal = np.diag(self.inverse)
        return float(np.sum(np.log(diagonal) - self.dual**2 / diagonal) / 2)

    def information(self, effects: Floats) -> Floats:
        """Return the average information ½ EᵀC⁻¹E, where E has a column (∂C/∂θ) α for each θ."""
        with blas_threads(len(self.dual)):
            return effects.T @ (self.inverse @ effects) / 2


def gaussian_fit(
    kernel: Kernel, coordinates: Floats, basis: Floats, noise: Floats, y: Floats, intercept: bool
) -> Function:
    """Return the posterior mean, given Gaussian rows with these features."""
    block = MarginalLikelihood(prior_covariance(kernel, coordinates, basis, intercept), noise, y)
    dual, constant = block.coefficients(intercept)
    return Function(kernel, coordinates, dual, dual @ basis, constant)
