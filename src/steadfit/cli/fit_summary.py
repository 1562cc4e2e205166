"""What a fit adds to the summary of a run."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np

from steadfit import losses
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
    empty = int(np.isnan(result.y[:, output]).sum())
    return {
        "name": table.targets[output],
        "rows_fitted": table.n_rows - empty,
        "rows_empty": empty,
        "outliers": int(result.flagged[:, output].sum()),
        "held_out": asdict(result.accuracies[output]),
        "loss": f"quantile {loss.quantile:g}" if isinstance(loss, losses.Quantile) else loss,
        **learned,
    }
