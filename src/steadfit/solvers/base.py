"""What the solvers share: the problem they are given, and the walk through its stages."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from steadfit.curve import Curve
from steadfit.linalg.backend import Floats
from steadfit.rows.base import Block, Rows
from steadfit.solvers.lbfgs import Evaluation, Status, minimise
from steadfit.solvers.stages import Stage, plan
from steadfit.spec import Spec

_CHEAP_ROWS = 1000


@dataclass(frozen=True)
class Problem:
    """Rows in working units, with weights that make the loss a mean."""

    spec: Spec
    sample: Block
    """Rows in random order, in memory."""
    complete: bool
    """Whether the sample holds all the rows."""
    rows: Rows
    count: int
    pilot: Curve | None
    """The tuner's own fit. Its centres, if it has any, are the leading rows of the sample."""
    guess: Floats | None
    """The pilot's values for the sample."""
    guess_error: float
    keep_to_guess: bool
    """Whether the minimum near the guess is wanted even if another is lower."""
    on_step: Callable[[Callable[[], Curve]], bool]
    """Given a way to the curve so far; returns True to stop."""


class Solution(NamedTuple):
    curve: Curve
    fitted: Floats
    """The curve at the leading rows of the sample."""
    objective: float
    penalty: float
    """The part of the objective that is λ‖f‖²."""
    status: Status
    steps: int
    solver: str
    precision: str = "float64"
    """The least precision that evaluates the curve well within the noise."""


class Solver(ABC):
    """An objective for `minimise` that knows where to start, and how to finish."""

    stage: Stage
    learned_tolerance = 1e-4
    """For an objective that was itself estimated, whose last digits mean nothing."""
    approximation_error = 0.0
    """The prior variance that the centres miss at a typical row, over that of its noise."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.spec = problem, problem.spec
        self.steps, self.boost = 0, 1.0

    @abstractmethod
    def evaluate(self, point: Floats) -> Evaluation: ...

    @abstractmethod
    def precondition(self, gradient: Floats) -> Floats: ...

    @abstractmethod
    def refresh(self) -> None: ...

    @abstractmethod
    def start(self, stage: Stage, from_guess: bool) -> Floats:
        """Return the first point: the fit that the guess suggests, or a constant."""

    @abstractmethod
    def fitted(self, point: Floats) -> Floats:
        """Return the unclipped fit at the rows that the stages run on."""

    @abstractmethod
    def curve(self, point: Floats) -> Curve: ...

    @abstractmethod
    def finish(self, point: Floats, stages: list[Stage], status: Status) -> Solution: ...

    def renewed(self, point: Floats) -> Floats:
        """Return the point without the rounding that the steps have left in it."""
        return point

    def on_step(self, point: Floats) -> bool:
        return self.problem.on_step(partial(self.curve, point))

    def descend(self, point: Floats, stages: list[Stage]) -> tuple[Floats, Status]:
        for self.stage in stages:
            point, status, steps, self.boost = minimise(
                self, self.renewed(point), *self.effort(), self.on_step, self.boost
            )
            self.steps += steps
            if status is Status.STOPPED:
                break
        return point, self.settled(point, status)

    def settled(self, point: Floats, status: Status) -> Status:
        # An optimum on a kink has no small gradient to show; the roundings have led up to it.
        if status is Status.UNCONVERGED and self.stage.rounding:
            return Status.of(bool(np.isfinite(point).all()))
        return status

    def effort(self) -> tuple[float, int]:
        tolerance, steps = self.stage.effort
        if self.spec.weighting is None:
            return tolerance, steps
        return max(tolerance, self.learned_tolerance), steps

    def solve(self) -> Solution:
        spec = self.spec
        last = Stage.posed(spec)
        point, stages, status = self.best_descent(last)
        if spec.clip is not None and status is not Status.STOPPED:
            # A fit within the bounds is already a minimum of the clipped objective.
            fitted = self.fitted(point)
            if fitted.min() < spec.clip[0] or fitted.max() > spec.clip[1]:
                point, stages, status = self.best_descent(replace(last, clip=spec.clip))
        return self.finish(point, stages, status)

    def best_descent(self, last: Stage) -> tuple[Floats, list[Stage], Status]:
        """Descend from the guess or from a constant and, if it is cheap, by other routes too."""
        warm = self.problem.guess is not None
        routes = [(warm, plan(last, self.problem.guess_error if warm else 1.0))]
        if warm and not self.problem.keep_to_guess:
            routes.append((False, plan(last, 1.0)))
        if (last.clip is not None or routes[1:]) and self.problem.count <= _CHEAP_ROWS:
            routes.append((False, [stage for stage in routes[0][1] if stage.final][-5:]))
        ends = []
        for from_guess, stages in routes:
            point, status = self.descend(self.start(stages[0], from_guess), stages)
            if status is Status.STOPPED:
                return point, stages, status
            ends.append((point, stages, status))
        return min(ends, key=lambda end: self.evaluate(end[0]).value) if ends[1:] else ends[0]


def true_loss(spec: Spec, rows: Block, fitted: Floats) -> float:
    """Return the loss as the user posed it, with no kink rounded."""
    return Stage.posed(spec)(rows, spec.clipped(fitted)).loss


def floored(curvature: Floats, weight: Floats, share: float = 1e-10) -> Floats:
    """Return curvatures that can be divided by, also where a loss is flat."""
    return np.maximum(curvature, share * weight * max(curvature.sum() / weight.sum(), 1e-20))
