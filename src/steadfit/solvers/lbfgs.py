"""Preconditioned L-BFGS, for any way of holding a function and its gradient."""

from collections import deque
from collections.abc import Callable
from enum import Enum
from typing import NamedTuple, Protocol

import numpy as np

from steadfit.linalg.backend import Floats

_MEMORY = 12
_TRIALS = 16
_SHORT_STEP = 0.02


class Status(Enum):
    CONVERGED = "converged"
    STOPPED = "stopped by a callback"
    UNCONVERGED = "out of iterations or of precision"

    @classmethod
    def of(cls, converged: bool) -> "Status":
        return cls.CONVERGED if converged else cls.UNCONVERGED


class Evaluation(NamedTuple):
    """The objective at a point. `scatter` is of the value's size, but no single outlier can
    swamp it, so progress is measured against it. Values within `fuzz` cannot be told apart, and a
    gain below `resolution` would be lost in the rounding of the point."""

    value: float
    gradient: Floats
    scatter: float
    fuzz: float = 0.0
    resolution: float = 0.0


class Objective(Protocol):
    def evaluate(self, point: Floats) -> Evaluation: ...

    def precondition(self, gradient: Floats) -> Floats:
        """Divide a gradient by about the Hessian at the last point evaluated."""

    def refresh(self) -> None:
        """Bring the preconditioner up to date, whatever that costs."""


class Outcome(NamedTuple):
    point: Floats
    status: Status
    steps: int
    boost: float
    """How much longer than the preconditioner's the steps had to be."""


def minimise(
    objective: Objective,
    point: Floats,
    tolerance: float,
    max_steps: int,
    on_step: Callable[[Floats], bool],
    boost: float = 1.0,
) -> Outcome:
    """Descend until a step is expected to gain less than `tolerance` × scatter.

    `on_step` is given each new point, and may return True to stop early.
    """
    here = objective.evaluate(point)
    pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    failed = False
    for steps in range(max_steps):
        direction, plain = _direction(objective, here.gradient, pairs, boost)
        slope = float(here.gradient @ direction)
        if not np.isfinite(slope):
            break
        if abs(slope) <= tolerance * here.scatter + here.resolution + 1e-26:
            return Outcome(point + direction, Status.CONVERGED, steps, boost)
        found = _search(objective, point, here, direction, slope) if slope < 0 else None
        if found is None:
            if failed:  # not even a fresh direction descends: rounding is the limit
                near = abs(slope) <= max(1e-6, 300 * tolerance) * here.scatter + 1e-14
                return Outcome(point, Status.of(near), steps, boost)
            pairs.clear()
            objective.refresh()
            here, boost, failed = objective.evaluate(point), 1.0, True
            continue
        (length, there), failed = found, False
        if length < _SHORT_STEP:
            objective.refresh()
        step, change = length * direction, there.gradient - here.gradient
        bend = float(step @ change)
        if bend > 0:
            if not pairs:
                boost = float(np.clip(length**2 * boost**2 * plain / bend, 0.5, 4.0))
            pairs.append((step, change, bend))
        point, here = point + step, there
        if on_step(point):
            return Outcome(point, Status.STOPPED, steps + 1, boost)
    return Outcome(point, Status.UNCONVERGED, max_steps, boost)


def _direction(
    objective: Objective, gradient: Floats, pairs: deque[tuple[Floats, Floats, float]], boost: float
) -> tuple[Floats, float]:
    """Return the two-loop recursion's direction, and the preconditioner's own expected gain."""
    remainder, shares = gradient.copy(), []
    for step, change, bend in reversed(pairs):
        shares.append(step @ remainder / bend)
        remainder -= shares[-1] * change
    direction = objective.precondition(remainder)
    plain = float(remainder @ direction)
    direction *= boost
    for (step, change, bend), share in zip(pairs, reversed(shares), strict=True):
        direction += (share - change @ direction / bend) * step
    return -direction, plain


def _search(
    objective: Objective, point: Floats, here: Evaluation, direction: Floats, slope: float
) -> tuple[float, Evaluation] | None:
    """Find a step length that descends without overshooting.

    One huge loss can drown the changes in value, so the slope has the last word.
    """
    length = 1.0
    for _ in range(_TRIALS):
        there = objective.evaluate(point + length * direction)
        end_slope = float(there.gradient @ direction)
        if (
            there.value <= here.value + here.fuzz + 1e-12 * abs(here.value)
            and end_slope <= -0.9 * slope
        ):
            return length, there
        secant = slope / (slope - end_slope) if end_slope > 0 else 0.3
        length *= min(max(secant, 0.1), 0.7)
        if -slope * length < 1e-15 * here.scatter:
            break
    return None
