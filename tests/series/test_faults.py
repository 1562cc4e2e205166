"""What is flagged in a log, and what is followed."""

import numpy as np
import pandas as pd
import pytest

from steadfit import RobustKernelRegressor
from tests.references import rmse
from tests.series.logs import NOISE, clock, hourly, noisy, season


def check(X, y, truth, wrong):
    model = RobustKernelRegressor().fit(X, y)
    assert model.outliers_[wrong].mean() >= 0.9
    assert np.delete(model.outliers_, wrong).mean() < 0.02
    assert rmse(model.predict(X)[wrong], truth[wrong]) < 2 * NOISE
    np.testing.assert_array_equal(model.diagnose(X, y)["flag"], model.outliers_)


def test_spikes_within_the_series_range_are_flagged_against_its_level_and_season(rng):
    X, truth, _ = hourly(rng)
    truth += 6 * np.sin(np.arange(720) / 80)
    y, wrong = noisy(rng, truth), np.r_[0, 719, 100:103, rng.choice(720, 15)]
    y[wrong] -= 3 * np.sign(truth[wrong] - 20)
    assert y.min() > truth.min() - 1
    check(X, y, truth, wrong)


def test_a_stuck_run_is_flagged_and_the_season_goes_on_beneath_it(rng):
    X, truth, y = hourly(rng)
    y[300:340] = y[299]
    check(X, y, truth, np.arange(300, 340))


@pytest.mark.parametrize("flicker", [0, 0.02], ids=["exactly", "nearly"])
def test_a_dropout_to_zero_is_flagged_and_bridged(rng, flicker):
    X, truth, y = hourly(rng)
    y[400:425] = flicker * rng.standard_normal(25)
    check(X, y, truth, np.arange(400, 425))


def test_a_lasting_change_of_level_is_followed_at_once(rng):
    X, truth, _ = hourly(rng)
    truth[450:] += 5
    model = RobustKernelRegressor().fit(X[:650], noisy(rng, truth[:650]))
    assert model.outliers_[440:].sum() <= 3
    assert np.abs(model.predict(X) - truth)[440:].max() < 3 * NOISE
    (level,) = (term for term in model.terms_ if term.kind == "level")
    (when,) = level.parameters["changes at"]
    assert X["time"][449] <= pd.Timestamp(when) <= X["time"][450]


def test_zeros_every_night_are_no_dropouts(rng):
    sun = np.maximum(np.sin(2 * np.pi * (np.arange(720) - 6.5) / 24), 0)
    X, y = clock(720), 100 * sun * rng.uniform(0.7, 1, 720)
    model = RobustKernelRegressor().fit(X[:672], y[:672])
    assert not model.outliers_[sun[:672] == 0].any()
    assert np.abs(model.predict(X[672:]) - 85 * sun[672:]).max() < 20


def test_a_spike_at_the_same_time_every_day_is_part_of_the_season(rng):
    X, daily = clock(96 * 14, "15min"), np.arange(96 * 14) % 96 == 13
    truth = season(np.arange(len(X)), 96) + 15 * daily
    model = RobustKernelRegressor().fit(X[:-96], noisy(rng, truth[:-96]))
    assert model.outliers_[daily[:-96]].sum() <= 1
    assert np.abs(model.predict(X[-96:]) - truth[-96:]).max() < 1.5


def test_holidays_are_named_and_foreseen_rather_than_flagged(rng):
    X = clock(7 * 365, "D", "2015-01-01")
    day, past = X["time"].dt, X.index < 6 * 365
    holiday = (day.month == 12) & (day.day == 25)
    holiday |= (day.month == 11) & (day.day_of_week == 3) & day.day.between(22, 28)
    holiday |= (day.month == 5) & (day.day_of_week == 0) & (day.day >= 25)
    truth = 50 + season(X.index, 7) - 10 * (holiday := holiday.to_numpy())
    model = RobustKernelRegressor().fit(X[past], noisy(rng, truth[past]))
    assert model.outliers_[holiday[past]].sum() <= 2
    assert np.abs(model.predict(X[~past]) - truth[~past]).max() < 2
    (term,) = (term for term in model.terms_ if term.kind == "holidays")
    assert {"25 December", "last Monday of May"} < {*term.parameters["days"]}
    np.testing.assert_allclose(model.components(X)["holidays"], -10 * holiday, atol=2)


@pytest.mark.parametrize("loss", ["huber", "absolute", "welsch", "tukey", "squared"])
def test_other_losses_continue_the_season_and_all_but_the_squared_resist_spikes(rng, loss):
    X, truth, y = hourly(rng, 450)
    wrong = rng.choice(400, 12, replace=False)
    y[wrong] += 30
    model = RobustKernelRegressor(loss).fit(X[:400], y[:400])
    error = rmse(model.predict(X[400:]), truth[400:])
    assert NOISE < error < 3 if loss == "squared" else error < NOISE
    assert model.converged_
    assert model.outliers_[wrong].all()


@pytest.mark.parametrize("rows", [slice(-4, None), slice(200, 212), slice(300, 325)], ids=str)
def test_a_burst_of_garbage_is_flagged_and_is_no_new_level(rng, rows):
    X, truth, y = hourly(rng)
    y[rows] = rng.uniform(100, 2000, len(y[rows]))
    check(X, y, truth, np.arange(720)[rows])


def test_a_dropout_of_a_third_of_the_log_is_flagged(rng):
    X, truth, y = hourly(rng)
    y[200:440] = 0
    check(X, y, truth, np.arange(200, 440))


def test_a_quarter_of_the_rows_far_too_high_do_not_bend_the_season(rng):
    X, truth, y = hourly(rng)
    wrong = np.flatnonzero(rng.random(720) < 0.25)
    y[wrong] += rng.uniform(5, 30, len(wrong))
    check(X, y, truth, wrong)


def test_a_step_without_noise_stays_sharp():
    y = 1.0 * (np.arange(600) >= 300)
    np.testing.assert_allclose(
        RobustKernelRegressor().fit(clock(600), y).predict(clock(600)), y, atol=0.01
    )


def test_the_band_is_narrow_in_the_quiet_hours_and_wide_in_the_noisy_ones(rng):
    X, truth, _ = hourly(rng, 1200)
    loud = np.arange(1200) % 24 < 12
    y = truth + np.where(loud, 0.5, 0.05) * rng.standard_normal(1200)
    model = RobustKernelRegressor().fit(X, y)
    widths = np.diff(model.predict_interval(X))[:, 0]
    assert np.median(widths[loud]) > 4 * np.median(widths[~loud])
    assert model.outliers_.mean() < 0.01
