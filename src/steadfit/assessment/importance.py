"""How much of the curve's variation each column accounts for."""

import numpy as np

from steadfit.fitting import Fit
from steadfit.linalg.backend import Floats
from steadfit.linalg.threads import parallel_map

_ROWS = 500


def importances(fit: Fit) -> Floats:
    """Return each column's share in the squared change of the fit when that column is shuffled."""
    spec, curve, rows = fit.spec, fit.solution.curve, fit.sample.rows.take(slice(_ROWS))
    features = spec.features
    expanded = features.expand(rows.x)
    coordinates, basis = features.coordinates(expanded), features.basis(expanded)
    fitted, owner = curve.at(coordinates, basis), features.expansion.column
    change = np.roll(expanded, 1, axis=0) - expanded  # the sample is in random order
    in_basis = features.basis(change)

    def effect(column: int) -> float:
        own, shuffled = owner == column, fitted
        if features.in_distance[column]:
            shuffled = curve.at(coordinates + change[:, own] @ features.projection[own], basis)
        linear = own[features.in_basis]
        shuffled = shuffled + in_basis[:, linear] @ curve.coef[linear]
        return float(rows.weight @ (spec.clipped(shuffled) - spec.clipped(fitted)) ** 2)

    effects = np.array(parallel_map(effect, range(rows.x.shape[1])))
    return effects / (effects.sum() or 1.0)
