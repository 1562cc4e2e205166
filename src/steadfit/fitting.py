"""Fitting one output: sample, specify, solve, bound."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steadfit.curve import Curve
from steadfit.features.columns import Column
from steadfit.linalg.backend import Floats, Indices, namespace
from steadfit.linalg.quantiles import quantile
from steadfit.linalg.threads import parallel_map, slices
from steadfit.losses import with_scale
from steadfit.options import Options
from steadfit.rows.arrays import ArrayRows
from steadfit.rows.base import Block, Rows
from steadfit.rows.canonical import canonical
from steadfit.solvers import choice
from steadfit.solvers.base import Problem, Solution
from steadfit.solvers.lbfgs import Status
from steadfit.spec import Spec
from steadfit.tuning.specify import specify

SoFar = Callable[[], tuple[Spec, Curve]]
Progress = Callable[[str, SoFar | None], bool]
"""Told the kind of each step and, once there is one, a way to the fit so far. True stops it."""

_TOLERATED_APPROXIMATION = 2.0  # times the noise variance, which a robust loss takes in its stride


@dataclass(frozen=True)
class Sample:
    """Distinct rows in random order. `destination` is where each drawn row went among them."""

    rows: Block
    destination: Indices
    complete: bool
    count: int
    """About how many distinct rows there are in all."""


@dataclass(frozen=True)
class Fit:
    spec: Spec
    bandwidth: Floats | None
    optimism: float
    solution: Solution
    sample: Sample
    working: Block
    """The rows of `solution.fitted`, as the solver saw them."""


def fit(
    rows: Rows, columns: tuple[Column, ...], options: Options, progress: Progress, name: str = "y"
) -> Fit:
    census = rows.census()
    total = sum(census.counts)
    if not total:
        raise ValueError(
            f"The target {name!r} has no value to fit: each is NaN or has a sample weight of zero."
        )
    choice.require_memory(options, total)
    drawn = rows.sample(choice.sample_size(options, rows.remote), options.seed, census)
    merged, destination = canonical(drawn, options.seed)
    count = round(total * len(merged.y) / len(drawn.y))
    sample = Sample(merged, destination, len(drawn.y) == total, count)
    if options.percentile or options.theory:
        options = _with_scale_from_baseline(rows, columns, options, progress)
    stops = []

    def on_round() -> bool:
        stops.append(progress("tuning", None))
        return stops[-1]

    spec, bandwidth, pilot, pilot_error, optimism = specify(
        options, merged, count, columns, on_round
    )

    guess = None if pilot is None else _in_parallel(pilot, merged.x)
    # A posed problem asks for its lowest minimum; a scale learned around a guess suits that one.
    keep_to_guess = options.kernel is None or options.loss is None

    def posed(spec: Spec) -> Problem:
        working = _working(spec, merged.weight.sum(), merged)
        if sample.complete and not rows.remote:
            streamed: Rows = ArrayRows.of(working.beside(rows.device))
        else:
            streamed = rows.map(partial(_working, spec, census.weight))
        return Problem(
            spec,
            working,
            sample.complete,
            streamed,
            count,
            pilot,
            guess,
            pilot_error,
            keep_to_guess,
            lambda curve: progress("solving", lambda: (spec, curve())),
        )

    solver = choice.solver_for(posed(spec), options)
    shortfall = solver.approximation_error / _TOLERATED_APPROXIMATION
    if shortfall > 1 and options.loss is None and options.regularization is None:
        # What the centres cannot express is noise to them, and must not pass for wrong values.
        spec = spec.with_more_noise(shortfall)
        del solver
        solver = choice.solver_for(posed(spec), options)
    solution = choice.no_worse_than_pilot(solver.solve(), solver.problem, options)
    if any(stops):
        solution = solution._replace(status=Status.STOPPED)
    if options.automatic_bounds:
        spec = replace(spec, bounds=_bounds(spec, solution, sample))
    seen = solver.problem.sample.take(slice(len(solution.fitted)))
    return Fit(spec, bandwidth, optimism, solution, sample, seen)


def _in_parallel(curve: Curve, codes: Floats) -> Floats:
    return np.concatenate(parallel_map(lambda rows: curve(codes[rows]), slices(len(codes), 1000)))


def _working(spec: Spec, total_weight: float, rows: Block) -> Block:
    """Return rows in working units, with weights that make the loss a mean."""
    xp = namespace(rows.y)
    rows = rows._replace(y=xp.where(rows.weight > 0, rows.y, spec.target.centre))
    if spec.weighting is not None:
        pieces = [
            spec.weighting(rows.take(run), spec.features.expand(rows.x[run]), spec.target)[2:]
            for run in spec.features.blocks(rows.x)
        ]
        rows = Block(rows.x, rows.y, *map(xp.concat, zip(*pieces, strict=True)))
    return rows._replace(y=spec.target(rows.y), weight=rows.weight / total_weight)


def _bounds(spec: Spec, solution: Solution, sample: Sample) -> tuple[float, float]:
    """Return centre ± M, with M the reach of the fit times a slow power of the count of rows."""
    centre = float(quantile(sample.rows.y, 0.5, sample.rows.weight))
    reach = float(np.abs(spec.target.inverse(solution.fitted) - centre).max())
    reach = max(reach, 1e-9 * spec.target.unit, 1e-9 * abs(centre))
    half_width = reach * max(2.0, sample.count**0.125)
    return centre - half_width, centre + half_width


def _with_scale_from_baseline(
    rows: Rows, columns: tuple[Column, ...], options: Options, progress: Progress
) -> Options:
    """Settle a percentile or theoretical scale, with the default fit as the baseline."""
    bounds = options.bounds
    if options.percentile or bounds is None:
        defaults = Options(solver=options.solver, centres=options.centres, seed=options.seed)
        baseline = fit(rows, columns, defaults, progress)
        bounds = baseline.spec.bounds
    assert bounds is not None
    if options.percentile:
        seen = baseline.sample.rows.take(slice(len(baseline.solution.fitted)))
        misfit = np.abs(seen.y - baseline.spec.prediction(baseline.solution.fitted))
        scale = quantile(misfit, options.percentile / 100, seen.weight)
        scale = max(scale, 1e-6 * baseline.spec.target.unit)
    else:
        scale = 2 * (bounds[1] - bounds[0])
        if options.automatic_bounds:
            options = replace(options, bounds=bounds, automatic_bounds=False)
    return replace(options, loss=with_scale(options.kind, scale), percentile=None, theory=False)
