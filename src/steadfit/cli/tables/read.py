"""Reading a table to fit, or one to predict."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from steadfit.cli.errors import InputError
from steadfit.cli.tables.columns import ColumnReader, Conversion, holds_plain_cells
from steadfit.cli.tables.formats import open_source
from steadfit.cli.tables.identifiers import is_number_identifier, is_text_identifier
from steadfit.cli.tables.moments import read_moments
from steadfit.cli.tables.names import find_columns, name_keys
from steadfit.cli.tables.options import DATE_ORDERS, DECIMAL_MARKS, ReadOptions
from steadfit.cli.tables.parts import find_parts, part_conversion
from steadfit.cli.tables.schema import Feature, Kind, Part, Schema, Weighting
from steadfit.cli.tables.survey import KIND_WORDS, Survey, survey
from steadfit.cli.tables.table import Column, Role, Table
from steadfit.cli.tables.text import quoted
from steadfit.cli.tables.weights import with_weights


def read_table(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    *,
    targets: Sequence[str] = (),
    features: Sequence[str] | None = None,
    drop: Sequence[str] = (),
    weighting: Weighting | None = None,
) -> Table:
    """Read a file, or standard input for "-", to fit it.

    Targets must hold numbers. Without `features`, every other column is one, except identifiers,
    empty columns, the weighting and those in `drop`. Names match whatever their case; the table
    gives them as the file spells them. Features that are the parts of a time become one.
    """
    reader = _open(path, options, Schema(), targets)
    file, names = reader.source.name, reader.source.dtypes.names()
    targets = list(dict.fromkeys(find_columns(targets, names, file)))
    dropped = find_columns(drop, names, file)
    if both := set(targets).intersection(dropped):
        raise InputError(f"Column {quoted(min(both))} is a target, so it cannot be dropped.")
    chosen = set(find_columns(features, names, file) if features else names)
    chosen.difference_update(targets, dropped)
    if weighting:
        weighting = replace(weighting, name=find_columns([weighting.name], names, file)[0])
        if weighting.name in targets or (features and weighting.name in chosen):
            role = "target" if weighting.name in targets else "feature"
            raise InputError(
                f"Column {quoted(weighting.name)} is a {role}, so it cannot give the "
                f"{weighting.role}s."
            )
        chosen.discard(weighting.name)

    surveys = {
        name: _read_as(reader, name, "number", partial(reader.target_conversion, name))
        for name in targets
    }
    for name in targets:
        if not surveys[name].readable:
            raise InputError(f"In {file}, the target column {quoted(name)} has no values.")

    combined: dict[str, Column] = {}
    for parts in find_parts(reader, [name for name in names if name in chosen]):
        surveys[parts[0].name], described = _read_time(reader, parts)
        combined |= described
    chosen.difference_update(combined)

    aside: dict[str, Column] = {}
    counters: dict[str, Survey] = {}
    for name in filter(chosen.__contains__, names):
        if not holds_plain_cells(reader.source.dtypes[name]):
            aside[name] = Column(name, "unused", None, "lists, records or bytes; set aside")
            continue
        kind = reader.kind(name)
        if kind == "category" and not features and is_text_identifier(reader, name):
            aside[name] = Column(name, "identifier", None, "identifier or free text; set aside")
            continue
        found = survey(reader, name, reader.conversion(name, kind)) if kind else None
        if found is None or not found.readable:
            aside[name] = Column(name, "unused", None, "empty; set aside", reader.source.n_rows)
        elif (
            kind == "number"
            and not features
            and is_number_identifier(name, _frame(reader, {name: found}))
        ):
            counters[name] = found
        elif kind == "date":
            surveys[name] = read_moments(reader.source, {Part(name, "date"): found})
        else:
            surveys[name] = found

    # With nothing else to go by, a row's position is the feature.
    if len(surveys) == len(targets):
        surveys |= counters
    for name in counters.keys() - surveys.keys():
        aside[name] = Column(name, "identifier", None, "identifier or row counter; set aside")
    if len(surveys) == len(targets):
        reasons = "".join(f" {quoted(name)}: {aside[name].description}." for name in [*aside][:5])
        raise InputError(f"{file} has no column left to predict from.{reasons}")

    surveys = {name: surveys[name] for name in names if name in surveys}
    columns = (
        aside
        | combined
        | {
            name: _column(name, "target" if name in targets else "feature", found)
            for name, found in surveys.items()
        }
    )
    table = _table(reader, surveys, columns, targets)
    if not weighting:
        return table
    table = replace(table, schema=replace(table.schema, weighting=weighting))
    return with_weights(table, reader, weighting)


def read_table_like(
    path: str | os.PathLike[str], schema: Schema, options: ReadOptions | None = None
) -> Table:
    """Read a file to predict: its frame has the fit's features, in their order, names and types."""
    wanted = [name for feature in schema.features for name in feature.columns]
    reader = _open(path, options, schema, wanted)
    names = find_columns(wanted, reader.source.dtypes.names(), reader.source.name)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"The fit used two columns named like {quoted(repeated[0])}, "
            f"and {reader.source.name} has only one."
        )
    spelt = dict(zip(wanted, names, strict=True))
    surveys: dict[str, Survey] = {}
    columns: dict[str, Column] = {}
    for feature in schema.features:
        if feature.kind == "date":
            parts = [replace(part, name=spelt[part.name]) for part in feature.time_parts]
            surveys[feature.name], described = _read_time(reader, parts, feature.zone)
            columns |= described
            continue
        name = spelt[feature.name]
        # To a model fitted in Python, true and false are numbers.
        truths = feature.kind == "number" and reader.holds_truths(name)
        kind = "boolean" if truths else feature.kind
        conversion = partial(reader.conversion, name, kind, feature.categories)
        surveys[feature.name] = _read_as(reader, name, kind, conversion)
        columns[name] = _column(name, "feature", surveys[feature.name], feature.categories)
    table = replace(_table(reader, surveys, columns, []), schema=schema)
    return _weighted_like(table, reader, schema.weighting) if schema.weighting else table


def _weighted_like(table: Table, reader: ColumnReader, weighting: Weighting) -> Table:
    """Use the fit's column of weights or errors if the file has it, and say which it was."""
    names = [column.name for column in table.columns if column.role == "unused"]
    if name_keys([weighting.name])[0] in name_keys(names):
        (name,) = find_columns([weighting.name], names, table.name)
        table = with_weights(table, reader, replace(weighting, name=name))
        note = f"The bounds are for each row's {weighting.role} in column {quoted(name)}."
    else:
        note = (
            f"It has no column {quoted(weighting.name)}, "
            f"so the bounds are for a row of typical {weighting.role}."
        )
    return replace(table, source=replace(table.source, notes=(*table.notes, note)))


def _open(
    path: str | os.PathLike[str], options: ReadOptions | None, fit: Schema, wanted: Sequence[str]
) -> ColumnReader:
    options = options or ReadOptions()
    return ColumnReader(open_source(path, options, fit, wanted), options, fit)


def _read_time(
    reader: ColumnReader, parts: Sequence[Part], zone: str | None = None
) -> tuple[Survey, dict[str, Column]]:
    """A time, and how each of its columns was read."""
    found = {
        part: _read_as(reader, part.name, part.kind, partial(part_conversion, reader, part))
        for part in parts
    }
    time, remarks = read_moments(reader.source, found, zone), (f"part of {quoted(parts[0].name)}",)
    described = {part.name: replace(each, remarks=remarks) for part, each in found.items()}
    described[parts[0].name] = time
    return time, {name: _column(name, "feature", each) for name, each in described.items()}


def _read_as(
    reader: ColumnReader, name: str, kind: Kind, conversion: Callable[[], Conversion]
) -> Survey:
    """Read a column whose kind is not up to the file."""
    fault = f"In {reader.source.name}, column {quoted(name)} should hold {KIND_WORDS[kind]}"
    if not holds_plain_cells(reader.source.dtypes[name]):
        raise InputError(f"{fault}, but it holds lists, records or bytes.")
    found = survey(reader, name, conversion())
    if found.unreadable > found.readable and reader.kind(name) != kind:
        raise InputError(
            f"{fault}, but most of its cells do not: see {found.first_unreadable}. "
            "If that stands for a missing value, name it with --missing."
        )
    return found


def _column(name: str, role: Role, found: Survey, known: Sequence[str] = ()) -> Column:
    description = found.describe(known)
    return Column(name, role, found.conversion.kind, description, found.missing, found.unreadable)


def _frame(reader: ColumnReader, surveys: Mapping[str, Survey]) -> pl.DataFrame | pl.LazyFrame:
    return reader.source.cells.select(found.values.alias(name) for name, found in surveys.items())


def _table(
    reader: ColumnReader,
    surveys: Mapping[str, Survey],
    columns: Mapping[str, Column],
    targets: list[str],
) -> Table:
    def used(choices: tuple[str, str]) -> str | None:
        settled = {each.conversion.convention for each in surveys.values()}.intersection(choices)
        return settled.pop() if len(settled) == 1 else None

    schema = Schema(
        tuple(
            Feature(name, each.conversion.kind, each.conversion.categories, each.parts, each.zone)
            for name, each in surveys.items()
            if name not in targets
        ),
        reader.missing,
        reader.source.encoding,
        reader.source.separator,
        used(DECIMAL_MARKS) or reader.decimal,
        used(DATE_ORDERS) or reader.options.date_order,
    )
    same_dialect = reader.source.separator == reader.fit.separator
    return Table(
        reader.source,
        _frame(reader, surveys),
        tuple(
            columns.get(name, Column(name, "unused", None, "not used"))
            for name in reader.source.dtypes
        ),
        [feature.name for feature in schema.features],
        targets,
        schema,
        schema.decimal or (reader.fit.decimal if same_dialect else None) or ".",
        tuple(surveys[name].limits for name in targets),
    )
