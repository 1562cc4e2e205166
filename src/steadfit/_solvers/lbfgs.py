"""Preconditioned L-BFGS, for any way of holding a function and its gradient.

The two-loop recursion of Nocedal and Wright, Numerical Optimization (2006), algorithm 7.4, with a
multiple of the preconditioner as its initial inverse Hessian.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from steadfit._linalg.backend import Floats
from steadfit._model.solution import Status

_MEMORY = 12
_TRIALS = 16
_SHORT_STEP = 0.02  # of a full one: the preconditioner is stale
_SCALE_RANGE = 0.5, 4.0  # of the multiple of the preconditioner
_OVERSHOOT = 0.9  # of the initial slope, as in the strong Wolfe condition
_BACKTRACK, _BACKTRACK_RANGE = 0.3, (0.1, 0.7)
# Where rounding stops a descent, it has converged within this tolerance or this many times its own.
_ROUNDED_TOLERANCE, _ROUNDED_FACTOR = 1e-6, 300


class Evaluation(NamedTuple):
    value: float
    gradient: Floats
    magnitude: float
    """Of the value's size, but no outlier can swamp it, so progress is measured against it."""
    rounding: float = 0.0
    """Values that differ by less cannot be told apart."""
    resolution: float = 0.0
    """A smaller gain would be lost in the rounding of the point."""


class Minimisable(Protocol):
    def evaluate(self, point: Floats) -> Evaluation: ...

    def precondition(self, gradient: Floats) -> Floats:
        """Divide a gradient by about the Hessian at the last point evaluated."""

    def refresh(self) -> None:
        """Bring the preconditioner up to date, whatever that costs."""


def minimise(
    objective: Minimisable,
    point: Floats,
    tolerance: float,
    max_steps: int,
    on_step: Callable[[Floats], bool],
    scale: float = 1.0,
) -> tuple[Floats, Status, int, float]:
    """Descend until a step is expected to gain less than `tolerance` × magnitude.

    `on_step` is given each new point, and may return True to stop early. Return the last point,
    the status, the count of steps and the learned multiple of the preconditioner.
    """
    here = objective.evaluate(point)
    pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    failed = False
    for steps in range(max_steps):
        direction, plain = _direction(objective, here.gradient, pairs, scale)
        slope = float(here.gradient @ direction)
        if not np.isfinite(slope):
            break
        if abs(slope) <= tolerance * here.magnitude + here.resolution + 1e-26:
            return point + direction, Status.CONVERGED, steps, scale
        found = _search(objective, point, here, direction, slope) if slope < 0 else None
        if found is None:
            if failed:  # not even a fresh direction descends: rounding is the limit
                near = (
                    abs(slope)
                    <= max(_ROUNDED_TOLERANCE, _ROUNDED_FACTOR * tolerance) * here.magnitude + 1e-14
                )
                return point, Status.of(near), steps, scale
            pairs.clear()
            objective.refresh()
            here, scale, failed = objective.evaluate(point), 1.0, True
            continue
        (length, there), failed = found, False
        if length < _SHORT_STEP:
            objective.refresh()
        step, change = length * direction, there.gradient - here.gradient
        curvature = float(step @ change)
        if curvature > 0:
            if not pairs:
                scale = float(np.clip(length**2 * scale**2 * plain / curvature, *_SCALE_RANGE))
            pairs.append((step, change, curvature))
        point, here = point + step, there
        if on_step(point):
            return point, Status.STOPPED, steps + 1, scale
    return point, Status.UNCONVERGED, max_steps, scale


def _direction(
    objective: Minimisable,
    gradient: Floats,
    pairs: deque[tuple[Floats, Floats, float]],
    scale: float,
) -> tuple[Floats, float]:
    """Return the two-loop recursion's direction, and the preconditioner's own expected gain."""
    remainder, shares = gradient.copy(), []
    for step, change, curvature in reversed(pairs):
        shares.append(step @ remainder / curvature)
        remainder -= shares[-1] * change
    direction = objective.precondition(remainder)
    plain = float(remainder @ direction)
    direction *= scale
    for (step, change, curvature), share in zip(pairs, reversed(shares), strict=True):
        direction += (share - change @ direction / curvature) * step
    return -direction, plain


def _search(
    objective: Minimisable, point: Floats, here: Evaluation, direction: Floats, slope: float
) -> tuple[float, Evaluation] | None:
    """Find a step length that descends without overshooting.

    One huge loss can drown the changes in value, so the slope has the last word.
    """
    length = 1.0
    for _ in range(_TRIALS):
        there = objective.evaluate(point + length * direction)
        end_slope = float(there.gradient @ direction)
        if (
            there.value <= here.value + here.rounding + 1e-12 * abs(here.value)
            and end_slope <= -_OVERSHOOT * slope
        ):
            return length, there
        secant = slope / (slope - end_slope) if end_slope > 0 else _BACKTRACK
        length *= float(np.clip(secant, *_BACKTRACK_RANGE))
        if -slope * length < 1e-15 * here.magnitude:
            break
    return None
