import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import dates, pyplot
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from steadfit import RobustKernelRegressor, losses, plots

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
