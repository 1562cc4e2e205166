"""Tables as people have them, in and out. Every refusal is an `InputError`.

To fit::

    check_outputs([path], tables=[rows_path], others=[model_path, report_path])
    table = read_table(path, ReadOptions(decimal=","), targets=["Price"], drop=["notes"])
    X, y = table.select(table.features), table.select(table.targets)
    saved = table.schema.to_dict()  # plain JSON
    write_table(table, rows_path, lambda X, rows: {"outlier": flagged[rows]})

To predict::

    table = read_table_like(path, Schema.from_dict(saved), ReadOptions())
    write_table(table, "-", lambda X, rows: {"price_predicted": model.predict(X)})

`Table.frame` is a DataFrame, or a LazyFrame for Parquet. `Table.columns` and `Table.notes` say
how the file was read, and `Table.line_numbers` where each row stands in it. Names, descriptions
and messages hold the user's text: show them as text, never as markup.

Importing this package imports Polars, so import it inside the command that needs it.
"""

from steadfit.cli.tables.options import ReadOptions
from steadfit.cli.tables.outputs import check_outputs
from steadfit.cli.tables.read import read_table, read_table_like
from steadfit.cli.tables.schema import Schema, Weighting
from steadfit.cli.tables.table import Column, Table
from steadfit.cli.tables.write import NewRows, write_table

__all__ = [
    "Column",
    "NewRows",
    "ReadOptions",
    "Schema",
    "Table",
    "Weighting",
    "check_outputs",
    "read_table",
    "read_table_like",
    "write_table",
]
