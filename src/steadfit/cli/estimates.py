"""The columns of results that `fit` and `predict` write."""

from collections.abc import Sequence
from typing import Any, Protocol

import polars as pl

from steadfit.cli.errors import InputError


class Model(Protocol):
    """A fitted estimator, or the predictor in a model file."""

    def predict(self, X: pl.DataFrame, /) -> Any: ...

    def predict_interval(
        self, X: pl.DataFrame, coverage: float, kind: str, weights: Any, /
    ) -> Any: ...


def check_coverage(coverage: float) -> None:
    if not 0 < coverage < 1:
        raise InputError(f"--coverage must lie between 0 and 1, such as 0.9, not {coverage:g}.")


def estimates(
    model: Model,
    targets: Sequence[str],
    features: pl.DataFrame,
    weights: Any,
    coverage: float,
    word: str,
) -> dict[str, Any]:
    """For each target, the columns `<target>_<word>`, `<target>_lower` and `<target>_upper`."""
    shape = features.height, len(targets)
    curves = model.predict(features).reshape(shape)
    bands = model.predict_interval(features, coverage, "observation", weights).reshape(*shape, 2)
    columns = {}
    for output, target in enumerate(targets):
        columns[f"{target}_{word}"] = curves[:, output]
        columns[f"{target}_lower"], columns[f"{target}_upper"] = bands[:, output].T
    return columns
