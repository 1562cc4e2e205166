"""The terms that only a rival explanation brings in: a step, and logarithms."""

import numpy as np
import pandas as pd
import pytest

import steadfit
from steadfit import RobustKernelRegressor
from steadfit._data.columns import Column
from steadfit._model.layout import lay_out
from steadfit._model.terms.logarithmic import Logarithmic
from steadfit._model.terms.step import Step
from steadfit._text import number


@pytest.fixture(params=["numpy", "torch"])
def convert(request):
    return pytest.importorskip(request.param).asarray


def features(term, X, convert):
    X = convert(np.array(X, dtype=float))
    found = term.features(X, X)
    assert type(found) is type(X)
    return np.asarray(found)


def logarithms(X):
    return Logarithmic.of(lay_out(X, tuple(map(Column, "abcd"[: X.shape[1]])), 4), X)


def test_a_step_is_its_scale_within_a_closed_box(convert):
    step = Step.within(np.array([0, 2]), np.array([1, -np.inf]), np.array([2.0, 5]), np.full(1, 3))
    inside = [[1, 0, 5], [2, np.nan, -1e300]]
    outside = [[0.9, 0, 0], [2.1, 0, 0], [1.5, 0, 5.1], [np.nan, 0, 0]]
    assert features(step, inside + outside, convert).tolist() == [[3]] * 2 + [[0]] * 4


def test_a_logarithm_is_bounded_and_zero_for_a_missing_cell(convert):
    (term,) = logarithms(np.geomspace(1, 100, 21)[:, None])
    x = np.array([10, 1, 50, 3000, np.nan, 1e300, 0, -5])
    expected = np.log([1, 0.1, 5, 300, 1, 1e4, 1e-4, 1e-4]) * term.scale
    np.testing.assert_allclose(features(term, x[:, None], convert)[:, 0], expected, atol=1e-12)


def test_only_positive_columns_of_wide_range_and_many_values_get_one(rng):
    X = np.c_[rng.uniform([-1, 1990, 1], [9, 2020, 9], (100, 3)), rng.choice([1, 10, 100], 100)]
    X[:2, 2] = -7, np.nan
    assert [term.columns.tolist() for term in logarithms(X)] == [[2]]
    assert logarithms(X[:, :2]) == ()


def test_a_step_names_its_levels_and_leaves_out_open_ends():
    step = Step.within(np.arange(2), np.array([7.5, 1]), np.array([np.inf, 1]), np.full(1, 2))
    columns = Column("hour"), Column("line", "category", ("east", "west"))
    (summary,) = step.describe(columns, None, 10, np.array([0.2]))
    assert str(summary) == "step(hour, line): height 4; from hour 7.5, line west; to line west"


def shifted(rng):
    X = pd.DataFrame({"hour": np.arange(240.0), "load": rng.uniform(size=240)})
    truth = np.sin(X["hour"] / 50) + X["load"] - 6 * X["hour"].between(150, 169)
    return X, rng.normal(truth, 0.1)


def power_law(rng):
    X = pd.DataFrame({"length": rng.lognormal(0, 1, 60), "bore": rng.lognormal(2, 0.6, 60)})
    return X, 0.3 * X["length"] * X["bore"] ** 2.5 * rng.lognormal(0, 0.03, 60)


def test_a_lasting_level_is_reported_as_a_step(rng):
    model = RobustKernelRegressor().fit(*shifted(rng))
    (step,) = (term for term in model.terms_ if term.kind == "step")
    height = step.parameters["height"]
    assert height == pytest.approx(-6, abs=0.15)
    assert f"step(hour): height {number(height)}; from hour 149.5; to hour 169.5" in model.summary()


def test_the_slopes_of_a_power_law_are_its_exponents_at_the_median_target(rng):
    X, y = power_law(rng)
    model = RobustKernelRegressor().fit(X, y)
    slopes = {t.columns[0]: t.parameters["slope"] for t in model.terms_ if t.kind == "logarithmic"}
    assert slopes["length"] == pytest.approx(y.median(), rel=0.2)
    assert slopes["bore"] / slopes["length"] == pytest.approx(2.5, rel=0.03)
    assert f"logarithmic(bore): slope {number(slopes['bore'])}\n" in model.summary()


@pytest.mark.parametrize(("draw", "kind"), [(shifted, "step"), (power_law, "logarithmic")])
def test_a_model_that_holds_one_comes_back_exactly(rng, tmp_path, draw, kind):
    X, y = draw(rng)
    model = RobustKernelRegressor().fit(X, y)
    steadfit.save(model, tmp_path / "m")
    loaded, new = steadfit.load(tmp_path / "m"), 1.1 * X
    assert kind in {term.kind for term in loaded.terms_}
    np.testing.assert_array_equal(loaded.predict(new), model.predict(new))
    np.testing.assert_array_equal(loaded.predict_interval(new), model.predict_interval(new))
    assert loaded.summary() == model.summary()
