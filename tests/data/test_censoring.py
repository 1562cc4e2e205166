"""Targets such as <0.5 and >100."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from steadfit import RobustKernelRegressor
from steadfit._data.training import Limits, Targets

BELOW, ABOVE = np.nextafter(0.5, -np.inf), np.nextafter(100, np.inf)
CELLS = ["<0.5", " < 0.5", "≤0.5", "<=5e-1", "0.5", ">100", "≥ 100", ">=100", "-3", None]
VALUES = [*[BELOW] * 4, 0.5, *[ABOVE] * 3, -3, np.nan]


@pytest.fixture(scope="module")
def readings():
    """y = x with noise, from an instrument that reads from 3 to 8."""
    rng = np.random.default_rng(0)
    x = rng.uniform(2, 9, 300)
    cells = ["<3" if y < 3 else ">8" if y > 8 else f"{y:.3f}" for y in rng.normal(x, 0.3)]
    return pl.DataFrame({"x": x, "level": cells})


@pytest.fixture(scope="module")
def model(readings):
    return RobustKernelRegressor().fit(readings[["x"]], readings["level"])


@pytest.mark.parametrize(
    "y",
    [
        CELLS,
        np.array([cell or "" for cell in CELLS]),
        np.array([*CELLS[:4], 0.5, *CELLS[5:8], -3, np.nan], dtype=object),
        pd.Series([*CELLS[:4], 0.5, *CELLS[5:8], -3, np.nan]),
        pd.Series(CELLS),
        pd.Series(CELLS, dtype="string"),
        pd.Series(CELLS, dtype="category"),
        pl.Series(CELLS),
        pl.Series(CELLS, dtype=pl.Categorical),
    ],
)
def test_limits_are_kept_apart_from_readings(y):
    values, limits = Targets.of(y)
    np.testing.assert_array_equal(values, VALUES)
    assert limits == (Limits((BELOW,), (ABOVE,)),)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, lambda y: pd.DataFrame(y).values])
def test_each_output_has_its_own_limits(table):
    values, limits = Targets.of(table({"a": [0.1, 2.0], "b": ["<0.5", "7"], "c": ["1", ">100"]}))
    np.testing.assert_array_equal(values, [[0.1, BELOW, 1], [2, 7, ABOVE]])
    assert limits == (Limits(), Limits(below=(BELOW,)), Limits(above=(ABOVE,)))


@pytest.mark.parametrize("cell", ["<LOD", "<", "<<1", "<0,5", "high"])
def test_other_text_is_refused_with_its_row(cell):
    with pytest.raises(ValueError, match=f"column 'y' holds '{cell}' in row 1"):
        Targets.of(pl.Series("y", ["1", cell]))


def test_the_curve_goes_on_beyond_the_limits(model):
    assert model.predict(pl.DataFrame({"x": [2.4, 8.6]})) == pytest.approx([2.4, 8.6], abs=0.2)
    assert model.outliers_.sum() <= 2
    assert model.target_names_ == ("level",)


def test_pandas_gives_the_same_fit(model, readings):
    table = pd.read_csv(io.StringIO(readings.write_csv()), float_precision="round_trip")
    again = RobustKernelRegressor().fit(table[["x"]], table[["level"]])
    np.testing.assert_allclose(again.predict(table[["x"]])[:, 0], model.predict(readings[["x"]]))
    assert again.target_names_ == ("level",)


def test_a_limit_is_wrong_only_on_the_other_side_of_the_curve(model):
    found = model.diagnose(pl.DataFrame({"x": [5.5] * 5}), ["<3", ">8", "<50", ">-50", "50"])
    assert found["flag"].to_list() == [True, True, False, False, True]
    assert found["score"][2:4].to_list() == [0, 0]


def test_the_score_counts_only_the_wrong_side_of_a_limit(model):
    X = pl.DataFrame({"x": [4.0, 5.0, 6.0]})
    assert model.score(X, ["<10", ">0", "<20"]) == 1
    miss = model.predict(X)[2] - 2
    assert model.score(X, ["<10", ">0", "<2"]) == pytest.approx(1 - miss**2 / 56)


def test_only_x_may_be_lazy(model, readings):
    X, y = readings.lazy().select("x"), readings.lazy().select("level")
    assert model.score(X, y.collect()) == model.score(X.collect(), y.collect())
    with pytest.raises(ValueError, match=r"collect\(\) or compute\(\) y first"):
        RobustKernelRegressor().fit(X, y)
    table = pytest.importorskip("dask.dataframe").from_dict(readings.to_dict(as_series=False), 2)
    with pytest.raises(ValueError, match=r"collect\(\) or compute\(\) y first"):
        RobustKernelRegressor().fit(table[["x"]], table["level"])
