"""Rows in an array, a memory map or a tensor."""

from collections.abc import Callable, Sequence
from typing import Any

from steadfit._data.rows.base import Block, Result, Rows
from steadfit._linalg.backend import Array, namespace, on_accelerator
from steadfit._linalg.threads import parallel_map, slices

PART_ROWS, _PART_CELLS = (
    4096,
    2**16,
)  # small enough to share out evenly, and for Ctrl-C to be prompt


def part_slices(x: Array, most: int = PART_ROWS) -> list[slice]:
    step = len(x) if on_accelerator(x) else min(max(_PART_CELLS // max(x.shape[1], 1), 512), most)
    return slices(len(x), max(step, 1))


class ArrayRows(Rows):
    """Parts are views of the user's array: nothing of its size is copied."""

    def __init__(self, parts: list[Block]) -> None:
        self.parts = parts
        self.device = parts[0].y[:0]

    @classmethod
    def of(cls, block: Block, most: int = PART_ROWS) -> "ArrayRows":
        return cls([block.take(rows) for rows in part_slices(block.x, most)])

    def each(self, function: Callable[..., Result], *extras: Sequence[Any]) -> list[Result]:
        calls = list(zip(self.parts, *extras, strict=True))
        return parallel_map(lambda arguments: function(*arguments), calls)

    def map(self, function: Callable[[Block], Block]) -> "ArrayRows":
        return ArrayRows(self.each(function))

    def flags(self, function: Callable[[Block], Array]) -> Array:
        return namespace(self.device).concat(self.each(function), axis=0)
