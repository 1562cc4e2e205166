"""One interface to arrays and frames, and one to a single output of a model."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from steadfit._data.columns import kind_of, period_starts, read, seconds
from steadfit._data.containers import is_dask, table_of, values_of
from steadfit._data.training import Limits, Targets
from steadfit._linalg.backend import to_numpy
from steadfit._model.timeline import Timeline
from steadfit._predictor import Predictor
from steadfit.estimator import RobustKernelRegressor
from steadfit.plots._canvas import Floats

TREND, EFFECT, INTERACTIONS = "trend", "effect of ", "interactions"
"""How the names of the model's components start."""
OF_COLUMNS = EFFECT, INTERACTIONS


class Features:
    """X, from which rows can be taken as a list of series and put together again."""

    def __init__(self, model: RobustKernelRegressor, X: Any) -> None:
        self.is_array = not (nw.dependencies.is_into_dataframe(X) or isinstance(X, pl.LazyFrame))
        self.table: Any = _array(X) if self.is_array else X
        self.model = model

    def __len__(self) -> int:
        if isinstance(self.table, pl.LazyFrame):
            return self.table.select(pl.len()).collect().item()
        return len(self.table)

    def take(self, rows: Any) -> list[Any]:
        """Return the columns at these positions, which must rise."""
        if self.is_array:
            return [
                nw.new_series(f"x{index}", column, backend="polars")
                for index, column in enumerate(self.table[rows].T)
            ]
        if isinstance(self.table, pl.LazyFrame):
            wanted = pl.row_index().cast(pl.Int64).is_in(pl.Series(rows).implode())
            frame = nw.from_native(self.table.filter(wanted).collect(engine="streaming"))
        else:
            frame = nw.from_native(self.table, eager_only=True)[rows]
        return [
            series if column.kind == "category" else _measured(period_starts(series))
            for series, column in zip(frame.iter_columns(), self.model.columns_, strict=True)
        ]

    def join(self, columns: list[Any]) -> Any:
        """Return columns as the kind of table that X is."""
        if self.is_array:
            return np.column_stack([column.to_numpy() for column in columns])
        return nw.from_dict({column.name: column for column in columns}).to_native()


def _measured(series: Any) -> Any:
    """Return durations, times of day and Python's objects as the numbers or dates that they are."""
    if series.dtype.is_numeric() or series.dtype in (nw.Boolean, nw.Date, nw.Datetime):
        return series
    kind, values = read(series)
    if kind not in ("number", "date"):
        return series
    cells = np.datetime64(0, "us") + (values * 1e6).astype("m8[us]") if kind == "date" else values
    return nw.new_series(series.name, cells, backend=series.implementation)


def _array(X: Any) -> Any:
    """Return X on the host, as floats unless it holds dates; durations become seconds."""
    array = to_numpy(table_of(X.compute() if is_dask(X) else X))
    if kind_of(array) == "date":
        return array.astype("datetime64[us]")
    return seconds(array) if kind_of(array) == "duration" else array.astype(float, copy=False)


class Diagnosis(NamedTuple):
    y: Floats
    prediction: Floats
    signed_score: Floats
    flag: Any
    side: Floats
    """−1 where y is below a limit, 1 where it is above one, and else 0."""
    features: Features
    """The rows of X, in the same order."""


@dataclass(frozen=True)
class Target:
    model: RobustKernelRegressor
    index: int

    @classmethod
    def of(cls, model: RobustKernelRegressor, output: int | str) -> Self:
        if not isinstance(model, RobustKernelRegressor):
            raise TypeError(f"The plots take a RobustKernelRegressor, not {type(model).__name__}.")
        check_is_fitted(model)
        return cls(model, position("output", output, model.target_names_))

    @property
    def name(self) -> str:
        return self.model.target_names_[self.index]

    @property
    def placeholders(self) -> list[tuple[float, ...]]:
        """For each feature, the values that stand for a missing cell."""
        noise = self.model.noise_
        found = (noise[self.index] if isinstance(noise, list) else noise).placeholders
        return [found.get(column.name, ()) for column in self.model.columns_]

    def _own(self, values: Any, *tail: int) -> Floats:
        return np.reshape(values, (-1, len(self.model.target_names_), *tail))[:, self.index]

    @property
    def timeline(self) -> Timeline | None:
        return self.model._models[self.index].spec.kernel.timeline

    @property
    def periods(self) -> list[float]:
        """Those of the seasons, in the order of their components; in seconds for dates."""
        terms = self.model._models[self.index].spec.kernel.temporal_terms
        return list(dict.fromkeys(cycle.length for term in terms for cycle in term.seasons))

    @cached_property
    def _alone(self) -> Predictor:
        """So that drawing one output does not predict them all."""
        models = [self.model._models[self.index]]
        return replace(self.model._predictor, models=models, targets=(self.name,), flat=True)

    def predict(self, X: Any) -> Floats:
        return np.asarray(self._alone.predict(self.model._table(X)))

    def band(self, X: Any, coverage: float, kind: str) -> Floats:
        return np.asarray(self._alone.predict_interval(self.model._table(X), coverage, kind))

    def components(self, X: Any) -> dict[str, Floats]:
        frame = nw.from_native(self._alone.components(self.model._table(X)))
        return {column.name: column.to_numpy() for column in frame.iter_columns()}

    def signed_scores(self, X: Any, y: Targets, weight: Any) -> Floats:
        """`y` is of this output alone."""
        frame = nw.from_native(self._alone.diagnose(self.model._table(X), y, weight))
        return np.copysign(frame["score"].to_numpy(), frame["residual"].to_numpy())

    def trend_band(self, X: Any, parts: Collection[str], coverage: float | None) -> Floats | None:
        """Return nothing if there are parts of other columns, which the model's band includes."""
        if coverage is None or any(name.startswith(OF_COLUMNS) for name in parts):
            return None
        return self.band(X, coverage, "trend")

    def diagnose(self, X: Any, y: Any, weight: Any) -> Diagnosis:
        features, y = Features(self.model, X), Targets.of(y)
        table = list(nw.from_native(self.model.diagnose(features.table, y, weight)).iter_columns())
        own = table[4 * self.index : 4 * self.index + 4]
        prediction, residual, score, flag = (column.to_numpy() for column in own)
        if labels := table[4 * len(self.model.target_names_) :]:  # X's order is unstable
            names = features.table.collect_schema().names()
            features = Features(self.model, features.join([*map(nw.Series.alias, labels, names)]))
        signed, side = np.copysign(score, residual), np.zeros(len(score))
        if (limits := y.limits_of(self.index)) != Limits():
            side = limits.sides(self._own(values_of(y.values, "y")))
        return Diagnosis(prediction + residual, prediction, signed, flag, side, features)


def position(what: str, given: int | str, names: Any) -> int:
    """Return the position of an output or a feature that is given by name or by position."""
    names = list(names)
    if isinstance(given, str) and given in names:
        return names.index(given)
    if isinstance(given, int | np.integer) and 0 <= given < len(names):
        return int(given)
    raise ValueError(f"{what} must be one of {names} or a position among them, not {given!r}.")


def thinned(rows: Any, most: int) -> Any:
    """Return at most so many of the positions, in order. Random, as a stride can hide a cycle."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
