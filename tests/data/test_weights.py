"""The weights of new rows, in every container."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from steadfit import RobustKernelRegressor

ERRORS = np.array([0.05, 1.0] * 10)
NEW = pd.DataFrame({"x": np.linspace(1, 9, 20), "w": ERRORS**-2})
NEW["y"] = np.sin(NEW["x"]) + 0.8


@pytest.fixture(scope="module")
def bars():
    rng = np.random.default_rng(0)
    x, error = rng.uniform(0, 10, 400), rng.choice([0.05, 0.2, 1.0], 400)
    return pd.DataFrame({"x": x, "y": rng.normal(np.sin(x), error), "w": error**-2})


@pytest.fixture(scope="module")
def model(bars):
    return RobustKernelRegressor().fit(bars[["x"]], bars["y"], bars["w"])


def half_width(band):
    return np.diff(band)[..., 0] / 2


def in_dask(frame):
    return pytest.importorskip("dask.dataframe").from_pandas(frame, 3)


def computed(values):
    return values.compute() if hasattr(values, "compute") else values


def test_a_band_is_as_wide_as_the_error_bar(model):
    band = model.predict_interval(NEW[["x"]], sample_weight=NEW["w"])
    np.testing.assert_allclose(half_width(band), 1.645 * ERRORS, rtol=0.25)
    typical = model.predict_interval(NEW[["x"]])
    np.testing.assert_allclose(half_width(typical), 1.645 * 0.2, rtol=0.25)
    np.testing.assert_allclose(model.predict_interval(NEW[["x"]], sample_weight=0), typical)


def test_the_band_of_the_curve_ignores_weights(model):
    band = model.predict_interval(NEW[["x"]], 0.9, "curve", NEW["w"])
    np.testing.assert_array_equal(band, model.predict_interval(NEW[["x"]], 0.9, "curve"))


def test_the_same_miss_is_flagged_only_with_a_small_error(model):
    found = model.diagnose(NEW[["x"]], NEW["y"], NEW["w"])
    assert found["flag"].tolist() == [True, False] * 10


def test_each_output_gets_the_weights(bars):
    y = np.column_stack([bars["y"], -10 * bars["y"]])
    model = RobustKernelRegressor().fit(bars[["x"]], y, bars["w"])
    band = model.predict_interval(NEW[["x"]], sample_weight=NEW["w"])
    np.testing.assert_allclose(half_width(band), 1.645 * np.outer(ERRORS, [1, 10]), rtol=0.25)


CONTAINERS = {
    "polars": lambda new: [pl.DataFrame(new[[name]].to_dict("list")) for name in "xyw"],
    "lazy": lambda new: [pl.LazyFrame(new.to_dict("list")).select(name) for name in "xyw"],
    "lazy X": lambda new: [pl.LazyFrame({"x": new["x"].tolist()}), new["y"], new["w"].tolist()],
    "dask": lambda new: [in_dask(new)[name] for name in (["x"], "y", "w")],
    "dask X": lambda new: [in_dask(new)[["x"]], new["y"], new["w"].to_numpy()],
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers_agree(model, name):
    X, y, weight = CONTAINERS[name](NEW)
    band = computed(model.predict_interval(X, sample_weight=weight))
    np.testing.assert_allclose(band, model.predict_interval(NEW[["x"]], sample_weight=NEW["w"]))
    scores = computed(model.diagnose(X, y, weight))["score"]
    np.testing.assert_allclose(scores, model.diagnose(NEW[["x"]], NEW["y"], NEW["w"])["score"])


@pytest.mark.parametrize("library", ["torch", "dask.array"])
def test_arrays_of_other_libraries_agree(bars, library):
    convert = pytest.importorskip(library).asarray
    model = RobustKernelRegressor().fit(bars[["x"]].to_numpy(), bars["y"], bars["w"])
    X, y, weight = (NEW[name].to_numpy(copy=True) for name in (["x"], "y", "w"))
    band = model.predict_interval(convert(X), sample_weight=convert(weight))
    assert type(band) is type(convert(X))
    np.testing.assert_allclose(computed(band), model.predict_interval(X, sample_weight=weight))
    found = computed(model.diagnose(convert(X), convert(y), convert(weight)))
    assert list(found["flag"]) == [True, False] * 10


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("bad", [-1.0, np.nan, np.inf])
def test_bad_weights_are_refused(model, name, bad):
    X, y, weight = CONTAINERS[name](NEW.assign(w=NEW["w"].mask(NEW.index == 2, bad)))
    with pytest.raises(ValueError, match=f"sample_weight is {bad} in row 2"):
        computed(model.predict_interval(X, sample_weight=weight))
    with pytest.raises(ValueError, match=f"sample_weight is {bad} in row 2"):
        computed(model.diagnose(X, y, weight))


@pytest.mark.parametrize("name", ["polars", "lazy X", "dask X"])
def test_too_few_weights_are_refused(model, name):
    X, y, _ = CONTAINERS[name](NEW)
    with pytest.raises(ValueError, match=r"sample_weight (has 3|must have one value)"):
        model.predict_interval(X, sample_weight=np.ones(3))
    with pytest.raises(ValueError, match=r"sample_weight (has 3|must have one value)"):
        model.diagnose(X, y, np.ones(3))


@pytest.mark.parametrize("library", ["polars", "dask"])
def test_weights_stay_in_the_rows_of_an_unstable_table(model, library):
    if library == "polars":
        X, y, weight = map(pl.LazyFrame(NEW.to_dict("list")).unique().select, "xyw")
    else:
        table = in_dask(NEW).shuffle("x")
        X, y, weight = table[["x"]], table["y"], table["w"]
    found = computed(model.diagnose(X, y, weight))
    assert np.asarray(found["flag"])[np.argsort(found["x"].to_numpy())].tolist() == [1, 0] * 10
    with pytest.raises(ValueError, match="X has an unstable order"):
        computed(model.predict_interval(X, sample_weight=weight))
    with pytest.raises(ValueError, match="sample_weight cannot be paired"):
        computed(model.diagnose(X, y, NEW["w"].to_numpy()))
