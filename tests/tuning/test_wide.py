import numpy as np
import pandas as pd
import pytest

import steadfit
from steadfit import RobustKernelRegressor
from steadfit._data.columns import Column, unnamed
from steadfit._tuning.screening import is_diffuse, screen
from tests.references import rmse

EFFECTS = {
    "trend": lambda X: X[:, 0],
    "curve": lambda X: np.abs(X[:, 0]),
    "wave": lambda X: np.sin(4 * X[:, 0]),
    "pair": lambda X: X[:, 0] * X[:, 1],
    "triple": lambda X: 3 * X[:, 0] * X[:, 1] * X[:, 2],
}


@pytest.mark.parametrize("effect", EFFECTS.values(), ids=EFFECTS)
def test_the_screen_finds_each_kind_of_effect(rng, effect):
    X = rng.standard_normal((1500, 60))
    p_values = screen(X, effect(X) + 0.2 * rng.standard_cauchy(1500), unnamed(60))[0]
    assert p_values[0] < 1e-6
    assert p_values[3:].min() > 1e-4


def test_idle_columns_of_any_kind_pass_no_more_often_than_their_p_values_say(rng):
    gappy = np.where(rng.uniform(size=(600, 100)) < 0.3, np.nan, rng.standard_cauchy((600, 100)))
    rare, levels = rng.uniform(size=(600, 100)) < 0.02, rng.integers(0, 9, (600, 100))
    X = np.c_[gappy, rare, np.ones(600), np.full(600, np.nan), levels]
    columns = unnamed(202) + (Column("c", "category"),) * 100
    p_values, curvatures = screen(X, rng.standard_cauchy(600).round(), columns)
    assert np.mean(p_values < 0.05) < 0.06
    assert not is_diffuse(curvatures)


def fitted(rng, truth, rows, width, noise):
    X, new = rng.standard_normal((rows, width)), rng.standard_normal((500, width))
    model = RobustKernelRegressor().fit(X, truth(X) + noise * rng.standard_t(2, rows))
    return model, rmse(model.predict(new), truth(new)) / truth(new).std()


def test_a_few_columns_are_found_among_hundreds(rng):
    model, error = fitted(rng, lambda X: np.sin(2 * X[:, 7]) + X[:, 3] * X[:, 9], 500, 300, 0.1)
    assert error < 0.15
    assert model.feature_importances_[[3, 7, 9]].sum() > 0.99
    assert np.isfinite(model.bandwidth_).sum() < 10


def test_a_column_hidden_by_stronger_ones_is_found_in_the_residuals(rng):
    model, error = fitted(rng, lambda X: np.tanh(X[:, 0]) + 0.03 * np.cos(X[:, 1]), 400, 40, 1e-3)
    assert np.isfinite(model.bandwidth_[1])
    assert error < 0.01


@pytest.mark.parametrize(
    ("truth", "most"), [(lambda X: X.sum(axis=1), 0.1), (lambda X: (X**2).sum(axis=1), 0.5)]
)
def test_many_slight_effects_are_kept(rng, truth, most):
    assert fitted(rng, truth, 300, 40, 0.3)[1] < most


def test_a_wide_frame_with_gaps_and_categories_is_stored_whole(rng, tmp_path):
    X = pd.DataFrame(rng.standard_normal((300, 20))).add_prefix("x")
    X = X.mask(rng.uniform(size=X.shape) < 0.1)
    X = X.assign(**{f"c{index}": rng.choice([*"abc"], 300) for index in range(20)})
    truth = np.where(X["c4"] == "b", 1, -1) * X["x2"].fillna(2).to_numpy()
    model = RobustKernelRegressor().fit(X, truth + 0.05 * rng.standard_normal(300))
    assert rmse(model.predict(X), truth) < 0.05
    steadfit.save(model, tmp_path / "m")
    loaded = steadfit.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
