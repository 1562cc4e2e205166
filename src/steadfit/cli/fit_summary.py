"""What a fit adds to the summary of a run."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import timedelta

import numpy as np
import polars as pl

from steadfit import losses
from steadfit.cli.ahead import Future
from steadfit.cli.fitting import FitResult
from steadfit.cli.summary import Facts, of_table

_LEARNED = ("loss_scale", "bandwidth", "regularization", "clip", "solver", "n_centers", "converged")


def of_fit(
    result: FitResult, written: Mapping[str, str | None], seconds: Mapping[str, float]
) -> Facts:
    table = result.table
    importances = result.model.feature_importances_.tolist()
    return of_table(table, written, seconds) | {
        "outliers": int(result.flagged.any(axis=1).sum()),
        "targets": [_of_target(result, output) for output in range(len(table.targets))],
        "importances": dict(zip(table.features, importances, strict=True)),
        "warnings": result.warnings,
    }


def of_future(future: Future) -> Facts:
    times = future.features[future.time]
    first, last = (f"{t:.15g}" if isinstance(t, float) else str(t) for t in (times[0], times[-1]))
    return {"rows": len(times), "step": str(future.step), "first": first, "last": last}


def _of_target(result: FitResult, output: int) -> Facts:
    table, model = result.table, result.model
    learned = {name: getattr(model, f"{name}_") for name in _LEARNED}
    if len(table.targets) > 1:
        learned = {name: values[output] for name, values in learned.items()}
    learned = {name: np.asarray(value).tolist() for name, value in learned.items()}
    if learned["bandwidth"] is not None:
        widths = np.broadcast_to(learned["bandwidth"], len(table.features)).tolist()
        learned["bandwidth"] = dict(zip(table.features, widths, strict=True))
    loss = model.loss
    y = result.y[:, output]
    empty, fitted = int(np.isnan(y).sum()), int(result.weighted(output).sum())
    sides = table.limits[output].sides(y)
    return {
        "name": table.targets[output],
        "rows_fitted": fitted,
        "rows_empty": empty,
        "rows_zero_weight": table.n_rows - empty - fitted,
        "rows_below_limit": int((sides < 0).sum()),
        "rows_above_limit": int((sides > 0).sum()),
        "placeholders": _placeholders(result, output),
        "outliers": int(result.flagged[:, output].sum()),
        "held_out": {"kind": "leave-one-out"} | asdict(result.accuracies[output]),
        **_of_series(result, output),
        "loss": f"quantile {loss.quantile:g}" if isinstance(loss, losses.Quantile) else loss,
        **learned,
    }


def _of_series(result: FitResult, output: int) -> Facts:
    """Lengths of time are in seconds for dates. An angle has periods without being a series."""
    features, timeline = result.table.features, result.timelines[output]
    periods = result.model.periods_[output] if len(result.timelines) > 1 else result.model.periods_
    facts: Facts = {"forecast": None, "series": None}
    if timeline:
        facts["series"] = {
            "time": features[timeline.column],
            "sensors": [features[at] for at in timeline.sensor_columns],
            "step": timeline.step,
        }
        if errors := result.forecasts[output]:
            facts["forecast"] = {"kind": "forecast", "horizon": timeline.horizon} | asdict(errors)
    facts["periods"] = {
        name: [each.total_seconds() if isinstance(each, timedelta) else each for each in lengths]
        for name, lengths in periods.items()
    }
    return facts


def _placeholders(result: FitResult, output: int) -> list[Facts]:
    """Those of the target, and then those of the features."""
    table, noise = result.table, result.noise(output)
    found = {table.targets[output]: noise.target_placeholders} | noise.placeholders
    return [
        {
            "column": name,
            "value": value,
            "rows": table.select([name])
            .lazy()
            .select((pl.first() == value).sum())
            .collect()
            .item(),
        }
        for name, values in found.items()
        for value in values
    ]
