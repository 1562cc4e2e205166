"""Periods that the user gives, and tables in which the time is one column among others."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import steadfit
from steadfit import RobustKernelRegressor
from tests.references import rmse
from tests.series.logs import NOISE, clock, hourly, memory, noisy, season, width


def test_under_two_cycles_of_decimal_years_keep_their_trend(rng):
    X = pd.DataFrame({"year": 2020 + np.arange(700) / 365})
    truth = np.arange(700) / 50 + np.sin(2 * np.pi * X["year"])
    model = RobustKernelRegressor(periods={"year": 1}).fit(X, noisy(rng, truth))
    assert rmse(model.predict(X), truth) < NOISE / 3


@pytest.mark.parametrize(
    "periods", [{"time": timedelta(days=1)}, {np.int64(0): np.timedelta64(1, "D")}]
)
def test_a_model_with_given_periods_is_stored(rng, tmp_path, periods):
    X, _, y = hourly(rng, 200)
    steadfit.save(RobustKernelRegressor(periods=periods).fit(X, y), tmp_path / "model")
    assert [*steadfit.load(tmp_path / "model").periods.values()] == [(timedelta(days=1),)]


@pytest.mark.parametrize("period", ["1h", 1e300, 1e-300, "999999999y", np.timedelta64("NaT", "s")])
def test_a_period_that_the_rows_cannot_show_is_refused(rng, period):
    X, _, y = hourly(rng, 200)
    with pytest.raises(ValueError, match="periods"):
        RobustKernelRegressor(periods={"time": period}).fit(X, y)


def test_the_period_of_an_angle_leaves_those_of_the_time_to_be_found(rng):
    X, truth, _ = hourly(rng)
    X["wind"] = rng.uniform(0, 360, len(X))
    y = noisy(rng, truth + np.cos(np.radians(X["wind"])))
    model = RobustKernelRegressor(periods={"wind": 360}).fit(X, y)
    assert model.periods_ == {"time": (timedelta(days=1),), "wind": (360,)}


def test_a_columns_own_effect_is_no_interaction(rng):
    X, _, y = hourly(rng)
    X = X.assign(load=rng.uniform(-2, 2, len(X)), idle=rng.standard_normal(len(X)))
    parts = RobustKernelRegressor().fit(X, y + X["load"] ** 2).components(X)
    assert np.std(parts["effect of load"] - X["load"] ** 2) < NOISE / 2
    assert parts["interactions"].std() < NOISE / 2


def test_a_response_that_lags_its_cause_is_carried_into_a_gap(rng):
    cause = 3 * memory(rng, 3000, 0.97)
    truth = pd.Series(cause).ewm(alpha=0.2).mean().to_numpy()
    X, gaps = clock(3000).assign(cause=cause), np.arange(3000) % 300 >= 240
    model = RobustKernelRegressor().fit(X[~gaps], truth[~gaps] + 0.02 * rng.standard_normal(2400))
    assert rmse(model.predict(X[gaps]), truth[gaps]) < 0.65 * truth.std()


def test_each_sensors_band_is_in_proportion_to_its_size(rng):
    X = pd.concat([clock(400).assign(sensor=name) for name in "ab"], ignore_index=True)
    y = noisy(rng, 20 + season(np.tile(np.arange(400), 2))) * np.repeat([1, 100], 400)
    widths = width(RobustKernelRegressor().fit(X, y).predict_interval(X)).reshape(2, -1)
    assert np.median(widths, axis=1) / [1, 100] == pytest.approx(3.3 * NOISE, rel=0.5)


def test_a_sensor_that_copies_another_does_not_narrow_the_band(rng):
    times, _, y = hourly(rng, 400)
    X = pd.concat([times.assign(sensor=name) for name in "ab"], ignore_index=True)
    model = RobustKernelRegressor().fit(X, np.tile(y, 2))
    ahead = clock(24, start="2024-01-18").assign(sensor="a")
    assert width(model.predict_interval(ahead)).min() > 2 * NOISE


def test_a_long_table_is_gathered_if_a_stretch_of_it_has_short_memory(rng):
    X = clock(60_000, "min").assign(load=rng.standard_normal(60_000))
    truth = X["load"].to_numpy() + memory(rng, 60_000, 0.8)
    model = RobustKernelRegressor().fit(X, truth + 0.1 * rng.standard_normal(60_000))
    assert model.solver_ == "kalman"
    assert rmse(model.predict(X[:2000]), truth[:2000]) < 0.2
