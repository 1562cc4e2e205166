"""Arrays and data frames as one matrix of numbers: encoded X.

A number stays as it is, a duration becomes seconds, a date becomes seconds since 1970, and a
category becomes its position among the levels seen in training, or −1. A missing cell is NaN.
"""

import datetime as dt
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from steadfit._linalg.backend import Array, Floats, namespace, to_numpy

_FEW_LEVELS, MANY_LEVELS = 64, 200


@dataclass(frozen=True)
class Column:
    """How one column is read. `kind` is "number", "date" or "category".

    That of a timedelta64 array is "duration": in older models its "number" stands for raw ticks.
    `zone` names the time zone of dates, if they have one.
    """

    name: str
    kind: str = "number"
    levels: tuple[str, ...] = ()
    zone: str = ""


Survey = list[tuple[str, str | None, Counter[str], str]]
"""For each column its name, its kind unless it is empty, its categories' counts and its zone."""


def is_frame(table: Any) -> bool:
    return nw.dependencies.is_into_dataframe(table)


def unnamed(count: int, kind: str = "number") -> tuple[Column, ...]:
    return tuple(Column(f"x{index}", kind) for index in range(count))


def position(columns: tuple[Column, ...], key: str | int, parameter: str) -> int:
    """Return where the column of this name or position is."""
    names = [column.name for column in columns]
    if str(key) in names:
        return names.index(str(key))
    if isinstance(key, Integral) and 0 <= int(key) < len(names):
        return int(key)
    listed = ", ".join(map(repr, names[:20])) + ", …" * (len(names) > 20)
    raise ValueError(f"{parameter} names the column {key!r}, but the columns are {listed}.")


def kind_of(array: Array) -> str:
    return {"M": "date", "m": "duration"}.get(getattr(array.dtype, "kind", ""), "number")


def seconds(times: Array) -> Floats:
    """Return a timedelta64 array in seconds, or a datetime64 array in seconds since 1970."""
    if kind_of(times) == "date":
        return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if np.datetime_data(times.dtype)[0] in ("Y", "M", "generic"):
        raise ValueError(
            f"A {times.dtype} has no fixed length. Give it in days or a finer unit, or as numbers."
        )
    return times / np.timedelta64(1, "s")


def period_starts(series: Any) -> Any:
    """Return a pandas column of periods as their first moments, and any other column as it is."""
    if not series.implementation.is_pandas():
        return series
    pandas, native = nw.get_native_namespace(series), series.to_native()
    if pandas.api.types.infer_dtype(native) != "period":
        return series
    starts = pandas.PeriodIndex(native).to_timestamp()
    return nw.from_native(pandas.Series(starts, native.index, name=native.name), series_only=True)


def survey(table: Any) -> Survey:
    """Look over one frame, or one part of a larger one."""
    found: Survey = []
    for series in _series(table):
        kind, values = read(period_starts(series))
        counts = Counter(
            dict(values.drop_nulls().value_counts(name="_").rows()) if kind == "category" else {}
        )
        found.append((str(series.name), kind, counts, _zone(series)))
    return found


def _zone(series: Any) -> str:
    """Return a column's IANA time zone. A fixed offset from UTC changes no season."""
    # dateutil names a zone by its file.
    name = re.sub(r".*zoneinfo/|'\)$", "", getattr(series.dtype, "time_zone", None) or "")
    return name if re.fullmatch(r"[A-Za-z]+(/[\w+-]+)*", name) else ""


def learn(surveys: Iterable[Survey]) -> tuple[Column, ...]:
    """Decide how to read each column.

    Among many levels, one that occurs once is treated as unseen, so that a column of identifiers
    has none. It is kept if enough others repeat to show how much levels differ.
    """
    columns = []
    for parts in zip(*surveys, strict=True):
        names, kinds, tallies, zones = zip(*parts, strict=True)
        counts = Counter[str]()
        for tally in tallies:
            counts.update(tally)
        repeated = [level for level, count in counts.items() if count > 1]
        few = len(counts) > _FEW_LEVELS and len(repeated) <= MANY_LEVELS
        levels = tuple(sorted(repeated if few else counts))
        columns.append(Column(names[0], next(filter(None, kinds), "number"), levels, zones[0]))
    return tuple(columns)


def encode(table: Any, columns: tuple[Column, ...]) -> Floats:
    """Encode a frame whose columns are in the order of the fit."""
    X = np.empty((len(table), len(columns)), order="F")
    for index, (series, column) in enumerate(zip(_series(table), columns, strict=True)):
        # Older models know periods as categories, by their names.
        kind, values = read(series if column.kind == "category" else period_starts(series))
        if kind is None:
            X[:, index] = np.nan
        elif column.kind == "category" and kind != "date":
            X[:, index] = _positions(values if kind == "category" else _text(values), column.levels)
        elif kind == column.kind or (kind, column.kind) == ("number", "duration"):
            X[:, index] = values
        else:
            raise ValueError(
                f"Column {column.name!r} held {column.kind}s in training but now holds "
                f"{series.dtype} values such as {series.drop_nulls()[0]!r}. Convert it first."
            )
    return X


def numbers(values: Any, name: str) -> Floats:
    """Return a series, or a frame, that must hold numbers."""
    series = nw.from_native(values, eager_only=True, allow_series=True)
    if isinstance(series, nw.DataFrame):
        return np.column_stack([numbers(each.to_native(), name) for each in series.iter_columns()])
    kind, found = read(series)
    if kind not in ("number", None):
        # The text of a y in memory never gets here.
        advice = " Text like '<0.5' is read only in memory: collect() or compute() y first."
        raise ValueError(
            f"{name} must hold numbers, but column {series.name!r} holds {series.dtype} values "
            f"such as {series.drop_nulls()[0]!r}.{advice * (name == 'y' and kind == 'category')}"
        )
    return found if kind else np.full(len(series), np.nan)


def refuse_infinity(X: Array, columns: tuple[Column, ...], first_row: int = 0) -> None:
    xp = namespace(X)
    if xp.any(xp.isinf(X)):
        row, column = np.argwhere(np.isinf(to_numpy(X)))[0]
        raise ValueError(
            f"X holds infinity in column {columns[column].name!r}, row {first_row + row} "
            "(counting from 0). Replace it with NaN to mark the cell as missing."
        )


def _series(table: Any) -> Iterable[Any]:
    return nw.from_native(table, eager_only=True).iter_columns()


def read(series: Any) -> tuple[str | None, Any]:
    """Return a column's kind with its numbers, or with its text as a series."""
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        values = np.asarray(series.cast(nw.Float64).to_numpy(), dtype=float)
        return (None if np.isnan(values).all() else "number"), values
    missing = series.is_null().to_numpy()
    if missing.all():
        return None, None
    if dtype in (nw.Datetime, nw.Date):
        stamps = series.cast(nw.Datetime("us")) if dtype == nw.Date else series
        ticks = np.asarray(stamps.dt.timestamp("us").cast(nw.Float64).to_numpy(), dtype=float)
        return "date", np.where(missing, np.nan, ticks / 1e6)
    if dtype == nw.Duration:
        return "number", seconds(series.to_numpy())
    if dtype in (nw.String, nw.Categorical, nw.Enum) and not _holds_objects(series):
        return "category", series.cast(nw.String)
    return _read_objects(series, missing)


def _holds_objects(series: Any) -> bool:
    """Whether pandas holds the cells, or the categories, as anything but plain text."""
    native = series.to_native()
    if not series.implementation.is_pandas():
        return False
    cells = native.cat.categories if series.dtype == nw.Categorical else native
    return nw.get_native_namespace(series).api.types.infer_dtype(cells) != "string"


def _read_objects(series: Any, missing: Any) -> tuple[str, Any]:
    """Read cell by cell. Cells that are all numbers, all dates or all times count as such."""
    cells = [cell for cell, gap in zip(series.to_list(), missing, strict=True) if not gap]
    readers = () if series.dtype == nw.Categorical else _OBJECT_READERS
    for types, kind, convert in readers:
        if all(isinstance(cell, types) for cell in cells):
            values = np.full(len(series), np.nan)
            values[~missing] = [convert(cell) for cell in cells]
            return kind, values
    if nested := [cell for cell in cells if isinstance(cell, list | dict | np.ndarray)]:
        raise ValueError(
            f"Column {series.name!r} holds nested values such as {nested[0]!r}. "
            "Give each its own column, or drop it."
        )
    text = np.full(len(series), None)
    text[~missing] = [_label(cell) for cell in cells]
    return "category", _as_series(text.tolist())


def _seconds(moment: dt.date) -> float:
    if not isinstance(moment, dt.datetime):
        moment = dt.datetime.combine(moment, dt.time())
    return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()


_OBJECT_READERS: tuple[tuple[Any, str, Any], ...] = (
    ((Real, Decimal, np.bool_), "number", float),
    (dt.date, "date", _seconds),
    (dt.time, "number", lambda time: _seconds(dt.datetime.combine(dt.date(1970, 1, 1), time))),
    (dt.timedelta, "number", dt.timedelta.total_seconds),
)


def _label(cell: Any) -> str:
    """Return a category's name, which is the same for 2 and 2.0."""
    return str(int(float(cell)) if isinstance(cell, Real) and float(cell).is_integer() else cell)


def _text(numbers: Floats) -> Any:
    return _as_series([None if np.isnan(number) else _label(number) for number in numbers])


def _as_series(text: list[str | None]) -> Any:
    return nw.new_series("", text, nw.String, backend="polars")


def _positions(text: Any, levels: tuple[str, ...]) -> Floats:
    missing = text.is_null().to_numpy()
    X = np.where(missing, np.nan, -1.0)
    if levels:
        known = text.drop_nulls().replace_strict(
            levels, range(len(levels)), default=-1, return_dtype=nw.Int32
        )
        X[~missing] = known.to_numpy()
    return X
