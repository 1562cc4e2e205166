"""Cholesky factors and their inverses, in the lower triangle of a matrix.

SciPy's Python wrappers of LAPACK hold the GIL, so that threads would take turns. The same routines
are called here through `scipy.linalg.cython_lapack`, which lets them run side by side.
"""

import ctypes
from collections.abc import Callable

import numpy as np
from scipy.linalg import cython_lapack

from steadfit.linalg.backend import Array, Floats, is_tensor, namespace

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _in_place(name: str, *flags: bytes) -> Callable[[Floats], bool]:
    """Return a routine of (*flags, n, matrix, n, info), which tells whether it succeeded."""
    capsule = cython_lapack.__pyx_capi__[name]
    signature = _capsule_name(capsule)
    integer = ctypes.c_int64 if b"int64" in signature else ctypes.c_int
    number = ctypes.POINTER(integer)
    square = np.ctypeslib.ndpointer(np.float64, 2, flags=("C_CONTIGUOUS", "WRITEABLE"))
    prototype = ctypes.CFUNCTYPE(
        None, *[ctypes.c_char_p] * len(flags), number, square, number, number
    )
    routine = prototype(_capsule_pointer(capsule, signature))

    def call(matrix: Floats) -> bool:
        count, width = matrix.shape
        assert count == width
        info = integer()
        routine(*flags, integer(count), matrix, integer(max(count, 1)), info)
        return not info.value

    return call


# LAPACK reads by columns, so its upper triangle is the lower one here.
factorise = _in_place("dpotrf", b"U")
invert_factorised = _in_place("dpotri", b"U")
_invert_triangle = _in_place("dtrtri", b"U", b"N")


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
