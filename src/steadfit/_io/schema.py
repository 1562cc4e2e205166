"""The keys of a model file. No class name is stored, and each term has its own record.

A tuple of keys is in the order of its class's fields, so a field can be renamed freely. To change
a key or what it means, raise `VERSION` and migrate older records.
"""

from dataclasses import fields
from typing import Any

from steadfit import losses
from steadfit._data.columns import Column
from steadfit._inference.fitted import FittedModel
from steadfit._inference.leave_one_out import PosteriorVariance
from steadfit._inference.predictive import PredictiveDistribution
from steadfit._inference.series import SeriesVariance
from steadfit._model.expansion import Expansion
from steadfit._model.kernel import Kernel
from steadfit._model.noise import NoiseModel
from steadfit._model.recording import Recording
from steadfit._model.series import SeriesFunction
from steadfit._model.solution import Function, Solution, Status
from steadfit._model.sparse.base import SparseTerm
from steadfit._model.sparse.group import GroupTerm
from steadfit._model.sparse.local import LocalTerm
from steadfit._model.spec import ModelSpec
from steadfit._model.terms.base import KINDS
from steadfit._model.transform import TargetTransform
from steadfit._model.volatility import Volatility
from steadfit._predictor import Predictor

Record = dict[str, Any]

VERSION = 2

_COLUMN = "name", "kind", "levels", "zone"
_TRANSFORM = "centre", "unit", "curvature", "low", "high"
_NOISE = (
    *("df", "wrong_shares", "wrong_distance", "expansion", "slopes", "intercept", "floor"),
    *("weight_power", "typical_weight", "tie_variance", "typical_variance", "fit_variance"),
    *("location", "quantiles", "count", "t_scale", "gaussian_scale", "blank_variance"),
)
_RECORDING = (
    *("placeholders", "below", "above", "ties"),
    *("step", "floor", "ceiling", "replicate_weight"),
)
# These follow the fields that are rebuilt from other keys.
_FUNCTION = "centres", "dual", "coef", "intercept"
_POSTERIOR = "coordinates", "basis", "noise", "intercept_std", "gain"
_HELD_OUT = "fingerprints", "mean", "variance", "weight", "faults"
_SERIES_FUNCTION = (
    *(*_FUNCTION, "rows", "weights", "means", "seen"),
    *("delayed_dual", "delayed_coef", "delayed_intercept"),
)
_SERIES_POSTERIOR = (
    *("whitener", "intercept_std", "covariance"),
    *("at_rows", "held_out", "trend_places", "of_trend", "volatility"),
)
_VOLATILITY = "places", "levels", "profiles"
_SPARSE: dict[str, type[SparseTerm]] = {GroupTerm.kind: GroupTerm, LocalTerm.kind: LocalTerm}
_LOSSES: dict[str, type[losses.Loss]] = losses.LOSSES | {"quantile": losses.Quantile}


def unstorable(value: object) -> TypeError:
    return TypeError(
        f"A model file cannot hold a {type(value).__name__}; use pickle for this model."
    )


def to_record(predictor: Predictor) -> Record:
    loss = predictor.parameters["loss"]
    return {
        "parameters": predictor.parameters
        | {"loss": loss if isinstance(loss, str) else _loss_record(loss)},
        "columns": [_record(column, _COLUMN) for column in predictor.columns],
        "feature_names": predictor.feature_names,
        "targets": predictor.targets,
        "flat": predictor.flat,
        "outputs": [_model_record(model) for model in predictor.models],
        "metadata": predictor.metadata,
    }


def from_record(record: Record) -> Predictor:
    columns = tuple(Column(*_values(column, _COLUMN)) for column in record["columns"])
    loss = record["parameters"]["loss"]
    parameters = record["parameters"] | {"loss": loss if isinstance(loss, str) else _loss(loss)}
    models = [_model(output, columns) for output in record["outputs"]]
    targets, flat, names = _values(record, ("targets", "flat", "feature_names"))
    return Predictor(models, targets, flat, names, parameters, record["metadata"])


def _model_record(model: FittedModel) -> Record:
    spec, solution, predictive = model.spec, model.solution, model.predictive()
    noise, series = predictive.noise, spec.kernel.timeline is not None
    return {
        "expansion": spec.kernel.expansion.to_record(),
        "terms": [{"kind": term.kind, **term.to_record()} for term in spec.kernel.terms],
        "transform": _record(spec.transform, _TRANSFORM),
        "loss": _loss_record(spec.loss),
        "regularization": spec.regularization,
        "bounds": spec.bounds,
        "fit_intercept": spec.fit_intercept,
        "likelihood": spec.noise is not None,
        "recording": _record(spec.recording, _RECORDING),
        "support": spec.support,
        "may_interpolate": spec.may_interpolate,
        "function": _record(solution.function, _SERIES_FUNCTION if series else _FUNCTION),
        "sparse": [{"kind": it.kind, **it.to_record()} for it in solution.function.sparse],
        "row_dual": model.row_dual,
        "status": solution.status.value,
        "solver": solution.solver,
        "steps": solution.steps,
        "objective": solution.objective,
        "posterior": _posterior_record(predictive.posterior_variance),
        "noise": _record(noise, _NOISE) | {"expansion": noise.expansion.to_record()},
        "held_out": _record(predictive, _HELD_OUT),
        "importances": model.importances(),
    }


def _model(record: Record, columns: tuple[Column, ...]) -> FittedModel:
    terms = tuple(KINDS[term["kind"]].from_record(term) for term in record["terms"])
    kernel = Kernel(Expansion.from_record(record["expansion"]), terms)
    expansion = Expansion.from_record(record["noise"]["expansion"])
    noise = NoiseModel(
        *_values(record["noise"] | {"expansion": expansion}, _NOISE), timeline=kernel.timeline
    )
    spec = ModelSpec(
        kernel,
        TargetTransform(*_values(record["transform"], _TRANSFORM)),
        _loss(record["loss"]),
        record["regularization"],
        record["bounds"],
        record["fit_intercept"],
        noise if record["likelihood"] else None,
        recording=Recording(*_values(record["recording"], _RECORDING)),
        support=record["support"],
        may_interpolate=record["may_interpolate"],
    )
    function, posterior = _function(record, kernel)
    report = _values(record, ("solver", "steps", "objective"))
    solution = Solution(function, Status(record["status"]), *report)
    held_out = _values(record["held_out"], _HELD_OUT)
    predictive = PredictiveDistribution(spec, function, posterior, noise, *held_out)
    dual, importances = record["row_dual"], record["importances"]
    return FittedModel(spec, solution, columns, None, dual, None, predictive, importances)


def _function(
    record: Record, kernel: Kernel
) -> tuple[Function, PosteriorVariance | SeriesVariance]:
    if kernel.timeline is None:
        posterior = PosteriorVariance(kernel, *_values(record["posterior"], _POSTERIOR))
        sparse = tuple(_SPARSE[term["kind"]].from_record(term) for term in record["sparse"])
        return Function(kernel, *_values(record["function"], _FUNCTION), sparse=sparse), posterior
    function = SeriesFunction(kernel, *_values(record["function"], _SERIES_FUNCTION))
    *values, volatility = _values(record["posterior"], _SERIES_POSTERIOR)
    values.append(Volatility(kernel, *_values(volatility, _VOLATILITY)))
    return function, SeriesVariance(function, *values)


def _posterior_record(posterior: PosteriorVariance | SeriesVariance) -> Record:
    if isinstance(posterior, PosteriorVariance):
        return _record(posterior, _POSTERIOR)
    volatility = _record(posterior.volatility, _VOLATILITY)
    return _record(posterior, _SERIES_POSTERIOR) | {"volatility": volatility}


def _loss_record(loss: losses.Loss) -> Record:
    for name, kind in _LOSSES.items():
        if type(loss) is kind:
            return {"name": name, "arguments": [getattr(loss, each.name) for each in fields(loss)]}
    raise unstorable(loss)


def _loss(record: Record) -> losses.Loss:
    return _LOSSES[record["name"]](*record["arguments"])


def _record(instance: Any, keys: tuple[str, ...]) -> Record:
    """Return the last fields of a dataclass under these keys."""
    values = [getattr(instance, each.name) for each in fields(instance)]
    return dict(zip(keys, values[-len(keys) :], strict=True))


def _values(record: Record, keys: tuple[str, ...]) -> Any:
    return [record[key] for key in keys]
