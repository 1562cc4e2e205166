"""What must not change the fit of a series: order, containers, units, weights and storage."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import steadfit
from steadfit import RobustKernelRegressor
from tests.series.logs import clock, hourly, memory, noisy, season

KINDS = "observation", "curve", "trend"


@pytest.fixture(scope="module")
def log():
    """Two sensors with a covariate, a change of level, spikes and a stuck run; and other rows."""
    rng, times = np.random.default_rng(5), clock(400, start="2024-03-20", zone="Europe/Berlin")
    X = pd.concat([times.assign(sensor=name) for name in "ab"], ignore_index=True)
    X["load"] = rng.normal(size=800)
    y = season(X.index % 400) + np.sin(X["load"].to_numpy()) + 0.3 * memory(rng, 800, 0.8)
    y = noisy(rng, y + 10 * (X.index >= 400) + 8 * (X.index >= 600))
    y[::37] += 15
    y[100:115] = y[99]
    X.loc[[7, 390], "time"], X.loc[395, "sensor"] = pd.NaT, "new"
    seen = (X.index % 400 < 360) & (X.index % 400 // 20 != 13)
    return RobustKernelRegressor().fit(X[seen], y[seen]), X, y, seen


def answers(model, X):
    bands = (model.predict_interval(X, kind=kind) for kind in KINDS)
    return np.column_stack([model.predict(X), *bands, model.components(X)])


def test_the_order_of_the_rows_changes_nothing(log, rng):
    model, X, y, seen = log
    order = rng.permutation(seen.sum())
    shuffled = RobustKernelRegressor().fit(X[seen].iloc[order], y[seen][order])
    np.testing.assert_allclose(answers(shuffled, X), answers(model, X), atol=1e-6)
    np.testing.assert_array_equal(shuffled.outliers_, model.outliers_[order])


def test_a_rows_answers_do_not_depend_on_the_rows_beside_it(log):
    model, X, *_ = log
    together = answers(model, X)
    for rows in ([0], [7], [395], [799, 270, 3, 3]):
        np.testing.assert_allclose(answers(model, X.iloc[rows]), together[rows], atol=1e-6)


def test_polars_gives_the_fit_of_pandas(log):
    model, X, y, seen = log
    frame = pl.from_pandas(X)
    other = RobustKernelRegressor().fit(frame.filter(seen), y[seen])
    np.testing.assert_allclose(answers(other, frame), answers(model, X), atol=1e-6)


def through_a_file(model, path):
    steadfit.save(model, path)
    return steadfit.load(path)


@pytest.mark.parametrize("copy", [through_a_file, lambda m, _: pickle.loads(pickle.dumps(m))])
def test_a_stored_model_gives_the_same_curve_bands_and_scores(log, copy, tmp_path):
    model, X, y, seen = log
    stored = copy(model, tmp_path / "model")
    assert model.periods_
    assert (stored.periods_, stored.summary()) == (model.periods_, model.summary())
    np.testing.assert_allclose(answers(stored, X), answers(model, X), atol=1e-9)
    pd.testing.assert_frame_equal(*(m.diagnose(X[~seen], y[~seen]) for m in (stored, model)))


def test_a_pickle_keeps_the_flags_and_the_forecasts(log):
    model, X, y, _ = log
    stored = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(stored.outliers_, model.outliers_)
    pd.testing.assert_frame_equal(stored.diagnose(X, y), model.diagnose(X, y))
    np.testing.assert_allclose(stored.held_out(by="time"), model.held_out(by="time"))


@pytest.mark.parametrize("loss", ["cauchy", "huber"])
def test_a_weight_is_so_many_repeated_rows(rng, loss):
    X, _, y = hourly(rng, 400)
    weight = rng.integers(4, size=400)
    weighted = RobustKernelRegressor(loss).fit(X, y, weight)
    repeated = RobustKernelRegressor(loss).fit(X.loc[X.index.repeat(weight)], y.repeat(weight))
    assert weighted.periods_ == repeated.periods_ != {}
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-6)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_targets_unit_changes_nothing(rng, unit):
    X, _, y = hourly(rng, 300)
    plain, scaled = (RobustKernelRegressor().fit(X[:250], each[:250]) for each in (y, y * unit))
    np.testing.assert_allclose(answers(scaled, X) / unit, answers(plain, X), atol=0.05)
