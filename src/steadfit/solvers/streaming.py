"""Carrying a fit to a sample over to all the rows, in a few passes."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

import numpy as np

from steadfit.linalg.backend import Array, Floats, like, namespace
from steadfit.rows.base import Block
from steadfit.solvers.base import Problem
from steadfit.solvers.hessian import InverseHessian, second_moment
from steadfit.solvers.lbfgs import Evaluation, Status, minimise
from steadfit.solvers.span import Span
from steadfit.solvers.stages import Stage
from steadfit.solvers.sweep import Probe, Sweep

CHEAP_PASS = 2e8  # kernel values; below this, full convergence costs little
MOST_STEPS = 300
# Beside the estimation error, in squared terms: what a step may still promise (it is taken too,
# and leaves about a tenth of that), and what single precision may add.
_LAST_PROMISE, _ROUNDING_ERROR = 0.5, 0.1
_PATIENCE = 10
_THINNING = 8


def statistical_tolerance(span: Span, rows: float) -> float:
    """Return the relative tolerance that is lost in the error of estimating from so many rows."""
    return _LAST_PROMISE * span.size / rows


class Streaming:
    """An objective for `minimise` over every `stride`-th row. `hessian` is that of `held`."""

    def __init__(
        self, problem: Problem, span: Span, stage: Stage, held: Block, hessian: Array
    ) -> None:
        self.problem, self.span, self.stage = problem, span, stage
        self.held, self.hessian = held, hessian
        self.cheap = problem.count * span.size < CHEAP_PASS
        self.steps, self.rounding_error = 0, np.inf
        self.probe: Probe | None = None

    def run(
        self, point: Floats, tolerance: float, boost: float, on_step: Callable[[Floats], bool]
    ) -> tuple[Floats, Status]:
        """Descend on ever more of the rows. `tolerance` holds where passes are cheap."""
        share = len(self.held.y) / self.problem.count
        levels = next(k for k in count() if share * _THINNING ** (k + 1) > 0.3)
        for self.stride in (_THINNING**k for k in range(levels, -1, -1)):
            # Fewer rows call for more regularisation, by the ratio of the counts.
            self.regularization = self.span.spec.regularization * self.stride
            self.factorise()
            enough = statistical_tolerance(self.span, self.problem.count / self.stride)
            enough = tolerance if self.cheap and not self.stage.rounding else max(tolerance, enough)
            if not self.cheap:
                self.rounding_error = self.single_precision_error(point)
                self.aim_probe()
            for most in (_PATIENCE, MOST_STEPS):
                point, status, steps, boost = minimise(self, point, enough, most, on_step, boost)
                self.steps += steps
                if status is Status.STOPPED:
                    return point, status
                if status is Status.CONVERGED:
                    break
                # Rounding or a poor Hessian is holding it up.
                self.rounding_error, boost = np.inf, 1.0
                self.aim_probe()
        return point, status

    def evaluate(self, point: Floats) -> Evaluation:
        # The first pass over more rows has that many times more to gain.
        single = self.rounding_error < _ROUNDING_ERROR * (_THINNING if self.probe else 1)
        precision = "float32" if single else "float64"
        sweep = Sweep(self.span.curve(point), self.stage, self.stride, precision, self.probe)
        value, scatter, by_centre, by_column, drawn = self.problem.rows.sum(sweep)
        if drawn:
            codes, weight = map(np.concatenate, zip(*drawn, strict=True))
            self.renew_hessian(like(codes, self.held.y), like(weight, self.held.y), precision)
        value, scatter = value * self.stride, scatter * self.stride
        gradient = self.span.gradient(by_centre, by_column) * self.stride
        loss = Evaluation(value, gradient, scatter, 1e-4 * scatter * single)
        self.last = self.span.with_penalty(loss, point, self.regularization)
        return self.last

    def precondition(self, gradient: Floats) -> Floats:
        return self.inverse @ gradient

    def refresh(self) -> None:
        """A new Hessian costs a pass, so `run` decides when it is due."""

    def factorise(self) -> None:
        self.inverse = InverseHessian(self.hessian, self.regularization, self.span.penalised)

    def aim_probe(self) -> None:
        """Have the next pass draw rows by their leverage, about as many as are held.

        A uniform sample misses the rare rows far out, and steps would overshoot there.
        """
        probes = self.inverse.probes() * len(self.held.y) ** 0.5
        ends = [len(self.span.centres), self.span.penalised.sum()]
        whitened, by_basis, constant = np.split(probes, ends)
        self.probe = Probe(self.span.dual(whitened), by_basis, constant.sum(axis=0))

    def renew_hessian(self, codes: Array, weight: Array, precision: str) -> None:
        span, self.probe = self.span, None
        centres, whitener = like(span.centres, codes), like(span.whitener, codes, precision)

        def design(rows: slice) -> Array:
            coordinates, basis = span.spec.features(codes[rows])
            whitened = like(span.spec.kernel(coordinates, centres), whitener) @ whitener.T
            return namespace(basis).concat([whitened, like(span.padded(basis), whitener)], axis=1)

        if len(weight):
            self.hessian *= 1e-3  # a trace of the old one keeps it definite where the loss is flat
            self.hessian += second_moment(design, weight, span.hessian_precision)
            self.factorise()

    def single_precision_error(self, point: Floats) -> float:
        """Return what its rounding would add to the estimation error, as a share of that."""
        rows = self.held.take(slice(1000))
        sweep = Sweep(self.span.curve(point), self.stage, 1, "float64")
        exact, rough = sweep(rows), replace(sweep, precision="float32")(rows)
        error = self.span.gradient(rough.by_centre - exact.by_centre, 0 * exact.by_column)
        estimation = self.span.size * exact.scatter / len(self.held.y)
        return float(error @ (self.inverse @ error) / max(estimation, 1e-200))
