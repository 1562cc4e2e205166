"""The specification for kernel="auto": every kind of term, on the columns that matter."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block
from steadfit._data.rows.canonical import Sample
from steadfit._linalg.backend import Floats, Indices, Mask
from steadfit._linalg.quantiles import quantile
from steadfit._model.calendar import Cycle, angle_columns
from steadfit._model.layout import hidden, lay_out, spreads
from steadfit._model.recording import Recording
from steadfit._model.solution import Function
from steadfit._model.spec import ModelSpec
from steadfit._options import Options
from steadfit._tuning.blocks import BLOCK_ROWS, TuningRows, tuning_rows
from steadfit._tuning.matching import least_noise, plain_transform
from steadfit._tuning.noise import NoiseFamily
from steadfit._tuning.screening import is_diffuse, screen
from steadfit._tuning.search import LATER_STAGES, Search
from steadfit._tuning.selection import Selection
from steadfit.losses import Cauchy, KinkedLoss, Squared

_VARIANCE_WAVES = 8  # shared among the columns
_SEGMENTS = 400  # shared among the columns; with more columns than this, all stay straight
_AMPLE_SEGMENTS, _NARROW_SEGMENTS = 16, 64  # for each column, but for all of a narrow table
_SEGMENT_ROWS = 6
_SCREENED_ROWS = 10_000
_MOST_SEARCHES = 4
_SELECTION_BLOCKS = 2  # of the tuning rows; only the winner goes on to the others
_CROWDED = 0.25  # with this share of the columns in, widening by steps saves nothing
# How many idle columns may be let in. A search soon sees through those that pass the first screen
# by resembling a real effect, but not those that resemble the very noise it has left.
_FIRST_ADMITTED, _LATER_ADMITTED = 1.0, 0.05


def tune_default(
    options: Options,
    sample: Sample,
    columns: tuple[Column, ...],
    recording: Recording,
    cycles: tuple[Cycle, ...],
    on_round: Callable[[], bool],
) -> tuple[ModelSpec, Function | None, float]:
    intercept, rows = options.fit_intercept, sample.independent
    first = rows.take(slice(BLOCK_ROWS))

    def searched(rows: Block, family: NoiseFamily) -> Search:
        given = columns, recording, intercept, cycles, on_round, rows, family, sample.count
        selection, (all_rows, large) = _screened(*given)
        search = selection.winner()
        if len(all_rows.y) > len(search.X):
            search = search.extended(search.data.with_rows(all_rows, large))
        search.run(on_round, LATER_STAGES)
        return search

    if isinstance(options.loss, KinkedLoss) and not options.central:
        # A quantile curve has the shape of the noise as well as that of the median.
        median = searched(first, NoiseFamily(waves=_VARIANCE_WAVES))
        rows = first._replace(y=first.y + _quantile_shift(median, options.loss.level))
    search = searched(rows, noise_family(options))
    spec = specification(search, options, sample, recording)
    return (spec, None, 0.0) if spec.loss.convex else (spec, *search.warm_start())


def noise_family(options: Options) -> NoiseFamily:
    if options.likelihood:
        return NoiseFamily(options.fit_intercept and options.transform, _VARIANCE_WAVES)
    return NoiseFamily(robust=options.kind is not Squared)


def segments_for(columns: int, rows: int) -> int:
    most = max(min(_SEGMENTS // columns, rows // _SEGMENT_ROWS), 2)
    return min(max(_NARROW_SEGMENTS // columns, _AMPLE_SEGMENTS), most)


def specification(
    search: Search, options: Options, sample: Sample, recording: Recording
) -> ModelSpec:
    """Return what a search has learned, with the loss and the λ that suit it."""
    intercept, rows, likelihood = options.fit_intercept, sample.independent, options.likelihood
    kernel, noise = search.kernel, search.noise()
    count = sample.observations(recording.replicate_weight)
    transform = search.transform()
    least = least_noise(kernel.mean_variance(kernel.features(search.X, search.expanded)[1]), count)
    if likelihood:
        noise = replace(noise, floor=max(noise.floor, least))
        # The noise is that of a row of typical weight, and the objective's weights add up to 1.
        count *= 1 if recording.replicate_weight else rows.weight.mean() / noise.typical_weight
        loss, ridge = noise.loss.in_units(1 / transform.unit), noise.regularization(count)
    else:
        loss = search.residuals().loss(options)
        ridge = search.residuals().regularization(loss, noise.inflation, count, least)
    spec = ModelSpec(
        kernel, transform, loss, ridge, options.bounds, intercept, None, search.optimism, recording
    )
    if loss.convex:
        first = rows.take(slice(BLOCK_ROWS))
        return replace(spec, transform=plain_transform(options.kind, intercept, first))
    return replace(spec, noise=noise if likelihood else None)


def first_columns(X: Floats, y: Floats, columns: tuple[Column, ...]) -> Mask:
    """Mark the columns that enter the distance at first: all, unless the table is wide."""
    if len(columns) * _AMPLE_SEGMENTS <= _SEGMENTS:
        return np.ones(len(columns), dtype=bool)
    p_values, _ = screen(X[:_SCREENED_ROWS], y[:_SCREENED_ROWS], columns)
    return p_values <= max(_FIRST_ADMITTED / len(columns), p_values.min())


def _screened(
    columns: tuple[Column, ...],
    recording: Recording,
    intercept: bool,
    cycles: tuple[Cycle, ...],
    on_round: Callable[[], bool],
    rows: Block,
    family: NoiseFamily,
    table_rows: int,
) -> tuple[Selection, tuple[Block, list[Indices]]]:
    """In a wide table, add columns to the distance until the residuals depend on no other.

    If they depend a little on many, all the columns are tried too, and held-out errors decide.
    Also return the tuning rows with their blocks, of which the selection sees the first few.
    """

    def searched(major: Mask) -> tuple[Selection, tuple[Block, list[Indices]]]:
        count, X = int(major.sum()), hidden(rows.x, angle_columns(rows.x, cycles))
        if count <= _SEGMENTS:
            layout = lay_out(X, columns, segments_for(count, len(X)), major, embed=True)
        else:
            layout = lay_out(X, columns, 0, embed=True)
            layout = layout.in_units(spreads(X, layout))
        chosen, large = tuning_rows(rows, layout, table_rows)
        first = large[:_SELECTION_BLOCKS]
        data = TuningRows.of(chosen.take(np.concatenate(first)), first, layout, recording)
        return Selection.open(data, family, intercept, cycles, on_round), (chosen, large)

    width, everything = len(columns), np.ones(len(columns), dtype=bool)
    if width * _AMPLE_SEGMENTS <= _SEGMENTS:
        return searched(everything)
    major, diffuse = first_columns(rows.x, rows.y, columns), False
    for _ in range(_MOST_SEARCHES):
        narrow = searched(major)
        p_values, curvatures = screen(narrow[0].search.X, narrow[0].search.rows.misfit, columns)
        added = ~major & (p_values < _LATER_ADMITTED / width)
        major = major | added
        diffuse = diffuse or is_diffuse(curvatures[~major])
        if not added.any() or (diffuse and major.mean() > _CROWDED):
            break
    if not diffuse:
        return narrow
    candidates = narrow, searched(everything)
    errors = [_expected_errors(each.search)[each.search.large[0]] for each, _ in candidates]
    loss = Cauchy(float(np.median(np.abs(errors))) or 1.0)
    return candidates[int(np.argmin([loss.rho(each).sum() for each in errors]))]


def _expected_errors(search: Search) -> Floats:
    """Return the errors to expect on rows like the search's, in the user's units."""
    errors = (search.rows.y - search.held_out()) * (search.rows.misfit != 0)
    return errors.clip(-1e100, 1e100) * search.optimism**0.5


def _quantile_shift(search: Search, level: float) -> Floats:
    """Return how far a quantile lies from the curve at each row, in the user's units."""
    rows = search.rows
    deviation = np.sqrt(rows.variance(search.noise_offsets))
    standard = quantile(rows.residual / deviation, level, rows.valid + 1e-9)
    return rows.standard.unit * deviation * standard
