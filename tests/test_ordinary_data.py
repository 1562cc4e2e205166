"""The default does no harm on tables that only look faulty."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize

from steadfit import RobustKernelRegressor, losses
from tests.references import rmse


def fit(X, y, **options):
    return RobustKernelRegressor(**options).fit(X, y)


def plane(X, y):
    """The values of least squares at the rows."""
    basis = np.c_[np.ones(len(y)), X]
    return basis @ np.linalg.lstsq(basis, y)[0]


def tobit(X, y):
    """The medians at the rows of a Gaussian plane that is censored at zero."""
    basis = np.c_[np.ones(len(y)), X]

    def loss(point):
        law = basis @ point[1:], np.exp(point[0])
        return -np.where(y > 0, stats.norm.logpdf(y, *law), stats.norm.logcdf(0, *law)).sum()

    return (basis @ minimize(loss, np.ones(basis.shape[1] + 1)).x[1:]).clip(0)


@pytest.mark.parametrize("rows", [16, 120])
def test_steep_growth_is_not_flagged(rng, rows):
    kelvin = np.linspace(280, 520, rows)
    rate = 4e9 * np.exp(-8000 / kelvin)
    model = fit(kelvin[:, None], rate * rng.lognormal(0, 0.02, rows))
    assert not model.outliers_[rows // 2 :].any()
    np.testing.assert_allclose(model.predict(kelvin[:, None]), rate, rtol=0.06)


def test_an_exact_line_on_fifteen_uneven_rows(rng):
    x = rng.lognormal(2, 1.2, (15, 1))
    new = np.linspace(0, x.max(), 11)[:, None]
    model = fit(x, 32 + 1.8 * x[:, 0])
    assert not model.outliers_.any()
    np.testing.assert_allclose(model.predict(new), 32 + 1.8 * new[:, 0], rtol=1e-3)


@pytest.mark.parametrize("power", [-1.5, 2])
def test_a_power_law_is_fitted_nearly_as_by_a_plane_in_logarithms(rng, power):
    X = rng.lognormal(1, 0.8, (50, 2))
    truth = np.log(7 * X[:, 0] * X[:, 1] ** power)
    logs = rng.normal(truth, 0.05)
    model = fit(X, np.exp(logs))
    assert model.outliers_.sum() <= 1
    assert rmse(np.log(model.predict(X)), truth) < 2 * rmse(plane(np.log(X), logs), truth)


def test_without_a_power_law_the_origin_of_a_column_does_not_matter(rng):
    X = rng.uniform(1, 9, (120, 2))
    y = rng.normal(12 + np.sin(X[:, 0]) + 0.4 * X[:, 1], 0.2)
    plain = fit(X, y).predict(X)
    for origin in (-5, 273.15):
        np.testing.assert_allclose(fit(X + origin, y).predict(X + origin), plain, atol=1e-3)


def test_a_rare_category_keeps_its_level(rng):
    grade = np.r_[["export"] * 5, rng.choice(["first", "second", "third"], 195)]
    X = pd.DataFrame({"age": rng.uniform(0, 20, 200), "grade": grade})
    truth = 90 - 2 * X["age"] + 6 * (grade == "first") - 150 * (grade == "export")
    model = fit(X, rng.normal(truth, 2))
    assert not model.outliers_[:5].any()
    np.testing.assert_allclose(model.predict(X[:5]), truth[:5], atol=3)


def test_a_lasting_level_is_followed_and_a_brief_stuck_run_is_flagged(rng):
    t = np.arange(300.0)
    truth = 20 + 2 * np.cos(t / 40) - 9 * ((t >= 60) & (t < 90))
    y = rng.normal(truth, 0.2)
    y[200:207] = rng.normal(30, 0.01, 7)
    model = fit(t[:, None], y)
    assert model.outliers_[200:207].all()
    assert not model.outliers_[60:90].any()
    np.testing.assert_allclose(model.predict(t[:, None]), truth, atol=0.4)


def test_many_cycles_at_uneven_times(rng):
    def tide(hours):
        return 4 + 1.5 * np.cos(2 * np.pi * hours[:, 0] / 12.42)

    hours, new = rng.uniform(0, 480, (2, 360, 1))
    model = fit(hours, rng.normal(tide(hours), 0.1))
    assert rmse(model.predict(new), tide(new)) < 0.15
    assert model.outliers_.mean() < 0.02


def test_mostly_zeros_are_values_and_so_is_the_rest(rng):
    X = rng.uniform(size=(3300, 2))
    rain = rng.normal(12 * X[:, 0] - 9, 4).clip(0)
    model = fit(X[:300], rain[:300])
    low, high = model.predict_interval(X[300:]).T
    assert model.outliers_.mean() < 0.02
    assert 0.87 < np.mean((low <= rain[300:]) & (rain[300:] <= high)) < 0.98
    assert rmse(model.predict(X[:300]), tobit(X[:300], rain[:300])) < 0.3


def test_ratings_are_values_and_slips_of_the_key_are_not(rng):
    X = rng.uniform(size=(250, 2))
    liking = 1.5 + 5 * X[:, 0]
    y = rng.normal(liking, 0.6).round().clip(1, 7)
    y[:10] *= 11
    model = fit(X, y)
    assert model.outliers_[:10].all()
    assert model.outliers_[10:].sum() <= 2
    assert rmse(model.predict(X), liking) < 0.2


@pytest.mark.parametrize("loss", losses.LOSSES)
@pytest.mark.parametrize("target", ["zeros", "ties"])
def test_every_loss_finds_the_slope(rng, loss, target):
    X = rng.uniform(size=(200, 1))
    if target == "zeros":
        y = rng.normal(10 * X[:, 0] - 6, 1.5).clip(0)
    else:
        y = rng.normal(2.2 + 1.6 * X[:, 0], 0.3).round()
    assert stats.mode(y).count > 100
    found = fit(X, y, loss=loss).predict(X)
    slope, expected = (stats.linregress(X[:, 0], each).slope for each in (found, y))
    assert slope == pytest.approx(expected, rel=0.3)


def test_error_bars_give_the_line_of_weighted_least_squares(rng):
    x, error = rng.uniform(0, 10, 120), rng.choice([0.05, 0.3, 2.0], 120)
    y = rng.normal(3 - 0.8 * x, error)
    model = RobustKernelRegressor().fit(x[:, None], y, error**-2)
    weighted, plain = (np.polyval(np.polyfit(x, y, 1, w=w), x) for w in (1 / error, None))
    assert rmse(model.predict(x[:, None]), weighted) < 0.02 < rmse(plain, weighted)
