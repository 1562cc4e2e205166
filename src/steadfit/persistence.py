"""Model files: a zip archive of one JSON document and plain NumPy arrays. Nothing is pickled.

The document mirrors the dataclasses in `_KINDS`, so their fields are the format. To change one,
raise `FORMAT_VERSION` and rewrite older documents in `_read`.
"""

import json
import os
import zipfile
from dataclasses import fields
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from steadfit import losses
from steadfit.assessment.held_out import Doubt
from steadfit.assessment.scatter import Scatter
from steadfit.assessment.uncertainty import Uncertainty
from steadfit.curve import Curve
from steadfit.estimator import RobustKernelRegressor
from steadfit.features.columns import Column
from steadfit.features.mapping import Expansion, FeatureMap
from steadfit.files import atomic_path
from steadfit.kernels import Kernel, Term
from steadfit.model import Model
from steadfit.noise import Law, Profile
from steadfit.output import Output
from steadfit.spec import Spec, Weighting
from steadfit.target import TargetMap

FORMAT_VERSION = 1
_FORMAT = "steadfit model"
_DOCUMENT = "model.json"
_KINDS: tuple[Any, ...] = (
    *(Column, Curve, Doubt, Expansion, FeatureMap, Kernel, Law, Model, Output, Profile),
    *(Scatter, Spec, TargetMap, Term, Uncertainty, Weighting),
    *(losses.Quantile, *losses.LOSSES.values()),
)
_CLASSES = {kind.__name__: kind for kind in _KINDS}


def save(model: RobustKernelRegressor, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, which appears whole or not at all.

    A `metadata_` attribute of plain JSON values, if you have set one, is stored too.
    """
    if not isinstance(model, RobustKernelRegressor):
        raise TypeError(
            f"save(model, path) takes a RobustKernelRegressor, not {type(model).__name__}."
        )
    check_is_fitted(model)
    parameters = model.get_params(deep=False)
    if isinstance(parameters["random_state"], np.random.RandomState):
        parameters["random_state"] = None
    names = getattr(model, "feature_names_in_", None)
    state = {
        "parameters": parameters,
        "outputs": [output.stored(model.columns_) for output in model._outputs],
        "columns": model.columns_,
        "targets": model.target_names_,
        "flat": model._flat,
        "feature_names": None if names is None else list(names),
        "metadata": getattr(model, "metadata_", None),
    }
    arrays: dict[int, tuple[str, Any]] = {}
    document = {"format": _FORMAT, "version": FORMAT_VERSION, "state": _encode(state, arrays)}
    with (
        atomic_path(path) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_DOCUMENT, json.dumps(document))
        for name, array in arrays.values():
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> RobustKernelRegressor:
    """Read a model that `save` wrote. No code in the file is run."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                document = json.loads(archive.read(_DOCUMENT))
                if document["format"] != _FORMAT:
                    raise ValueError("another format")
                if document["version"] <= FORMAT_VERSION:
                    return _read(document, archive)
        except MemoryError:
            raise
        except Exception as error:  # the zip, JSON and NumPy parsers raise errors of many kinds
            raise ValueError(
                f"{os.fspath(path)} is not a steadfit model file, or is damaged or cut short. "
                "Copy it again, or fit and save the model again."
            ) from error
    raise ValueError(
        f"{os.fspath(path)} has format version {document['version']}, which is newer than this "
        f"steadfit reads (up to {FORMAT_VERSION}). Upgrade steadfit."
    )


def _read(document: dict[str, Any], archive: zipfile.ZipFile) -> RobustKernelRegressor:
    state = _decode(document["state"], archive)
    model = RobustKernelRegressor(**state["parameters"])
    model._adopt(state["outputs"], state["columns"], state["targets"], state["flat"])
    model.__dict__["n_features_in_"] = len(state["columns"])
    if state["feature_names"] is not None:
        model.__dict__["feature_names_in_"] = np.array(state["feature_names"], dtype=object)
    if state["metadata"] is not None:
        model.__dict__["metadata_"] = state["metadata"]
    return model


def _encode(value: Any, arrays: dict[int, tuple[str, Any]]) -> Any:
    """Return JSON for a value. Its arrays go to `arrays`, once each however often they are used."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
    if hasattr(value, "__array__"):
        return {"array": arrays.setdefault(id(value), (f"{len(arrays)}.npy", np.asarray(value)))[0]}
    if _CLASSES.get(type(value).__name__) is not type(value):
        raise TypeError(
            f"A model file cannot hold a {type(value).__name__}; use pickle for this model."
        )
    held = {field.name: getattr(value, field.name) for field in fields(value)}
    return {"class": type(value).__name__, **_encode(held, arrays)}


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    if "tuple" in value:
        return tuple(_decode(value["tuple"], archive))
    if "array" in value:
        with archive.open(value["array"]) as member:
            return _read_array(member)
    held = {key: _decode(item, archive) for key, item in value["dict"].items()}
    return _CLASSES[value["class"]](**held) if "class" in value else held


def _read_array(member: IO[bytes]) -> NDArray[Any]:
    """Read a .npy file. NumPy's reader would allocate whatever a damaged header asks for."""
    np.lib.format.read_magic(member)
    try:
        shape, by_columns, dtype = np.lib.format.read_array_header_1_0(member)
    except MemoryError as error:  # how Python's parser refuses deep nesting
        raise ValueError("a malformed header") from error
    values = np.frombuffer(member.read(), dtype).copy()
    return values.reshape(shape, order="F" if by_columns else "C")
