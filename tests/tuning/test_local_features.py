"""Rows that a smooth fit would reject, and single values that must not shape it."""

import numpy as np
import pytest

import steadfit
from steadfit import RobustKernelRegressor


@pytest.mark.parametrize("seed", range(3))
def test_a_narrow_peak_beside_another_column_gets_its_own_term(seed, tmp_path):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, [50, 3], (700, 2))
    truth = np.sin(2 * X[:, 1]) + 4 * np.exp(-(((X[:, 0] - 31) / 0.6) ** 2))
    model = RobustKernelRegressor().fit(X, rng.normal(truth, 0.1))
    assert np.abs(model.predict(X) - truth).max() < 0.3
    assert model.outliers_.sum() <= 3
    steadfit.save(model, tmp_path / "m")
    np.testing.assert_allclose(steadfit.load(tmp_path / "m").predict(X), model.predict(X))
    for peak in (term for term in model.terms_ if term.kind == "peak"):
        assert peak.parameters["at"] == pytest.approx(31, abs=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_far_apart_settings_survive_wrong_values_among_them(seed):
    rng = np.random.default_rng(seed)
    setting, means = np.arange(80) % 4, np.array([900.0, 500, 0, 3])
    y = rng.normal(means[setting], np.array([30, 15, 4, 2])[setting])
    y[:12] -= rng.uniform(3000, 40_000, 12)
    model = RobustKernelRegressor().fit(setting[:, None], y)
    np.testing.assert_allclose(model.predict(np.arange(4)[:, None]), means, atol=25)
    assert model.outliers_[:12].all()


@pytest.mark.parametrize("far", [90, 400, 5000])
def test_an_exact_line_reaches_rows_far_out_in_x(far):
    x = np.r_[np.linspace(1, 9, 14), far]
    model = RobustKernelRegressor().fit(x[:, None], 32 + 1.8 * x)
    np.testing.assert_allclose(model.predict(x[:, None]), 32 + 1.8 * x, rtol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_one_huge_value_does_not_make_a_mean_curve_rough(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(500, 3))
    y = rng.normal(2 * X[:, 0], 1)
    y[X.sum(axis=1).argmax()] += 18
    fitted = RobustKernelRegressor("squared").fit(X, y).predict(X)
    assert np.abs(fitted - 2 * X[:, 0]).max() < 1.5


@pytest.mark.parametrize("weight", [0.3, 1e-7, 7])
def test_replicates_do_not_depend_on_the_scale_of_the_weights(rng, weight):
    X = rng.integers(5, size=(400, 1))
    y = rng.poisson(0.3 + 0.3 * X[:, 0])
    plain, weighted = (RobustKernelRegressor().fit(X, y, np.full(400, w)) for w in (1, weight))
    np.testing.assert_allclose(weighted.predict(X), plain.predict(X), atol=1e-4)


@pytest.mark.parametrize("code", [-999, 99])
def test_a_code_of_nines_is_found_in_a_binary_target(rng, code):
    X = rng.uniform(size=(300, 1))
    y = np.r_[[code] * 9, rng.uniform(size=291) < X[9:, 0]]
    model = RobustKernelRegressor().fit(X, y)
    assert model.noise_.target_placeholders == (code,)
    assert np.abs(model.predict(X) - X[:, 0]).max() < 0.2
