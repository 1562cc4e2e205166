import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from steadfit import RobustKernelRegressor
from steadfit._model.noise import NoiseModel, wrong_density
from tests.references import wave


def test_the_density_of_wrong_values_is_one_with_about_its_stated_median():
    halves = [
        integrate.quad(wrong_density, *ends, args=(7.0,))[0] for ends in [(0, 7), (7, np.inf)]
    ]
    np.testing.assert_allclose(halves, 0.5, atol=0.07)
    assert sum(halves) == pytest.approx(1, abs=1e-6)


def test_quantiles_follow_the_residuals_and_then_the_tail():
    levels = np.arange(1, 200) / 200
    calibrated = {"quantiles": 2 * stats.t.ppf(levels, 3), "count": 199.0, "t_scale": 2.0}
    noise = NoiseModel(3.0, (0, 0), 5.0, None, None, 0.0, 0.0, **calibrated)
    for level in (1e-5, 0.05, 0.5, 0.9, 0.9999):
        assert noise.quantile(level) == pytest.approx(2 * stats.t.ppf(level, 3))


@pytest.mark.parametrize("options", [{}, {"kernel": "matern52"}])
def test_noise_is_reported_in_the_users_units(rng, options):
    X = pd.DataFrame(rng.uniform(size=(1500, 2)), columns=["a", "b"])
    y = 5000 + 400 * wave(X.to_numpy()) + 12 * rng.standard_t(3, 1500)
    y[:150] = rng.uniform(50_000, 100_000, 150)
    noise = RobustKernelRegressor(**options).fit(X, y).noise_
    assert 2 <= noise.df <= 4.5
    assert noise.scale == pytest.approx(12, rel=0.12)
    assert (noise.wrong_below, noise.wrong_above) == pytest.approx((0, 0.1), abs=0.01)
    assert max(noise.varies_with.values(), default=1) < 1.3


def test_a_scale_that_varies_is_named_with_its_factor(rng):
    X = pd.DataFrame({"x": rng.uniform(size=1500), "rig": rng.choice(["A", "B"], 1500)})
    y = np.sin(5 * X["x"]) + np.where(X["rig"] == "A", 0.02, 0.1) * rng.standard_normal(1500)
    varies = RobustKernelRegressor().fit(X, y).noise_.varies_with
    assert varies.pop("rig") == pytest.approx(5, rel=0.25)
    assert max(varies.values(), default=1) < 1.3
