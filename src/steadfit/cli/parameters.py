"""The estimator's parameters, from the text of flags and back to their names."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from steadfit import RobustKernelRegressor, losses
from steadfit.cli.errors import InputError
from steadfit.cli.tables import Table, Weighting
from steadfit.cli.tables.names import find_columns, listed
from steadfit.cli.tables.text import quoted

Periods = dict[str, list[float | str]] | Literal["auto"] | None


def estimator(
    loss: str | None, quantile: float | None, **parameters: str | int
) -> RobustKernelRegressor:
    if loss and quantile is not None:
        raise InputError("--quantile is a loss of its own; give it or --loss, not both.")
    chosen = (loss or "cauchy").lower() if quantile is None else losses.Quantile(quantile)
    values: dict[str, Any] = {
        name: _value(given) if isinstance(given, str) else given
        for name, given in parameters.items()
    }
    return RobustKernelRegressor(chosen, **values)


def weighting(weights: str | None, errors: str | None) -> Weighting | None:
    if weights is not None and errors is not None:
        raise InputError("--errors gives weights of 1/error²; give it or --weights, not both.")
    if errors is not None:
        return Weighting(errors, "error")
    return None if weights is None else Weighting(weights, "weight")


def periods(flags: Sequence[str]) -> Periods:
    """From each `--periods`. The estimator says which periods a column can have."""
    words = {flag.strip().lower() for flag in flags}
    if words <= {"auto"}:
        return "auto"
    if words == {"none"}:
        return None
    given: dict[str, list[float | str]] = {}
    for flag in flags:
        name, _, lengths = flag.rpartition("=")
        texts = [text.strip() for text in lengths.split(",")]
        if not name.strip() or not all(texts):
            raise InputError(
                f"--periods takes COLUMN=P[,P...], as in time=1d,7d, or none alone; "
                f"not {quoted(flag)}."
            )
        given.setdefault(name.strip(), []).extend(map(_period, texts))
    return given


def by_feature(given: Periods, table: Table) -> Periods:
    """Periods under the features' own names. Any part of a time stands for the whole."""
    if not isinstance(given, dict):
        return given
    feature = {name: each.name for each in table.schema.features for name in each.columns}
    names = find_columns([*given], table.source.dtypes.names(), table.name)
    named: dict[str, list[float | str]] = {}
    for name, lengths in zip(names, given.values(), strict=True):
        if name not in feature:
            raise InputError(
                f"--periods names {quoted(name)}, which is not a feature. "
                f"The features are {listed(table.features)}."
            )
        named.setdefault(feature[name], []).extend(lengths)
    return named


def with_flags(message: str) -> str:
    """A message of the estimator's, with the parameter that it refuses called by its flag."""
    name = re.match(r"(?:Each of the )?(\w+) (must be|names|needs) ", message)
    if name and name[1] in RobustKernelRegressor().get_params():
        return f"--{name[1].replace('_', '-')}{message[name.end(1) :]}"
    return message


def _period(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text


def _value(text: str) -> Any:
    """A number, several, None or a word. The estimator says which of them a parameter takes."""
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        numbers = tuple(float(part) for part in text.split(","))
        return numbers if len(numbers) > 1 else numbers[0]
    return None if text.lower() == "none" else text.lower()
