"""The rows' weights, from a column of weights or of errors."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadfit.cli.errors import InputError
from steadfit.cli.tables.columns import ColumnReader, holds_plain_cells
from steadfit.cli.tables.schema import Weighting
from steadfit.cli.tables.survey import Survey, survey
from steadfit.cli.tables.table import Column, Table
from steadfit.cli.tables.text import quoted

_RULES = {"weight": "numbers from 0 up", "error": "numbers above 0"}
_ADVICE = "Correct that cell or empty it; if it stands for a missing value, name it with --missing."


def with_weights(table: Table, reader: ColumnReader, weighting: Weighting) -> Table:
    """An empty cell gets the median weight in a fit, and otherwise 0, which means a typical one."""
    name, role = weighting.name, weighting.role
    fault = f"In {table.name}, the {role}s in column {quoted(name)} must be {_RULES[role]}"
    if not holds_plain_cells(table.source.dtypes[name]):
        raise InputError(f"{fault}, not lists, records or bytes.")
    found = survey(reader, name, reader.conversion(name, "number"))
    if found.unreadable:
        raise InputError(f"{fault}: see {found.first_unreadable}. {_ADVICE}")

    values, needed = _in_memory(table, found), _needing_weights(table)
    with np.errstate(divide="ignore", over="ignore"):
        weights = values**-2.0 if role == "error" else values.copy()
    bad = (values < 0) | np.isinf(weights)
    if len(rows := np.flatnonzero(bad & needed)):
        place = table.source.place(int(rows[0]))
        raise InputError(f"{fault}: see {values[rows[0]]:.10g} on {place}. {_ADVICE}")

    empty, usual = bad | np.isnan(weights), 0.0
    if table.targets:
        if not len(given := weights[needed & (weights > 0)]):
            raise InputError(f"In {table.name}, column {quoted(name)} gives no row any weight.")
        # One of the given weights, so that counts stay whole numbers.
        usual = float(np.quantile(given, 0.5, method="lower"))
    weights[empty] = usual

    description = found.describe()
    if found.missing:
        description += f", given the {'median' if table.targets else 'typical'} {role}"
    column = Column(name, role, "number", description, found.missing)
    columns = tuple(column if each.name == name else each for each in table.columns)
    return replace(table, columns=columns, weights=weights)


def _in_memory(table: Table, found: Survey) -> NDArray[np.float64]:
    return table.source.cells.select(found.values).lazy().collect().to_series().to_numpy()


def _needing_weights(table: Table) -> NDArray[np.bool_]:
    """In a fit, a row without any target may well have an error of 0."""
    if not table.targets:
        return np.ones(table.n_rows, dtype=bool)
    filled = table.select(table.targets).lazy().select(pl.any_horizontal(pl.all().is_not_null()))
    return filled.collect().to_series().to_numpy()
