"""What every kind of term must do, and what each says that it has learned."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

from steadfit import RobustKernelRegressor
from steadfit._data.columns import Column
from steadfit._model.calendar import Cycle
from steadfit._model.kernel import Kernel
from steadfit._model.layout import lay_out
from steadfit._model.terms.autoregressive import Autoregressive
from steadfit._model.terms.base import KINDS
from steadfit._model.terms.event import Event
from steadfit._model.terms.level import Level
from steadfit._model.terms.logarithmic import Logarithmic
from steadfit._model.terms.peak import Peak
from steadfit._model.terms.periodic import Periodic
from steadfit._model.terms.season import Season
from steadfit._model.terms.stationary import Stationary
from steadfit._model.terms.step import Step
from steadfit._model.timeline import Timeline
from steadfit._tuning.marginal_likelihood import MarginalLikelihood, prior_covariance
from tests.references import gram

COLUMNS = (Column("a"), Column("b"), Column("c"), Column("d", "category", ("x", "y", "z")))
# Along the column that has missing cells, with the categories for sensors.
TIMELINE = Timeline(1, 0.1, 0.1, 5.0, False, np.array([3]), np.arange(3.0), np.array([1, 0.5, 2]))
CYCLE, BREAKS = Cycle(1, 0.8, 0.1), np.array([0.5j, 1.5j, 2 + 1j])
# The kinds that the default does not start from.
ADDED = {
    "logarithmic": Logarithmic.of,
    "peak": lambda layout, X: [Peak.between(1, 0.5, 1.5, 1.0)],
    "step": lambda layout, X: [Step.within(np.arange(2), np.zeros(2), np.full(2, 1.5), np.ones(1))],
    "periodic": lambda layout, X: [
        Periodic.around(*Stationary.propose(layout, None, 1.0), (CYCLE, Cycle(2, 3.0)))
    ],
    "autoregressive": lambda layout, X: [Autoregressive.along(TIMELINE, 0.7, 1, 0.5)],
    "season": lambda layout, X: [Season.along(TIMELINE, CYCLE, 0.7, (1.5, 1.5, 0.01), 2.0)],
    "level": lambda layout, X: [Level.along(TIMELINE, np.ones(3), BREAKS, np.full(3, 0.5))],
    "event": lambda layout, X: [Event.along(TIMELINE, 0.7, CYCLE, np.array([1, 4, 5]))],
}
# Forms of those kinds that have other parameters or formulas.
VARIANTS = {
    "autoregressive of order 2": Autoregressive.along(TIMELINE, 0.7, 2, 0.5),
    "autoregressive of order 3": Autoregressive.along(TIMELINE, 0.7, 3, 0.5),
    "fixed smooth season": Season.along(TIMELINE, CYCLE, 0.7, (1.5, 2, 0), np.inf, shared=True),
    "drifting smooth season": Season.along(TIMELINE, CYCLE, 0.7, (1.5, 2, 0), 2.0),
}


@pytest.fixture(params=[*sorted(KINDS), *VARIANTS])
def case(request, rng):
    """Rows, an expansion, an initial term and random offsets from it."""
    X = np.column_stack([rng.lognormal(size=(60, 3)), rng.integers(3, size=60)])
    X[::7, 1] = np.nan
    layout = lay_out(X, COLUMNS, 4)
    if (term := VARIANTS.get(kind := request.param)) is None:
        (term,) = KINDS[kind].propose(layout, None, 1.0) or ADDED[kind](layout, X)
    offsets = {name: 0.2 * rng.normal(size=len(p.precision)) for name, p in term.priors().items()}
    return X, layout.expansion, term.refined(offsets), offsets


def dense(X, expansion, term):
    kernel = Kernel(expansion, (term,))
    coordinates, basis = kernel.features(X)
    return kernel(coordinates, coordinates) + basis @ basis.T


def test_derivatives_match_differences_of_the_dense_likelihood(case, rng):
    X, expansion, initial, offsets = case
    y, noise, term = rng.normal(size=60), rng.uniform(0.1, 0.3, 60), initial.moved(offsets)
    kernel = Kernel(expansion, (term,))
    block = MarginalLikelihood(prior_covariance(kernel, *kernel.features(X), False), noise, y)
    block.leave_one_out()
    gradient, effects = term.derivatives(X, expansion(X), block.dual, block.inverse)
    steps = [(name, step) for name, at in offsets.items() for step in 1e-4 * np.eye(len(at))]
    for (name, step), slope, effect in zip(steps, gradient, effects.T, strict=True):
        up, down = (
            dense(X, expansion, initial.moved(offsets | {name: offsets[name] + by}))
            + np.diag(noise)
            for by in (step, -step)
        )
        rise = multivariate_normal(cov=up).logpdf(y) - multivariate_normal(cov=down).logpdf(y)
        assert slope == pytest.approx(rise / 2e-4, abs=2e-3), name
        np.testing.assert_allclose(effect, (up - down) / 2e-4 @ block.dual, atol=2e-3)


def test_the_covariance_is_positive_and_survives_its_record(case):
    X, expansion, initial, offsets = case
    term = initial.moved(offsets)
    covariance = dense(X, expansion, term)
    assert np.linalg.eigvalsh(covariance).min() > -1e-10 < 0.01 < np.trace(covariance)
    restored = type(term).from_record(term.to_record())
    np.testing.assert_array_equal(dense(X, expansion, restored), covariance)


def named(model, kind, *columns):
    (term,) = (t for t in model.terms_ if (t.kind, t.columns) == (kind, columns))
    return term.parameters


def test_the_linear_kernels_terms_are_its_coefficients(rng):
    X = pd.DataFrame({"km": rng.uniform(0, 1e5, 200), "body": rng.choice(["van", "car"], 200)})
    y = 9000 - 0.05 * X["km"] + 700 * (X["body"] == "van") + rng.normal(0, 10, 200)
    model = RobustKernelRegressor(kernel="linear").fit(X, y)
    assert named(model, "linear", "km")["slope"] == pytest.approx(-0.05, rel=0.01)
    effects = named(model, "group", "body")["effects"]
    assert effects["van"] - effects["car"] == pytest.approx(700, rel=0.01)
    assert [effects["car"], effects["van"]] == pytest.approx(model.coef_[1:])


def test_the_terms_account_for_the_curve_in_the_users_units(rng):
    """Without the stationary kernels, differences of the fit are those of the listed terms."""
    X = pd.DataFrame({"t": rng.uniform(100, 900, 300), "site": rng.choice([*"abc"], 300)})
    y = 50 * np.abs(X["t"] - 400) + 3000 * (X["site"] == "b") + rng.normal(0, 200, 300)
    model = RobustKernelRegressor("huber", clip=None).fit(X, y)
    model._predictor.models[0].solution.function.dual[:] = 0
    curve, effects = named(model, "curve", "t"), named(model, "group", "site")["effects"]
    listed = np.interp(X["t"], curve["knots"], curve["values"]) + X["site"].map(effects)
    listed += named(model, "linear", "t")["slope"] * X["t"]
    assert np.ptp(model.predict(X) - listed) < 1e-6 * y.std()


def test_the_stationary_term_has_the_bandwidths_of_a_simulated_process(rng):
    X = rng.uniform(size=(500, 2)) * [10, 3000]
    covariance = gram("gaussian", X, X, np.array([2, 1500])) + 0.01 * np.eye(500)
    y = 40 * np.linalg.cholesky(covariance) @ rng.standard_normal(500)
    learned = named(RobustKernelRegressor().fit(X, y), "gaussian", "x0", "x1")
    assert learned["bandwidth"] == pytest.approx({"x0": 2, "x1": 1500}, rel=0.3)
    assert 20 < learned["std"] < 80
