"""Carrying a fit to a sample over to all the rows, in a few passes.

1. Take every 8ᵏ-th row, for k falling to zero, with λ multiplied by 8ᵏ.
2. In the first pass at each k, draw rows by their leverage, and let their Hessian precondition.
3. Run L-BFGS, one pass an evaluation, in single precision if a test shows that this is enough.
4. Stop when a step promises less than the estimation error, unless passes are cheap.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from steadfit._data.rows.base import Block, add
from steadfit._linalg.backend import Array, Floats, like, namespace, quickest, to_numpy
from steadfit._model.solution import Function, Status
from steadfit._solvers.base import Problem
from steadfit._solvers.continuation import Stage
from steadfit._solvers.hessian import InverseHessian, second_moment
from steadfit._solvers.lbfgs import Evaluation, minimise
from steadfit._solvers.span import Span

CHEAP_PASS = 2e8  # kernel values; below this, full convergence costs little
MOST_STEPS = 300
# Beside the estimation error, in squared terms: what a step may still promise (it is taken too,
# and leaves about a tenth of that), and what single precision may add.
_LAST_PROMISE, _ROUNDING_ERROR = 0.5, 0.1
_SINGLE_ROUNDING = 1e-4  # of the objective
_PATIENCE = 10  # steps, before rounding or a poor Hessian is suspected
_THINNING = 8
_WORTH_THINNING = 0.3  # a level is skipped if the rows held are over this share of the next
_TESTED_ROWS = 1000
_OLD_HESSIAN = 1e-3  # a trace of it keeps the new one definite where the loss is flat


def statistical_tolerance(span: Span, rows: float) -> float:
    """Return the relative tolerance that is lost in the error of estimating from so many rows."""
    return _LAST_PROMISE * span.size / rows


@dataclass(frozen=True)
class Pass:
    """The loss and its gradient on one part of the rows. Only this, the model, travels to them."""

    function: Function
    stage: Stage
    stride: int
    precision: str
    sketch: tuple[Floats, Floats, Floats] | None = None
    """Random functions, as (dual, coef, intercept), whose squares at a row give its leverage."""

    def __call__(self, part: Block) -> tuple[Any, ...]:
        """Return the total, its magnitude, its gradients in dual and in (coef, intercept).

        Last comes a list of the drawn rows: X, and the curvatures over their probabilities.
        """
        part = Block._make(map(quickest, part.take(slice(None, None, self.stride))))
        runs = self.function.kernel.expansion.blocks(part.x)
        return add(self.of_block(part.take(run)) for run in runs)

    def of_block(self, block: Block) -> tuple[Any, ...]:
        function, sketch = self.function, self.sketch
        coordinates, basis = function.kernel.features(block.x)
        xp = namespace(basis)
        fitted = sketched = basis @ like(function.coef, basis) + function.intercept
        gradient, curvature, totals = xp.zeros_like(fitted), xp.zeros_like(fitted), np.zeros(2)
        if sketch:
            sketched = basis @ like(sketch[1], basis) + like(sketch[2], basis)

        def of_rows(rows: slice, kernel: Array) -> Array:
            *sums, gradient[rows], curvature[rows] = self.stage(block.take(rows), fitted[rows])
            totals[:] += sums
            if sketch:
                sketched[rows] += kernel @ like(sketch[0], kernel)
            return gradient[rows]

        by_centre = to_numpy(function.add_kernel_part(coordinates, fitted, self.precision, of_rows))
        by_column = np.append(to_numpy(gradient @ basis), float(xp.sum(gradient)))
        drawn = [_draw(block, self.stride * curvature, sketched)] if sketch else []
        return *totals, by_centre, by_column, drawn


def _draw(block: Block, curvature: Array, sketched: Array) -> tuple[Floats, Floats]:
    leverage = curvature * namespace(sketched).sum(sketched * sketched, axis=1)
    probability = to_numpy(leverage).clip(None, 1)
    # Seeded by the rows themselves, so that it does not matter where or when they are visited.
    rng = np.random.default_rng(zlib.crc32(to_numpy(block.y[:64]).tobytes()))
    rows = np.flatnonzero(rng.uniform(size=len(probability)) < probability)
    return to_numpy(block.x[rows]), to_numpy(curvature[rows]) / probability[rows]


class Streaming:
    """Something for `minimise` over every `stride`-th row. `hessian` is that of `held`."""

    def __init__(
        self, problem: Problem, span: Span, stage: Stage, held: Block, hessian: Array
    ) -> None:
        self.problem, self.span, self.stage = problem, span, stage
        self.held, self.hessian = held, hessian
        self.steps, self.rounding_error = 0, np.inf
        self.sketch: tuple[Floats, Floats, Floats] | None = None

    def run(
        self, point: Floats, tolerance: float, scale: float, on_step: Callable[[Floats], bool]
    ) -> tuple[Floats, Status]:
        """Descend on ever more of the rows. `tolerance` holds where passes are cheap."""
        objective, total = self.stage.objective, self.problem.count
        # The last digits of an objective that was itself estimated are worth nothing.
        cost = total * self.span.size / max(CHEAP_PASS, 1)
        cheap = cost < 1 and self.problem.spec.noise is None
        share = len(self.held.y) / total
        levels = next(k for k in count() if share * _THINNING ** (k + 1) > _WORTH_THINNING)
        for self.stride in (_THINNING**k for k in range(levels, -1, -1)):
            self.ridge = objective.regularization * self.stride
            self.inverse = InverseHessian(self.hessian, self.ridge, self.span.penalised)
            enough = statistical_tolerance(self.span, total / self.stride)
            enough *= 1 if cheap else min(cost, 1)
            enough = tolerance if cheap and not objective.rounding else max(tolerance, enough)
            if not cheap:
                self.rounding_error = self.single_precision_error(point) / min(cost, 1) ** 2
            if cost >= 1:
                self.draw_next()
            for most in (_PATIENCE, MOST_STEPS):
                point, status, steps, scale = minimise(self, point, enough, most, on_step, scale)
                self.steps += steps
                if status is Status.STOPPED:
                    return point, status
                if status is Status.CONVERGED:
                    break
                self.rounding_error, scale = np.inf, 1.0
                self.draw_next()
        return point, status

    def evaluate(self, point: Floats) -> Evaluation:
        # The first pass over more rows has that many times more to gain.
        single = self.rounding_error < _ROUNDING_ERROR * (_THINNING if self.sketch else 1)
        precision = "float32" if single else "float64"
        one_pass = Pass(self.span.function(point), self.stage, self.stride, precision, self.sketch)
        value, magnitude, by_centre, by_column, drawn = self.problem.rows.sum(one_pass)
        if drawn:
            X, weight = map(np.concatenate, zip(*drawn, strict=True))
            self.renew_hessian(like(X, self.held.y), like(weight, self.held.y), precision)
        value, magnitude = value * self.stride, magnitude * self.stride
        gradient = self.span.gradient(by_centre, by_column) * self.stride
        loss = Evaluation(value, gradient, magnitude, _SINGLE_ROUNDING * magnitude * single)
        self.last = self.span.with_penalty(loss, point, self.ridge)
        return self.last

    def precondition(self, gradient: Floats) -> Floats:
        return self.inverse @ gradient

    def refresh(self) -> None:
        """A new Hessian costs a pass, so `run` decides when it is due."""

    def draw_next(self) -> None:
        """Have the next pass draw rows by their leverage, about as many as are held.

        A uniform sample misses the rare rows far out, and steps would overshoot there.
        """
        probes = self.inverse.probes() * len(self.held.y) ** 0.5
        ends = [len(self.span.centres), self.span.penalised.sum()]
        whitened, coef, intercept = np.split(probes, ends)
        self.sketch = self.span.dual(whitened), coef, intercept.sum(axis=0)

    def renew_hessian(self, X: Array, weight: Array, precision: str) -> None:
        span, self.sketch = self.span, None
        covariance = span.kernel.against(like(span.centres, X))
        whitener = like(span.whitener, X, precision)

        def design(rows: slice) -> Array:
            coordinates, basis = span.kernel.features(X[rows])
            whitened = like(covariance(coordinates), whitener) @ whitener.T
            return namespace(basis).concat([whitened, like(span.padded(basis), whitener)], axis=1)

        if len(weight):
            self.hessian *= _OLD_HESSIAN
            self.hessian += second_moment(design, weight, span.hessian_precision)
            self.inverse = InverseHessian(self.hessian, self.ridge, span.penalised)

    def single_precision_error(self, point: Floats) -> float:
        """Return what its rounding would add to the estimation error, as a share of that."""
        rows, function = self.held.take(slice(_TESTED_ROWS)), self.span.function(point)
        _, magnitude, exact, by_column, _ = Pass(function, self.stage, 1, "float64")(rows)
        rough = Pass(function, self.stage, 1, "float32")(rows)[2]
        error = self.span.gradient(rough - exact, 0 * by_column)
        estimation = self.span.size * magnitude / len(self.held.y)
        return float(error @ (self.inverse @ error) / max(estimation, 1e-200))
