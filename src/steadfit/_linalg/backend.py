"""The little that differs between NumPy arrays and tensors on a device."""

from typing import Any, TypeAlias

import array_api_compat as compat
import numpy as np
from numpy.typing import NDArray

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
    if not is_tensor(array):
        return np.asarray(array)
    host = array.detach().cpu()
    # NumPy has no bfloat16; single precision holds each of its values.
    return (host.float() if host.is_floating_point() and host.itemsize < 4 else host).numpy()


def quickest(array: Array) -> Array:
    """Return a tensor on the CPU as a NumPy array, whose kernel loops are twice as fast."""
    if is_tensor(array) and not on_accelerator(array):
        return to_numpy(like(array, array, "float64"))
    return array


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
