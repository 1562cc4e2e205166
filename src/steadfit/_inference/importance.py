"""Permutation importance, against the fit itself: E (f(x) − f(x with one column redrawn))².

That is twice the column's total Sobol variance (Jansen, 1999).
"""

import numpy as np

from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Floats
from steadfit._linalg.threads import parallel_map
from steadfit._model.solution import Function
from steadfit._model.spec import ModelSpec

_ROWS = 500


def importances(spec: ModelSpec, function: Function, sample: Block) -> Floats:
    """Return each column's share. In a sample in random order, the next row is a new draw."""
    kernel, rows, clipped = spec.kernel, sample.take(slice(_ROWS)), spec.objective.clipped
    X, expanded, owner = rows.x, kernel.expansion(rows.x), kernel.expansion.column
    coordinates, basis = kernel.features(X, expanded)
    fitted = function.at(coordinates, basis)
    in_kernel, in_basis = kernel.kernel_columns, kernel.basis_columns
    before, changes = clipped(fitted), (np.roll(basis, 1, axis=0) - basis) * function.coef

    def effect(column: int) -> float:
        after = fitted
        if column in in_kernel:
            redrawn = np.where(np.arange(X.shape[1]) == column, np.roll(X, 1, axis=0), X)
            functions = np.where(owner == column, np.roll(expanded, 1, axis=0), expanded)
            after = function.at(kernel.coordinates(redrawn, functions), basis)
        after = after + changes[:, in_basis == column].sum(axis=1)
        return float(rows.weight @ (clipped(after) - before) ** 2)

    effects = np.array(parallel_map(effect, range(X.shape[1])))
    return effects / (effects.sum() or 1.0)
