"""Tidying, comparing and quoting the text of cells and names."""

from collections.abc import Callable, Sequence

import polars as pl

_MISSING = (
    *("", "-", "--", "---", "–", "—", ".", "..", "...", "?", "\\n"),
    *("na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "(null)", "missing", "(blank)"),
    *("#n/a", "#na", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"),
)
# Among categories these are real answers, as in a house with no garage. Small mm is a unit.
_MISSING_FIGURE = r"^\s*(?:(?i:none)|MM)\s*$"


def tidy(text: pl.Series) -> pl.Series:
    """Drop what a reader cannot see: stray spaces, control codes, variant forms of a letter."""
    return (
        text.str.normalize("NFC")
        .str.replace_all(r"\x1b\[[\d;]*m|[\p{Cc}\u200b\ufeff&&\S]", "")
        .str.replace_all(r"\s+", " ")
        .str.strip_chars()
    )


def fold(text: pl.Series) -> pl.Series:
    """The key under which spellings count as the same."""
    # The apostrophe is the one that keeps a spreadsheet from running text as a formula.
    return tidy(text).str.normalize("NFKC").str.to_lowercase().str.replace(r"^' ?([-+=@])", "$1")


def strings(values: Sequence[str | None]) -> pl.Series:
    return pl.Series(values, dtype=pl.String)


def by_spelling(text: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply a slow conversion once to each distinct spelling."""
    spellings = text.drop_nulls().unique()
    converted = convert(spellings)
    if spellings.is_empty():
        return converted.clear(len(text))
    return text.replace_strict(spellings, converted, default=None, return_dtype=converted.dtype)


def fill_gaps(
    values: pl.Series, text: pl.Series, convert: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    """Give the cells that a quick conversion left null to a thorough one."""
    if values.null_count() == text.null_count():
        return values
    gaps = (values.is_null() & text.is_not_null()).arg_true()
    return values.scatter(gaps, convert(text.gather(gaps)))


def is_missing(text: pl.Series, extra: Sequence[str] = (), *, category: bool = False) -> pl.Series:
    spellings = [*_MISSING, *(fold(strings(extra)) if extra else ())]

    def check(each: pl.Series) -> pl.Series:
        return fold(each).is_in(spellings) | (each.str.contains(_MISSING_FIGURE) & (not category))

    return by_spelling(text, check).fill_null(True)


def quoted(value: object) -> str:
    """A cell or name as it appears in a message: short, with control codes spelt out."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:59] + "…")


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
