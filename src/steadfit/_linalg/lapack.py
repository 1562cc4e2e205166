"""LAPACK routines that work in place on the lower triangle of a matrix.

SciPy's Python wrappers hold the GIL, so that threads would take turns. The same routines are called
here through `scipy.linalg.cython_lapack`, which lets them run side by side. A call with the wrong
types would corrupt memory, so the wrappers serve unless SciPy declares the expected signature.
"""

import ctypes
import re
from collections.abc import Callable

import numpy as np
from scipy.linalg import cython_lapack, lapack

from steadfit._linalg.backend import Floats

# LAPACK reads by columns, so its upper triangle is the lower one here.
_FLAGS = {"dpotrf": (b"U",), "dpotri": (b"U",), "dtrtri": (b"U", b"N")}
_WRAPPER_OPTIONS = {"dpotrf": {"clean": False}}  # or it would zero the other triangle
_INTEGERS = {"int": ctypes.c_int, "int64_t": ctypes.c_int64}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def in_place(name: str) -> Callable[[Floats], bool]:
    """Return a routine that overwrites a matrix, and tells whether it succeeded."""
    routine = _direct(name) or _wrapped(name)

    def call(matrix: Floats) -> bool:
        count, width = matrix.shape
        assert count == width
        assert matrix.dtype == np.float64
        assert matrix.flags.carray  # contiguous by rows, aligned and writeable
        return count == 0 or routine(matrix) == 0

    return call


def _wrapped(name: str) -> Callable[[Floats], int]:
    wrapper, options = getattr(lapack, name), _WRAPPER_OPTIONS.get(name, {})

    def call(matrix: Floats) -> int:
        matrix.T[...], info = wrapper(matrix.T, lower=False, **options)
        return info

    return call


def _direct(name: str) -> Callable[[Floats], int] | None:
    """Bind a routine of (*flags, n, matrix, n, info), if SciPy exports it as that."""
    flags = _FLAGS[name]
    try:
        capsule = cython_lapack.__pyx_capi__[name]
        signature = _capsule_name(capsule) or b""
    except (AttributeError, KeyError, ValueError):
        return None
    chars, integers = r"char \*, " * len(flags), "|".join(_INTEGERS)
    expected = rf"void \({chars}({integers}) \*, \w+cython_lapack_d \*, \1 \*, \1 \*\)"
    if not (match := re.fullmatch(expected, signature.decode())):
        return None
    integer = _INTEGERS[match[1]]
    number = ctypes.POINTER(integer)
    prototype = ctypes.CFUNCTYPE(
        None, *[ctypes.c_char_p] * len(flags), number, ctypes.c_void_p, number, number
    )
    routine = prototype(_capsule_pointer(capsule, signature))

    def call(matrix: Floats) -> int:
        size, info = integer(len(matrix)), integer()
        routine(*flags, size, matrix.ctypes.data, size, info)
        return info.value

    return call
