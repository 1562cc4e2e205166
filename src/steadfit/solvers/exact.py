"""The exact solver: every row is a centre, and the kernel matrix is multiplied but not factorised."""

import numpy as np

from steadfit.curve import Curve
from steadfit.linalg import memory
from steadfit.linalg.backend import Floats
from steadfit.linalg.gram import Gram
from steadfit.linalg.inverse import NearInverse
from steadfit.solvers.base import Problem, Solution, Solver, floored
from steadfit.solvers.lbfgs import Evaluation
from steadfit.solvers.stages import Stage, at_guess

_OPERATIONS_PER_CELL = 8  # of a factorisation, in the time that a product takes for one cell
_OVERHEAD_CELLS = 500_000  # the interpreter's share of a product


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
        self.coordinates, self.basis = self.spec.features(self.rows.x)
        self.gram = Gram(self.spec.kernel, self.coordinates, self.basis)
        self.size = self.count if self.count <= 600 else int(4 * self.count**0.5)
        self.inverse: NearInverse | None = None
        self.wasted = 0

    def fitted(self, point: Floats) -> Floats:
        return point[self.count : -1]

    def start(self, stage: Stage, from_guess: bool) -> Floats:
        if not from_guess:
            return np.zeros(2 * self.count + 1)
        slope, self.curvature = at_guess(stage, self.rows, self.problem.guess)
        return -self.newton_step(slope, 1e-8)

    def evaluate(self, point: Floats) -> Evaluation:
        dual, fitted = point[: self.count], self.fitted(point)
        terms = self.stage(self.rows, fitted)
        self.curvature = terms.curvature
        penalty = self.spec.regularization * float(dual @ fitted)
        gradient = np.zeros(len(point))
        gradient[self.count : -1] = terms.slope + 2 * self.spec.regularization * dual
        return Evaluation(terms.loss + penalty, gradient, terms.scatter + abs(penalty))

    def precondition(self, gradient: Floats) -> Floats:
        return self.newton_step(self.fitted(gradient), 0.3)

    def newton_step(self, gradient: Floats, slack: float) -> Floats:
        """Solve (K + 2λ/curvature) α + b = gradient/curvature by conjugate gradients.

        It stops when the duality gap is under `slack` × the gain, which ensures descent. Once
        the extra products have cost as much as a new preconditioner, one is built: a larger
        one if the last was built for these same curvatures.
        """
        curvature = floored(self.curvature, self.rows.weight)
        noise = 2 * self.spec.regularization / curvature
        dual, fitted = np.zeros(self.count), np.zeros(self.count)
        residual, intercept = gradient / curvature, 0.0
        direction, previous, fresh = np.zeros(self.count), np.inf, False
        for _ in range(2000):
            if self.inverse is None or self.wasted > self.rebuild_cost():
                if fresh and not self.grow():
                    break
                self.rebuild(noise)
                previous, fresh = np.inf, True
            if self.spec.fit_intercept:
                shift = curvature @ residual / curvature.sum()
                residual -= shift
                intercept += shift
            gain = gradient @ (fitted + intercept)
            if (curvature * residual) @ residual <= slack * gain:
                break
            self.wasted += previous < np.inf
            guided = self.guide(residual)
            size = residual @ guided
            direction = guided + size / previous * direction
            product = self.gram @ direction
            bend = direction @ (product + noise * direction)
            if not (size > 0 and bend > 0):
                break
            dual += size / bend * direction
            fitted += size / bend * product
            residual -= size / bend * (product + noise * direction)
            previous = size
        return np.concatenate([dual, fitted + intercept, [intercept]])

    def rebuild_cost(self) -> float:
        product = _OPERATIONS_PER_CELL * (self.count**2 + _OVERHEAD_CELLS)
        return 4 + NearInverse.operations(self.count, self.size) / product

    def grow(self) -> bool:
        """Enlarge the preconditioner if memory allows; return False if it is exact already."""
        if self.size == self.count:
            return False
        size = 2 * self.size if 6 * self.size < self.count else self.count
        self.inverse = None
        if 32.0 * self.count * size < memory.available():
            self.size = size
        return True

    def rebuild(self, noise: Floats) -> None:
        self.inverse = None
        self.inverse = NearInverse(self.spec.kernel, self.coordinates, self.basis, noise, self.size)
        self.of_ones = self.inverse @ np.ones(self.count)
        self.wasted = 0

    def guide(self, residual: Floats) -> Floats:
        assert self.inverse is not None
        guided = self.inverse @ residual
        if self.spec.fit_intercept:
            guided -= guided.sum() / self.of_ones.sum() * self.of_ones
        return guided

    def finish(self, point: Floats, stages: list[Stage], converged: bool) -> Solution:
        spec, dual, fitted = self.spec, point[: self.count].copy(), self.fitted(point)
        curve = Curve(
            spec.features, spec.kernel, self.coordinates, dual, dual @ self.basis, float(point[-1])
        )
        objective = self.true_loss(self.rows, fitted) + spec.regularization * float(dual @ fitted)
        return Solution(curve, fitted, objective, converged, self.steps, "exact", "float64")
