"""Categories under one spelling each, and the yes/no columns among them."""

from collections.abc import Sequence

import polars as pl

from steadfit.cli.errors import InputError
from steadfit.cli.tables.limits import MAX_CATEGORIES
from steadfit.cli.tables.source import Source
from steadfit.cli.tables.text import by_spelling, fold, is_missing, quoted, strings, tidy

_TRUTH_WORDS = {"true": True, "yes": True, "false": False, "no": False}
# On their own these are digits or grades; they are truths only where the fit found yes and no.
_TRUTH_SIGNS = dict.fromkeys(("1", "1.0", "t", "y"), True) | dict.fromkeys(
    ("0", "0.0", "f", "n"), False
)


def find_categories(
    source: Source, column: str, missing: Sequence[str], known: Sequence[str] = ()
) -> dict[str, str]:
    """Map each spelling in a column to its category: the known one, or the commonest spelling."""
    counts = pl.DataFrame(schema={"spelling": pl.String, "count": pl.Int64})
    for _, batch in source.batches(column):
        seen = batch.cast(pl.String).drop_nulls().rename("spelling").value_counts()
        counts = pl.concat([counts, seen], how="vertical_relaxed").group_by("spelling").sum()
        # Variant spellings get some room here; categories are counted exactly below.
        _check_count(source, column, counts.height // 3)

    # A model fitted in Python may know "a" and "A" apart, or know "NA".
    verbatim = set(known).intersection(counts["spelling"])
    counts = counts.filter(~is_missing(counts["spelling"], missing, category=True))
    counts = counts.with_columns(key=fold(counts["spelling"]), tidy=tidy(counts["spelling"]))
    commonest = (
        counts.group_by("key", "tidy")
        .agg(pl.col("count").sum())
        .sort("count", "tidy", descending=[True, False])
        .unique("key", keep="first")
    )
    _check_count(source, column, commonest.height)
    category = dict(commonest.select("key", "tidy").iter_rows())
    category.update(zip(fold(strings(known)), known, strict=True))
    found = {spelling: category[key] for spelling, key in counts["spelling", "key"].iter_rows()}
    return found | {each: each for each in verbatim}


def are_truths(categories: Sequence[str]) -> bool:
    return bool(categories) and all(each.lower() in _TRUTH_WORDS for each in categories)


def parse_truths(text: pl.Series) -> pl.Series:
    truths = _TRUTH_WORDS | _TRUTH_SIGNS
    return by_spelling(text, lambda each: fold(each).replace_strict(truths, default=None))


def _check_count(source: Source, column: str, count: int) -> None:
    if count > MAX_CATEGORIES:
        raise InputError(
            f"In {source.name}, column {quoted(column)} has more than {MAX_CATEGORIES:,} "
            "categories, which is the limit. Drop the column or group its values."
        )
