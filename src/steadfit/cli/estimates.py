"""The columns of results that `fit` and `predict` write."""

from typing import Any

import polars as pl

from steadfit import RobustKernelRegressor


def estimates(
    model: RobustKernelRegressor, features: pl.DataFrame, coverage: float, word: str
) -> dict[str, Any]:
    """For each target, the columns `<target>_<word>`, `<target>_lower` and `<target>_upper`."""
    shape = features.height, len(model.target_names_)
    curves = model.predict(features).reshape(shape)
    bands = model.predict_interval(features, coverage).reshape(*shape, 2)
    columns = {}
    for output, target in enumerate(model.target_names_):
        columns[f"{target}_{word}"] = curves[:, output]
        columns[f"{target}_lower"], columns[f"{target}_upper"] = bands[:, output].T
    return columns
