"""Rewriting the record of a version 1 file as one of version 2."""

from typing import Any

import numpy as np

from steadfit._model.expansion import Expansion

Record = dict[str, Any]

_NONE = np.zeros(0)
_LATER_FUNCTIONS = {"placeholder_column": np.zeros(0, np.intp), "placeholder": _NONE}
_LATER_FUNCTIONS |= {"embedded_column": np.zeros(0, np.intp), "frequency": _NONE}
_EXACT = dict.fromkeys(("placeholders", "below", "above", "ties"), _NONE)
_RECORDING = _EXACT | {"step": 0.0, "floor": -np.inf, "ceiling": np.inf, "replicate_weight": 0.0}


def migrate(state: Record) -> Record:
    loss = state["parameters"]["loss"]
    parameters = state["parameters"] | {"loss": loss if isinstance(loss, str) else _loss(loss)}
    columns = [column | {"zone": ""} for column in state["columns"]]
    outputs = [*map(_output, state["outputs"])]
    return state | {"parameters": parameters, "columns": columns, "outputs": outputs}


def _loss(old: Record, scale: float | None = None) -> Record:
    arguments = [value for key, value in old.items() if key != "class"]
    return {"name": old["class"].lower(), "arguments": arguments if scale is None else [scale]}


def _output(old: Record) -> Record:
    spec, curve, learned = old["model"]["spec"], old["model"]["curve"], old["learned"]
    uncertainty, features, target = old["uncertainty"], spec["features"], spec["target"]
    expansion, doubt = features["expansion"] | {"mean": features["mean"]}, uncertainty["doubt"]
    terms, order = _terms(spec, expansion, learned["bandwidth"])
    degree = 1 if spec["loss"]["class"] in ("Absolute", "Quantile") else 2
    by_row = learned["solver"] == "exact" and "dual_coef" in learned
    return {
        "expansion": expansion | _LATER_FUNCTIONS,
        "terms": terms,
        "transform": target | {"curvature": target["bend"]},
        "loss": _loss(spec["loss"], learned["loss_scale"]),
        "regularization": learned["regularization"],
        "bounds": spec["bounds"],
        "fit_intercept": spec["fit_intercept"],
        "likelihood": spec["weighting"] is not None,
        "recording": _RECORDING,
        "support": (-np.inf, np.inf),
        "may_interpolate": True,  # its rows are flagged by their scores alone
        "function": curve | {"coef": curve["coef"][order]},
        "sparse": [],
        "row_dual": learned["dual_coef"] if by_row else None,
        "status": "converged" if learned["converged"] else "unconverged",
        "solver": learned["solver"],
        "steps": learned["n_iter"],
        "objective": learned["objective"] / target["unit"] / target["unit"] ** (degree - 1),
        "posterior": doubt
        | {"basis": doubt["basis"][:, order], "intercept_std": doubt["constant"]},
        "noise": _noise(uncertainty["scatter"]),
        "held_out": {
            "fingerprints": uncertainty["fingerprints"],
            "mean": uncertainty["held_out"],
            "variance": uncertainty["held_out_variance"],
            "weight": np.ones(len(uncertainty["held_out"])),
            "faults": np.zeros(0, np.uint64),
        },
        "importances": old["importances"],
    }


def _terms(spec: Record, expansion: Record, bandwidth: Any) -> tuple[list[Record], Any]:
    """Split the one basis into terms, and return where their functions stood in it."""
    amplitude, projection = spec["features"]["amplitude"], spec["features"]["projection"]
    owner = np.concatenate([expansion["ramp_column"], expansion["indicator_column"]])
    kernels = [each | {"variance": each["amplitude"]} for each in spec["kernel"]["terms"]]
    # A segment starts at its knot, and a line runs through it. The linear kernel is all one term.
    is_line = np.pad(expansion["low"] < 0, (0, len(expansion["level"]))) | (not kernels)
    terms, functions = [], np.flatnonzero(amplitude)
    for kind, chosen in (("additive", ~is_line), ("linear", is_line)):
        if len(own := functions[chosen[functions]]):
            terms.append(
                {"kind": kind, "columns": owner[own], "functions": own, "scale": amplitude[own]}
            )
    if kernels:
        columns, widths = np.unique(owner[projection.any(axis=1)]), np.asarray(bandwidth)
        stationary = {"columns": columns, "projection": projection, "bandwidth": widths}
        terms.append({"kind": "stationary", "kernels": kernels, **stationary})
    return terms, np.argsort(is_line[functions], kind="stable")


def _noise(scatter: Record) -> Record:
    law, profile = scatter["law"], scatter["profile"]
    expansion = scatter["expansion"] | {"mean": np.zeros(len(profile["slopes"]))}
    # The median variance was not stored; that at the columns' medians stands in for it.
    functions = Expansion(**{key: value for key, value in expansion.items() if key != "class"})
    exponent = profile["level"] + functions(expansion["fill"][None])[0] @ profile["slopes"]
    return {
        "df": law["freedom"],
        "wrong_shares": (law["below"], law["above"]),
        "wrong_distance": law["reach"],
        "expansion": expansion | _LATER_FUNCTIONS,
        "slopes": profile["slopes"],
        "intercept": profile["level"],
        "floor": profile["floor"],
        "weight_power": 0.0,
        "typical_weight": 1.0,
        "tie_variance": 0.0,
        "typical_variance": float(profile["floor"] + np.exp(exponent)),
        "fit_variance": 0.0,
        "location": scatter["offset"],
        "quantiles": scatter["quantiles"],
        "count": scatter["count"],
        "t_scale": scatter["scale"],
        "gaussian_scale": scatter["score_unit"],
        "blank_variance": _NONE,
    }
