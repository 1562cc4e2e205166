"""The summary of a run: plain data, printed as JSON or as text."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, TextIO

from rich.cells import cell_len

from steadfit._model.calendar import duration
from steadfit._text import number, printable
from steadfit.cli.tables import Table
from steadfit.cli.tables.options import STANDARD_STREAM
from steadfit.cli.tables.text import counted
from steadfit.cli.terminal import show

Facts = dict[str, Any]

_SCALE_SYMBOLS = {"huber": "δ", "tukey": "c"}
_ROUGH_DIGITS = 2  # of a horizon or a step, which are not chosen to be round


def of_table(
    table: Table, written: Mapping[str, str | None], seconds: Mapping[str, float]
) -> Facts:
    return {
        "file": table.name,
        "rows": table.n_rows,
        "notes": list(table.notes),
        "columns": [asdict(column) for column in table.columns],
        "written": {
            what: path for what, path in written.items() if path and path != STANDARD_STREAM
        },
        "seconds": {**seconds, "total": sum(seconds.values())},
    }


def print_summary(facts: Facts, as_json: bool, stream: TextIO) -> None:
    lines = json.dumps(_finite(facts), indent=2).split("\n") if as_json else _lines(facts)
    show(lines, stream)


def number_beside(value: float, width: float) -> str:
    """A number with the digits that tell apart the ends of a range of this width."""
    finer = math.log10(abs(value) / width) if 0 < width < abs(value) < math.inf else 0
    return number(value, 3 + min(math.ceil(finer), 9))


def _finite(value: Any) -> Any:
    """JSON has no infinity or NaN, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _lines(facts: Facts) -> Iterator[str]:
    yield " ".join([f"Read {counted(facts['rows'], 'row')} of {facts['file']}.", *facts["notes"]])
    yield from _aligned([(c["name"], c["role"], c["description"]) for c in facts["columns"]])
    for target in facts.get("targets", ()):
        yield ""
        yield from _target_lines(target, facts["columns"])
        yield from _aligned(settings(target, facts["columns"]))
    yield ""
    yield from (f"Warning: {warning}" for warning in facts.get("warnings", ()))
    if ahead := facts.get("ahead"):
        yield (
            f"Added {counted(ahead['rows'], 'future row')} at a step of {ahead['step']}, "
            f"from {ahead['first']} to {ahead['last']}"
        )
    yield from (f"Wrote the {what} to {path}" for what, path in facts["written"].items())
    *stages, (_, total) = facts["seconds"].items()
    yield f"Took {total:.1f} s: " + ", ".join(f"{name} {spent:.1f}" for name, spent in stages)


def _target_lines(target: Facts, columns: Sequence[Facts]) -> Iterator[str]:
    fitted = target["rows_fitted"]
    empty = f", left out {target['rows_empty']:,} without a value" * bool(target["rows_empty"])
    unweighted = target["rows_zero_weight"]
    empty += f", left out {unweighted:,} of weight 0" * bool(unweighted)
    yield (
        f"{target['name']}: fitted {counted(fitted, 'row')}{empty}; "
        f"{target['outliers']:,} suspect ({target['outliers'] / (fitted + unweighted):.1%})"
    )
    yield from (f"  {sentence}" for sentence in [*timing(target, columns), *recorded(target)])
    measures = {"median_error": "median error", "unflagged_rmse": "RMSE without suspect rows"}
    lines = []
    for task, errors in tested(target, columns).items():
        title = f"Error of {task}, over {counted(errors['rows'], 'row')}"
        lines.append((title, "this fit", "median baseline"))
        lines += [
            (f"  {label}", number(errors[key]), number(errors[f"baseline_{key}"]))
            for key, label in measures.items()
        ]
    yield from _aligned(lines)


def tested(target: Facts, columns: Sequence[Facts]) -> dict[str, Facts]:
    """One target's held-out errors, under what they are the errors of. The hardest comes first."""
    series, forecast = target["series"], target["forecast"]
    if not series:
        return {"predicting a row left out of the fit": target["held_out"]}
    found = {}
    if forecast:
        horizon = _length(forecast["horizon"], series["time"], columns, _ROUGH_DIGITS)
        found[f"forecasting up to {horizon} ahead"] = forecast
    return found | {"filling a hole of one row": target["held_out"]}


def timing(target: Facts, columns: Sequence[Facts]) -> list[str]:
    """Sentences on the series that one target is, and on its periods."""
    sentences, periods = [], target["periods"]
    if series := target["series"]:
        sensors = f" for each {' and '.join(series['sensors'])}" * bool(series["sensors"])
        step = _length(series["step"], series["time"], columns, _ROUGH_DIGITS)
        sentences.append(f"A series along {series['time']}{sensors}, at a usual step of {step}.")
        periods = {series["time"]: []} | periods
    for name, lengths in periods.items():
        listed = ", ".join(_length(each, name, columns) for each in lengths)
        sentences.append(f"Periods of {name}: {listed or 'none'}.")
    if series and not target["forecast"]:
        sentences.append("Forecasts could not be tested; expect more error than in filling a hole.")
    return sentences


def _length(value: float, name: str, columns: Sequence[Facts], digits: int = 4) -> str:
    """A distance along a column."""
    is_date = any(column["name"] == name and column["kind"] == "date" for column in columns)
    return duration(value, digits) if is_date else number(value)


def recorded(target: Facts) -> list[str]:
    """Sentences on the values that one target's fit did not take as they stand."""
    censored = [
        f"{counted(count, 'value')} {side} a limit"
        for side in ("below", "above")
        if (count := target[f"rows_{side}_limit"])
    ]
    placeholders = [
        f"{each['value']:.10g} in {each['column']} ({counted(each['rows'], 'row')})"
        for each in target["placeholders"]
    ]
    lists = {"Censored": censored, "Placeholders, taken as missing": placeholders}
    return [f"{title}: {'; '.join(items)}." for title, items in lists.items() if items]


def settings(target: Facts, columns: Sequence[Facts]) -> list[tuple[str, str]]:
    """What the fit of one target learned or was given, as labels and text."""
    kinds = {column["name"]: column["kind"] for column in columns}
    loss, scale, (low, high) = target["loss"], target["loss_scale"], target["clip"]
    series = target["series"]
    # The temporal terms, which have no bandwidth, see to these.
    temporal = [series["time"], *series["sensors"]] if series else []
    symbol = _SCALE_SYMBOLS.get(loss, "σ")
    widths = [
        f"{name} {number(width / 86_400)} days"
        if kinds[name] == "date"
        else f"{name} {number(width)}"
        for name, width in (target["bandwidth"] or {}).items()
        if name not in temporal
    ]
    clip = f"M = {number(high / 2 - low / 2)}, from {number(low)} to {number(high)}"
    centres = f", {counted(target['n_centers'], 'centre')}" * bool(target["n_centers"])
    found = [
        ("Loss", loss if scale is None else f"{loss}, {symbol} = {number(scale)}"),
        ("Bandwidths", "; ".join(widths) or ("" if series else "none")),
        ("Penalty", f"λ = {number(target['regularization'])}"),
        ("Clip", "none" if math.isinf(low) and math.isinf(high) else clip),
        ("Solver", target["solver"] + centres),
    ]
    return [(label, text) for label, text in found if text]


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (w - cell_len(cell)) for cell, w in zip(row, widths, strict=True))
        yield ("  " + "  ".join(padded)).rstrip()
