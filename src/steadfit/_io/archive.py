"""Model files: a zip archive of one JSON document and plain NumPy arrays. Nothing is pickled."""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from steadfit._io import schema
from steadfit._io.files import atomic_path
from steadfit._io.version1 import migrate
from steadfit._predictor import Predictor

_FORMAT = "steadfit model"
_DOCUMENT = "model.json"


def write(predictor: Predictor, path: str | os.PathLike[str]) -> None:
    arrays: list[NDArray[Any]] = []
    state = _encode(schema.to_record(predictor), arrays)
    document = json.dumps({"format": _FORMAT, "version": schema.VERSION, "state": state})
    with (
        atomic_path(path) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_DOCUMENT, document)
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read(path: str | os.PathLike[str]) -> Predictor:
    with open(path, "rb") as file, damage_reported(path), zipfile.ZipFile(file) as archive:
        document = json.loads(archive.read(_DOCUMENT))
        if document["format"] != _FORMAT:
            raise ValueError("another format")
        if document["version"] <= schema.VERSION:
            state = _decode(document["state"], archive)
            return schema.from_record(migrate(state) if document["version"] == 1 else state)
    raise ValueError(
        f"{os.fspath(path)} has format version {document['version']}, which is newer than this "
        f"steadfit reads (up to {schema.VERSION}). Upgrade steadfit."
    )


@contextmanager
def damage_reported(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # the zip, JSON and NumPy parsers raise errors of many kinds
        raise ValueError(
            f"{os.fspath(path)} is not a steadfit model file, or is damaged or cut short. "
            "Copy it again, or fit and save the model again."
        ) from error


def _encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """Return JSON in which each object says what it is, such as a "dict" or an "array"."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        items = [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, timedelta):
        return {"seconds": value.total_seconds()}
    if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
        return {"items": _encode([*value.items()], arrays)}
    if isinstance(value, dict):
        return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
    if not hasattr(value, "__array__"):
        raise schema.unstorable(value)
    arrays.append(np.asarray(value))
    return {"array": f"{len(arrays) - 1}.npy"}


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    if "tuple" in value:
        return tuple(_decode(value["tuple"], archive))
    if "seconds" in value:
        return timedelta(seconds=value["seconds"])
    if "items" in value:
        return dict(_decode(value["items"], archive))
    if "array" in value:
        with archive.open(value["array"]) as member:
            return _read_array(member)
    tags = {key: tag for key, tag in value.items() if key != "dict"}  # version 1 has a "class"
    return tags | {key: _decode(item, archive) for key, item in value["dict"].items()}


def _read_array(member: IO[bytes]) -> NDArray[Any]:
    """Read a .npy file. NumPy's reader would allocate whatever a damaged header asks for."""
    np.lib.format.read_magic(member)
    try:
        shape, by_columns, dtype = np.lib.format.read_array_header_1_0(member)
    except MemoryError as error:  # how Python's parser refuses deep nesting
        raise ValueError("a malformed header") from error
    values = np.frombuffer(member.read(), dtype).copy()
    return values.reshape(shape, order="F" if by_columns else "C")
