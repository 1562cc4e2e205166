"""Rival explanations of a table, of which the one with the greatest evidence is kept.

A search only refines the story that it starts from. So where its fit leaves something unexplained,
another is started from a story that would explain it:

- a plain line through every row, if that alone predicts about as well;
- a logarithmic target, if neighbours differ by factors rather than by amounts;
- rejected rows as valid, if they lie together where wrong values would be scattered;
- one more kernel of short range, along whatever the residuals are correlated.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Floats, Indices, Mask
from steadfit._model.layout import Role
from steadfit._model.radial import Radial
from steadfit._model.terms.base import KINDS, Term
from steadfit._model.terms.stationary import Stationary
from steadfit._model.terms.step import Step
from steadfit._model.transform import TargetTransform
from steadfit._tuning import criticism
from steadfit._tuning.blocks import TuningRows
from steadfit._tuning.linear import ridge_fit
from steadfit._tuning.noise import NoiseFamily
from steadfit._tuning.search import FIRST_STAGE, Search
from steadfit._tuning.start import Start, robust_start

_MARGIN = 2.0
_MOST_ADDITIONS = 3  # times that the residuals of the best search so far are examined
# Targets are compared to this share of the curve's spread. Else a story that fits half of the rows
# very closely, and gives up on the others, would win.
_RESOLUTION = 0.003
_LINE_ERROR = 1.0  # a line is tried if its mean error is under this multiple of the search's
_BESIDE_LINE = 0.3  # of the line's residual variance, with which the other terms start
_LOG_GAIN, _LEAST_LOG_GAIN = 0.15, 2.0  # in log density, for each row and in all
_REJECTED = 0.2  # a row's weight, over that of a typical one
_ABRUPT = 0.5  # a run is a step if the residuals at its ends are this share of its median
_CLEAR, _MOST, _CONFINED, _LASTING, _MOST_STEPS = 5, 0.85, 0.5, 0.05, 4
_STEP_ROWS = 10  # fewer are no lasting level, however short the table


@dataclass(frozen=True)
class Story:
    """What a search starts from."""

    start: Start
    added: tuple[Term, ...] = ()
    curvature: float = 1.0
    """The share of their usual variance with which the terms start that are not straight."""


@dataclass(frozen=True)
class Contest:
    """What all the rival searches of one table share."""

    data: TuningRows
    family: NoiseFamily
    intercept: bool
    on_round: Callable[[], bool]
    terms: tuple[Term, ...]
    story: Story
    """The one that the best search so far started from."""
    search: Search

    @classmethod
    def open(
        cls, data: TuningRows, family: NoiseFamily, intercept: bool, on_round: Callable[[], bool]
    ) -> Self:
        """Run the first stage of the search from the high-breakdown start."""
        start, radius = robust_start(data, intercept)
        if not family.robust:
            start = Start.trusting(data.y, start.fitted, intercept)
        rows = Block(data.X, data.y, data.weight)
        terms = [t for name in sorted(KINDS) for t in KINDS[name].propose(data.layout, rows, radius)]
        search = Search(data, terms, start, family, intercept)
        search.run(on_round, FIRST_STAGE)
        return cls(data, family, intercept, on_round, tuple(terms), Story(start), search)

    def winner(self) -> Search:
        best = self.against(_line).against(_logarithm)
        for _ in range(_MOST_ADDITIONS):
            before, best = best, best.against(_readmitted).against(_short_range)
            if best is before:
                break
        return best.search

    def against(self, rival: Callable[[Self], Story | None]) -> Self:
        if self.search.stopped or (story := rival(self)) is None:
            return self
        terms = [t.straightened(story.curvature, self.data.layout.expansion) for t in self.terms]
        search = Search(self.data, [*terms, *story.added], story.start, self.family, self.intercept)
        search.run(self.on_round, FIRST_STAGE)
        resolution = _RESOLUTION * max(np.std(each.held_out()) for each in (search, self.search))
        resolution = max(resolution, self.data.recording.step / 12**0.5*float(os.environ.get("RS",0)))
        gain = search.evidence(resolution) - self.search.evidence(resolution)
        if DEBUG: DEBUG(rival.__name__, gain, search, self.search)
        self.search.stopped = search.stopped
        return replace(self, story=story, search=search) if gain > _MARGIN else self

    def restart(self, inliers: Mask) -> Start:
        """Return a start with the best search's fit and transform, and these rows as valid."""
        search, start = self.search, self.story.start
        if start.transform.curvature:
            return start._replace(inliers=inliers, fitted=search.held_out())
        noise = start.transform.unit * search.noise().typical_variance ** 0.5
        return Start.of(self.data.y, inliers, search.held_out(), noise, self.intercept)

import os
DEBUG=os.environ.get("DBG") and (lambda n,g,a,b: print("  ",n,round(g,1),a.round,b.round,[t.kind[:4] for t in a.kernel.terms[3:]],flush=True))

def _line(best: Contest) -> Story | None:
    data, y, valid = best.data, best.data.y.clip(-1e100, 1e100), best.search.rows.valid
    basis = data.expanded[:, np.isin(data.layout.role, [Role.LINE, Role.INDICATOR])]
    if not basis.size or len(y) < 3:
        return None
    unit = Start.trusting(y, y, best.intercept).transform
    ones = np.ones(len(y))
    fitted = unit.inverse(unit(y) - ridge_fit(basis, unit(y), ones, unit(y), best.intercept)[0])
    if np.abs(y - fitted).mean() >= _LINE_ERROR * np.abs(y - best.search.held_out()).mean():
        return None
    start = Start.trusting(data.y, fitted, best.intercept)
    return Story(start, curvature=_BESIDE_LINE * float(np.clip(start.variance, 1e-8, 1)))


def _logarithm(best: Contest) -> Story | None:
    data, search, y = best.data, best.search, best.data.y
    if not len(search.noise_offsets["transform"]):
        return None
    log = TargetTransform.logarithmic(y[search.rows.inside])
    if log is None:
        return None
    found = robust_start(replace(data, y=log(y)), True)[0]
    medians, inside = log.inverse(found.fitted), search.rows.inside

    def log_density(transform: TargetTransform) -> float:
        """Of the differences from the neighbours' medians, if they are Cauchy."""
        sizes = np.abs(transform(y) - transform(medians))[inside].clip(0, 1e100)
        scale = np.median(sizes) + 1e-100
        jacobian = transform.derivative(y[inside]) / transform.unit
        return float(np.sum(np.log(jacobian / scale) - 2 * np.log(np.hypot(1, sizes / scale))))

    gain = log_density(log) - log_density(search.transform())
    log = TargetTransform.logarithmic(y[found.inliers & inside])
    if log is None or gain < max(_LOG_GAIN * len(y), _LEAST_LOG_GAIN):
        return None
    noise = np.median(np.abs(log(y) - log(medians))[inside])
    return Story(Start(found.inliers, medians, log, float(noise) ** 2))


def _readmitted(best: Contest) -> Story | None:
    """A cluster that stands off abruptly gets a level of its own.

    A stuck sensor has the same likelihood, so one that is brief and surrounded stays rejected.
    """
    data, rows = best.data, best.search.rows
    weight = rows.weight / rows.count
    rejected = np.sign(rows.misfit) * (weight < _REJECTED * np.quantile(weight, 0.75))
    deviation = np.sqrt(rows.variance(best.search.noise_offsets) + rows.fit_variance)
    columns = np.unique(data.layout.expansion.column)
    judged, readmitted = np.zeros((2, len(weight)), dtype=bool)
    added: list[Term] = []
    for cluster in criticism.clusters(data.X[:, columns], data.coordinates, rejected):
        if judged[cluster].any():
            continue
        judged[cluster], sizes = True, np.abs(rows.misfit[cluster])
        least = np.maximum(_ABRUPT * np.median(sizes), _CLEAR * deviation[cluster])
        sides, low, high = _box(data.X[:, columns], cluster)
        spans = np.ptp(data.X[cluster][:, columns[sides]], axis=0) > 0
        if np.mean(sizes > least) > _MOST and len(sides):
            lasting = len(cluster) >= max(_LASTING * len(weight), _STEP_ROWS)
            if not lasting and (spans & np.isfinite(high - low)).any():
                continue
            if len(cluster) >= _STEP_ROWS or not spans.any():
                added.append(Step.within(columns[sides], low, high, np.ones(1)))
        readmitted[cluster] = True
    if not readmitted.any():
        return None
    terms = (*best.story.added, *added[:_MOST_STEPS])
    return Story(best.restart(readmitted | (rejected == 0)), terms, best.story.curvature)


def _box(X: Floats, cluster: Indices) -> tuple[Indices, Floats, Floats]:
    """Return the columns in which a cluster is confined, and its ends, halfway to the next rows."""
    low, high = X[cluster].min(axis=0), X[cluster].max(axis=0)
    sides = np.flatnonzero(((low <= X) & (high >= X)).mean(axis=0) < _CONFINED)
    sides = sides[np.isfinite(low[sides])]
    X, low, high = X[:, sides], low[sides], high[sides]
    before = np.where(low > X, X, -np.inf).max(axis=0)
    after = np.where(high < X, X, np.inf).min(axis=0)
    return sides, np.where(low < high, (low + before) / 2, low), np.where(low < high, (high + after) / 2, high)


def _short_range(best: Contest) -> Story | None:
    """Besides the numbers and their pairs, look along the direction in which the fit rises."""
    data, rows, layout = best.data, best.search.rows, best.data.layout
    numbers = len(np.intersect1d(layout.expansion.ramp_column, layout.coordinate_column))
    axes, lines = layout.projection[:, :numbers], layout.role == Role.LINE
    kept = rows.valid > 0.5
    if 1 < lines.sum() < kept.sum() / 4:
        fitted, basis = rows.held_out[kept], data.expanded[kept][:, lines]
        slopes = np.zeros(len(lines))
        slopes[lines] = np.linalg.lstsq(basis - basis.mean(axis=0), fitted, rcond=1e-3)[0]
        axes = np.column_stack([axes, slopes])
    kept &= rows.inside
    found = criticism.strongest_correlation(data.expanded[kept] @ axes, numbers, rows.misfit[kept])
    if found is None:
        return None
    start = best.restart(rows.valid > 0.5)
    variance = max(found.size * start.variance, 1e-8)
    term = Stationary.along(layout, axes[:, found.coordinates] / found.reach, Radial("gaussian", variance))
    return Story(start, (*best.story.added, term), best.story.curvature)
