"""The primal solver: f = φ(x) · point, for a finite set of features φ.

It is exact for a kernel with basis terms only. The stages run by L-BFGS on rows whose features are
held in memory, preconditioned by their Hessian. `Streaming` then carries the fit to all the rows.
"""

from typing import NamedTuple, Self

import numpy as np

from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Array, Floats, like, namespace, to_numpy
from steadfit._linalg.cholesky import lower_inverse
from steadfit._linalg.lowrank import LowRank
from steadfit._linalg.quantiles import typical_size
from steadfit._linalg.threads import blas_threads
from steadfit._model.solution import Function, Solution, Status
from steadfit._solvers.base import Problem, Solver, floored
from steadfit._solvers.continuation import Stage
from steadfit._solvers.hessian import InverseHessian, second_moment
from steadfit._solvers.lbfgs import Evaluation
from steadfit._solvers.span import Span
from steadfit._solvers.streaming import MOST_STEPS, Streaming, statistical_tolerance

_COLUMNS_PER_STEP = 30  # a new Hessian costs about one step for so many of its columns
_STREAMED_ROUNDING = 0.03  # of the median residual: a kink so rounded changes no statistic
_SINGLE_ROUNDING = 0.05  # of the median residual: too little to move a score


class Held(NamedTuple):
    """The sample's leading rows, on the table's device, with their features."""

    rows: Block
    warm_values: Array | None
    coordinates: Array
    basis: Array

    @classmethod
    def of(cls, problem: Problem, most: int | None = None) -> Self:
        rows, values = problem.leading(most).beside(problem.table.device), None
        if problem.warm_start is not None:
            values = like(problem.warm_values(len(rows.y)), rows.y)
        return cls(rows, values, *problem.spec.kernel.features(rows.x))

    def under(self, problem: Problem) -> Self:
        """Return the same rows for a problem that differs only in its noise."""
        return self._replace(rows=problem.leading(len(self.rows.y)).beside(self.rows.y))


class Primal(Solver):
    """`low_rank` has the rows that are centres, and the whitened features that they give."""

    name = "exact"

    def __init__(self, problem: Problem, held: Held, low_rank: LowRank | None = None) -> None:
        super().__init__(problem)
        self.rows, self.warm_values, coordinates, basis = held
        count, sample = len(self.rows.y), problem.sample
        self.streamed = not sample.complete or count < len(sample.rows.y)
        pivots, factor, *_ = low_rank or (np.zeros(0, np.intp), coordinates[:, :0])
        with blas_threads(len(pivots)):
            whitener = lower_inverse(factor[pivots])
        self.span = Span(self.spec, to_numpy(coordinates[pivots]), whitener, basis)
        self.columns = (factor, self.span.padded(basis))
        # Fewer rows call for more regularisation, by the ratio of the counts.
        self.held_ridge = self.ridge * (problem.count / count if self.streamed else 1)
        self.age = np.inf

    def fitted(self, point: Floats) -> Array:
        parts = np.split(point, [len(self.span.centres)])
        return sum(c @ like(part, c) for c, part in zip(self.columns, parts, strict=True))

    def in_point(self, gradient: Array) -> Floats:
        return np.concatenate([to_numpy(gradient @ columns) for columns in self.columns])

    def start(self, stage: Stage, warm: bool) -> Floats:
        self.refresh()
        if not warm:
            return np.zeros(self.span.size)
        # The minimum of the parabolas that touch the losses at the warm start.
        _, _, gradient, self.curvature = stage(self.rows, self.warm_values)
        return -self.precondition(self.in_point(gradient - self.curvature * self.warm_values))

    def evaluate(self, point: Floats) -> Evaluation:
        total, magnitude, gradient, self.curvature = self.stage(self.rows, self.fitted(point))
        loss = Evaluation(total, self.in_point(gradient), magnitude)
        return self.span.with_penalty(loss, point, self.held_ridge)

    def precondition(self, gradient: Floats) -> Floats:
        if self.age > len(gradient) / _COLUMNS_PER_STEP:
            self.inverse = InverseHessian(self.hessian(), self.held_ridge, self.span.penalised)
            self.age = 0
        self.age += 1
        return self.inverse @ gradient

    def refresh(self) -> None:
        self.age = np.inf

    def hessian(self) -> Array:
        weight = like(floored(to_numpy(self.curvature), to_numpy(self.rows.weight)), self.rows.y)

        def design(rows: slice) -> Array:
            return namespace(weight).concat([columns[rows] for columns in self.columns], axis=1)

        return second_moment(design, weight, self.span.hessian_precision)

    def effort(self) -> tuple[float, int]:
        tolerance, steps = super().effort()
        if not self.streamed:
            return tolerance, steps
        enough = statistical_tolerance(self.span, len(self.rows.y))
        return max(tolerance, enough), min(steps, MOST_STEPS)

    def function(self, point: Floats) -> Function:
        return self.span.function(point)

    def finish(self, point: Floats, stages: list[Stage], status: Status) -> Solution:
        passes = None
        if self.streamed and status is not Status.STOPPED:
            self.stage = self.streamed_stage(point, stages)
            self.curvature = self.stage(self.rows, self.fitted(point)).curvature
            passes = Streaming(self.problem, self.span, self.stage, self.rows, self.hessian())
            del self.inverse
            point, status = passes.run(point, super().effort()[0], self.step_scale, self.on_step)
            status, self.steps = self.settled(point, status), self.steps + passes.steps
        function, fitted = self.function(point), self.fitted(point)
        norm = float(self.span.penalised @ point**2)
        objective = passes.last.value if passes else self.spec.objective(self.rows, fitted, norm)
        solution = Solution(
            function, status, self.name, self.steps, objective, norm, to_numpy(fitted)
        )
        if self.problem.sample.complete:
            return solution
        # Single precision is tried on the rows' own device, where it may be coarser, as TF32 is.
        rounding = np.abs(to_numpy(function(self.rows.x, "float32") - fitted)).max()
        single = rounding < _SINGLE_ROUNDING * np.median(np.abs(to_numpy(self.rows.y - fitted)))
        return solution._replace(precision="float32") if single else solution

    def streamed_stage(self, point: Floats, stages: list[Stage]) -> Stage:
        """Return the final stage whose kinks are round enough for a sample's Hessian to be true."""
        residual = to_numpy(self.rows.y - self.spec.objective.clipped(self.fitted(point)))
        width = _STREAMED_ROUNDING * (typical_size(residual, to_numpy(self.rows.weight)) or 1)
        finals = [stage for stage in stages if stage.final]
        return min(finals, key=lambda stage: abs(np.log((stage.objective.rounding or 1) / width)))
