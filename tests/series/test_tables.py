"""Untidy times, other columns, several sensors and outputs, and the parts of the curve."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from steadfit import RobustKernelRegressor
from tests.references import noisy_wave, rmse
from tests.series.logs import NOISE, clock, hourly, memory, noisy, season, width

DAILY = {"time": (timedelta(1),)}


def at(hours):
    return pd.DataFrame({"time": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, unit="h")})


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.uniform(0, 720, 500),
        lambda rng: rng.integers(240, size=500) + 480,
        lambda rng: np.arange(720) + rng.normal(0, 0.05, 720),
    ],
    ids=["irregular and unsorted", "repeated", "jittered"],
)
def test_untidy_times_have_their_season_continued(rng, draw):
    hours, ahead = draw(rng), np.arange(720, 768)
    model = RobustKernelRegressor().fit(at(hours), noisy(rng, season(hours)))
    assert model.periods_ == DAILY
    assert rmse(model.predict(at(ahead)), season(ahead)) < NOISE
    assert model.outliers_.mean() < 0.02


def test_a_row_without_a_time_gets_the_usual_level_and_a_band_for_any_hour(rng):
    X, truth, y = hourly(rng)
    missing = rng.random(len(X)) < 0.1
    X.loc[missing, "time"] = pd.NaT
    model = RobustKernelRegressor().fit(X, y)
    found, widths = model.predict(X), width(model.predict_interval(X))
    assert rmse(found[~missing], truth[~missing]) < NOISE / 2
    np.testing.assert_allclose(found[missing], 20, atol=0.7)
    assert widths[missing].min() > 3 * widths[~missing].max()
    assert model.outliers_[missing].mean() < 0.1


def test_times_from_a_clock_that_was_reset_do_no_harm(rng):
    X, truth, y = hourly(rng)
    X.loc[[5, 300], "time"] = pd.to_datetime(["1970-01-01", "2200-01-01"])
    model = RobustKernelRegressor().fit(X[:650], y[:650])
    assert model.periods_ == DAILY
    assert rmse(model.predict(X[650:]), truth[650:]) < NOISE


def test_other_columns_keep_their_effects_beside_the_season(rng):
    X, truth, _ = hourly(rng)
    X = X.assign(load=rng.uniform(-2, 2, 720), mode=rng.choice(["on", "off"], 720))
    effect = (X["load"] ** 2 + 2 * (X["mode"] == "on")).to_numpy()
    truth += effect
    model = RobustKernelRegressor().fit(X[:650], noisy(rng, truth[:650]))
    assert model.periods_ == DAILY
    assert rmse(model.predict(X[650:]), truth[650:]) < NOISE
    parts = model.components(X)[["effect of load", "effect of mode", "interactions"]]
    assert np.std(parts.sum(axis=1) - effect) < NOISE


def test_a_season_may_depend_on_another_column(rng):
    X = clock(900).assign(sun=rng.uniform(0, 1, 900))
    truth = 20 + 2 * X["sun"].to_numpy() * season(X.index)
    model = RobustKernelRegressor().fit(X[:800], noisy(rng, truth[:800]))
    assert rmse(model.predict(X[800:]), truth[800:]) < 1.5 * NOISE


@pytest.mark.parametrize("labels", [["a", "b", "c"], [7, 3, 12]], ids=["named", "numbered"])
def test_each_sensor_has_its_own_level_and_memory(rng, labels):
    X = pd.concat([clock(400).assign(sensor=label) for label in labels], ignore_index=True)
    own = [level + memory(rng, 400, 0.97) for level in (0, 30, 10)]
    truth, seen = np.concatenate(own) + season(X.index % 400), rng.random(1200) > 0.1
    y, seen[500] = noisy(rng, truth), True
    y[500] = y[900]  # right for another sensor
    model = RobustKernelRegressor().fit(X[seen], y[seen])
    assert model.periods_ == DAILY
    assert rmse(model.predict(X[~seen]), truth[~seen]) < 1.5 * NOISE
    assert model.outliers_[seen[:500].sum()]
    assert model.outliers_.mean() < 0.02


def test_a_new_sensor_gets_the_common_season_and_a_wider_band(rng):
    X = pd.concat([clock(240).assign(sensor=label) for label in "abcd"], ignore_index=True)
    truth = np.repeat([0, 6, 2, 9], 240) + season(X.index)
    model = RobustKernelRegressor().fit(X, noisy(rng, truth))
    new = X[:240].assign(sensor="e")
    assert np.std(model.predict(new) - season(new.index)) < 1
    assert width(model.predict_interval(new)).min() > 3 * width(model.predict_interval(X)).max()


def test_each_output_has_its_own_periods_and_missing_values(rng):
    X, first, _ = hourly(rng, 450)
    truth = np.column_stack([first, season(X.index, 10)])
    y = pd.DataFrame({"a": noisy(rng, truth[:, 0]), "b": noisy(rng, truth[:, 1])})
    y.loc[200:249, "b"] = np.nan
    model = RobustKernelRegressor().fit(X[:400], y[:400])
    assert model.periods_ == [DAILY, {"time": (timedelta(hours=10),)}]
    assert np.abs(model.predict(X) - truth).max() < 3 * NOISE
    assert model.predict_interval(X, kind="trend").shape == (450, 2, 2)
    assert len(model.held_out(by="time")) == 2
    parts = model.components(X)
    sums = [parts.filter(regex=f"^{name}_").sum(axis=1) for name in y]
    np.testing.assert_allclose(np.transpose(sums), model.predict(X), atol=1e-9)


def test_the_components_are_the_trend_the_season_and_the_short_memory(rng):
    X, hours = clock(1200), np.arange(1200)
    truth = {
        "trend": 20 + 4 * np.sin(hours / 300),
        "season 1 day": season(hours),
        "short memory": 0.8 * memory(rng, 1200, 0.7),
    }
    parts = RobustKernelRegressor().fit(X, noisy(rng, sum(truth.values()))).components(X)
    assert list(parts) == list(truth)
    for name, values in truth.items():
        assert rmse(parts[name], values) < 0.6, name


@pytest.mark.parametrize("options", [{}, {"clip": (60, 150)}, {"fit_intercept": False}], ids=str)
def test_the_components_add_up_to_the_curve_in_any_row(rng, options):
    X = clock(400).assign(load=rng.normal(size=400), site=rng.choice([*"ab"], 400))
    y = 100 * np.exp(noisy(rng, season(X.index) + X["load"] + 3 * (X["site"] == "a")) / 5)
    model = RobustKernelRegressor(**options).fit(X[:300], y[:300])
    X.loc[1, "time"], X.loc[2, "load"], X.loc[3, "site"] = pd.NaT, np.nan, "new"
    parts = model.components(X := X[::-1])
    assert parts.index.equals(X.index)
    np.testing.assert_allclose(parts.sum(axis=1, skipna=False), model.predict(X), rtol=1e-9)
    assert parts["season 1 day"].std() > 10


def test_a_table_that_is_no_series_has_components_too(rng):
    X, y = noisy_wave(rng, 150)
    model = RobustKernelRegressor().fit(X, y)
    parts = model.components(X)
    assert isinstance(parts, pl.DataFrame)
    assert {"effect of x0", "effect of x1"} < {*parts.columns}
    np.testing.assert_allclose(parts.sum_horizontal(), model.predict(X), atol=1e-9)
    assert model.periods_ == {}


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 12, 25])
@pytest.mark.parametrize("constant", [False, True], ids=["varying", "constant"])
def test_a_tiny_series_with_a_given_period_has_a_curve_within_its_bands(rng, rows, constant):
    X, y = clock(rows + 8), np.full(rows, 5.0) if constant else noisy(rng, season(range(rows), 4))
    model = RobustKernelRegressor(periods={"time": "4h"}).fit(X[:rows], y)
    found, (low, high) = model.predict(X), model.predict_interval(X, kind="curve").T
    assert ((low <= found) & (found <= high)).all()
    assert np.abs(found - np.median(y)).max() <= 3 * np.ptp(y) + 1e-6
    assert len(model.components(X[:0])) == len(model.predict_interval(X[:0], kind="trend")) == 0
