"""Numbers as people write them: grouped, in a currency, with either decimal mark."""

import polars as pl

from steadfit.cli.tables.text import by_spelling, fill_gaps, fold

_CURRENCY = r"(?:[a-z]{0,2}\p{Sc}|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|[sdn][eko]k|pln|kr\.?|zł|kč)"
_OTHER_MARK = {".": ",", ",": "."}


def _pattern(decimal: str) -> str:
    """A folded number with this decimal mark. The one group captures its digits."""
    gap = f"[{_OTHER_MARK[decimal]} '’]"
    # Inner groups of two are the Indian style: 12,34,567.
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:{gap}[0-9]{{3}})*|(?:,[0-9]{{2}})+){gap}[0-9]{{3}})"
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[-+−]?[0-9]+)?"
    before = rf"(?:[-+−–(] ?)?(?:{_CURRENCY} ?(?:[-+−–(] ?)?)?"
    return rf"^{before}({digits})\)? ?(?:{_CURRENCY}|%)?[-)]?$"


_PATTERNS = {decimal: _pattern(decimal) for decimal in _OTHER_MARK}


def parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Read each cell the only way it can be read; `decimal` decides those with two readings."""
    plain = text
    if decimal == ",":
        plain = text.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    values = plain.cast(pl.Float64, strict=False)
    return finite(
        fill_gaps(values, text, lambda rest: by_spelling(rest, lambda x: _parse(x, decimal)))
    )


def finite(values: pl.Series) -> pl.Series:
    return values.set(~values.is_finite(), None)


def decimal_readings(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Which cells are numbers with a decimal point, and which with a decimal comma."""
    marked = text.str.contains("[.,]").fill_null(False)
    if not marked.any():
        return marked, marked
    folded = fold(text.set(~marked, None))
    point, comma = (folded.str.contains(_PATTERNS[mark]).fill_null(False) for mark in ".,")
    return point, comma


def marks_look_like_grouping(text: pl.Series, mark: str) -> bool:
    """Whether the cells are unlikely to be decimals, because 137,300 stands beside a bare 950.

    A format that pads 137,3 with zeros would have padded 950 as well.
    """
    padded = text.str.contains(rf"[{mark}][0-9]{{2}}0(?:[^0-9]|$)")
    return padded.any() and text.str.contains(r"^[^0-9.,]*[1-9][0-9]{0,2}[^0-9.,]*$").any()


def _parse(text: pl.Series, decimal: str) -> pl.Series:
    cell = pl.first()
    size = pl.coalesce(
        cell.str.extract(_PATTERNS[mark])
        .str.replace_many([_OTHER_MARK[mark], " ", "'", "’", mark, "−"], ["", "", "", "", ".", "-"])
        .cast(pl.Float64, strict=False)
        for mark in (decimal, _OTHER_MARK[decimal])
    )
    size = pl.when(cell.str.ends_with("%")).then(size / 100).otherwise(size)
    negative = cell.str.contains(r"^[^0-9]*[-−–(]|-$")
    return fold(text).to_frame().select(pl.when(negative).then(-size).otherwise(size)).to_series()
