"""The exact solver: every row is a centre, and one triangle of the kernel matrix is held."""

import numpy as np

from steadfit.curve import Curve
from steadfit.linalg import memory
from steadfit.linalg.backend import Floats
from steadfit.linalg.gram import Gram
from steadfit.linalg.inverse import NearInverse
from steadfit.solvers.base import Problem, Solution, Solver, floored, true_loss
from steadfit.solvers.lbfgs import Evaluation, Status
from steadfit.solvers.stages import Stage

_CHEAP_FACTOR = 700  # rows
_OPERATIONS_PER_CELL = 10  # of a factorisation, in the time that a product takes for one cell
_OVERHEAD_CELLS = 200_000  # the interpreter's share of a product
_START_SLACK = 1e-2  # tighter than a later step's, so that few follow
_HARMLESS_ROUNDING = 1e-5  # of the target's spread, in fitted values
_HARMLESS_GAP = 0.01  # of the objective, as the duality gap of the last step


def require_memory(count: int) -> None:
    purpose = f"The exact solver on {count:,} rows"
    memory.require(Gram.size(count), purpose, 'Try solver="nystrom" or solver="auto".')


class Exact(Solver):
    """A point is (α, f, b) with f = Kα + b, so that trying a step needs no product with K.

    The gradient stands in the slots of f: its dot product with a step is then the inner product
    of the kernel's own space, in which the objective is far better conditioned than in α.
    With an intercept, α adds up to zero throughout.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.rows = problem.sample
        self.count = len(self.rows.y)
        # Only a rough curve, with a large error of its own, is held whole on a long table.
        self.learned_tolerance *= max(self.count / 3000, 1)
        self.coordinates, self.basis = self.spec.features(self.rows.x)
        self.gram = Gram(self.spec.kernel, self.coordinates, self.basis)
        self.largest = self.spec.kernel.amplitude + float((self.basis**2).sum(axis=1).max())
        self.size = self.count if self.count <= _CHEAP_FACTOR else int(5 * self.count**0.5)
        self.inverse: NearInverse | None = None
        self.refresh()
        self.products = self.solves = 0
        self.spare_memory = memory.available() if self.size < self.count else 0

    def fitted(self, point: Floats) -> Floats:
        return point[self.count : -1]

    def start(self, stage: Stage, from_guess: bool) -> Floats:
        self.provisional = not from_guess
        point, pilot = np.zeros(2 * self.count + 1), self.problem.pilot
        if not from_guess or pilot is None:
            return point
        # From the pilot itself, a step's error is a share of the residuals, not of the signal.
        point[: len(pilot.dual)], point[-1] = pilot.dual, pilot.intercept
        point[self.count : -1], self.stage = self.problem.guess, stage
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
        terms = self.stage(self.rows, fitted)
        self.curvature = terms.curvature
        # Rounding can make K indefinite, and a negative norm must not count as a gain.
        penalty = self.spec.regularization * abs(float(dual @ fitted))
        gradient = np.zeros(len(point))
        gradient[self.count : -1] = terms.slope + 2 * self.spec.regularization * dual
        rounding = (np.finfo(float).eps * self.largest) ** 2 * float(dual @ dual)  # of Kα, squared
        resolution = float(rounding * self.curvature.sum())
        return Evaluation(
            terms.loss + penalty, gradient, terms.scatter + penalty, resolution=resolution
        )

    def precondition(self, gradient: Floats) -> Floats:
        return self.newton_step(self.fitted(gradient), 0.5)

    def refresh(self) -> None:
        self.frozen = np.full(1, np.inf)

    def newton_step(self, gradient: Floats, slack: float) -> Floats:
        """Divide by the Hessian at the preconditioner's curvatures, which may lag behind.

        Once the products since it was built have cost as much as building it, it is built again:
        larger, if most of them went on making up for its coarseness.
        """
        drift = self.curvature.sum() / self.frozen.sum()
        # The curvatures at a constant say little, so a cheap preconditioner drops them early.
        patience = 2 if self.provisional and self.count <= _CHEAP_FACTOR else self.rebuild_cost()
        if not 1 / 3 < drift < 3 or self.products > patience:
            self.provisional &= self.inverse is None
            self.rebuild(larger=self.products > 5 * self.solves)
        while True:
            step, solved = self.conjugate_gradients(gradient, slack)
            if solved or not self.can_grow():
                return step
            self.rebuild(larger=True)

    def conjugate_gradients(self, gradient: Floats, slack: float) -> tuple[Floats, bool]:
        """Solve (K + 2λ/curvature) α + b = gradient/curvature.

        It is solved when the duality gap is under `slack` × the gain, which ensures descent.
        """
        curvature, noise = self.frozen, 2 * self.spec.regularization / self.frozen
        dual, fitted, direction = np.zeros((3, self.count))
        residual, intercept, previous, solved = gradient / curvature, 0.0, np.inf, False
        self.solves += 1
        for _ in range(
            int(self.rebuild_cost()) + 10 if self.can_grow() or self.size == self.count else 2000
        ):
            if self.spec.fit_intercept:
                shift = curvature @ residual / curvature.sum()
                residual -= shift
                intercept += shift
            if solved := (curvature * residual) @ residual <= slack * gradient @ (
                fitted + intercept
            ):
                break
            guided = self.guide(residual)
            size = residual @ guided
            direction = guided + size / previous * direction
            product = self.gram @ direction
            self.products += 1
            bend = direction @ (product + noise * direction)
            if not (size > 0 and bend > 0):  # rounding has defeated this preconditioner
                break
            dual += size / bend * direction
            fitted += size / bend * product
            residual -= size / bend * (product + noise * direction)
            previous = size
        self.gap = 0.0 if solved else float((curvature * residual) @ residual)
        return np.concatenate([dual, fitted + intercept, [intercept]]), solved

    def rebuild_cost(self) -> float:
        """Return the cost of a preconditioner, in products with the kernel matrix."""
        product = _OPERATIONS_PER_CELL * (self.count**2 + _OVERHEAD_CELLS)
        return 1 + NearInverse.operations(self.count, self.size) / product

    @property
    def next_size(self) -> int:
        return 2 * self.size if 6 * self.size < self.count else self.count

    def can_grow(self) -> bool:
        return self.size < self.count and 32 * self.count * self.next_size < self.spare_memory

    def rebuild(self, larger: bool) -> None:
        smooth = self.inverse.smooth if self.inverse else None
        if larger and self.can_grow():
            self.size, smooth = self.next_size, None
        self.frozen = floored(self.curvature, self.rows.weight)
        noise = 2 * self.spec.regularization / self.frozen
        self.inverse = None  # frees its memory first
        self.inverse = NearInverse(
            self.spec.kernel, self.coordinates, self.basis, noise, self.size, smooth
        )
        self.of_ones = self.inverse @ np.ones(self.count)
        self.products = self.solves = 0

    def guide(self, residual: Floats) -> Floats:
        assert self.inverse is not None
        guided = self.inverse @ residual
        if self.spec.fit_intercept:
            guided -= guided.sum() / self.of_ones.sum() * self.of_ones
        return guided

    def curve(self, point: Floats) -> Curve:
        spec, dual = self.spec, point[: self.count].copy()
        return Curve(
            spec.features, spec.kernel, self.coordinates, dual, dual @ self.basis, float(point[-1])
        )

    def finish(self, point: Floats, stages: list[Stage], status: Status) -> Solution:
        # The steps kept f up to date by sums, which must agree with the curve that is returned.
        curve, fitted = self.curve(point), self.fitted(self.renewed(point))
        drift = np.abs(fitted - self.fitted(point)).max()
        residual = np.median(np.abs(self.rows.y - self.fitted(point)))
        if status is Status.CONVERGED:
            # A step that could not be solved for is short, but no sign of a minimum.
            solved = self.gap <= _HARMLESS_GAP * self.evaluate(point).scatter
            status = Status.of(solved and drift <= max(residual, _HARMLESS_ROUNDING))
        penalty = self.spec.regularization * float(curve.dual @ fitted)
        objective = true_loss(self.spec, self.rows, fitted) + penalty
        return Solution(curve, fitted, objective, penalty, status, self.steps, "exact")
