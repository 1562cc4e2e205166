"""Cholesky factors and their inverses, in the lower triangle of a matrix."""

import numpy as np

from steadfit._linalg.backend import Array, is_tensor, namespace
from steadfit._linalg.lapack import in_place

factorise = in_place("dpotrf")
invert_factorised = in_place("dpotri")
_invert_triangle = in_place("dtrtri")


def lower_inverse(lower: Array) -> Array:
    """Return the inverse of a matrix's lower triangle."""
    if is_tensor(lower):
        return namespace(lower).linalg.inv(lower.tril())
    inverse = np.ascontiguousarray(np.tril(lower))
    _invert_triangle(inverse)
    return inverse


def cholesky(matrix: Array) -> Array:
    """Overwrite a positive semi-definite matrix so that its lower triangle is L, with LLᵀ = matrix.

    Where rounding hides its definiteness, the diagonal is raised by the least share that helps.
    """
    xp, place = namespace(matrix), np.arange(len(matrix))
    diagonal = matrix[place, place]
    for share in (1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2):
        if xp is np:
            lower = matrix = np.ascontiguousarray(matrix)
            failed = not factorise(matrix)
        else:
            lower, failed = xp.linalg.cholesky_ex(matrix)
        if not failed:
            return lower
        matrix = xp.triu(matrix, k=1)
        matrix = matrix + matrix.T
        matrix[place, place] = diagonal * (1 + share) + 1e-300
    raise ValueError("The kernel matrix is not finite. Check the bandwidth and the regularization.")


def inverse_root(matrix: Array) -> Array:
    """Return lower triangular R with RᵀR = matrix⁻¹. The matrix is overwritten."""
    return lower_inverse(cholesky(matrix))
