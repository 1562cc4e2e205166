"""Numbers and users' text, fit to be printed."""

import re

# Control codes, which start escape sequences, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """Spell out whatever a terminal would obey, except the characters to `keep`."""
    return _UNPRINTABLE.sub(lambda at: at[0] if at[0] in keep else ascii(at[0])[1:-1], text)


def number(value: float, digits: int = 4) -> str:
    """A number as people read it: rounded, grouped, and with an exponent only if extreme."""
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"
