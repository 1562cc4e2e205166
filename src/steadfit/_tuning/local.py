"""The local term's kernel and noise, from the residuals of the other terms.

1. Test whether the residuals of near rows are correlated. If not, there is no local term.
2. Take patches: the rows nearest to some random ones, among all the rows.
3. Tune a stationary term with bandwidths of its own on them.
4. Repeat 2 and 3, since the bandwidths decide which rows are near.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Floats, Indices
from steadfit._linalg.distance import Distances
from steadfit._linalg.neighbours import NeighbourSearch
from steadfit._linalg.threads import parallel_map, slices
from steadfit._model.layout import Layout, lay_out
from steadfit._model.noise import NoiseModel
from steadfit._model.radial import Radial
from steadfit._model.recording import Recording
from steadfit._model.sparse.local import LocalKernel
from steadfit._model.terms.stationary import Stationary
from steadfit._model.transform import TargetTransform
from steadfit._tuning.blocks import TuningRows
from steadfit._tuning.noise import NoiseFamily
from steadfit._tuning.patches import PatchSearch
from steadfit._tuning.screening import normal_scores
from steadfit._tuning.start import Start

_LAID_OUT_ROWS, _SEGMENTS = 10_000, 8
_PROBES, _COMPARED = 4000, 2  # rows, and the neighbours of each that it is compared with
_SIGNIFICANT = 4.0
_PATCHES, _PATCH_ROWS = 24, 128
_ROUNDS = 4, 4, 4, 4  # on each choice of the patches
_SCANNED_ROWS = 2**14
# The residuals' robust deviation is 1.
_INITIAL_KERNELS, _INITIAL_NOISE = (Radial("matern32", 0.2), Radial("laplace", 0.2, 0.6)), 0.6
_INLIER = 4.0
_VARIANCE_WAVES = 8
_MEASURABLE = 0.04  # the least noise, over the variance of the fit on a patch


def correlated_layout(
    cells: Floats, residual: Floats, columns: tuple[Column, ...], bandwidth: Floats
) -> Layout | None:
    """Return a layout in which near rows have like residuals, if there is one.

    Its columns count either equally or by these bandwidths.
    """
    even = lay_out(cells[:_LAID_OUT_ROWS], columns, _SEGMENTS, embed=True)
    relative = np.where(np.isfinite(bandwidth), bandwidth / even.spread, 1.0)
    layouts, scores = (even, even.in_units(relative)), normal_scores(residual)
    coordinates = even.expansion.projected(cells, even.projection)

    probes = np.arange(min(len(scores), _PROBES))

    def correlation(layout: Layout) -> float:
        scaled = coordinates * (even.spread / layout.spread)[even.coordinate_column]
        near = NeighbourSearch(scaled).nearest_others(probes, _COMPARED)
        return float(np.mean(scores[probes, None] * scores[near]))

    found = parallel_map(correlation, layouts)
    least = _SIGNIFICANT / (_COMPARED * len(probes)) ** 0.5
    return layouts[int(np.argmax(found))] if max(found) > least else None


def tune_local(
    rows: Block,
    layout: Layout,
    recording: Recording,
    robust: bool,
    least_noise: float,
    on_round: Callable[[], bool],
) -> tuple[LocalKernel, NoiseModel]:
    """The rows are in random order, and their targets are residuals of robust deviation 1."""
    term, variance = Stationary.tunable(layout, 1.0, _INITIAL_KERNELS, True), _INITIAL_NOISE
    family = NoiseFamily(False, _VARIANCE_WAVES * robust, robust, _MEASURABLE)
    anchors = np.random.default_rng(0).integers(len(rows.y), size=(len(_ROUNDS), _PATCHES))
    for stage, rounds in enumerate(_ROUNDS):
        coordinates = layout.expansion.projected(rows.x, term.projection)
        near = _patches(coordinates, anchors[stage])
        if not stage:
            spread = coordinates[near] - coordinates[near].mean(axis=1, keepdims=True)
            radius = np.sqrt(2 * np.median(np.vecdot(spread, spread))) or 1.0
            term = Stationary.tunable(layout, radius, _INITIAL_KERNELS, True)
        some, blocks = rows.take(near.ravel()), np.arange(near.size).reshape(near.shape)
        data = TuningRows.of(some, list(blocks), layout, recording)
        reach = _INLIER * max(term.variance + variance, 1) ** 0.5 if robust else np.inf
        inliers = np.abs(some.y) < reach
        start = Start(inliers, np.zeros(near.size), TargetTransform(0.0, 1.0), variance)
        search = PatchSearch(data, [term], start, family, intercept=False)
        search.most_rounds, search.rows.blur[:] = rounds, least_noise
        search.run(on_round)
        term, noise = cast(Stationary, search.kernel.terms[0]), search.noise()
        variance = noise.typical_variance
    return LocalKernel(layout.expansion, term), replace(noise, floor=noise.floor + least_noise)


def _patches(coordinates: Floats, anchors: Indices) -> Indices:
    """Return the rows nearest to each anchor."""
    distances = Distances(coordinates[anchors])

    def nearest(rows: Indices, squares: Floats) -> tuple[Indices, Floats]:
        best = np.argpartition(-squares, min(_PATCH_ROWS, squares.shape[1]) - 1)[:, :_PATCH_ROWS]
        return np.take_along_axis(rows, best, 1), np.take_along_axis(squares, best, 1)

    def of_run(run: slice) -> tuple[Indices, Floats]:
        return nearest(np.arange(run.start, run.stop)[None], distances(coordinates[run]).T)

    found = parallel_map(of_run, slices(len(coordinates), _SCANNED_ROWS))
    return np.sort(nearest(*map(np.hstack, zip(*found, strict=True)))[0])
