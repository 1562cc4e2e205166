"""Initial values for the autoregressive terms, from the variogram of an ordered series.

The likelihood has a mode for each way of dealing the scales out among the terms, and its search
finds only the nearest.
"""

from itertools import product

import numpy as np
from scipy.optimize import nnls

from steadfit._linalg.backend import Floats, Indices
from steadfit._model.terms.autoregressive import Autoregressive, correlation
from steadfit._model.timeline import Timeline

_LAGS, _LONGEST_LAG, _PAIRS = 20, 1 / 4, 20_000  # the longest is a share of a sensor's rows
_RANGE_RATIO, _MOST_RANGES, _SHORTEST_RANGE = 3.0, 8, 1.5  # in rows
_MISFIT = 0.01  # the relative variance of the variogram about any model, at the shortest lags
_LEAST_TREND = 1 / 30  # of the rows: the range of the smooth trend
_LEAST_SHARE = 0.05  # of the variogram at its range, with which a term starts
_WALK_RANGE, _FIRM_STDS, _LOOSE_STDS = 2.0, (0.3, 0.1), (2.0, 0.5)  # in spans; and its priors
_BESIDE_WALK = 0.4, 0.3  # the priors of the other terms, beside a firm one
_SMOOTH = 1.25  # a variogram that outgrows its first lag's slope by this factor is no walk's
_WALK_SHARE = 0.6  # of the variogram's early growth, which a walk keeps up
_WALK_SLACK = 4.0  # standard errors by which chance may have lowered the variogram


def memory_terms(timeline: Timeline, values: Floats, least: float) -> list[Autoregressive]:
    """Return a smooth trend, a random walk, and a rough and a smooth short memory."""
    rows = max(len(values) // len(timeline.sensors), 2)
    lags = np.unique(np.geomspace(1, max(rows * _LONGEST_LAG, 1), _LAGS).astype(int))
    stride = len(values) // _PAIRS + 1
    variogram = np.array([np.var(values[lag::stride] - values[:-lag:stride]) / 2 for lag in lags])
    variogram += least
    # Long lags rest on few independent pairs.
    weight = 1 / (variogram * np.sqrt(_MISFIT + lags / rows))
    walk, variogram = _walk(timeline, lags, variogram, rows)
    count = int(np.clip(np.log(rows) / np.log(_RANGE_RATIO), 2, _MOST_RANGES))
    ranges = np.geomspace(_SHORTEST_RANGE, max(rows * _LEAST_TREND, 2), count).tolist()
    trends = [max(share * rows, 3) for share in (_LEAST_TREND, _LEAST_TREND**0.5)]
    shapes = {
        (order, range_): weight * (1 - correlation(order, lags / range_))
        for order, choices in ((2, trends), (1, ranges), (3, ranges))
        for range_ in choices
    }

    def fit(choice: tuple[float, ...]) -> tuple[float, Floats, tuple[float, ...]]:
        design = np.array([*map(shapes.get, zip((2, 1, 3), choice, strict=True)), weight])
        sizes, error = nnls(design.T, weight * variogram, maxiter=100)
        return error, sizes, choice

    _, sizes, choice = min(map(fit, product(trends, ranges, ranges)), key=lambda found: found[0])
    row = timeline.step if timeline.regular else max(timeline.span / rows, timeline.step)
    terms, stds = [], [_BESIDE_WALK] * (walk.prior_stds == _FIRM_STDS)
    for order, size, range_ in zip((2, 1, 3), sizes, choice, strict=False):
        size = max(size, _LEAST_SHARE * float(np.interp(range_, lags, variogram)))
        terms.append(Autoregressive.along(timeline, size, order, range_ * row, *stds))
    return [terms[0], walk, *terms[1:]]


def _walk(
    timeline: Timeline, lags: Indices, variogram: Floats, rows: int
) -> tuple[Autoregressive, Floats]:
    """Return the largest random walk that the variogram allows, and the variogram that it leaves.

    A stretch of a random walk often looks as if it returned to a line, and a forecast that counted
    on that would be far off. So if the variogram's growth is a walk's within chance, as in a
    variance-ratio test (Lo and MacKinlay, 1988), the walk gets a firm prior.
    """
    rates = variogram / lags
    # The growth from the first lag on is without the noise.
    early = np.flatnonzero(lags <= max(rows ** (1 / 3), 4))[1:]
    growth = (variogram - variogram[0]) / np.maximum(lags - 1, 1)
    growth, allowed = growth[early], (growth * np.exp(_WALK_SLACK * np.sqrt(lags / rows)))[1:]
    firm = len(early) > 0 and allowed.min() > _WALK_SHARE * growth.max() > 0 < growth.min()
    firm = firm and rates[early].max() < _SMOOTH * rates[0]
    rate = float(min(allowed.min(), growth.mean()) if firm else rates.min())
    size, range_ = rate * rows * _WALK_RANGE, _WALK_RANGE * timeline.span
    walk = Autoregressive.along(timeline, size, 1, range_, _FIRM_STDS if firm else _LOOSE_STDS)
    return walk, np.maximum(variogram - firm * rate * lags, _LEAST_SHARE * variogram)
