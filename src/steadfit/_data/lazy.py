"""Streaming a Polars LazyFrame, with the lazy targets and weights that belong to its rows."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from steadfit._data import columns as cols
from steadfit._data import order
from steadfit._data.columns import Column
from steadfit._data.containers import header, is_lazy
from steadfit._linalg.backend import Floats

_BATCH_ROWS = 100_000


class Spooled(NamedTuple):
    X: Floats
    companions: dict[str, Floats]
    ordered: bool
    """Whether the table gives its rows in this order each time."""


def batches(table: Any) -> Iterator[Any]:
    yield header(table)
    yield from table.collect_batches(chunk_size=_BATCH_ROWS)


def keeps_order(table: Any) -> bool:
    """Whether Polars promises an order. A join can repeat its order by luck, so it is asked.

    Its planner drops a request to maintain the order of rows that it knows to have none.
    """
    plan = table.unique(maintain_order=True).explain()
    return "maintain_order: false" not in plan.partition("\n")[0]


def _together(table: Any, companions: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield batches of X and its companions from one query, which runs their common part once."""
    import polars as pl

    tables = {"X": table, **companions}
    prefixed = [each.select(pl.all().name.prefix(f"{name}:")) for name, each in tables.items()]
    names = {name: each.collect_schema().names() for name, each in tables.items()}
    try:
        for batch in batches(pl.concat(prefixed, how="horizontal")):
            yield {
                name: pl.DataFrame({column: batch[f"{name}:{column}"] for column in columns})
                for name, columns in names.items()
            }
    except pl.exceptions.ShapeError as error:
        if not companions:
            raise
        raise ValueError(
            f"X and {' and '.join(companions)} must have the same number of rows: {error}"
        ) from None


def collected(table: Any, given: Mapping[str, Any]) -> list[Any]:
    """Return X and then the given values, with the lazy ones in memory and in the order of X."""
    import polars as pl

    batches = list(_together(table, {name: each for name, each in given.items() if is_lazy(each)}))
    found = {name: pl.concat(batch[name] for batch in batches) for name in batches[0]}
    return [found["X"], *(found.get(name, each) for name, each in given.items())]


def spooled(table: Any, columns: tuple[Column, ...], companions: Mapping[str, Any]) -> Spooled:
    """Write encoded X to a temporary file and map it; a second reading checks the order."""
    promised = keeps_order(table)
    for name, companion in companions.items():
        if keeps_order(companion) != promised:
            raise order.unpaired(name)
    pieces: dict[str, list[Floats]] = {name: [] for name in companions}
    with tempfile.TemporaryFile() as file:

        def keep(batch: Mapping[str, Floats]) -> None:
            file.write(batch["X"].tobytes(order="C"))
            for name, kept in pieces.items():
                kept.append(batch[name])

        first = _hashes(table, columns, companions, keep)
        file.flush()
        flat = np.memmap(file, dtype=float, mode="r") if file.tell() else np.zeros(0)
    second = _hashes(table, columns, companions, lambda batch: None)
    return Spooled(
        np.asarray(flat).reshape(len(first["X"]), len(columns)),
        {name: np.concatenate(kept) for name, kept in pieces.items()},
        order.compare(first, second) and promised,
    )


def _hashes(
    table: Any,
    columns: tuple[Column, ...],
    companions: Mapping[str, Any],
    keep: Callable[[Mapping[str, Floats]], None],
) -> dict[str, order.Hashes]:
    """Read the rows once, handing each batch of numbers to `keep`."""
    found = []
    for frames in _together(table, companions):
        batch = {"X": cols.encode(frames["X"], columns)}
        batch |= {name: cols.numbers(frames[name], name) for name in companions}
        keep(batch)
        found.append({name: order.hashes(values) for name, values in batch.items()})
    return {name: np.concatenate([each[name] for each in found]) for name in found[0]}
