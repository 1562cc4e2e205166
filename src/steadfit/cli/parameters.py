"""The estimator's parameters, from the text of flags and back to their names."""

import re
from contextlib import suppress
from typing import Any

from steadfit import RobustKernelRegressor, losses
from steadfit.cli.errors import InputError
from steadfit.cli.tables import Weighting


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


def with_flags(message: str) -> str:
    """A message of the estimator's, with the parameter that it refuses called by its flag."""
    name = re.match(r"(\w+) must be ", message)
    if name and name[1] in RobustKernelRegressor().get_params():
        return f"--{name[1].replace('_', '-')}{message[name.end(1) :]}"
    return message


def _value(text: str) -> Any:
    """A number, several, None or a word. The estimator says which of them a parameter takes."""
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        numbers = tuple(float(part) for part in text.split(","))
        return numbers if len(numbers) > 1 else numbers[0]
    return None if text.lower() == "none" else text.lower()
