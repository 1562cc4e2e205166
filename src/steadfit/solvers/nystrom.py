"""The Nyström solver: some rows are centres, and the others are streamed past them."""

from itertools import count

import numpy as np

from steadfit.curve import Curve
from steadfit.linalg import memory
from steadfit.linalg.backend import Array, Floats, like, namespace, on_accelerator, to_numpy
from steadfit.linalg.cholesky import inverse_root, lower_inverse
from steadfit.linalg.lowrank import LowRank, pivoted_cholesky
from steadfit.linalg.quantiles import typical_size
from steadfit.linalg.threads import blas_threads, blocks, parallel_map, slices, thread_count
from steadfit.rows.base import add
from steadfit.solvers.base import Problem, Solution, Solver, floored
from steadfit.solvers.lbfgs import Evaluation
from steadfit.solvers.stages import Stage, at_guess, plan
from steadfit.solvers.sweep import Sweep

CHEAP_PASS = 2e8  # kernel values; below this, full convergence costs little
_OPTIMISATION_ERROR = 0.02  # beside the estimation error, in squared terms
_THINNING = 8


def rows_held(centres: int) -> int:
    """Return how many rows give a Hessian that is close to that of all the rows."""
    return max(8000, 4 * centres)


def require_memory(centres: int, count: int) -> None:
    centres = min(centres, count)
    size = 8.0 * centres * (min(count, rows_held(centres)) + 4 * centres)
    memory.require(size, f"A fit with {centres:,} centres", "Try a smaller n_centers.")


class Nystrom(Solver):
    """A point is (v, β, b), in coordinates where the penalty is λ(‖v‖² + ‖β‖²).

    The stages run on a sample whose features are held in memory. That fit, and the sample's
    Hessian, then leave only a few passes over all the rows.
    """

    def __init__(self, problem: Problem, centres: int, adaptive: bool) -> None:
        super().__init__(problem)
        held = problem.sample.take(slice(rows_held(centres) if centres else None))
        self.streamed = not problem.complete or len(held.y) < len(problem.sample.y)
        self.share = len(held.y) / problem.count if self.streamed else 1.0
        held = held._replace(weight=held.weight * len(problem.sample.y) / len(held.y))
        self.rows = held.beside(problem.rows.device)
        self.guess = (
            None if problem.guess is None else like(problem.guess[: len(held.y)], self.rows.y)
        )
        coordinates, basis = self.spec.features(self.rows.x)
        self.low_rank = self.choose_centres(coordinates, centres, adaptive)
        self.centres = to_numpy(coordinates[self.low_rank.pivots])
        xp = namespace(basis)
        ones = xp.ones_like(self.rows.y)[:, None][:, : int(self.spec.fit_intercept)]
        self.columns = (self.low_rank.factor, xp.concat([basis, ones], axis=1))
        self.penalised = np.arange(len(self.centres) + self.columns[1].shape[1])
        self.penalised = self.penalised < len(self.centres) + basis.shape[1]
        with blas_threads(len(self.centres)):
            self.whitener = lower_inverse(self.low_rank.factor[self.low_rank.pivots])
        # Fewer rows call for more regularisation, by the ratio of the counts.
        self.regularization = self.spec.regularization / self.share
        self.stride, self.precision, self.age = 0, "float64", np.inf

    def choose_centres(self, coordinates: Array, most: int, adaptive: bool) -> LowRank:
        """Add centres until what they miss is small beside the error of estimating them."""
        stage = plan(Stage.posed(self.spec), 0.0)[0]
        at = self.rows.y if self.guess is None else self.guess
        curvature = to_numpy(stage(self.rows, at).curvature)

        def enough(rank: int, unexplained: Floats) -> bool:
            missed = curvature @ unexplained / (2 * self.spec.regularization)
            return bool(adaptive and missed < max(0.05 * rank, 1e-4 * self.problem.count))

        importance = floored(curvature, to_numpy(self.rows.weight))
        return pivoted_cholesky(self.spec.kernel, coordinates, most, importance, enough)

    def fitted(self, point: Floats) -> Array:
        parts = np.split(point, [len(self.centres)])
        return sum(c @ like(part, c) for c, part in zip(self.columns, parts, strict=True))

    def pull_back(self, slope: Array) -> Floats:
        return np.concatenate([to_numpy(slope @ columns) for columns in self.columns])

    def start(self, stage: Stage, from_guess: bool) -> Floats:
        self.refresh()
        if not from_guess:
            return np.zeros(len(self.penalised))
        slope, self.curvature = at_guess(stage, self.rows, self.guess)
        return -self.precondition(self.pull_back(slope))

    def curve(self, point: Floats) -> Curve:
        spec, rank = self.spec, len(self.centres)
        dual = to_numpy(like(point[:rank], self.whitener) @ self.whitener)
        intercept = float(point[-1]) if spec.fit_intercept else 0.0
        coef = point[self.penalised][rank:]
        return Curve(spec.features, spec.kernel, self.centres, dual, coef, intercept)

    def evaluate(self, point: Floats) -> Evaluation:
        if self.stride:
            sweep = Sweep(self.curve(point), self.stage, self.stride, self.precision)
            loss, scatter, by_centre, by_column = self.problem.rows.sum(sweep)
            by_centre = self.whiten(by_centre)
            gradient = np.concatenate([by_centre, by_column])[: len(point)] * self.stride
            loss, scatter = loss * self.stride, scatter * self.stride
        else:
            loss, scatter, slope, self.curvature = self.stage(self.rows, self.fitted(point))
            gradient = self.pull_back(slope)
        pull = self.regularization * self.penalised * point
        penalty = float(pull @ point)
        fuzz = 1e-4 * scatter * (self.precision == "float32")
        self.last = Evaluation(loss + penalty, gradient + 2 * pull, scatter + penalty, fuzz)
        return self.last

    def precondition(self, gradient: Floats) -> Floats:
        # A new Hessian costs about one step for every 30 of its columns.
        if not self.stride and self.age > len(gradient) / 30:
            self.measure_hessian()
            self.factorise()
        self.age += 1
        return to_numpy(self.root @ like(gradient, self.root) @ self.root)

    def refresh(self) -> None:
        self.age = np.inf

    def measure_hessian(self) -> None:
        xp = namespace(self.curvature)
        root = (
            like(floored(to_numpy(self.curvature), to_numpy(self.rows.weight)), self.rows.y) ** 0.5
        )
        # Single precision is ample for a preconditioner where the columns are whitened.
        precision = "float32" if len(self.centres) > 500 else "float64"

        def total(share: slice) -> tuple[Array]:
            hessian = 0
            for rows in blocks(root[share], 1, 2048):
                stacked = xp.concat([columns[share][rows] for columns in self.columns], axis=1)
                stacked *= root[share][rows, None]
                stacked = like(stacked, root, precision)
                hessian += stacked.T @ stacked
            return (hessian,)

        shares = 1 if on_accelerator(root) else min(thread_count(), 4)
        (self.hessian,) = add(parallel_map(total, slices(len(root), -(-len(root) // shares))))
        self.age = 0

    def factorise(self) -> None:
        xp = namespace(self.hessian)
        hessian = xp.asarray(self.hessian, dtype=xp.float64, copy=True)
        diagonal = np.arange(len(hessian))
        floor = 1e-14 * xp.linalg.diagonal(hessian)  # for collinear columns when λ is 0
        hessian[diagonal, diagonal] += like(2 * self.regularization * self.penalised, floor) + floor
        with blas_threads(len(hessian)):
            self.root = inverse_root(hessian)

    @property
    def cheap(self) -> bool:
        return self.problem.count * len(self.penalised) < CHEAP_PASS

    def effort(self) -> tuple[float, int]:
        tolerance, steps = super().effort()
        if not self.streamed or (self.stride and self.cheap and not self.stage.rounding):
            return tolerance, steps
        rows = self.problem.count / self.stride if self.stride else len(self.rows.y)
        slack = _OPTIMISATION_ERROR if self.stride == 1 else 5 * _OPTIMISATION_ERROR
        return max(tolerance, slack * len(self.penalised) / rows), min(steps, 300)

    def finish(self, point: Floats, stages: list[Stage], converged: bool) -> Solution:
        spec = self.spec
        if self.streamed:
            point, converged = self.stream(point, stages)
            objective = self.last.value
        else:
            penalty = spec.regularization * float(point[self.penalised] @ point[self.penalised])
            objective = self.true_loss(self.rows, self.fitted(point)) + penalty
        curve, fitted = self.curve(point), to_numpy(self.fitted(point))
        return Solution(curve, fitted, objective, converged, self.steps, "nystrom", self.precision)

    def stream(self, point: Floats, stages: list[Stage]) -> tuple[Floats, bool]:
        """Carry a fit to the sample over to ever more of the rows."""
        fitted = self.fitted(point)
        residual = to_numpy(self.rows.y - self.spec.clipped(fitted))
        noise = typical_size(residual, to_numpy(self.rows.weight))
        # Rounding a kink within a sliver of the noise changes no statistic, and keeps the
        # sample's Hessian true to that of all the rows.
        finals = [stage for stage in stages if stage.final]
        stage = min(
            finals, key=lambda stage: abs(np.log((stage.rounding or 1) / (noise or 1) / 0.03))
        )
        self.curvature = stage(self.rows, fitted).curvature
        self.measure_hessian()
        self.regularization = self.spec.regularization
        self.factorise()
        root = self.root
        if not self.cheap and self.single_precision_suffices(point, stage):
            self.precision = "float32"
        strides = next(k for k in count() if self.share * _THINNING ** (k + 1) > 0.3)
        for self.stride in (_THINNING**k for k in range(strides, -1, -1)):
            self.regularization = self.spec.regularization * self.stride
            if self.stride > 1:
                self.factorise()
            else:
                self.root = root
            point, converged = self.descend(point, [stage])
        return point, converged

    def single_precision_suffices(self, point: Floats, stage: Stage) -> bool:
        """Whether its rounding, summed over all the rows, is lost in the tolerance."""
        rows, curve = self.rows.take(slice(1000)), self.curve(point)
        exact, rough = (Sweep(curve, stage, 1, p)(rows) for p in ("float64", "float32"))
        error = np.zeros(len(point))
        error[: len(self.centres)] = self.whiten(rough[2] - exact[2])
        gain = error @ to_numpy(self.root @ like(error, self.root) @ self.root)
        return bool(gain < 0.3 * _OPTIMISATION_ERROR * len(point) * exact[1] / len(self.rows.y))

    def whiten(self, by_centre: Floats) -> Floats:
        return to_numpy(self.whitener @ like(by_centre, self.whitener))
