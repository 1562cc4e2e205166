"""Printing text that may hold anything."""

import re
from collections.abc import Iterable
from typing import TextIO

# Control codes, which start escape sequences, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """Spell out whatever a terminal would obey, except the characters to `keep`."""
    return _UNPRINTABLE.sub(lambda at: at[0] if at[0] in keep else ascii(at[0])[1:-1], text)


def show(lines: Iterable[str], stream: TextIO) -> None:
    text = "".join(printable(line) + "\n" for line in lines)
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()
