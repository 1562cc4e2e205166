"""One target's flagged rows, worst first, with what might be wrong in each."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadfit.cli.estimates import estimates
from steadfit.cli.fitting import FitResult

_MOST_LISTED = 500
_MOST_OTHER_COLUMNS = 8
_FEWEST_REPEATS = 3
_MOST_PLACEHOLDERS = 5  # ahead of the other suspects, which an outage would crowd out


@dataclass(frozen=True)
class Suspect:
    line: int
    written: str
    expected: float
    lower: float
    upper: float
    hint: str
    others: list[str]


@dataclass(frozen=True)
class Suspects:
    worst_first: NDArray[np.int64]
    other_columns: list[str]
    listed: list[Suspect]


def only_rows(frame: pl.DataFrame | pl.LazyFrame, rows: NDArray[np.int64]) -> pl.LazyFrame:
    """The rows at these positions, in the file's order."""
    return frame.lazy().filter(pl.row_index().cast(pl.Int64).is_in(pl.Series(rows).implode()))


def find_suspects(result: FitResult, output: int, coverage: float) -> Suspects:
    table, model, y = result.table, result.model, result.y[:, output]
    target, features = table.targets[output], table.select(table.features)
    flagged, others = np.flatnonzero(result.flagged[:, output]), _other_columns(result, output)
    if not len(flagged):
        return Suspects(flagged, others, [])
    diagnostics = model.diagnose(
        only_rows(features, flagged), result.targets_at(flagged), table.weights_at(flagged)
    )
    scores = diagnostics[f"{target}_score" if len(table.targets) > 1 else "score"].to_numpy()
    worst_first = flagged[np.argsort(-scores, kind="stable")]
    placeholders = result.noise(output).target_placeholders
    is_placeholder = np.isin(y[worst_first], placeholders)
    surplus = is_placeholder & (np.cumsum(is_placeholder) > _MOST_PLACEHOLDERS)
    chosen = worst_first[~surplus][:_MOST_LISTED]
    worst_first = worst_first[np.argsort(surplus, kind="stable")]

    rows = np.sort(chosen)
    cells = only_rows(table.own, rows).collect(engine="streaming")
    X = only_rows(features, rows).collect(engine="streaming")
    fitted = estimates(model, table.targets, X, table.weights_at(rows), coverage, "at")
    repeats = Counter(y[flagged].tolist())
    valid = set(np.intersect1d(y[rows], y[~result.flagged[:, output]]).tolist())
    listed = []
    censored = table.limits[output].sides(y[rows]) != 0
    for row in chosen:
        at, value = int(np.searchsorted(rows, row)), float(y[row])
        written = {k: "" if v is None else str(v) for k, v in cells.row(at, named=True).items()}
        expected, lower, upper = (
            float(fitted[f"{target}_{k}"][at]) for k in ("at", "lower", "upper")
        )
        if value in placeholders:
            hint = f"{repeats[value]:,} such rows: a placeholder"
        elif censored[at]:
            hint = (
                "should be above this limit" if value < expected else "should be below this limit"
            )
        else:
            hint = _hint(value, expected, lower, upper, 0 if value in valid else repeats[value])
        line, context = int(table.line_numbers(row)), [written[name] for name in others]
        listed.append(Suspect(line, written[target], expected, lower, upper, hint, context))
    return Suspects(worst_first, others, listed)


def _other_columns(result: FitResult, output: int) -> list[str]:
    """What helps to recognise a row: identifier, weight, time and sensor, then main features."""
    table, timeline = result.table, result.timelines[output]
    names = [column.name for column in table.columns if column.role == "identifier"][:2]
    names += [table.schema.weighting.name] if table.schema.weighting else []
    first = [timeline.column, *timeline.sensor_columns] if timeline else []
    ranked = dict.fromkeys([*first, *np.argsort(-result.model.feature_importances_)])
    names += [name for at in ranked for name in table.schema.features[at].columns]
    return names[:_MOST_OTHER_COLUMNS]


def _hint(value: float, expected: float, lower: float, upper: float, repeats: int) -> str:
    """`repeats` counts the flagged rows that hold a value which no valid row does."""
    ratio = value / expected if expected else 0
    power = round(math.log10(ratio)) if 1e-7 < ratio < 1e7 else 0
    # A wide band would hold some power of ten by chance.
    margin = upper - lower
    slipped = power and abs(value / 10**power - expected) <= margin < abs(expected) / 2
    if repeats >= _FEWEST_REPEATS:
        return f"{repeats:,} such rows: a placeholder?"
    side = "high" if value > expected else "low"
    if slipped:
        return f"{10 ** abs(power):,}× too {side}: a slipped digit?"
    return f"too {side}"
