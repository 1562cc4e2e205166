"""Bands in holes, in gaps and ahead, that of the trend, and the errors of forecasts."""

import numpy as np
import pytest

from steadfit import RobustKernelRegressor
from tests.references import noisy_wave, rmse
from tests.series.logs import clock, hourly, inside, memory, noisy, season, width


def wandering(rng, rows):
    hours = np.arange(rows)
    return noisy(rng, season(hours) + 0.15 * rng.standard_normal(rows).cumsum())


def test_the_band_holds_its_share_in_holes_in_gaps_and_ahead(rng):
    X, rows, shares = clock(800), np.arange(800), []
    gaps, ahead = (rows % 150 >= 130) & (rows < 750), rows >= 776
    holes = (rows % 11 == 5) & ~gaps & ~ahead
    for _ in range(10):
        y, seen = wandering(rng, 800), ~(holes | gaps | ahead)
        logged = y + 20 * (rng.random(800) < 0.03)
        band = RobustKernelRegressor().fit(X[seen], logged[seen]).predict_interval(X)
        shares.append([inside(band[task], y[task]) for task in (holes, gaps, ahead)])
    in_holes, in_gaps, in_future = np.mean(shares, axis=0)
    assert 0.84 < in_holes < 0.96
    assert 0.8 < in_gaps < 0.98
    assert 0.75 < in_future < 0.995


@pytest.mark.parametrize("kind", ["observation", "curve"])
def test_the_band_widens_into_a_gap_and_with_the_horizon(rng, kind):
    X, rows = clock(1000), np.arange(1000)
    seen = (rows < 400) | ((rows >= 480) & (rows < 900))
    model = RobustKernelRegressor().fit(X[seen], wandering(rng, 1000)[seen])
    widths = width(model.predict_interval(X, kind=kind))
    for further in ([300, 400, 408, 440], [600, 479, 471, 440], [800, 900, 910, 940, 999]):
        assert (np.diff(widths[further]) > 0).all()
    assert min(widths[440], widths[999]) > 1.3 * widths[300]


@pytest.mark.parametrize("correlation", [0.6, 0.9])
def test_the_trends_band_holds_the_trend_under_correlated_noise(rng, correlation):
    X, trend, shares = clock(500, "D"), 3 * np.sin(np.arange(500) / 100), []
    for _ in range(10):
        model = RobustKernelRegressor().fit(X, trend + memory(rng, 500, correlation))
        band = model.predict_interval(X, kind="trend")
        shares.append((inside(band, trend), np.median(width(band))))
    share, typical_width = np.mean(shares, axis=0)
    assert share > 0.75
    assert typical_width < np.ptp(trend)


def test_the_trends_band_leaves_out_the_season(rng):
    X, truth, y = hourly(rng)
    band = RobustKernelRegressor().fit(X, y).predict_interval(X, kind="trend")
    assert np.abs(band - 20).max() < truth.std() / 3


def test_without_a_series_the_trend_is_the_curve(rng):
    X, y = noisy_wave(rng, 100)
    model = RobustKernelRegressor().fit(X, y)
    trend, curve = (model.predict_interval(X, kind=kind) for kind in ("trend", "curve"))
    np.testing.assert_array_equal(trend, curve)


def test_held_out_by_time_forecasts_the_later_half(rng):
    X, y = clock(1000), season(np.arange(1000)) + rng.standard_normal(1000).cumsum()
    model = RobustKernelRegressor().fit(X, y)
    (holes,), (ahead,) = model.held_out(), model.held_out(by="time")
    assert len(holes[0]) == 1000
    assert 400 < len(ahead[0]) <= 510
    assert np.isin(ahead[0], y[-510:]).all()
    # A walk is missed by √½ between its neighbours, and by √15 over the next 30 steps.
    assert 0.55 < rmse(*holes[:2]) < 1
    assert 2.5 < rmse(*ahead[:2]) < 6
    np.testing.assert_array_equal(model.held_out(by=0)[0], ahead)


def test_held_out_forecasts_continue_the_season(rng):
    X, _, y = hourly(rng)
    ((seen, forecast, _),) = RobustKernelRegressor().fit(X, y).held_out(by="time")
    assert 0.25 < rmse(seen, forecast) < 0.45


def test_held_out_by_another_column_says_which_is_the_time(rng):
    X, _, y = hourly(rng, 200)
    model = RobustKernelRegressor().fit(X.assign(load=rng.normal(size=200)), y)
    with pytest.raises(ValueError, match="that is 'time'"):
        model.held_out(by="load")
    with pytest.raises(ValueError, match="'when'"):
        model.held_out(by="when")
    with pytest.raises(ValueError, match="it has none"):
        RobustKernelRegressor().fit(*noisy_wave(rng, 50)).held_out(by=0)
