"""The local term and the group effects, through the estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest

import steadfit
from steadfit import RobustKernelRegressor
from tests.references import rmse

ROWS, NEW = 12_000, slice(12_000, None)


def kinds(model):
    return {term.kind.split()[0] for term in model.terms_}


def spoiled(rng, truth, noise):
    valid = truth + noise * rng.standard_normal(len(truth))
    wrong = rng.uniform(size=len(truth)) < 0.05
    return valid, valid + wrong * rng.choice([-1, 1], len(truth)) * rng.uniform(4, 9), wrong


@pytest.fixture(scope="module")
def terrain():
    rng, numbers = np.random.default_rng(0), np.geomspace(3, 300, 200)
    X, (angle, phase) = rng.uniform(size=(ROWS + 2000, 2)), rng.uniform(0, 7, (2, 200))
    truth = np.cos(X @ (numbers * [np.cos(angle), np.sin(angle)]) + phase) @ numbers**-0.3 / 4
    valid, y, wrong = spoiled(rng, truth, 0.05)
    return RobustKernelRegressor().fit(X[:ROWS], y[:ROWS]), X, y, truth, valid, wrong


@pytest.fixture(scope="module")
def shops():
    rng = np.random.default_rng(1)
    x, level = rng.uniform(0, 6, ROWS + 2000), rng.integers(1500, size=ROWS + 2000)
    truth = np.sin(x) + rng.standard_normal(1500)[level]
    X = pd.DataFrame({"x": x, "shop": [f"s{each}" for each in level]})
    valid, y, wrong = spoiled(rng, truth, 0.2)
    return RobustKernelRegressor().fit(X[:ROWS], y[:ROWS]), X, y, truth, valid, wrong


@pytest.fixture(params=["terrain", "shops"])
def case(request):
    return request.getfixturevalue(request.param)


def test_the_local_term_holds_what_the_centres_miss(terrain):
    model, X, y, truth, *_ = terrain
    centres = RobustKernelRegressor(n_centers=model.n_centers_).fit(X[:ROWS], y[:ROWS])
    assert "local" in kinds(model) - kinds(centres)
    assert rmse(model.predict(X[NEW]), truth[NEW]) < 0.6 * rmse(centres.predict(X[NEW]), truth[NEW])


def test_a_smooth_table_gets_no_local_term(rng):
    X = rng.uniform(size=(5000, 2))
    model = RobustKernelRegressor().fit(X, np.sin(4 * X[:, 0]) * X[:, 1] + rng.normal(0, 0.1, 5000))
    assert model.solver_ == "nystrom"
    assert "local" not in kinds(model)


def test_bands_and_flags_are_honest(case):
    model, X, _, truth, valid, wrong = case
    for kind, values, most in (("observation", valid, 0.94), ("curve", truth, 0.98)):
        low, high = model.predict_interval(X[NEW], kind=kind).T
        assert 0.85 < np.mean((low <= values[NEW]) & (values[NEW] <= high)) < most
    assert model.outliers_[wrong[:ROWS]].mean() > 0.98
    assert model.outliers_[~wrong[:ROWS]].mean() < 0.01


def test_held_out_errors_are_those_of_new_rows(case):
    model, X, y, *_ = case
    ((seen, prediction, _),) = model.held_out()
    new = np.median(np.abs(y[NEW] - model.predict(X[NEW])))
    assert np.median(np.abs(seen - prediction)) == pytest.approx(new, rel=0.12)
    assert (np.asarray(model.diagnose(X[:ROWS], y[:ROWS])["flag"]) == model.outliers_).all()


def test_stored_and_pickled_models_are_the_same(case, tmp_path):
    model, X, y, *_ = case
    steadfit.save(model, tmp_path / "model")
    for other in (steadfit.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert other.summary() == model.summary()
        np.testing.assert_allclose(other.predict_interval(X[NEW]), model.predict_interval(X[NEW]))
        scores = (each.diagnose(X[:300], y[:300])["score"] for each in (other, model))
        np.testing.assert_allclose(*scores)


def test_components_and_importances_include_them(case):
    model, X, *_ = case
    parts = model.components(X[NEW])
    np.testing.assert_allclose(parts.to_numpy().sum(axis=1), model.predict(X[NEW]), atol=1e-9)
    assert {"local detail", "effect of shop"} & set(parts.columns)
    assert model.feature_importances_.min() > 0.2


def test_wild_and_missing_cells_get_wide_bands(terrain):
    model, X, *_ = terrain
    usual = np.median(np.ptp(model.predict_interval(X[NEW]), axis=1))
    odd = np.array([[np.nan, 0.5], [1e300, 0.5], [-40, 40]])
    assert np.isfinite(model.predict(odd)).all()
    assert (np.ptp(model.predict_interval(odd), axis=1) > 2 * usual).all()


def test_dask_and_tensors_give_the_same_local_term(terrain):
    da, torch = pytest.importorskip("dask.array"), pytest.importorskip("torch")
    model, X, y, *_ = terrain
    for make in (lambda values: da.from_array(values, 5000), torch.asarray):
        other = RobustKernelRegressor().fit(make(X[:ROWS]), make(y[:ROWS]))
        assert rmse(np.asarray(other.predict(make(X[NEW]))), model.predict(X[NEW])) < 0.03
        assert np.mean(np.asarray(other.outliers_) == model.outliers_) > 0.995


def test_every_level_has_the_effect_that_a_mixed_model_gives(shops):
    model, X, y, _, _, wrong = shops
    (term,) = [term for term in model.terms_ if term.kind == "group"]
    valid = X[:ROWS].assign(left=(y - np.sin(X["x"]))[:ROWS])[~wrong[:ROWS]].groupby("shop")["left"]
    best = valid.sum() / (valid.count() + 0.2**2)
    assert set(term.parameters["effects"]) == set(X["shop"][:ROWS])
    assert (pd.Series(term.parameters["effects"]) - best).abs().quantile(0.95) < 0.08
    assert term.parameters["std"] == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("label", ["new", None])
def test_an_unknown_level_has_the_spread_of_the_levels(shops, label):
    X = pd.DataFrame({"x": [1.0, 1.0], "shop": [label, "s1"]})
    low, high = shops[0].predict_interval(X)[0]
    assert (low + high) / 2 == pytest.approx(np.sin(1), abs=0.15)
    assert high - low == pytest.approx(2 * 1.645, rel=0.2)


@pytest.mark.parametrize("loss", ["cauchy", "huber", "squared"])
def test_crossed_levels(rng, loss):
    x, a, b = rng.uniform(0, 6, 6000), rng.integers(600, size=6000), rng.integers(300, size=6000)
    truth = np.sin(x) + rng.standard_normal(600)[a] + rng.standard_normal(300)[b]
    X = pd.DataFrame({"x": x, "a": a.astype(str), "b": b.astype(str)})
    model = RobustKernelRegressor(loss).fit(X[:5000], truth[:5000] + rng.normal(0, 0.2, 5000))
    assert rmse(model.predict(X[5000:]), truth[5000:]) < 0.13


def test_levels_with_a_floor_at_zero(rng):
    x, level = rng.uniform(0, 6, 6000), rng.integers(300, size=6000)
    latent = np.sin(x) + 0.5 * rng.standard_normal(300)[level]
    X, y = pd.DataFrame({"x": x, "a": level.astype(str)}), latent + rng.normal(0, 0.2, 6000)
    model = RobustKernelRegressor().fit(X[:5000], y[:5000].clip(0))
    assert rmse(model.predict(X[5000:]), latent[5000:].clip(0)) < 0.065


def test_levels_that_multiply(rng):
    x, level = rng.uniform(0, 6, 4000), rng.integers(400, size=4000)
    truth = np.sin(x) + rng.standard_normal(400)[level]
    X = pd.DataFrame({"x": x, "a": level.astype(str)})
    model = RobustKernelRegressor().fit(X, np.exp(truth + rng.normal(0, 0.2, 4000)))
    assert rmse(np.log(model.predict(X)), truth) < 0.1


def test_levels_without_noise(rng):
    x, level = rng.uniform(0, 6, 4000), rng.integers(400, size=4000)
    X, truth = pd.DataFrame({"x": x, "a": level.astype(str)}), np.sin(x) + np.cos(level)
    assert rmse(RobustKernelRegressor().fit(X, truth).predict(X), truth) < 0.02


def test_a_level_far_from_the_others_is_no_fault(rng):
    x, level = rng.uniform(0, 6, 6000), rng.integers(300, size=6000)
    truth = np.sin(x) + rng.standard_cauchy(300).clip(-200, 200)[level]
    X = pd.DataFrame({"x": x, "a": level.astype(str)})
    model = RobustKernelRegressor().fit(X, truth + rng.normal(0, 0.2, 6000))
    assert rmse(model.predict(X), truth) < 0.08
    assert model.outliers_.mean() < 0.01
