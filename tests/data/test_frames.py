import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest

from steadfit import RobustKernelRegressor
from tests.references import rmse


@pytest.fixture(scope="module")
def shop():
    rng = np.random.default_rng(1)
    days, size = rng.integers(0, 900, 250), rng.uniform(1, 3, 250)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(250) < 0.1, np.nan, size),
            "open": rng.random(250) < 0.5,
            "town": rng.choice(np.array(["Oslo", "Bergen", None]), 250),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
        }
    )
    level = frame["town"].map({"Oslo": 2, "Bergen": -1}).fillna(0.5)
    truth = (frame["size"].fillna(5) + frame["open"] + level + days / 400).to_numpy()
    y = truth + 0.05 * rng.standard_cauchy(250)
    return frame, y, truth, RobustKernelRegressor().fit(frame, y)


def test_every_kind_of_column_and_its_gaps_are_used(shop):
    frame, _, truth, model = shop
    assert rmse(model.predict(frame), truth) < 0.04


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
        lambda frame: pl.from_pandas(frame).cast({"town": pl.Categorical, "day": pl.Date}),
        lambda frame: frame.astype({"town": "category", "day": "datetime64[s]"}),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.assign(day=frame["day"].dt.date),
        lambda frame: frame.assign(
            day=frame["day"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
        ),
    ],
)
def test_the_container_does_not_matter(shop, convert):
    frame, y, _, model = shop
    expected = model.predict(frame)
    np.testing.assert_allclose(model.predict(convert(frame)), expected, atol=1e-9)
    refit = RobustKernelRegressor().fit(convert(frame), y)
    np.testing.assert_allclose(refit.predict(frame), expected, atol=1e-6)


def test_an_unseen_category_lies_among_the_seen_with_a_wider_band(shop):
    model = shop[3]
    day = dt.datetime(2025, 1, 1)
    rows = pd.DataFrame(
        {"size": 2.0, "open": True, "town": ["Bergen", "Molde", "Oslo"], "day": day}
    )
    assert np.all(np.diff(model.predict(rows)) > 0)
    assert np.diff(model.predict_interval(rows))[:, 0].argmax() == 1


def test_an_empty_column_at_prediction_is_missing(shop):
    frame, _, _, model = shop
    blank = model.predict(frame[:3].assign(size=None, town=np.nan))
    np.testing.assert_allclose(blank, model.predict(frame[:3].assign(size=np.nan, town=None)))


def test_a_column_that_changes_kind_is_named(shop):
    frame, _, _, model = shop
    with pytest.raises(ValueError, match="'size' held numbers"):
        model.predict(frame.assign(size="large"))
    with pytest.raises(ValueError, match="column 'size', row 0"):
        model.predict(frame.assign(size=np.inf))
    with pytest.raises(ValueError, match="y must hold numbers, but column 'town'"):
        RobustKernelRegressor().fit(frame, frame["town"])


def test_many_levels_and_an_identifier(rng):
    level, effect = rng.integers(40, size=400), rng.normal(size=40)
    frame = pd.DataFrame({"shop": pd.Categorical(level), "receipt": [f"r{i}" for i in range(400)]})
    model = RobustKernelRegressor().fit(frame, effect[level] + 0.1 * rng.standard_normal(400))
    assert rmse(model.predict(frame.assign(shop=level)), effect[level]) < 0.06
