"""Which columns tell apart the series of a long table, judged by its times alone.

The rows are in the order of their column "time", and have no empty cell.
"""

from collections.abc import Sequence

import polars as pl

from steadfit.cli.steps import Step, regularity, usual_step

# A column names series if the table has this many more readings with it than without.
_PARALLEL_SHARE = 0.05


def sensor_columns(rows: pl.DataFrame, names: Sequence[str], fitted: Sequence[str]) -> list[str]:
    """Those of text or whole numbers that are needed. `fitted` are what a fit took for labels."""
    numbers = [name for name in names if rows[name].dtype.is_float() and name not in fitted]
    keys = [name for name in names if name not in numbers or (rows[name] % 1 == 0).all()]
    # The finest first, as it makes any coarser one look needless.
    for key in sorted(keys, key=lambda name: (name in fitted, -rows[name].n_unique())):
        others = [each for each in keys if each != key]
        if not _splits(rows, others, key, key in numbers):
            keys = others
    return keys


def varying(rows: pl.DataFrame, names: Sequence[str], keys: Sequence[str]) -> list[str]:
    """The columns that change along one series, as the weather does."""
    count = rows.n_unique(keys) if keys else 1
    return [name for name in names if name not in keys and rows.n_unique([*keys, name]) > count]


def series_step(rows: pl.DataFrame, keys: Sequence[str]) -> tuple[Step | None, float]:
    """The usual step within the series that these columns name, and its regularity."""
    time = pl.col("time")
    earlier = time.shift().over(keys) if keys else time.shift()
    pairs = rows.select(earlier.alias("earlier"), time).filter(pl.col("earlier") < time)
    if pairs.is_empty():
        return None, 0
    step = usual_step(*pairs)
    return step, regularity(step, *pairs)


def _splits(rows: pl.DataFrame, others: Sequence[str], key: str, may_measure: bool) -> bool:
    """Whether a column's values are read side by side, or in turns at a step of their own."""
    keys = [*others, key]
    (step, regular), (merged_step, merged_regular) = (
        series_step(rows, each) for each in (keys, others)
    )
    # Measurements differ between replicates too, so a number must prove itself by regular times.
    if may_measure and not regular:
        return False
    readings, merged = (rows.n_unique(["time", *each]) for each in (keys, others))
    in_turns = step not in (None, merged_step) and bool(regular or not merged_regular)
    return readings >= (1 + _PARALLEL_SHARE) * merged or in_turns
