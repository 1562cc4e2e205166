"""What the fit loses with a column: E (f(x) − f(x with that column replaced))².

Redrawn, that is twice the column's total Sobol variance (Jansen, 1999).
"""

from dataclasses import replace

import numpy as np

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Floats
from steadfit._linalg.threads import parallel_map
from steadfit._model.series import SeriesFunction
from steadfit._model.solution import Function
from steadfit._model.sparse.group import GroupTerm
from steadfit._model.spec import ModelSpec

_ROWS, _BLANKED_ROWS = 500, 200


def importances(spec: ModelSpec, function: Function, sample: Block) -> Floats:
    """Return each column's share. In a sample in random order, the next row is a new draw."""
    rows = sample.take(slice(_ROWS))
    effects = rows.weight @ _changes(spec, function, rows.x, np.roll(rows.x, 1, axis=0)) ** 2
    return effects / (effects.sum() or 1.0)


def blank_variances(
    spec: ModelSpec, function: Function, columns: tuple[Column, ...], sample: Block
) -> Floats:
    """Return the mean square for a missing number, or for a level that was never seen."""
    X = sample.x[:_BLANKED_ROWS]
    if function.sparse:  # a group effect has its own variance for such a level
        others = tuple(term for term in function.sparse if not isinstance(term, GroupTerm))
        function = replace(function, sparse=others)
    blank = [-1 if column.kind == "category" else np.nan for column in columns]
    squares = _changes(spec, function, X, np.broadcast_to(blank, X.shape)) ** 2
    return squares.sum(axis=0) / np.maximum((~spec.kernel.blank(X)).sum(axis=0), 1)


def _changes(spec: ModelSpec, function: Function, X: Floats, other: Floats) -> Floats:
    """Return the change of f at each row, for each column in turn taken from `other`."""
    if isinstance(function, SeriesFunction):
        swapped = [np.where(np.arange(X.shape[1]) == at, other, X) for at in range(X.shape[1])]
        before, *after = (spec.centre(function(cells)) for cells in (X, *swapped))
        return np.transpose(after - before)
    kernel, owner, clipped = spec.kernel, spec.kernel.expansion.column, spec.centre
    expanded, other_expanded = kernel.expansion(X), kernel.expansion(other)
    coordinates, basis = kernel.features(X, expanded)
    fitted, sparse = function.at(coordinates, basis), function.sparse
    of_sparse = [term.posterior(X).mean for term in sparse]
    in_kernel, in_basis = kernel.kernel_columns, kernel.basis_columns
    changes = (kernel.features(other, other_expanded)[1] - basis) * function.coef

    def change(column: int) -> Floats:
        after, replaced = fitted, X
        if column in in_kernel or sparse:
            replaced = np.where(np.arange(X.shape[1]) == column, other, X)
        if column in in_kernel:
            functions = np.where(owner == column, other_expanded, expanded)
            after = function.at(kernel.coordinates(replaced, functions), basis)
        for term, values in zip(sparse, of_sparse, strict=True):
            after = after + (term.posterior(replaced).mean if column in term.columns else values)
        return clipped(after + changes[:, in_basis == column].sum(axis=1))

    return np.transpose(parallel_map(change, range(X.shape[1])) - clipped(fitted + sum(of_sparse)))
