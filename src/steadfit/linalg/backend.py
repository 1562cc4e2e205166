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
    """Return the inverse of a lower triangular matrix."""
    if not len(lower):
        return lower
    if is_tensor(lower):
        return namespace(lower).linalg.inv(lower)
    return lapack.dtrtri(lower.T, lower=0)[0].T


def inverse_root(matrix: Array) -> Array:
    """Return lower triangular R with RᵀR = matrix⁻¹, for a positive semi-definite matrix.

    Where rounding hides its definiteness, the diagonal is raised by the least share that helps.
    """
    host = not is_tensor(matrix)
    for share in (0.0, *np.logspace(-14, -2, 7)):
        raised = matrix
        if share:
            xp = namespace(matrix)
            raised = matrix + xp.diag(share * xp.linalg.diagonal(matrix) + 1e-300)
        if host:
            upper, failed = lapack.dpotrf(raised.T, lower=0)
            lower = upper.T
        else:
            lower, failed = namespace(matrix).linalg.cholesky_ex(raised)
        if not failed:
            return lower_inverse(lower)
    raise ValueError("The kernel matrix is not finite. Check the bandwidth and the regularization.")
