"""The little that differs between NumPy arrays and tensors on a device."""

from typing import Any, TypeAlias

import array_api_compat as compat
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

Array: TypeAlias = Any
"""A NumPy array or a tensor."""

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]


def is_tensor(value: object) -> bool:
    return compat.is_torch_array(value)


def namespace(array: Array) -> Any:
    """Return the array API functions for an array. NumPy's own are faster than its wrappers."""
    return np if isinstance(array, np.ndarray | np.generic) else compat.array_namespace(array)


def on_accelerator(array: Array) -> bool:
    return is_tensor(array) and array.device.type != "cpu"


def to_numpy(array: Array) -> NDArray[Any]:
    return array.detach().cpu().numpy() if is_tensor(array) else np.asarray(array)


def like(values: Array, model: Array, dtype: str | None = None) -> Array:
    """Return values on the device of `model`, in its precision unless another is named."""
    xp = namespace(model)
    precision = getattr(xp, dtype) if dtype else model.dtype
    if xp is np:
        return np.asarray(values, dtype=precision)
    # Tensors cannot share the memory of a read-only array.
    copy = True if isinstance(values, np.ndarray) else None
    return xp.asarray(values, dtype=precision, device=model.device, copy=copy)


def as_float(values: Any) -> Array:
    return values if is_tensor(values) else np.asarray(values, dtype=float)


def lower_inverse(lower: Array) -> Array:
    """Return the inverse of a matrix's lower triangle."""
    if not len(lower):
        return lower
    if is_tensor(lower):
        return namespace(lower).linalg.inv(lower.tril())
    return lapack.dtrtri(np.tril(lower).T, overwrite_c=True)[0].T


def cholesky(matrix: Array) -> Array:
    """Overwrite a positive semi-definite matrix so that its lower triangle is L, with LLᵀ = matrix.

    Where rounding hides its definiteness, the diagonal is raised by the least share that helps.
    """
    xp, place = namespace(matrix), np.arange(len(matrix))
    diagonal = matrix[place, place]
    for share in (1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2):
        if xp is np:
            upper, failed = lapack.dpotrf(matrix.T, clean=False, overwrite_a=True)
            lower = upper.T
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
