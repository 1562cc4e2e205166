"""Unpacking compressed files, which are known by how they start."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from typing import cast

from steadfit._linalg import memory
from steadfit.cli.errors import InputError

# Reading text takes several times its size in memory.
_MEMORY_SHARE = 0.25
_CHUNK_BYTES = 2**24
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
# What zipfile raises for a password, or for a method that it lacks.
_UNSUPPORTED = RuntimeError


def unpack(name: str, content: bytes) -> bytes:
    """What a gzip, bzip2 or xz file, or a zip of one file, holds. Anything else is unchanged."""
    try:
        if (packed := _open(content)) is None:
            return content
        limit = _MEMORY_SHARE * memory.available()
        unpacked = io.BytesIO()
        with packed:
            while chunk := packed.read(_CHUNK_BYTES):
                if unpacked.tell() + len(chunk) > limit:
                    raise InputError(
                        f"{name} unpacks to more than {limit / 1e6:,.0f} MB, too much for the "
                        "memory that is free. Convert it to Parquet, which is read in batches."
                    )
                unpacked.write(chunk)
    except (*_DAMAGE, _UNSUPPORTED) as error:
        raise InputError(
            f"Cannot unpack {name}; it may be damaged, cut short or locked: {error}"
        ) from None
    return unpacked.getvalue()


def _open(content: bytes) -> io.BufferedIOBase | None:
    file = io.BytesIO(content)
    if content.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    if re.match(rb"BZh[1-9]1AY&SY", content):
        return bz2.BZ2File(file)
    if content.startswith(b"\xfd7zXZ\x00"):
        return lzma.LZMAFile(file)
    if content.startswith(b"PK\x03\x04") and zipfile.is_zipfile(file):
        archive = zipfile.ZipFile(file)
        # macOS adds a hidden twin of each file. A workbook is a zip of several.
        members = [each for each in archive.namelist() if not re.search(r"/$|^__MACOSX/", each)]
        if len(members) == 1:
            return cast(io.BufferedIOBase, archive.open(members[0]))
    return None
