"""What the command is doing: timed always, and shown on a terminal only."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from rich.console import Console
from sklearn.callback import FitCallback


class Progress(FitCallback):
    """A stopwatch with a spinner, which is also a scikit-learn fit callback."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._stages: list[str] = []
        self._steps = Counter[str]()
        self._status = Console(stderr=True).status("")

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.hide()

    def hide(self) -> None:
        self._status.stop()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time a stage. Its time does not count towards a stage around it."""
        self._stages.append(name)
        self._steps.clear()
        self._status.update(name.capitalize())
        start = time.perf_counter()
        yield
        spent = time.perf_counter() - start
        self._stages.pop()
        self.seconds[name] = self.seconds.get(name, 0) + spent
        for outer in self._stages[-1:]:
            self.seconds[outer] = self.seconds.get(outer, 0) - spent
            self._status.update(outer.capitalize())

    def on_fit_task_end(self, estimator: Any, context: Any) -> bool:
        task = context.task_name
        self._steps[task] += 1
        self._status.update(f"{self._stages[-1].capitalize()}: {task}, step {self._steps[task]}")
        return False
