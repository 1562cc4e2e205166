"""What the solvers share: the problem they are given, and the descent through its stages."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from steadfit._data.rows.arrays import ArrayRows
from steadfit._data.rows.base import Block, Rows
from steadfit._data.rows.canonical import Sample
from steadfit._linalg.backend import Floats
from steadfit._model.objective import Objective, RowLosses
from steadfit._model.solution import Function, Solution, Status
from steadfit._model.spec import ModelSpec
from steadfit._solvers.continuation import Stage, plan
from steadfit._solvers.lbfgs import Evaluation, minimise

_CHEAP_ROWS = 1000  # up to which a further route is tried
_DIRECT_STAGES = 5  # of that route: the last ones, with no preparation


@dataclass(frozen=True)
class Problem:
    """A specification with a table of this total `weight`, and a sample of it."""

    spec: ModelSpec
    table: Rows
    weight: float
    sample: Sample
    warm_start: Function | None
    """A fit to start from. The exact solver needs its centres to be the sample's leading rows."""
    warm_values: Callable[[int], Floats]
    """Gives its values at so many of those rows."""
    warm_error: float
    local: bool
    """Whether the minimum near the warm start is wanted even if another is lower."""
    on_step: Callable[[ModelSpec, Callable[[], Function]], bool]
    """Given a way to the function so far; returns True to stop."""

    @property
    def count(self) -> int:
        return self.sample.count

    def leading(self, count: int | None = None) -> Block:
        """Return the sample's first rows as the objective takes them, standing for all the rows."""
        whole, rows = self.sample.rows, self.sample.rows.take(slice(count))
        return self.spec.working(whole.weight.sum() * len(rows.y) / len(whole.y), rows)

    @cached_property
    def rows(self) -> Rows:
        """All the rows, as the objective takes them."""
        if self.sample.complete and not self.table.remote:
            return ArrayRows.of(self.leading().beside(self.table.device))
        return self.table.map(partial(self.spec.working, self.weight))


class Solver(ABC):
    """Something for `minimise` that knows where to start, and how to finish."""

    name: str
    stage: Stage
    learned_tolerance = 1e-4
    """For an objective that was itself estimated, whose last digits mean nothing."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.spec, self.kernel = problem, problem.spec, problem.spec.kernel
        self.ridge = self.spec.objective.regularization
        self.steps, self.step_scale = 0, 1.0

    @abstractmethod
    def evaluate(self, point: Floats) -> Evaluation: ...

    @abstractmethod
    def precondition(self, gradient: Floats) -> Floats: ...

    @abstractmethod
    def refresh(self) -> None: ...

    @abstractmethod
    def start(self, stage: Stage, warm: bool) -> Floats:
        """Return the first point: one Newton step from the warm start, or a constant."""

    @abstractmethod
    def fitted(self, point: Floats) -> Floats:
        """Return the unclipped fit at the rows that the stages run on."""

    @abstractmethod
    def function(self, point: Floats) -> Function: ...

    @abstractmethod
    def finish(self, point: Floats, stages: list[Stage], status: Status) -> Solution: ...

    def renewed(self, point: Floats) -> Floats:
        """Return the point without the rounding that the steps have left in it."""
        return point

    def on_step(self, point: Floats) -> bool:
        return self.problem.on_step(self.spec, partial(self.function, point))

    def solve(self) -> Solution:
        objective = self.spec.objective
        point, stages, status = self.best_descent(replace(objective, clip=None))
        # A fit within the bounds is already a minimum of the clipped objective.
        if objective.clip is not None and status is not Status.STOPPED:
            fitted = self.fitted(point)
            if fitted.min() < objective.clip[0] or fitted.max() > objective.clip[1]:
                point, stages, status = self.best_descent(objective)
        return self.finish(point, stages, status)

    def best_descent(self, last: Objective) -> tuple[Floats, list[Stage], Status]:
        """Descend from the warm start or a constant and, if it is cheap, by other routes too."""
        warm = self.problem.warm_start is not None
        routes = [(warm, plan(last, self.problem.warm_error if warm else 1.0))]
        if warm and not self.problem.local:
            routes.append((False, plan(last, 1.0)))
        if (last.clip is not None or routes[1:]) and self.problem.count <= _CHEAP_ROWS:
            routes.append((False, [each for each in routes[0][1] if each.final][-_DIRECT_STAGES:]))
        ends = []
        for warm, stages in routes:
            point = self.start(stages[0], warm)
            for self.stage in stages:
                point, status, steps, self.step_scale = minimise(
                    self, self.renewed(point), *self.effort(), self.on_step, self.step_scale
                )
                self.steps += steps
                if status is Status.STOPPED:
                    return point, stages, status
            ends.append((point, stages, self.settled(point, status)))
        return min(ends, key=lambda end: self.evaluate(end[0]).value) if ends[1:] else ends[0]

    def settled(self, point: Floats, status: Status) -> Status:
        # An optimum on a kink has no small gradient to show; the roundings have led up to it.
        if status is Status.UNCONVERGED and self.stage.objective.rounding:
            return Status.of(bool(np.isfinite(point).all()))
        return status

    def effort(self) -> tuple[float, int]:
        tolerance, steps = self.stage.effort
        return max(tolerance, self.learned_tolerance if self.spec.noise else 0), steps


def floored(curvature: Floats, weight: Floats, share: float = 1e-10) -> Floats:
    """Return curvatures that can be divided by, also where a loss is flat."""
    return np.maximum(curvature, share * weight * max(curvature.sum() / weight.sum(), 1e-20))


def working_response(
    objective: Objective, rows: Block, fitted: Floats, losses: RowLosses
) -> tuple[Floats, Floats]:
    """Return the targets and variances of one step of iteratively reweighted least squares."""
    curvature = floored(losses.curvature, rows.weight)
    return fitted - losses.gradient / curvature, 2 * objective.regularization / curvature
