import numpy as np
import pytest
from scipy import stats

from steadfit import RobustKernelRegressor
from tests.references import wave

GRID = np.linspace(0, 1, 500)[:, None]


def draw(rng, law, rows=1000):
    X = rng.uniform(size=(rows, 1))
    return X, wave(X) + law.rvs(rows, random_state=rng)


def held(band, law):
    """The true probability of each interval."""
    return np.diff(law.cdf(band - wave(GRID)[:, None]))[:, 0]


@pytest.mark.parametrize(
    ("law", "solver", "sentinels"),
    [
        (stats.norm(0, 0.2), "exact", 100),
        (stats.t(3, 0, 0.2), "nystrom", 0),
        (stats.cauchy(0, 0.2), "exact", 0),
        (stats.cauchy(0, 0.2), "nystrom", 100),
    ],
)
def test_coverage_and_width(rng, law, solver, sentinels):
    found = []
    for _ in range(3):
        X, y = draw(rng, law)
        y[:sentinels] = -9999
        model = RobustKernelRegressor(solver=solver).fit(X, y)
        bands = [model.predict_interval(GRID, coverage) for coverage in (0.8, 0.9)]
        found.append([(held(band, law).mean(), np.diff(band).mean()) for band in bands])
    for coverage, (share, width) in zip((0.8, 0.9), np.mean(found, axis=0), strict=True):
        assert share == pytest.approx(coverage, abs=0.025)
        assert width < 1.25 * np.diff(law.interval(coverage))[0]


def test_the_band_follows_noise_that_grows_tenfold(rng):
    shares = []
    for _ in range(3):
        X = rng.uniform(size=(1000, 1))
        y = wave(X) + 0.05 * 10 ** X[:, 0] * rng.standard_normal(1000)
        band = RobustKernelRegressor().fit(X, y).predict_interval(GRID)
        shares.append(held(band, stats.norm(0, 0.05 * 10**GRID)).reshape(5, -1).mean(axis=1))
    np.testing.assert_allclose(np.mean(shares, axis=0), 0.9, atol=0.05)


def test_skewed_noise_gives_a_skewed_band_that_widens_outside(rng):
    model = RobustKernelRegressor().fit(*draw(rng, stats.expon(0, 0.3), 400))
    below, above = np.abs(model.predict_interval(GRID) - model.predict(GRID)[:, None]).mean(axis=0)
    assert above > 2 * below
    widths = np.diff(model.predict_interval([[0.5], [1.3], [2.0]], kind="curve"))[:, 0]
    assert np.all(widths[1:] > 1.5 * widths[:-1])


@pytest.mark.parametrize(
    "options", [{}, {"loss_scale": 0.3, "bandwidth": 0.3, "regularization": 1e-4}]
)
def test_the_curve_band_holds_the_true_curve(rng, options):
    covered = []
    for _ in range(10):
        model = RobustKernelRegressor(**options).fit(*draw(rng, stats.cauchy(0, 0.2), 200))
        low, high = model.predict_interval(GRID, kind="curve").T
        covered.append((low < wave(GRID)) & (wave(GRID) < high))
    assert 0.83 < np.mean(covered) < 0.99


def test_bad_arguments_are_named(rng):
    model = RobustKernelRegressor().fit(*draw(rng, stats.norm(), 20))
    with pytest.raises(ValueError, match="coverage"):
        model.predict_interval(GRID, 90)
    with pytest.raises(ValueError, match="kind"):
        model.predict_interval(GRID, kind="mean")
