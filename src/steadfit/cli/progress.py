"""What the command is doing: timed always, and shown on a terminal only."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.status import Status


class Progress:
    """A stopwatch with a spinner."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._stages: list[str] = []
        self._steps = Counter[str]()
        self._status: Status | None = None

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            from rich.console import Console  # slow to import, and scripts do without it

            self._status = Console(stderr=True).status("")
            self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.hide()

    def hide(self) -> None:
        if self._status:
            self._status.stop()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time a stage. Its time does not count towards a stage around it."""
        self._stages.append(name)
        self._steps.clear()
        self._show(name.capitalize())
        start = time.perf_counter()
        yield
        spent = time.perf_counter() - start
        self._stages.pop()
        self.seconds[name] = self.seconds.get(name, 0) + spent
        for outer in self._stages[-1:]:
            self.seconds[outer] = self.seconds.get(outer, 0) - spent
            self._show(outer.capitalize())

    def step(self, task: str) -> None:
        """Count one more step of a task within the current stage."""
        self._steps[task] += 1
        self._show(f"{self._stages[-1].capitalize()}: {task}, step {self._steps[task]}")

    def _show(self, text: str) -> None:
        if self._status:
            self._status.update(text)
