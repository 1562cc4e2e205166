"""The Nyström solver: some rows are centres, and the others are streamed past them."""

import numpy as np

from steadfit.curve import Curve
from steadfit.linalg import memory
from steadfit.linalg.backend import Array, Floats, like, namespace, to_numpy
from steadfit.linalg.cholesky import lower_inverse
from steadfit.linalg.lowrank import LowRank, pivoted_cholesky
from steadfit.linalg.quantiles import typical_size
from steadfit.linalg.threads import blas_threads
from steadfit.solvers.base import Problem, Solution, Solver, floored, true_loss
from steadfit.solvers.hessian import InverseHessian, second_moment
from steadfit.solvers.lbfgs import Evaluation, Status
from steadfit.solvers.span import Span
from steadfit.solvers.stages import Stage, at_guess, plan
from steadfit.solvers.streaming import MOST_STEPS, Streaming, statistical_tolerance

_SINGLE_ROUNDING = 0.05  # of the median residual: too little to move a score


def rows_held(centres: int) -> int:
    """Return how many rows give a Hessian that is close to that of all the rows."""
    return max(8000, 4 * centres)


def require_memory(centres: int, count: int) -> None:
    centres = min(centres, count)
    size = 8.0 * centres * (min(count, rows_held(centres)) + 4 * centres)
    memory.require(size, f"A fit with {centres:,} centres", "Try a smaller n_centers.")


class Nystrom(Solver):
    """The stages run on a sample whose features are held in memory; `Streaming` does the rest."""

    def __init__(self, problem: Problem, centres: int, adaptive: bool) -> None:
        super().__init__(problem)
        held = problem.sample.take(slice(rows_held(centres) if centres else None))
        self.streamed = not problem.complete or len(held.y) < len(problem.sample.y)
        share = len(held.y) / problem.count if self.streamed else 1.0
        held = held._replace(weight=held.weight * len(problem.sample.y) / len(held.y))
        self.rows = held.beside(problem.rows.device)
        self.guess = (
            None if problem.guess is None else like(problem.guess[: len(held.y)], self.rows.y)
        )
        coordinates, basis = self.spec.features(self.rows.x)
        pivots, factor, _ = self.choose_centres(coordinates, centres, adaptive)
        with blas_threads(len(pivots)):
            whitener = lower_inverse(factor[pivots])
        prior = self.spec.kernel.amplitude + float((basis * basis).sum()) / len(basis)
        self.span = Span(self.spec, to_numpy(coordinates[pivots]), whitener, prior)
        self.columns = (factor, self.span.padded(basis))
        # Fewer rows call for more regularisation, by the ratio of the counts.
        self.regularization = self.spec.regularization / share
        self.age = np.inf

    def choose_centres(self, coordinates: Array, most: int, adaptive: bool) -> LowRank:
        """Add centres until what they miss is small beside the error of estimating them."""
        stage = plan(Stage.posed(self.spec), 0.0)[0]  # a kink has no curvature until rounded
        at = self.rows.y if self.guess is None else self.guess
        curvature = to_numpy(stage(self.rows, at).curvature)

        def enough(rank: int, unexplained: Floats) -> bool:
            missed = curvature @ unexplained / (2 * self.spec.regularization)
            return bool(adaptive and missed < max(0.05 * rank, 1e-4 * self.problem.count))

        importance = floored(curvature, to_numpy(self.rows.weight))
        chosen = pivoted_cholesky(self.spec.kernel, coordinates, most, importance, enough)
        if most:
            noise = 2 * self.spec.regularization * self.problem.count / len(importance) / importance
            self.approximation_error = float(np.median(chosen.unexplained / noise))
        return chosen

    def fitted(self, point: Floats) -> Array:
        parts = np.split(point, [len(self.span.centres)])
        return sum(c @ like(part, c) for c, part in zip(self.columns, parts, strict=True))

    def pull_back(self, slope: Array) -> Floats:
        return np.concatenate([to_numpy(slope @ columns) for columns in self.columns])

    def start(self, stage: Stage, from_guess: bool) -> Floats:
        self.refresh()
        if not from_guess:
            return np.zeros(self.span.size)
        slope, self.curvature = at_guess(stage, self.rows, self.guess)
        return -self.precondition(self.pull_back(slope))

    def evaluate(self, point: Floats) -> Evaluation:
        value, scatter, slope, self.curvature = self.stage(self.rows, self.fitted(point))
        loss = Evaluation(value, self.pull_back(slope), scatter)
        return self.span.with_penalty(loss, point, self.regularization)

    def precondition(self, gradient: Floats) -> Floats:
        # A new Hessian costs about one step for every 30 of its columns.
        if self.age > len(gradient) / 30:
            self.inverse = InverseHessian(self.hessian(), self.regularization, self.span.penalised)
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

    def curve(self, point: Floats) -> Curve:
        return self.span.curve(point)

    def finish(self, point: Floats, stages: list[Stage], status: Status) -> Solution:
        passes = None
        if self.streamed and status is not Status.STOPPED:
            self.stage, fitted = self.streamed_stage(point, stages), self.fitted(point)
            self.curvature = self.stage(self.rows, fitted).curvature
            passes = Streaming(self.problem, self.span, self.stage, self.rows, self.hessian())
            del self.inverse
            point, status = passes.run(point, super().effort()[0], self.boost, self.on_step)
            status = self.settled(point, status)
            self.steps += passes.steps
        curve, fitted = self.curve(point), self.fitted(point)
        penalty = self.spec.regularization * float(self.span.penalised @ point**2)
        objective = (
            passes.last.value if passes else true_loss(self.spec, self.rows, fitted) + penalty
        )
        precision = "float64" if self.problem.complete else self.least_precision(curve, fitted)
        name = "nystrom" if self.spec.kernel.terms else "exact"
        return Solution(
            curve, to_numpy(fitted), objective, penalty, status, self.steps, name, precision
        )

    def least_precision(self, curve: Curve, fitted: Array) -> str:
        """Try single precision on the rows' own device, where it may be coarser, as TF32 is."""
        rounding = np.abs(to_numpy(curve(self.rows.x, "float32") - fitted)).max()
        residual = np.median(np.abs(to_numpy(self.rows.y - fitted)))
        return "float32" if rounding < _SINGLE_ROUNDING * residual else "float64"

    def streamed_stage(self, point: Floats, stages: list[Stage]) -> Stage:
        """Return the final stage whose kinks are rounded within a sliver of the noise.

        That changes no statistic, and keeps a sample's Hessian true to that of all the rows.
        """
        residual = to_numpy(self.rows.y - self.spec.clipped(self.fitted(point)))
        sliver = 0.03 * (typical_size(residual, to_numpy(self.rows.weight)) or 1)
        finals = [stage for stage in stages if stage.final]
        return min(finals, key=lambda stage: abs(np.log((stage.rounding or 1) / sliver)))
