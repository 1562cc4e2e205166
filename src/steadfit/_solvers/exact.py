"""The exact solver: f = Kα + b over every row, with one triangle of K in memory.

L-BFGS is preconditioned by a step of iteratively reweighted least squares. With curvatures W and a
gradient g in f, that step solves

    (K + 2λW⁻¹) δα + δb = W⁻¹g,      Σ δα = 0 if there is an intercept,

by conjugate gradients, preconditioned in turn by `ApproximateInverse`. That grows, up to a full
Cholesky factor, when iterating costs more than a larger one would.
"""

import numpy as np

from steadfit._linalg import memory
from steadfit._linalg.backend import Floats
from steadfit._linalg.gram import Gram
from steadfit._linalg.inverse import ApproximateInverse
from steadfit._model.solution import Function, Solution, Status
from steadfit._solvers.base import Problem, Solver, floored
from steadfit._solvers.continuation import Stage
from steadfit._solvers.lbfgs import Evaluation

_CHEAP_FACTOR = 700  # rows, up to which the preconditioner is exact from the start
_INITIAL_RANK = 5  # times √n, beyond that
_OPERATIONS_PER_CELL = 10  # of a factorisation, in the time that a product takes for one cell
_OVERHEAD_CELLS = 200_000  # the interpreter's share of a product
_STALE = 3  # the factor by which the curvatures may drift from the preconditioner's
_COARSE = 5  # products a solve, above which the next preconditioner is larger
_SPARE_ITERATIONS, _MOST_ITERATIONS = 10, 2000
# A step's duality gap over its gain. The first is tighter, so that few steps follow.
_START_SLACK, _SLACK = 1e-2, 0.5
_LONG_TABLE = 3000  # rows; only a rough curve, with a large error of its own, is held whole on more
_HARMLESS_ROUNDING = 1e-5  # of the target's spread, in fitted values
_HARMLESS_GAP = 0.01  # of the objective, as the duality gap of the last step


def require_memory(count: int) -> None:
    purpose = f"The exact solver on {count:,} rows"
    memory.require(Gram.size(count), purpose, 'Try solver="nystrom" or solver="auto".')


class Exact(Solver):
    """A point is (α, f, b), so that trying a step needs no product with K.

    The gradient stands in the slots of f: its dot product with a step is then the inner product
    of the kernel's own space, in which the objective is far better conditioned than in α.
    """

    name = "exact"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.rows, self.count = problem.leading(), len(problem.sample.rows.y)
        self.learned_tolerance *= max(self.count / _LONG_TABLE, 1)
        self.coordinates, self.basis = self.kernel.features(self.rows.x)
        self.gram = Gram(self.kernel, self.coordinates, self.basis)
        self.largest = self.kernel.variance + float((self.basis**2).sum(axis=1).max())
        cheap = self.count <= _CHEAP_FACTOR
        self.size = self.count if cheap else int(_INITIAL_RANK * self.count**0.5)
        self.inverse: ApproximateInverse | None = None
        self.refresh()
        self.products = self.solves = 0
        self.spare_memory = 0 if cheap else memory.available()

    def fitted(self, point: Floats) -> Floats:
        return point[self.count : -1]

    def start(self, stage: Stage, warm: bool) -> Floats:
        self.provisional = not warm
        point, start = np.zeros(2 * self.count + 1), self.problem.warm_start
        if not warm or start is None:
            return point
        # From the warm start itself, a step's error is a share of the residuals, not of the signal.
        point[: len(start.dual)], point[-1] = start.dual, start.intercept
        point[self.count : -1], self.stage = self.problem.warm_values(self.count), stage
        here = self.evaluate(point)
        self.rebuild(larger=False)
        further = point - self.newton_step(self.fitted(here.gradient), _START_SLACK)
        return further if self.evaluate(further).value <= here.value else point

    def renewed(self, point: Floats) -> Floats:
        # α is ψ(residual) / 2λ, so an early stage's rounding of Kα can exceed a later one's scale.
        dual = point[: self.count]
        return np.concatenate([dual, self.gram @ dual + point[-1], point[-1:]])

    def evaluate(self, point: Floats) -> Evaluation:
        dual, fitted = point[: self.count], self.fitted(point)
        total, magnitude, slope, self.curvature = self.stage(self.rows, fitted)
        # Rounding can make K indefinite, and a negative norm must not count as a gain.
        penalty, gradient = self.ridge * abs(float(dual @ fitted)), np.zeros(len(point))
        gradient[self.count : -1] = slope + 2 * self.ridge * dual
        rounding = (np.finfo(float).eps * self.largest) ** 2 * float(dual @ dual)  # of Kα, squared
        resolution = float(rounding * self.curvature.sum())
        return Evaluation(total + penalty, gradient, magnitude + penalty, 0.0, resolution)

    def precondition(self, gradient: Floats) -> Floats:
        return self.newton_step(self.fitted(gradient), _SLACK)

    def refresh(self) -> None:
        self.frozen = np.full(1, np.inf)

    def newton_step(self, gradient: Floats, slack: float) -> Floats:
        """Divide by the Hessian at the preconditioner's curvatures, which may lag behind.

        Once the products since it was built have cost as much as building it, it is built again.
        """
        drift = self.curvature.sum() / self.frozen.sum()
        # The curvatures at a constant say little, so a cheap preconditioner drops them early.
        patience = 2 if self.provisional and self.count <= _CHEAP_FACTOR else self.rebuild_cost()
        if not 1 / _STALE < drift < _STALE or self.products > patience:
            self.provisional &= self.inverse is None
            self.rebuild(larger=self.products > _COARSE * self.solves)
        while True:
            step = self.conjugate_gradients(gradient, slack)
            if not (self.gap and self.can_grow()):
                return step
            self.rebuild(larger=True)

    def conjugate_gradients(self, gradient: Floats, slack: float) -> Floats:
        """Iterate until the duality gap is under `slack` × the gain, which ensures descent.

        If that is not reached, `gap` is left above zero.
        """
        assert self.inverse is not None
        curvature, noise = self.frozen, 2 * self.ridge / self.frozen
        dual, fitted, direction = np.zeros((3, self.count))
        residual, intercept, previous = gradient / curvature, 0.0, np.inf
        self.solves += 1
        stuck = self.size < self.count and not self.can_grow()
        for _ in range(_MOST_ITERATIONS if stuck else int(self.rebuild_cost()) + _SPARE_ITERATIONS):
            if self.spec.fit_intercept:
                shift = curvature @ residual / curvature.sum()
                residual -= shift
                intercept += shift
            self.gap = float((curvature * residual) @ residual)
            if self.gap <= slack * gradient @ (fitted + intercept):
                self.gap = 0.0
                break
            guided = self.inverse @ residual
            if self.spec.fit_intercept:
                guided -= guided.sum() / self.of_ones.sum() * self.of_ones
            size = residual @ guided
            direction = guided + size / previous * direction
            product = self.gram @ direction
            self.products += 1
            energy = direction @ (product + noise * direction)
            if not (size > 0 and energy > 0):  # rounding has defeated this preconditioner
                break
            dual += size / energy * direction
            fitted += size / energy * product
            residual -= size / energy * (product + noise * direction)
            previous = size
        return np.concatenate([dual, fitted + intercept, [intercept]])

    def rebuild_cost(self) -> float:
        """Return the cost of a preconditioner, in products with the kernel matrix."""
        product = _OPERATIONS_PER_CELL * (self.count**2 + _OVERHEAD_CELLS)
        return 1 + ApproximateInverse.operations(self.count, self.size) / product

    @property
    def next_size(self) -> int:
        # At a third of the rows, it costs as much to build as the exact one.
        return 2 * self.size if 6 * self.size < self.count else self.count

    def can_grow(self) -> bool:
        return self.size < self.count and 32 * self.count * self.next_size < self.spare_memory

    def rebuild(self, larger: bool) -> None:
        low_rank = self.inverse.low_rank if self.inverse else None
        if larger and self.can_grow():
            self.size, low_rank = self.next_size, None
        self.frozen = floored(self.curvature, self.rows.weight)
        self.inverse = None  # frees its memory first
        known = self.kernel, self.coordinates, self.basis
        self.inverse = ApproximateInverse(*known, 2 * self.ridge / self.frozen, self.size, low_rank)
        self.of_ones = self.inverse @ np.ones(self.count)
        self.products = self.solves = 0

    def function(self, point: Floats) -> Function:
        dual = point[: self.count].copy()
        return Function(self.kernel, self.coordinates, dual, dual @ self.basis, float(point[-1]))

    def finish(self, point: Floats, stages: list[Stage], status: Status) -> Solution:
        function, fitted = self.function(point), self.fitted(self.renewed(point))
        if status is Status.CONVERGED:
            # The steps kept f up to date by sums, which must agree with the function returned.
            drift = np.abs(fitted - self.fitted(point)).max()
            residual = np.median(np.abs(self.rows.y - self.fitted(point)))
            # A step that could not be solved for is short, but no sign of a minimum.
            solved = self.gap <= _HARMLESS_GAP * self.evaluate(point).magnitude
            status = Status.of(solved and drift <= max(residual, _HARMLESS_ROUNDING))
        norm = float(function.dual @ fitted)
        objective = self.spec.objective(self.rows, fitted, norm)
        return Solution(function, status, self.name, self.steps, objective, norm, fitted)
