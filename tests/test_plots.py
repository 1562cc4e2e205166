from datetime import datetime, timedelta

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import dates, pyplot
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from steadfit import RobustKernelRegressor, losses, plots
from steadfit.plots import _trace

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def wave():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 6, (150, 1))
    y = np.sin(X[:, 0]) + rng.normal(0, 0.05, 150)
    y[0], y[1], X[2] = 1e9, y[1] + 0.5, 1e9
    return RobustKernelRegressor().fit(X, y), X, y


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    size, day, kind = rng.random(150), rng.integers(0, 100, 150), rng.choice(["$a^$", "b"], 150)
    X = pl.DataFrame(
        {"size": size, "day": np.datetime64("2024-01-01") + day.astype("m8[D]"), "$k_$": kind}
    )
    total = 4 * size + day / 50 + (kind == "b") + rng.normal(0, 0.02, 150)
    y = pl.DataFrame({"other": rng.normal(size, 0.02), "$t^$": total})
    y[4, 1], y[5, 1] = 1e9, None
    return RobustKernelRegressor().fit(X, y), X, y


@pytest.fixture(scope="module")
def hourly():
    """400 days in Tokyo of a daily wave on a ramp, with a gap of ten days and one wrong row."""
    rng, hours = np.random.default_rng(0), np.delete(np.arange(9600), slice(2400, 2640))
    time = pl.Series("time", np.datetime64("2024-01-01", "us") + hours.astype("m8[h]"))
    y = 3 * np.sin(2 * np.pi * hours / 24) + hours / 2400 + rng.normal(0, 0.1, len(hours))
    y[5000] += 2
    X = time.dt.replace_time_zone("Asia/Tokyo").to_frame()
    return RobustKernelRegressor().fit(X, y), X, y


def area(ax, label):
    (drawn,) = (each for each in ax.collections if each.get_label() == label)
    return np.concatenate([path.vertices for path in drawn.get_paths()])


def points(ax, label):
    drawn = [c for c in ax.collections if isinstance(c, PathCollection) and c.get_label() == label]
    return np.concatenate([np.zeros((0, 2)), *(each.get_offsets().data for each in drawn)])


def test_the_curve_and_band_are_the_models(wave):
    ax = Figure().subplots()
    assert plots.fit(*wave, coverage=0.8, ax=ax) is ax
    x, curve = ax.lines[0].get_data()
    np.testing.assert_allclose(curve, np.sin(x), atol=0.08)
    corners = ax.collections[0].get_paths()[0].vertices
    band = np.unique(corners[corners[:, 0] == x[500], 1])
    np.testing.assert_allclose(band, wave[0].predict_interval([[x[500]]], 0.8)[0], rtol=1e-5)


def test_far_values_stand_at_the_edge(wave):
    ax, (_, X, y) = plots.fit(*wave), wave
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    assert (right - left, top - bottom) == pytest.approx((6.3, 2.6), abs=0.5)
    assert sorted(points(ax, "off scale").tolist()) == [
        [X[0, 0], top],
        [right, pytest.approx(y[2])],
    ]


def test_thinning_keeps_the_flagged_rows(wave):
    ax, (_, X, y) = plots.fit(*wave, max_points=20), wave
    assert 19 <= len(points(ax, "rows")) <= 20
    assert points(ax, "flagged").tolist() == [[X[1, 0], pytest.approx(y[1])]]
    assert X[0, 0] in points(ax, "off scale")[:, 0]


@pytest.mark.parametrize("convert", [pl.DataFrame.lazy, pl.DataFrame.clone, pl.DataFrame.to_pandas])
def test_several_features_and_outputs(mixed, convert):
    model, X, y = mixed
    ax = plots.fit(model, convert(X), y, output="$t^$")
    np.testing.assert_allclose(*points(ax, "rows").T, atol=0.1)
    flagged = model.outliers_[:, 1].sum()
    assert (len(points(ax, "rows")), len(points(ax, "flagged"))) == (149 - flagged, flagged - 1)
    assert points(ax, "off scale").tolist() == [
        [pytest.approx(model.predict(X)[4, 1]), ax.get_ylim()[1]]
    ]

    size, day, kind = plots.effects(model, convert(X), X.columns, output=1)
    assert np.polyfit(*size.lines[0].get_data(), 1)[0] == pytest.approx(4, rel=0.02)
    assert np.polyfit(*day.lines[0].get_data(), 1)[0] == pytest.approx(1 / 50, rel=0.03)
    assert dates.num2date(day.lines[0].get_xdata()[0]).date() == X["day"].min()
    assert np.ptp(kind.lines[0].get_ydata()) == pytest.approx(1, abs=0.02)
    assert size.get_ylim() == day.get_ylim() == kind.get_ylim()


def test_names_are_not_read_as_mathtext(mixed):
    ax = plots.effect(*mixed[:2], "$k_$", output=1)
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_xticklabels()] == [r"\$a^\$", "b"]


def test_pandas_with_an_index_a_zone_and_gaps(rng):
    time = pd.Series(pd.date_range("2024-01-01", periods=60, tz="Asia/Tokyo"))
    X = pd.DataFrame({0: time, 1: pd.Categorical([2, 10, None] * 20)}).set_axis(range(60, 0, -1))
    y = np.arange(60) / 10 + np.tile([0, 1, 2], 20) + rng.normal(0, 0.01, 60)
    X.iloc[3, 0] = pd.NaT
    model = RobustKernelRegressor().fit(X, y)
    assert len(plots.fit(model, X, y).lines) == 1
    day, kind = plots.effects(model, X)
    assert np.ptp(day.lines[0].get_ydata()) == pytest.approx(5.9, abs=0.1)
    assert [label.get_text() for label in kind.get_xticklabels()][-1] == "(missing)"
    np.testing.assert_allclose(np.diff(kind.lines[0].get_ydata()[::3]), 1, atol=0.05)


def test_residuals_follow_the_noise_model_and_count_every_row(mixed):
    ax = plots.residuals(*mixed, output=1)
    counts, edges, _ = ax.patches[0].get_data()
    assert counts.sum() == 149 - mixed[0].outliers_[:, 1].sum()
    assert ax.patches[1].get_data().values.sum() == 148
    assert [text.get_text() for text in ax.texts] == ["1 beyond"]
    along, expected = ax.lines[0].get_data()
    assert np.trapezoid(expected, along) / (edges[1] - edges[0]) == pytest.approx(148, rel=0.05)


@pytest.mark.parametrize("sample", [30_000, 4000])
def test_a_dense_series_keeps_its_range_its_flags_and_its_gap(hourly, monkeypatch, sample):
    monkeypatch.setattr(_trace, "_SAMPLE_ROWS", sample)
    (model, X, y), ax = hourly, plots.fit(*hourly)
    days, flag = dates.date2num(X["time"].to_numpy()), model.outliers_
    assert flag[5000]
    np.testing.assert_allclose(points(ax, "flagged"), np.column_stack([days, y])[flag])
    envelope = area(ax, "range of rows")[:, 1]
    assert (envelope.min(), envelope.max()) == pytest.approx((y[~flag].min(), y[~flag].max()))
    assert set(area(ax, "gap")[:, 0].round()) == set(days[[2399, 2400]].round())
    # Averaged over whole days, the wave leaves no beat in the line.
    x, curve = ax.lines[0].get_data()
    assert np.nanstd(curve - (x - days[0]) / 100) < (0.05 if sample > len(y) else 0.5)
    assert np.isnan(curve).any()


def test_a_stretch_shows_the_season_and_the_forecast_in_local_time(hourly):
    model, X, y = hourly
    future = X[-48:].select(pl.col("time") + timedelta(days=2))
    (ax,) = plots.series(model, X, y, future=future, during=("2025-02-02", datetime(2025, 2, 7)))
    fit, forecast = (line.get_ydata() for line in ax.lines)
    np.testing.assert_allclose(fit, model.predict(X[-48:]))
    np.testing.assert_allclose(forecast, model.predict(future))
    ax.figure.canvas.draw()
    assert ax.get_xlabel() == "time (Asia/Tokyo)"
    assert ax.get_xticklabels()[0].get_text() == "Sun 02"
    assert ax.get_xticks()[0] == pytest.approx(ax.lines[0].get_xdata()[0])
    with pytest.raises(ValueError, match="an earlier and a later time"):
        plots.series(model, X, y, during=("2025-02-02", "2025-02-01"))


def test_components_and_the_effect_of_time_do_not_alias(hourly):
    trend, season, *_ = plots.components(*hourly[:2])
    for ax in (trend, plots.effect(*hourly[:2], "time")):
        x, curve = ax.lines[0].get_data()
        np.testing.assert_allclose(curve - curve.mean(), (x - x.mean()) / 100, atol=0.1)
    x, curve = season.lines[0].get_data()
    assert (season.get_title("left"), np.ptp(x)) == ("season 1 day", pytest.approx(2, abs=0.05))
    np.testing.assert_allclose(
        curve - curve.mean(), 3 * np.sin(2 * np.pi * (x + 9 / 24)), atol=0.15
    )


def test_residuals_over_time_are_the_scores(hourly):
    (ax,), found = plots.residuals_over_time(*hourly), hourly[0].diagnose(*hourly[1:])
    scores = found.filter("flag", pl.col("score") < 8)["score"]
    np.testing.assert_allclose(abs(points(ax, "flagged")[:, 1]), scores)
    assert points(ax, "off scale")[:, 1].tolist() == [8]


@pytest.mark.parametrize(
    "table",
    [
        lambda t: t[:, None],
        lambda t: pl.DataFrame({"t": t.astype("m8[ms]")}).lazy(),
        lambda t: pd.DataFrame({"t": (np.datetime64("2024-01-01") + t).tolist()}, index=t + 5),
        lambda t: pd.DataFrame({"t": pd.to_datetime(t, unit="h", utc=True).tz_convert("+05:30")}),
    ],
)
def test_any_kind_of_time_in_any_order(rng, table):
    t = rng.permutation(200)
    X, y = table(t), np.sin(2 * np.pi * t / 10) + rng.normal(0, 0.05, 200)
    model = RobustKernelRegressor().fit(X, y)
    ax = plots.fit(model, X, y)
    np.testing.assert_allclose(
        ax.lines[0].get_ydata(), np.sin(np.pi * np.arange(200) / 5), atol=0.2
    )
    assert np.ptp(plots.components(model, X)[1].lines[0].get_ydata()) == pytest.approx(1.9, abs=0.1)


def test_scattered_rows_are_joined_by_the_season(rng):
    t = rng.uniform(0, 300, (400, 1))
    y = np.sin(2 * np.pi * t[:, 0] / 0.6) + rng.normal(0, 0.05, 400)
    (ax,) = plots.series(RobustKernelRegressor().fit(t, y), t, y, during=(100, 103))
    x, curve = ax.lines[0].get_data()
    assert len(x) > 300
    np.testing.assert_allclose(curve, np.sin(2 * np.pi * x / 0.6), atol=0.1)


@pytest.mark.parametrize("lag", [0, 3])
def test_each_sensor_has_a_panel(rng, lag):
    X = pd.DataFrame({"t": np.repeat(np.arange(120), 2), "site": ["south", "north"] * 120})
    south = X["site"] == "south"
    y = np.sin((X["t"] + lag * south) * np.pi / 6) + 5 * south + rng.normal(0, 0.05, 240)
    model = RobustKernelRegressor().fit(X, y)
    panels = plots.series(model, X, y, future=X[-3:].assign(t=[120, 120, 121]))
    assert [ax.get_title("left") for ax in panels] == ["site south", "site north"]
    assert [round(ax.lines[0].get_ydata().mean()) for ax in panels] == [5, 0]
    assert [len(ax.lines[1].get_xdata()) for ax in panels] == [1, 2]
    assert plots.fit(model, X, y).get_xlabel().startswith("fitted")


def test_only_a_series_is_drawn_as_one(wave):
    with pytest.raises(ValueError, match="not fitted as a time series"):
        plots.series(*wave)


def test_losses_with_their_gradients_and_scales():
    value, gradient = plots.losses([losses.Huber(1.5), losses.Cauchy(2)])
    r, huber = value.lines[0].get_data()
    np.testing.assert_allclose(huber, np.where(abs(r) < 1.5, r**2 / 2, 1.5 * abs(r) - 1.125))
    np.testing.assert_allclose(gradient.lines[0].get_ydata(), -np.clip(r, -1.5, 1.5))
    marks = {text.get_text(): text.xy[0] for text in gradient.texts}
    assert marks == {"−δ": -1.5, "δ": 1.5, "−σ": -2, "σ": 2}


def test_an_unknown_name_lists_the_known(mixed):
    with pytest.raises(ValueError, match=r"feature must be one of \['size'"):
        plots.effect(*mixed[:2], "weight")
    with pytest.raises(ValueError, match=r"output must be one of \['other'"):
        plots.fit(*mixed, output=2)
