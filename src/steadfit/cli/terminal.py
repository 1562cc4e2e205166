"""Printing text that may hold anything."""

from collections.abc import Iterable
from typing import TextIO

from steadfit._text import printable


def show(lines: Iterable[str], stream: TextIO) -> None:
    text = "".join(printable(line) + "\n" for line in lines)
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()
