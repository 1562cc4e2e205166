"""The Kalman smoother, its function and its variances against a dense Gaussian process."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from steadfit import RobustKernelRegressor
from steadfit._data.columns import Column
from steadfit._data.rows.base import Block
from steadfit._inference.series import leave_one_out
from steadfit._model import series
from steadfit._model.calendar import Cycle
from steadfit._model.kernel import Kernel
from steadfit._model.layout import lay_out
from steadfit._model.terms.autoregressive import Autoregressive
from steadfit._model.terms.base import KINDS
from steadfit._model.terms.event import Event
from steadfit._model.terms.level import Level
from steadfit._model.terms.season import Season
from steadfit._model.timeline import Timeline
from steadfit._solvers import state_space
from steadfit._solvers.probes import with_probes
from steadfit._solvers.smoothing import Smoother
from steadfit._solvers.state_space import UNSEEN, StateSpace, StaticFeatures

COLUMNS = Column("time"), Column("sensor", "category", ("a", "b", "c")), Column("x")
AMPLITUDES, PERIOD = np.array([1, 0.5, 2]), 24
BREAKS, EVENTS = [(0, 60.4), (0, 63.4), (2, 130.4)], [3, 17]
# Times are in thirds, which lie on the seasons' grid and clear of the edges of the events' steps.
TIMES = {
    "regular": lambda rng, n: np.arange(n) * 1.0,
    "irregular": lambda rng, n: np.cumsum(rng.geometric(1 / 3, n)) / 3,
    "repeated": lambda rng, n: np.sort(rng.integers(n // 3, size=n)) * 3.0,
    "huge gaps": lambda rng, n: np.cumsum(rng.choice([1, 40, 1e3, 1e7], n, p=[0.94, *[0.02] * 3])),
}


def temporal_terms(timeline):
    cycle, breaks = Cycle(0, PERIOD), np.array([complex(*at) for at in BREAKS])
    breaks = breaks[breaks.real < len(timeline.sensors)]
    return (
        Autoregressive.along(timeline, 0.5, 1, 2.0),
        Autoregressive.along(timeline, 0.3, 2, 80.0),
        Autoregressive.along(timeline, 0.2, 3, 1.0),
        replace(Season.along(timeline, cycle, 0.7, (1.5, 2, 0.01), 100), grid=6 * PERIOD),
        replace(Season.along(timeline, cycle, 0.4, (3, 1, 0), np.inf, True), grid=6 * PERIOD),
        Level.along(timeline, np.array([2**0.5]), breaks, np.zeros(0)),
        Event.along(timeline, 3.0, cycle, np.array(EVENTS)),
    )


def temporal_covariances(a, b):
    """Those terms from their formulas."""
    lag, same = np.abs(a[:, :1] - b[:, 0]), a[:, 1:2] == b[:, 1]
    own = same * np.outer(*(AMPLITUDES[X[:, 1].astype(int)] for X in (a, b)))

    def season(corner, exponent, floor):
        k = np.arange(1, PERIOD // 2 + 1)
        weights = ((corner**2 + 1) / (corner**2 + k**2)) ** exponent + floor
        return np.cos(2 * np.pi * k * (lag % PERIOD / PERIOD)[..., None]) @ weights / weights.sum()

    passed = [sum((X[:, 1] == s) & (X[:, 0] > t) for s, t in BREAKS) for X in (a, b)]
    steps = [np.floor(X[:, 0] + 0.25) % PERIOD for X in (a, b)]
    return [
        0.5 * own * np.exp(-lag / 2),
        0.3 * own * (2 * np.exp(-lag / 80) - np.exp(-2 * lag / 80)),
        0.2 * own * (5 * np.exp(-lag) - 4 * np.exp(-2 * lag) + np.exp(-3 * lag)) / 2,
        0.7 * own * np.exp(-lag / 100) * season(1.5, 2, 0.01),
        0.4 * season(3, 1, 0),
        2.0 * same * np.equal.outer(*passed),
        3.0 * sum(np.outer(steps[0] == step, steps[1] == step) for step in EVENTS),
    ]


@cache
def default_spec():
    """Any fit of as many columns serves: of it, only that it has a noise model matters."""
    cells = np.random.default_rng(0).normal(size=(30, len(COLUMNS) + 1))
    return RobustKernelRegressor().fit(cells[:, 1:], cells[:, 0])._predictor.models[0].spec


@dataclass
class Case:
    kernel: Kernel
    static: StaticFeatures
    X: np.ndarray
    y: np.ndarray
    noise: np.ndarray

    def covariance(self, a, b, trend=False):
        parts = temporal_covariances(a, b)
        slopes = self.kernel.static.features(a)[1] @ self.kernel.static.features(b)[1].T
        return (
            (parts[1] + parts[5] if trend else sum(parts)) + slopes + self.static.intercept_std**2
        )

    @property
    def total(self):
        return self.covariance(self.X, self.X) + np.diag(self.noise)

    @property
    def space(self):
        return StateSpace(self.kernel, self.static, self.X, np.zeros(len(self.X), bool))

    def posterior(self, X, trend=False):
        cross = self.covariance(X, self.X, trend)
        gain = np.linalg.solve(self.total, cross.T).T
        return gain @ self.y, np.diag(self.covariance(X, X, trend)) - (gain * cross).sum(axis=1)

    def smoothing(self):
        X, probes = with_probes(self.kernel.timeline, self.X)
        space = StateSpace(self.kernel, self.static, X, probes.trend_only)
        return Smoother(space, probes.rows, np.arange(len(self.X)))(self.y, self.noise)

    def leave_one_out(self):
        smoothing = self.smoothing()
        solution = SimpleNamespace(function=smoothing.function())
        sample = SimpleNamespace(rows=Block(self.X, self.y, np.ones(len(self.y))))
        spec = replace(default_spec(), kernel=self.kernel)
        return leave_one_out(spec, solution, smoothing, sample)


def make(rng, time, sensors=1):
    """`time` gives the times of so many rows of one sensor."""
    counts = [230] if sensors == 1 else [100, 1, 129]
    times = np.concatenate([time(rng, count) if count > 1 else [7.0] for count in counts])
    X = np.column_stack([times, np.repeat(range(sensors), counts), rng.normal(size=len(times))])
    labels = np.arange(sensors) * 1.0
    timeline = Timeline(0, 0.0, 1.0, 230.0, True, np.array([1]), labels, AMPLITUDES[:sensors])
    layout = lay_out(X * [0, 0, 1], COLUMNS, 2)
    terms = *KINDS["linear"].propose(layout, None, 1.0), *temporal_terms(timeline)
    kernel = Kernel(layout.expansion, terms)
    static = StaticFeatures.of(kernel.static, X, 0.1, True)
    return Case(kernel, static, X, rng.normal(size=len(X)), rng.uniform(0.05, 0.3, len(X)))


@pytest.fixture(params=[(name, sensors) for name in TIMES for sensors in (1, 3)], ids=str)
def case(request, rng, monkeypatch):
    # Several stretches of each kind, in few rows.
    monkeypatch.setattr(state_space, "_STRETCH_CELLS", 15_000)
    monkeypatch.setattr(series, "_STRETCH_RUNS", 3)
    monkeypatch.setattr(series, "_QUERIES", 50)
    return make(rng, TIMES[request.param[0]], request.param[1])


def elsewhere(rng, case):
    """Rows at, near and far from those of the case, in no order."""
    X = case.X[rng.integers(len(case.X), size=120)]
    X[:, 0] += rng.choice([0, 1 / 3, -0.5, 3, -30, 500, -1e5], len(X))
    X[:, 2] = rng.normal(size=len(X))
    return X


def test_each_term_has_the_covariance_of_its_formula(case):
    expected = temporal_covariances(case.X, case.X)
    for term, covariance in zip(case.kernel.temporal_terms, expected, strict=True):
        features = term.features(case.X)
        found = term.against(features)(features, None, None)
        np.testing.assert_allclose(found, covariance, atol=1e-7, err_msg=term.kind)
        np.testing.assert_allclose(term.diagonal(features), np.diag(covariance), atol=1e-9)


def test_the_smoother_inverts_the_dense_covariance(case):
    case.noise[::9] = UNSEEN
    found, inverse = case.space.smooth(case.y, case.noise), np.linalg.inv(case.total)
    np.testing.assert_allclose(found.dual, inverse @ case.y, atol=1e-5)
    np.testing.assert_allclose(found.precision, np.diag(inverse), rtol=1e-5)


def test_forecasts_use_the_rows_before_their_stretch_alone(case):
    stretches = [slice(*pair) for pair in pairwise([0, 70, 71, 95, 215, 230])]
    total = case.total
    for own, found in zip(
        stretches, case.space.forecasts(case.y, case.noise, stretches), strict=True
    ):
        past = slice(own.start)
        expected = total[own, past] @ np.linalg.solve(total[past, past], case.y[past])
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_function_is_the_posterior_mean_term_by_term(case, rng):
    function, X = case.smoothing().function(), elsewhere(rng, case)
    dual = np.linalg.solve(case.total, case.y)
    expected = np.transpose([part @ dual for part in temporal_covariances(X, case.X)])
    np.testing.assert_allclose(function.temporal(X), expected, atol=1e-3)
    np.testing.assert_allclose(function(X) - function.delayed(X), case.posterior(X)[0], atol=1e-3)
    np.testing.assert_allclose(function.trend(X), case.posterior(X, trend=True)[0], atol=1e-3)


def test_a_row_is_left_out_as_if_the_others_were_refitted(case):
    means, variances, _ = case.leave_one_out()
    for row in (0, 57, 100, 229):
        others = np.arange(len(case.y)) != row
        rest = replace(case, X=case.X[others], y=case.y[others], noise=case.noise[others])
        expected = np.ravel(rest.posterior(case.X[[row]]))
        assert [means[row], variances[row]] == pytest.approx(expected, abs=1e-3)


def test_the_variance_at_rows_and_probes_is_the_posterior_variance(case):
    smoothing, variance = case.smoothing(), case.leave_one_out()[2]
    X, trend_only = smoothing.space.X, smoothing.space.trend_only
    # Of several rows with one time and other cells, any may stand for it.
    times, counts = np.unique(X[~trend_only, 0] + 1j * X[~trend_only, 1], return_counts=True)
    single = np.isin(X[:, 0] + 1j * X[:, 1], times[counts == 1])
    whole, trend = X[single & ~trend_only][::3], X[single & trend_only]
    assert len(whole) > 20 < len(trend)
    np.testing.assert_allclose(variance(whole), case.posterior(whole)[1], rtol=1e-2)
    expected = case.posterior(trend, trend=True)[1]
    np.testing.assert_allclose(variance(trend, trend=True), expected, rtol=1e-2)


def test_the_variance_between_probes_is_near_the_posterior_variance(rng):
    case = make(rng, lambda rng, n: np.arange(n) + 60.0 * (np.arange(n) >= 150))
    X = np.column_stack([np.arange(100, 400, 0.5), np.zeros((600, 2))])
    X = X[~np.isin(np.floor(X[:, 0] + 0.25) % PERIOD, EVENTS)]
    ratios = np.sqrt(case.leave_one_out()[2](X) / case.posterior(X)[1])
    assert 0.7 < ratios.min() < 1 < ratios.max() < 1.4


def test_rows_without_a_time_or_a_known_sensor_get_each_terms_mean(rng):
    case = make(rng, TIMES["regular"], sensors=3)
    function = case.smoothing().function()
    means = function.temporal(case.X).mean(axis=0)
    timeless, stranger, known = function.temporal(np.array([[np.nan, 0, 0], [5, 9, 0], [5, 0, 0]]))
    np.testing.assert_allclose(timeless, means, atol=1e-9)
    shared = [term.shared for term in case.kernel.temporal_terms]
    np.testing.assert_allclose(stranger, np.where(shared, known, means), atol=1e-9)
