"""Other starts for the search, which only refines the explanation that it starts from.

Each function is given the best search so far and its candidate. It proposes another only if a cheap
check says that it might do better, since a search costs far more than the check.
"""

from dataclasses import dataclass, replace

import numpy as np

from steadfit._linalg.backend import Mask
from steadfit._model.layout import Role
from steadfit._model.radial import Radial
from steadfit._model.terms.base import Term
from steadfit._model.terms.logarithmic import Logarithmic
from steadfit._model.terms.peak import Peak
from steadfit._model.terms.stationary import Stationary
from steadfit._model.terms.step import Step
from steadfit._model.transform import TargetTransform
from steadfit._tuning.autocorrelation import strongest_correlation
from steadfit._tuning.blocks import TuningRows
from steadfit._tuning.clusters import Cluster, clusters, rejected_signs
from steadfit._tuning.linear import ridge_fit
from steadfit._tuning.search import Search
from steadfit._tuning.start import Start, robust_start

# A line is tried if its leave-one-out log density comes near the search's, which is optimistic: by
# so much for each effective hyperparameter and so much besides, fading beyond so many rows.
_OPTIMISM, _LINE_SLACK, _SHORT_TABLE = 4, 6, 100
_LINE_ERROR = 0.92  # under heavy tails, it is also tried for this share of the mean absolute error
_BESIDE_LINE = 0.3  # of a line's residual variance, with which the curved terms start
_LOG_GAIN, _LEAST_LOG_GAIN = 0.15, 2.0  # in log density, for each row and in all
_LASTING, _STEP_ROWS = 0.05, 10  # a level lasts if it holds both this share and so many rows
_MOST_ADDED = 4  # steps and peaks, at a time
_ROWS_PER_SLOPE = 4  # with fewer, the direction in which the fit rises is mostly noise
_LEAST_VARIANCE = 1e-8


@dataclass(frozen=True)
class Candidate:
    """What a search starts from, besides the usual terms."""

    data: TuningRows
    start: Start
    added: tuple[Term, ...] = ()
    curved_share: float = 1.0
    """The share of their usual variance with which the terms start that are not straight."""


def line(best: Search, candidate: Candidate) -> Candidate | None:
    """The likeliest least-squares line through every row.

    It is of y, of y with far values of x taken as they stand, or of log y: a power law.
    """
    data, y, intercept = best.data, best.data.y.clip(-1e100, 1e100), best.intercept
    if len(y) < 3 or not len(data.layout.role):
        return None
    plain = Start.trusting(y, y, intercept).transform
    lines = [_least_squares(data, plain, (), intercept)]
    if (reaching := data.with_whole_lines()) is not data:
        lines.append(_least_squares(reaching, plain, (), intercept))
    if best.rows.family.transform and y.min() > 0 and (log := TargetTransform.logarithmic(y)):
        lines.append(_least_squares(data, log, Logarithmic.of(data.layout, data.X), intercept))

    def log_density(line: Candidate) -> float:
        """Of the leave-one-out residuals, as Gaussian. All but the plain line have a handicap."""
        g, variance = line.start.transform, line.start.variance
        squares = (g(y) - g(line.start.fitted)) ** 2 / variance
        each = np.log(g.derivative(y) / g.unit) - (squares + np.log(2 * np.pi * variance)) / 2
        return float(each[exact].sum()) - (0 if line is lines[0] else _LEAST_LOG_GAIN)

    exact = best.rows.side == 0
    likeliest, theirs = max(lines, key=log_density), best.log_densities()[exact].sum()
    slack = _OPTIMISM * best.optimiser.effective_parameters + _LINE_SLACK
    gain = log_density(likeliest) - theirs + slack * min(_SHORT_TABLE / len(y), 1)
    errors = np.abs(y - [likeliest.start.fitted, best.held_out()]).mean(axis=1)
    return likeliest if gain > _LEAST_LOG_GAIN or errors[0] < _LINE_ERROR * errors[1] else None


def _least_squares(
    data: TuningRows, g: TargetTransform, added: tuple[Term, ...], intercept: bool
) -> Candidate:
    z, ones = g(data.y.clip(-1e100, 1e100)), np.ones(len(data.y))
    basis = data.expanded[:, np.isin(data.layout.role, [Role.LINE, Role.INDICATOR])]
    for features in (term.features(data.X, data.expanded) for term in added):
        basis = np.hstack([basis, features / features.std(axis=0)])
    residual = ridge_fit(basis, z, ones, z, intercept)[0]
    variance = max(float(np.mean(residual**2)), _LEAST_VARIANCE)
    start = Start(ones > 0, g.inverse(z - residual), g, variance)
    return Candidate(data, start, added, _BESIDE_LINE * min(variance, 1))


def logarithm(best: Search, candidate: Candidate) -> Candidate | None:
    """A high-breakdown start on log y, if neighbours differ by factors rather than by amounts."""
    data, y, inside = best.data, best.data.y, best.rows.inside
    log = TargetTransform.logarithmic(y[inside]) if best.rows.family.transform else None
    if log is None:
        return None
    found = robust_start(replace(data, y=log(y)), True)[0]
    medians = log.inverse(found.fitted)

    def log_density(transform: TargetTransform) -> float:
        """Of the differences from the neighbours' medians, if they are Cauchy."""
        sizes = np.abs(transform(y) - transform(medians))[inside].clip(0, 1e100)
        scale = np.median(sizes) + 1e-100
        jacobian = transform.derivative(y[inside]) / transform.unit
        return float(np.sum(np.log(jacobian / scale) - 2 * np.log(np.hypot(1, sizes / scale))))

    gain = log_density(log) - log_density(best.transform())
    log = TargetTransform.logarithmic(y[found.inliers & inside])
    if log is None or gain < max(_LOG_GAIN * len(y), _LEAST_LOG_GAIN):
        return None
    noise = float(np.median(np.abs(log(y) - log(medians))[inside]))
    start = Start(found.inliers, medians, log, noise**2)
    return Candidate(data, start, Logarithmic.of(data.layout, data.X))


def readmitted(best: Search, candidate: Candidate) -> Candidate | None:
    """Clusters of rejected rows as valid: with a level of their own if abrupt, else with a peak.

    A stuck sensor has the likelihood of such a level, so one that is brief and has rows on both
    sides stays rejected.
    """
    inliers, added = rejected_signs(best) == 0, list[Term]()
    before = inliers.sum()
    for cluster in clusters(best):
        rows, sides, low, high, abrupt = cluster
        spans, several = np.ptp(best.X[rows][:, sides], axis=0) > 0, len(rows) >= _STEP_ROWS
        lasting = several and len(rows) >= _LASTING * len(inliers)
        if abrupt and not lasting and (spans & np.isfinite(high - low)).any():
            continue
        inliers[rows] = True
        if abrupt and (several or not spans.any()):
            added.append(Step.within(sides, low, high, np.ones(1)))
        elif not abrupt:
            added += _peak(best, cluster)
    if inliers.sum() == before:
        return None
    terms = (*candidate.added, *added[:_MOST_ADDED])
    return replace(candidate, start=_restart(best, candidate, inliers), added=terms)


def _peak(best: Search, cluster: Cluster) -> list[Term]:
    """Return the term for a cluster that has most of the rows within its ends in some number."""
    numbers = best.data.layout.expansion.ramp_column
    size = float(np.median(np.abs(best.rows.misfit[cluster.rows])))
    for side, low, high in zip(cluster.sides.tolist(), cluster.low, cluster.high, strict=True):
        within = np.count_nonzero((low <= best.X[:, side]) & (best.X[:, side] <= high))
        if side in numbers and 0 < high - low < np.inf and within < 2 * len(cluster.rows):
            return [Peak.between(side, low, high, size / 2)]
    return []


def short_range(best: Search, candidate: Candidate) -> Candidate | None:
    """One more kernel, along whatever the residuals are correlated.

    That is a number, a pair of numbers, or the direction in which the fit rises.
    """
    data, rows, layout = best.data, best.rows, best.data.layout
    numbers = len(layout.numbers)
    axes, lines, valid = layout.projection[:, :numbers], layout.role == Role.LINE, rows.valid > 0.5
    if 1 < lines.sum() < valid.sum() / _ROWS_PER_SLOPE:
        fitted, basis = rows.held_out[valid], data.expanded[valid][:, lines]
        slopes = np.zeros(len(lines))
        slopes[lines] = np.linalg.lstsq(basis - basis.mean(axis=0), fitted, rcond=1e-3)[0]
        axes = np.column_stack([axes, slopes])
    kept = valid & rows.inside
    found = strongest_correlation(data.expanded[kept] @ axes, numbers, rows.misfit[kept])
    if found is None:
        return None
    start = _restart(best, candidate, valid)
    kernel = Radial("gaussian", max(found.size * start.variance, _LEAST_VARIANCE))
    term = Stationary.along(layout, axes[:, found.coordinates] / found.reach, kernel)
    return replace(candidate, start=start, added=(*candidate.added, term))


def _restart(best: Search, candidate: Candidate, inliers: Mask) -> Start:
    """Return a start from the search's fit, with these rows as valid."""
    start = candidate.start
    if start.transform.curvature:
        return start._replace(inliers=inliers, fitted=best.held_out())
    noise = start.transform.unit * best.noise().typical_variance ** 0.5
    return Start.of(best.data.y, inliers, best.held_out(), noise, best.intercept)
