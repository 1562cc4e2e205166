"""Periods that are found, that are not there, and that are given."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from steadfit import RobustKernelRegressor
from tests.references import rmse
from tests.series.logs import NOISE, clock, hourly, memory, noisy, season

DAY, WEEK, YEAR = timedelta(1), timedelta(7), timedelta(365.2425)


def test_a_day_and_a_week_are_found_among_wrong_values_and_continued(rng):
    X, hours = clock(24 * 49), np.arange(24 * 49)
    truth = 20 + season(hours) - 3 * (X["time"].dt.day_of_week >= 5).to_numpy()
    y, past = noisy(rng, truth) + 30 * (rng.random(len(X)) < 0.03), hours < 24 * 42
    model = RobustKernelRegressor().fit(X[past], y[past])
    assert model.periods_ == {"time": (DAY, WEEK)}
    assert rmse(model.predict(X[~past]), truth[~past]) < 1.5 * NOISE


def test_months_of_unequal_length_have_a_year(rng):
    X, truth = clock(144, "MS", "2001"), 50 + np.arange(144) / 10 + season(np.arange(144), 12)
    model = RobustKernelRegressor().fit(X[:120], noisy(rng, truth[:120]))
    assert model.periods_ == {"time": (YEAR,)}
    assert rmse(model.predict(X[120:]), truth[120:]) < 2 * NOISE


@pytest.mark.parametrize(
    ("start", "step", "period"),
    [(1990, 1 / 52.18, 1), (1.7e9, 3600, 86_400), (0, 1, 17.3)],
    ids=["decimal years", "Unix seconds", "no whole number of steps"],
)
def test_a_plain_number_has_periods_in_its_own_units(rng, start, step, period):
    X = start + step * np.arange(560.0)[:, None]
    truth = season(X[:, 0], period)
    model = RobustKernelRegressor().fit(X[:500], noisy(rng, truth[:500]))
    assert model.periods_ == {"x0": (pytest.approx(period, rel=0.005),)}
    assert rmse(model.predict(X[500:]), truth[500:]) < NOISE


def test_a_stars_period_is_told_from_its_aliases_on_scattered_nights(rng):
    days = rng.choice(1500, 400, replace=False) + rng.uniform(-0.15, 0.15, 400)
    model = RobustKernelRegressor().fit(days[:, None], noisy(rng, season(days, 0.731)))
    assert model.periods_ == {"x0": (pytest.approx(0.731, rel=1e-4),)}
    new = rng.uniform(0, 1500, 200)
    assert rmse(model.predict(new[:, None]), season(new, 0.731)) < NOISE


@pytest.mark.parametrize("walk", [False, True], ids=["noise", "random walk"])
def test_a_period_that_is_not_there_is_seldom_reported(rng, walk):
    found = 0
    for X in [clock(200), np.arange(200.0)[:, None]] * 10:
        y = rng.standard_normal(200)
        found += bool(RobustKernelRegressor().fit(X, y.cumsum() if walk else y).periods_)
    assert found <= 3


def test_seasons_can_be_turned_off(rng):
    X, truth, y = hourly(rng)
    model = RobustKernelRegressor(periods=None).fit(X[:600], y[:600])
    assert model.periods_ == {}
    assert rmse(model.predict(X[650:]), truth[650:]) > 1.5


@pytest.mark.parametrize(
    "periods",
    [
        {"time": "1d"},
        {0: ["24h", "1 day"]},
        {"time": 86_400},
        {"time": DAY},
        {"time": pd.Timedelta(hours=24)},
        {"time": np.timedelta64(1, "D")},
    ],
    ids=str,
)
def test_a_given_period_serves_where_too_few_cycles_would_show_it(rng, periods):
    X, truth, y = hourly(rng, 60)
    model = RobustKernelRegressor(periods=periods).fit(X[:36], y[:36])
    assert model.periods_ == {"time": (DAY,)}
    assert rmse(model.predict(X[36:]), truth[36:]) < 1


def test_the_given_periods_are_the_only_ones_even_if_they_are_not_there(rng):
    X, _, y = hourly(rng, 300)
    model = RobustKernelRegressor(periods={"time": ["17h", "5h"]}).fit(X, y)
    assert model.periods_ == {"time": (timedelta(hours=5), timedelta(hours=17))}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"periods": "1d"}, "a dict from a column"),
        ({"periods": [24]}, "a dict from a column"),
        ({"periods": {"when": "1d"}}, "'when'"),
        ({"periods": {7: "1d"}}, "periods"),
        ({"periods": {"site": 2}}, "'site', which holds categories"),
        ({"periods": {"time": "1h"}}, "at least two such steps"),
        ({"periods": {"time": "1d"}, "kernel": "laplace"}, "needs kernel='auto'"),
        *(
            ({"periods": {"time": length}}, "positive number")
            for length in ("5m", 0, -1, np.nan, np.inf, True, None, -DAY)
        ),
    ],
    ids=str,
)
def test_periods_that_make_no_sense_are_refused_with_the_reason(rng, options, message):
    X, _, y = hourly(rng, 100)
    with pytest.raises(ValueError, match=message):
        RobustKernelRegressor(**options).fit(X.assign(site=rng.choice([*"ab"], 100)), y)


def test_an_angle_has_no_seam(rng):
    X = pd.DataFrame({"direction": rng.uniform(20, 340, 300), "speed": rng.uniform(size=300)})
    y = noisy(rng, season(X["direction"], 360) + 2 * X["speed"])
    model = RobustKernelRegressor(periods={"direction": 360}).fit(X, y)
    assert model.periods_ == {"direction": (360,)}
    north = pd.DataFrame({"direction": np.arange(-20.0, 20), "speed": 0.5})
    found = model.predict(north)
    assert rmse(found, season(north["direction"], 360) + 1) < NOISE
    np.testing.assert_allclose(model.predict(north + np.array([720, 0])), found, atol=1e-4)


def test_an_angle_works_beside_a_series(rng):
    X, truth, _ = hourly(rng)
    X["direction"] = rng.uniform(0, 360, len(X))
    truth += 2 * np.cos(np.radians(X["direction"].to_numpy()))
    model = RobustKernelRegressor(periods={"time": "1d", "direction": 360})
    model.fit(X[:650], noisy(rng, truth[:650]))
    assert model.periods_ == {"time": (DAY,), "direction": (360,)}
    assert rmse(model.predict(X[650:]), truth[650:]) < NOISE


def test_a_day_follows_local_time_over_a_change_of_the_clocks(rng):
    X = clock(24 * 35, start="2024-03-01", zone="Europe/Berlin")
    truth, past = 10 + 5 * X["time"].dt.hour.between(8, 16).to_numpy(), X.index < 24 * 28
    model = RobustKernelRegressor().fit(X[past], noisy(rng, truth[past]))
    assert model.periods_ == {"time": (DAY,)}
    found = model.predict(X[~past])
    assert np.abs(found - truth[~past]).max() < 1
    abroad = X[~past].assign(time=X["time"].dt.tz_convert("Asia/Tokyo"))
    np.testing.assert_array_equal(model.predict(abroad), found)


def test_a_season_that_drifts_is_continued_in_its_latest_shape(rng):
    hours = np.arange(1500)
    X, truth = clock(1500), season(hours + 4 * hours / 1500) + 0.1 * memory(rng, 1500, 0.8)
    model = RobustKernelRegressor(periods={"time": "1d"}).fit(X[:-48], noisy(rng, truth[:-48]))
    average = season(hours[-48:] + 2)
    assert rmse(model.predict(X[-48:]), truth[-48:]) < rmse(average, truth[-48:]) / 2


def test_a_season_grows_with_the_level(rng):
    months = np.arange(168)
    X, truth = clock(168, "MS", "2001"), 100 * np.exp(months / 60 + season(months, 12) / 10)
    y = truth * np.exp(0.02 * rng.standard_normal(168))
    model = RobustKernelRegressor().fit(X[:144], y[:144])
    np.testing.assert_allclose(model.predict(X[144:]), truth[144:], rtol=0.1)
