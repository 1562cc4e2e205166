"""Rows in parts, wherever the parts live."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from steadfit._linalg.backend import Array, Indices, like, namespace, to_numpy

Result = TypeVar("Result")


class Block(NamedTuple):
    """Some rows. The last three are for the objective: sᵢ, hᵢ and the side of a censored row."""

    x: Array
    y: Array
    weight: Array
    scale: Array | None = None
    cap_offset: Array | None = None
    side: Array | None = None

    def length(self) -> int:
        return len(self.y)

    def take(self, rows: Any) -> "Block":
        return Block._make(None if values is None else values[rows] for values in self)

    def on_host(self) -> "Block":
        return Block._make(
            None if values is None else to_numpy(values).astype(float, copy=False)
            for values in self
        )

    def beside(self, model: Array) -> "Block":
        """Return the block on the device of `model`."""
        return Block._make(None if v is None else like(v, model, "float64") for v in self)


class Census(NamedTuple):
    counts: tuple[int, ...]
    """How many rows of each part have weight."""
    weight: float


def add(results: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Add tuples entry by entry. Lists among them are joined."""
    return tuple(reduce(operator.add, entries) for entries in zip(*results, strict=True))


class Rows(ABC):
    """A table of features, targets and weights in parts, none of which need fit in a cache."""

    remote = False
    """Whether gathering many rows in one place would be against the user's intent."""

    device: Array = np.zeros(0)
    """An empty array on the device that computes."""

    @abstractmethod
    def each(self, function: Callable[..., Result], *extras: Sequence[Any]) -> list[Result]:
        """Return function(part, *its extras) for each part."""

    @abstractmethod
    def map(self, function: Callable[[Block], Block]) -> Self:
        """Return rows whose targets and weights the function has replaced; it keeps `x`."""

    @abstractmethod
    def flags(self, function: Callable[[Block], Array]) -> Any:
        """Return one truth value a row, in the kind of container that the rows came in."""

    def sum(self, function: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        return add(self.each(function))

    def census(self) -> Census:
        counts, weights = zip(*self.each(_census), strict=True)
        return Census(counts, float(sum(weights)))

    def sample(self, size: int, seed: int, census: Census) -> Block:
        """Return up to `size` random rows of positive weight, in their own order.

        The draw depends on the rows' positions only, not on how they are divided into parts.
        """
        starts = np.cumsum([0, *census.counts])
        total = int(starts[-1])
        if total <= size:
            drawn = np.arange(total)
        else:
            drawn = np.sort(np.random.default_rng(seed).choice(total, size, replace=False))
        shares = np.split(drawn, np.searchsorted(drawn, starts[1:-1]))
        picks = [share - start for share, start in zip(shares, starts, strict=False)]
        x, y, weight, *_ = zip(*self.each(_pick, picks), strict=True)
        return Block(*map(np.concatenate, (x, y, weight)))

    def gather(self) -> Block:
        """Return a copy of all the rows, on their device."""
        x, y, weight, *_ = zip(*self.each(lambda part: part), strict=True)
        return Block(*map(namespace(self.device).concat, (x, y, weight)))

    def output(self, index: int) -> Self:
        """Return the rows of one column of a 2-D target; a missing value gets no weight."""
        return self.map(partial(_output, index))


def _census(part: Block) -> tuple[int, float]:
    xp = namespace(part.weight)
    return int(xp.count_nonzero(part.weight)), float(xp.sum(part.weight))


def _pick(part: Block, ranks: Indices) -> Block:
    return part.take(np.flatnonzero(to_numpy(part.weight))[ranks]).on_host()


def _output(index: int, part: Block) -> Block:
    xp = namespace(part.y)
    y = part.y[:, index]
    missing = xp.isnan(y)
    return Block(part.x, y, xp.where(missing, 0.0, part.weight) if xp.any(missing) else part.weight)
