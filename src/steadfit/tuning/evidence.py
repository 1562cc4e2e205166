"""The Gaussian-process evidence of one block of rows, with its gradient and curvature."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from steadfit.kernels import Kernel
from steadfit.linalg.backend import Floats, Indices
from steadfit.linalg.cholesky import factorise, invert_factorised
from steadfit.linalg.distance import Distances
from steadfit.linalg.threads import blas_threads, blocks, parallel_map, slices
from steadfit.rows.base import add

_STRIP_CELLS = 2**16
_MOST_SHARES = 4  # of one block among threads; fixed, so that sums do not depend on their number
_CONSTANT = 10.0  # the prior variance of the intercept, which is vague beside a spread of 1


class Motions(NamedTuple):
    """Motion m changes the squared distance of two rows by 2 Δ shift[m] · Δ against[partner[m]]."""

    shift: Floats
    against: Floats
    partner: Indices


class Derivatives(NamedTuple):
    """For each quantity the evidence's slope, and (∂K)α, from which its curvature follows."""

    slope: Floats
    effect: Floats


class Covariance:
    """The lower triangle of kernel(Z, Z) + BBᵀ for one block of rows."""

    def __init__(self, kernel: Kernel, coordinates: Floats, basis: Floats, intercept: bool) -> None:
        self.kernel, self.coordinates, self.basis = kernel, coordinates, basis
        self.distances = Distances(coordinates)
        self.constant = _CONSTANT * intercept
        strips = blocks(coordinates, max(len(coordinates), 512), _STRIP_CELLS)
        shares = int(np.clip(len(strips) // 2, 1, _MOST_SHARES))
        self.shares = [strips[first::shares] for first in range(shares)]
        self.lower = np.zeros((len(coordinates), len(coordinates)))

        def fill(strips: list[slice]) -> None:
            for rows in strips:
                strip = kernel.at(self.distances(coordinates[rows], rows.stop))
                strip += self.constant
                np.add(strip, basis[rows] @ basis[: rows.stop].T, out=self.lower[rows, : rows.stop])

        parallel_map(fill, self.shares)
        self.prior = kernel.amplitude + self.constant + np.einsum("ij,ij->i", basis, basis)


class Evidence:
    """log N(y; 0, covariance + diag(noise)), less a constant; −∞ if rounding defeats it."""

    def __init__(self, covariance: Covariance, noise: Floats, y: Floats) -> None:
        self.covariance = covariance
        self.noise = noise + 1e-12 * covariance.prior
        self.factor = covariance.lower.copy()
        np.fill_diagonal(self.factor, covariance.prior + self.noise)
        with blas_threads(len(y)):
            definite = factorise(self.factor)
        self.dual = lapack.dpotrs(self.factor.T, y)[0]
        self.value = -np.inf
        if definite:
            self.value = -0.5 * self.dual @ y - np.log(np.diag(self.factor)).sum()

    def coefficients(self) -> tuple[Floats, float]:
        """Return α and b of the fit Kα + b. An intercept is not penalised, so α adds up to zero."""
        if not self.covariance.constant:
            return self.dual, 0.0
        of_ones = lapack.dpotrs(self.factor.T, np.ones(len(self.dual)))[0]
        intercept = float(self.dual.sum() / of_ones.sum())
        return self.dual - intercept * of_ones, intercept

    def invert(self) -> tuple[Floats, Floats]:
        """Return each row's leave-one-out residual, and the variance of the fit without it."""
        self.inverse = self.factor
        with blas_threads(len(self.dual)):
            invert_factorised(self.inverse)
        for rows in slices(len(self.dual), 128):  # LAPACK fills in one triangle only
            self.inverse[: rows.start, rows] = self.inverse[rows, : rows.start].T
            corner = np.tril(self.inverse[rows, rows])
            self.inverse[rows, rows] = corner + np.tril(corner, -1).T
        diagonal = np.diag(self.inverse)
        return self.dual / diagonal, np.clip(1 / diagonal - self.noise, 0, self.covariance.prior)

    def solve(self, matrix: Floats) -> Floats:
        with blas_threads(len(self.dual)):
            return self.inverse @ matrix

    def by_basis(self) -> Derivatives:
        """Differentiate in the log variance of each basis function."""
        basis = self.covariance.basis
        coef = self.dual @ basis
        slope = (coef**2 - np.einsum("ij,ij->j", basis, self.solve(basis))) / 2
        return Derivatives(slope, basis * coef)

    def by_kernel(self, motions: Motions) -> tuple[Derivatives, Derivatives]:
        """Differentiate in each motion; then in each term's log amplitude and log stretch."""
        covariance, dual = self.covariance, self.dual
        shift, against, partner = motions
        terms, count = covariance.kernel.terms, len(dual)
        paired = against[:, partner]
        ends = np.column_stack([against, np.ones(count)])
        probes = np.hstack([shift, shift * paired, ends]) * dual[:, None]

        def of_share(strips: list[slice]) -> tuple[Floats, Floats, Floats, Floats]:
            pulled, probed = np.zeros(ends.shape), np.zeros(probes.shape)
            slope, effect = np.zeros(2 * len(terms)), np.zeros((count, 2 * len(terms)))
            for rows in strips:
                s = covariance.distances(covariance.coordinates[rows], rows.stop)
                below = np.tri(rows.stop - rows.start, k=-1)
                surprise = dual[rows, None] * dual[: rows.stop] - self.inverse[rows, : rows.stop]
                steepness = np.zeros(s.shape)
                for index, term in enumerate(terms):
                    value = term(s.copy())
                    value[:, rows] *= below
                    steep = term.slope(s, value)
                    steepness += steep
                    steep *= s
                    for column, change in ((index, value), (len(terms) + index, steep)):
                        slope[column] += np.vdot(surprise, change)
                        _add_product(effect[:, column], rows, change, dual)
                _add_product(probed, rows, steepness, probes)
                _add_product(pulled, rows, surprise * steepness, ends)
            return pulled, probed, slope, effect

        pulled, probed, slope, effect = add(parallel_map(of_share, covariance.shares))
        amplitudes = np.array([term.amplitude for term in terms])
        slope[: len(terms)] += amplitudes * (dual @ dual - np.trace(self.inverse)) / 2
        effect[:, : len(terms)] += dual[:, None] * amplitudes
        slope[len(terms) :] *= 2
        effect[:, len(terms) :] *= 2

        # Σₖ Gᵢₖ (uᵢ − uₖ)(zᵢ − zₖ) αₖ, multiplied out so that G meets each vector only once.
        of_shift, of_both, of_ends = np.split(probed, [len(partner), 2 * len(partner)], axis=1)
        moved = (
            paired * (shift * of_ends[:, -1:] - of_shift) - shift * of_ends[:, partner] + of_both
        )
        force = against * pulled[:, -1:] - pulled[:, :-1]
        by_motion = Derivatives(-2 * np.einsum("ij,ij->j", shift, force[:, partner]), -2 * moved)
        return by_motion, Derivatives(slope, effect)


def _add_product(total: Floats, rows: slice, strip: Floats, matrix: Floats) -> None:
    """Add the product of a matrix with a strip below the diagonal, and with its mirror image."""
    total[rows] += strip @ matrix[: rows.stop]
    total[: rows.stop] += strip.T @ matrix[rows]
