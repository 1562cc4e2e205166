"""Bands hold their share on awkward tables, and agree with the limits and the flags."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from steadfit import RobustKernelRegressor


def held(band, mean, deviation):
    """The true probability of each interval under Gaussian noise."""
    return np.diff(stats.norm.cdf(band.T, mean, deviation), axis=0)[0]


@pytest.mark.parametrize("deviation", [[1, 1, 1, 1], [0.3, 1, 1, 4]], ids=["equal", "unequal"])
def test_a_one_way_layout_holds_in_each_group(rng, deviation):
    groups, mean = pd.DataFrame({"feed": [*"abcd"]}), np.array([10, 14, 11, 30])
    rows, shares = np.repeat(np.arange(4), 40), []
    for _ in range(10):
        y = rng.normal(mean, deviation, (40, 4)).T.ravel()
        model = RobustKernelRegressor().fit(groups.iloc[rows], y)
        shares.append(held(model.predict_interval(groups), mean, deviation))
    np.testing.assert_allclose(np.mean(shares, axis=0), 0.9, atol=0.06)


@pytest.mark.parametrize("blank", [{}, {"area": np.nan}, {"street": "new"}], ids=str)
def test_a_missing_cell_or_unseen_level_widens_the_band_enough(rng, blank):
    street = rng.integers(30, size=2300)
    X = pd.DataFrame({"area": rng.normal(80, 15, 2300), "street": [f"s{at}" for at in street]})
    y = rng.normal(2 * X["area"] + 20 * stats.norm.ppf((street + 0.5) / 30), 3)
    model = RobustKernelRegressor().fit(X[:300], y[:300])
    low, high = model.predict_interval(X[300:].assign(**blank)).T
    assert 0.84 < np.mean((low < y[300:]) & (y[300:] < high)) < 0.97


@pytest.mark.parametrize("renumbered", [False, True])
def test_records_exported_twice_give_the_band_of_one_export(rng, renumbered):
    X = rng.uniform(size=(120, 3))
    y, again = rng.normal(3 * X[:, 0] * X[:, 1], 0.4), X.copy()
    if renumbered:
        again[:, 2] = rng.uniform(size=120)
    new = rng.uniform(size=(500, 3))
    once, twice = (
        held(
            RobustKernelRegressor().fit(*table).predict_interval(new),
            3 * new[:, 0] * new[:, 1],
            0.4,
        )
        for table in [(X, y), (np.r_[X, again], np.r_[y, y])]
    )
    assert twice.mean() == pytest.approx(once.mean(), abs=0.03)


def test_ten_rows_give_a_band_like_that_of_least_squares(rng):
    x, shares, widths = np.linspace(0, 9, 10)[:, None], [], []
    for _ in range(20):
        model = RobustKernelRegressor().fit(x, rng.normal(2 * x[:, 0] - 5))
        band = model.predict_interval(x[1:] - 0.5)
        shares.append(held(band, 2 * x[1:, 0] - 6, 1))
        widths.append(np.diff(band))
    assert 0.85 < np.mean(shares) < 0.97
    assert np.median(widths) < 1.4 * 2 * stats.t.ppf(0.95, 8) * 1.2**0.5


@pytest.mark.parametrize("loss", ["cauchy", "huber"])
def test_bands_stay_within_a_given_clip(rng, loss):
    X, new = rng.uniform(size=(100, 1)), np.linspace(-1, 2, 50)[:, None]
    model = RobustKernelRegressor(loss, clip=(10, 90)).fit(X, rng.normal(100 * X[:, 0], 8))
    for kind in ("observation", "curve"):
        band = model.predict_interval(new, 0.99, kind)
        assert (band.min(), band.max()) == (10, 90)


@pytest.mark.parametrize("loss", ["cauchy", "squared"])
def test_bands_go_below_zero_only_if_valid_targets_do(rng, loss):
    X = rng.uniform(0, 5, (120, 1))
    y = rng.normal(6 * np.exp(-X[:, 0]), 0.5)
    signed, positive = (RobustKernelRegressor(loss).fit(X, each) for each in (y, np.abs(y)))
    assert signed.predict_interval(X, 0.99).min() < 0 <= positive.predict_interval(X, 0.99).min()


def test_a_wrong_negative_value_does_not_take_the_band_below_zero(rng):
    X = rng.uniform(0, 5, (120, 1))
    y = np.abs(rng.normal(6 * np.exp(-X[:, 0]), 0.5))
    y[:2] = -40, -75
    assert RobustKernelRegressor().fit(X, y).predict_interval(X, 0.99).min() >= 0


NOISES = {
    "heavy": lambda rng, mean: mean + 0.3 * rng.standard_cauchy(len(mean)),
    "skewed": lambda rng, mean: mean + rng.lognormal(0, 1.2, len(mean)),
    "counts": lambda rng, mean: rng.poisson(mean) * 1.0,
    "zeros": lambda rng, mean: rng.normal(mean - 3).clip(0),
}


@pytest.mark.parametrize("rows", [20, 150])
@pytest.mark.parametrize("noise", NOISES)
def test_a_flagged_row_is_never_inside_its_band(rng, noise, rows):
    X = rng.uniform(size=(rows + 1000, 1))
    y = NOISES[noise](rng, 1 + 4 * X[:, 0])
    y[::7] += 3 * 1000 ** rng.random(len(y[::7]))
    model = RobustKernelRegressor().fit(X[:rows], y[:rows])
    low, high = model.predict_interval(X).T
    flagged = model.diagnose(X, y)["flag"].to_numpy().copy()
    flagged[:rows] |= model.outliers_
    assert flagged.any()
    assert not np.any(flagged & (low <= y) & (y <= high))
