"""Searching for the default model, on the columns that matter if the table is wide."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadfit.features.columns import Column
from steadfit.features.layout import lay_out, spreads
from steadfit.linalg.backend import Mask
from steadfit.losses import Cauchy
from steadfit.rows.base import Block
from steadfit.tuning.blocks import BLOCK_ROWS
from steadfit.tuning.families import Mechanisms
from steadfit.tuning.findings import Findings
from steadfit.tuning.screening import screen
from steadfit.tuning.search import Search

_SEGMENTS = 400  # shared among the columns; with more columns than this, all stay straight
_AMPLE_SEGMENTS = 16
_SCREENED_ROWS = 10_000
_MOST_SEARCHES = 4
_CROWDED = 0.25  # with this share of the columns in, widening by steps saves nothing
# How many idle columns may be let in. A search soon sees through those that pass the first screen
# by resembling a real effect, but not those that resemble the very noise it has left.
_FIRST_ADMITTED, _LATER_ADMITTED = 1.0, 0.05


def explore(
    sample: Block,
    columns: tuple[Column, ...],
    mechanisms: Mechanisms,
    intercept: bool,
    on_round: Callable[[], bool],
) -> Findings:
    """Widen the distance until the residuals depend on no column outside it.

    If they depend a little on many, all the columns are tried too, and held-out rows decide.
    """

    def searched(major: Mask) -> Findings:
        count, used = int(major.sum()), mechanisms
        if count <= _SEGMENTS:
            layout = lay_out(sample.x, columns, _segments(count, len(sample.y)), major)
        else:
            layout, used = lay_out(sample.x, columns, 0), replace(mechanisms, linear=False)
            layout = layout.in_units(spreads(sample.x, layout))
        search = Search(sample, layout, used, intercept)
        search.run(on_round)
        return Findings(search)

    width = len(columns)
    everything = np.ones(width, dtype=bool)
    if width * _AMPLE_SEGMENTS <= _SEGMENTS:
        return searched(everything)
    rows = sample.take(slice(_SCREENED_ROWS))
    chance = screen(rows.x, rows.y, columns).chance
    major = chance <= max(_FIRST_ADMITTED / width, chance.min())
    diffuse = False
    for _ in range(_MOST_SEARCHES):
        found = searched(major)
        left = screen(found.search.codes, found.rows.residual, columns)
        added = ~major & (left.chance < _LATER_ADMITTED / width)
        major = major | added
        diffuse = diffuse or left.diffuse(~major)
        if not added.any() or (diffuse and major.mean() > _CROWDED):
            break
    return _better(found, searched(everything)) if diffuse else found


def _segments(columns: int, rows: int) -> int:
    """Return how many segments each of so many columns gets."""
    most = max(min(_SEGMENTS // columns, rows // 6), 2)
    return min(max(64 // columns, _AMPLE_SEGMENTS), most)


def _better(*candidates: Findings) -> Findings:
    errors = [found.errors()[:BLOCK_ROWS] for found in candidates]
    loss = Cauchy(float(np.median(np.abs(errors))) or 1.0)
    return candidates[int(np.argmin([loss.rho(each).sum() for each in errors]))]
