"""The fitted models of a table's outputs: all that a model file holds. It needs no scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from steadfit._data.columns import Column
from steadfit._data.diagnosis import diagnose, framed
from steadfit._data.mapping import map_rows
from steadfit._data.training import Limits, Targets
from steadfit._inference.components import Components
from steadfit._inference.fitted import FittedModel
from steadfit._inference.predictive import PredictiveDistribution
from steadfit._linalg.backend import Array, is_tensor, like, namespace, to_numpy
from steadfit._linalg.threads import own_threads


@dataclass(frozen=True)
class Predictor:
    """Its methods take what `table_of` returns, with the columns in the order of the fit."""

    models: list[FittedModel]
    targets: tuple[str, ...]
    flat: bool
    """Whether y came as a single vector."""
    feature_names: list[str] | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    metadata: Any = None

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.models[0].columns

    def predict(self, table: Any) -> Any:
        return self._each_output(table, [model.predict for model in self.models])

    def predict_interval(
        self, table: Any, coverage: float, kind: str = "observation", weight: Any = None
    ) -> Any:
        if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
            raise ValueError(f"coverage must lie between 0 and 1, such as 0.9, not {coverage!r}.")
        if kind not in ("observation", "curve", "trend"):
            raise ValueError(f"kind must be 'observation', 'curve' or 'trend', not {kind!r}.")
        fixed = {"coverage": coverage, "kind": kind} | ({"weight": None} if weight is None else {})
        bands = [partial(model.predictive().interval, **fixed) for model in self.models]
        with own_threads():
            return self._each_output(table, [*bands], (2,), weight)

    def components(self, table: Any) -> Any:
        parts = [
            Components(model.spec, model.solution.function, self.columns) for model in self.models
        ]
        prefixes = [""] if self.flat else [f"{name}_" for name in self.targets]
        names = [
            start + name for start, part in zip(prefixes, parts, strict=True) for name in part.names
        ]
        with own_threads():
            values = map_rows(partial(_joined, parts), self.columns, table, (len(names),))
        return framed(names, values, table)

    def diagnose(self, table: Any, y: Any, weight: Any = None) -> Any:
        targets = Targets.of(y)
        prefixes = [""] if self.flat else [f"{name}_" for name in self.targets]
        outputs = {
            prefix: _knowing(model.predictive(), targets.limits_of(index)).diagnose
            for index, (prefix, model) in enumerate(zip(prefixes, self.models, strict=True))
        }
        with own_threads():
            return diagnose(outputs, self.columns, table, targets.values, weight)

    def _each_output(
        self,
        table: Any,
        functions: list[Callable[..., Array]],
        tail: tuple[int, ...] = (),
        weight: Any = None,
    ) -> Any:
        function = functions[0] if self.flat else partial(_side_by_side, functions)
        result = map_rows(
            function, self.columns, table, tail if self.flat else (len(functions), *tail), weight
        )
        return like(result, table) if is_tensor(table) and table.is_floating_point() else result


def _side_by_side(functions: list[Callable[..., Array]], X: Array, *weight: Array) -> Array:
    return namespace(X).stack([function(X, *weight) for function in functions], axis=1)


def _joined(parts: list[Components], X: Array) -> Array:
    return np.hstack([part(to_numpy(X).astype(float, copy=False)) for part in parts])


def _knowing(predictive: PredictiveDistribution, limits: Limits) -> PredictiveDistribution:
    """New rows may be censored at limits that the training rows were not."""
    if limits == Limits():
        return predictive
    spec, known = predictive.spec, predictive.spec.recording
    below, above = np.union1d(known.below, limits.below), np.union1d(known.above, limits.above)
    recording = replace(known, below=below, above=above)
    return replace(predictive, spec=replace(spec, recording=recording))
