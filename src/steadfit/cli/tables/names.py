"""Giving columns names, and finding them by name."""

import difflib
import re
from collections.abc import Iterable, Sequence

from steadfit.cli.errors import InputError
from steadfit.cli.tables.text import fold, quoted, strings, tidy

_NAMES_LISTED = 12


def unused_name(name: str, taken: Iterable[str]) -> str:
    names = set(taken)
    candidate, copy = name, 1
    while candidate in names:
        copy += 1
        candidate = f"{name}_{copy}"
    return candidate


def column_names(header: Sequence[str]) -> list[str]:
    """Distinct, tidy names for the cells of a header."""
    names: list[str] = []
    for position, name in enumerate(tidy(strings(header)), start=1):
        names.append(unused_name(name or f"unnamed_{position}", names))
    return names


def name_keys(names: Sequence[str]) -> list[str]:
    """What names are matched by. A header is often written as a comment, after a #."""
    return fold(strings(names)).str.replace(r"^#+ ?(.)", "$1").to_list()


def name_words(name: str) -> list[str]:
    """The words and numbers of a name such as saleDate or sale_date, in lower case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return re.findall(r"[^\W\d_]+|\d+|#", spaced)


def find_columns(wanted: Sequence[str], names: Sequence[str], file: str) -> list[str]:
    """The file's own name for each wanted one. Case and spaces matter only between namesakes."""
    namesakes: dict[str, list[str]] = {}
    for key, name in zip(name_keys(names), names, strict=True):
        namesakes.setdefault(key, []).append(name)

    found = []
    for key, name in zip(name_keys(wanted), wanted, strict=True):
        matches = [name] if name in namesakes.get(key, ()) else namesakes.get(key, [])
        if len(matches) > 1:
            raise InputError(f"In {file}, {quoted(name)} could be any of {listed(matches)}.")
        if not matches:
            nearest = difflib.get_close_matches(key, namesakes, n=1)
            hint = f" Did you mean {quoted(namesakes[nearest[0]][0])}?" if nearest else ""
            raise InputError(
                f"{file} has no column {quoted(name)}.{hint} Its columns are {listed(names)}."
            )
        found.append(matches[0])
    return found


def listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(map(quoted, names[:_NAMES_LISTED])) + (f" and {more:,} more" * (more > 0))
