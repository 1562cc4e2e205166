"""Placeholders, repeats, limits and weights, as the estimator and the plots show them."""

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import steadfit
from steadfit import RobustKernelRegressor, plots
from tests.test_plots import points


@pytest.fixture(scope="module")
def outage():
    """y = a + b/10. Most of b is −1, which lies too near the rest to pass for a wild value."""
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0, 5, 300), rng.uniform(20, 40, 300)
    y = a + b / 10 + rng.normal(0, 0.05, 300)
    y[:30], b[120:] = -9999, -1
    X = pl.DataFrame({"a": a, "b": b})
    return RobustKernelRegressor().fit(X, y), X, y


def axes():
    return Figure().subplots()


def test_the_noise_names_the_placeholders(outage, tmp_path):
    steadfit.save(outage[0], tmp_path / "m")
    for model in (outage[0], steadfit.load(tmp_path / "m")):
        assert model.noise_.placeholders == {"b": (-1,)}
        assert model.noise_.target_placeholders == (-9999,)
        assert "placeholders in the target: -9999\n    placeholders in b: -1\n" in model.summary()


def test_plots_take_a_placeholder_for_a_missing_cell(outage):
    model, X, y = outage
    assert plots.effect(model, X, "b", ax=axes()).get_xlim() == pytest.approx((20, 40), abs=1)
    a, curve = plots.effect(model, X, "a", ax=axes()).lines[0].get_data()
    np.testing.assert_allclose(curve, a + np.median(X["b"][:120]) / 10, atol=0.06)
    assert plots.fit(model, X, y, ax=axes()).get_ylim() == pytest.approx((2, 9), abs=1)


def test_held_out_lists_a_row_as_often_as_the_table_does(rng):
    x = rng.uniform(0, 6, 40)
    y, rows = np.sin(x) + rng.normal(0, 0.1, 40), np.repeat(np.arange(40), rng.integers(1, 5, 40))
    ((seen, prediction, flag),) = RobustKernelRegressor().fit(x[rows, None], y[rows]).held_out()
    np.testing.assert_array_equal(np.sort(seen), np.sort(y[rows]))
    assert len(flag) == len(rows)
    assert len(set(zip(seen, prediction, strict=True))) == 40
    assert np.sqrt(np.mean((seen - prediction) ** 2)) == pytest.approx(0.11, abs=0.04)


def test_censored_rows_stand_at_their_limit(rng):
    X = rng.uniform(0, 6, (120, 1))
    true = rng.normal(X[:, 0], 0.2)
    y = ["<1" if value < 1 else value for value in true]
    model = RobustKernelRegressor().fit(X, y)
    drawn = points(plots.fit(model, X, y, ax=axes()), "below a limit")
    np.testing.assert_allclose(drawn, [(x, 1) for x in X[true < 1, 0]])
    counts = plots.residuals(model, X, y, ax=axes()).patches[0].get_data().values
    assert counts.sum() == np.sum((true >= 1) & ~model.outliers_)


def test_plots_flag_new_rows_by_their_weights(rng):
    X, error = rng.uniform(0, 6, (200, 1)), rng.choice([0.05, 0.2, 1.0], 200)
    model = RobustKernelRegressor().fit(X, rng.normal(X[:, 0], error), error**-2)
    new, y, weight = np.array([[1.0], [3.0], [5.0]]), [1.0, 3.9, 5.9], [400, 400, 1]
    ax = plots.fit(model, new, y, sample_weight=weight, ax=axes())
    np.testing.assert_allclose(points(ax, "flagged"), [[3, 3.9]])
    ax = plots.residuals(model, new, y, sample_weight=weight, ax=axes())
    assert ax.patches[0].get_data().values.sum() == 2
