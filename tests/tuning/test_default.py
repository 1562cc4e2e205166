"""The default fit tells signal from wrong values."""

import numpy as np
import pytest

from steadfit import RobustKernelRegressor, losses
from tests.references import noisy_wave, rmse

X = np.linspace(0, 10, 400)[:, None]
T = X[:, 0]
BASE = np.cos(T) + 0.1 * T


def fitted(y, **options):
    return RobustKernelRegressor(**options).fit(X, y).predict(X)


@pytest.mark.parametrize(
    ("share", "corrupt"),
    [
        (0.0, None),
        (0.003, lambda y, rng: -1e300),
        (0.15, lambda y, rng: 99999.0),
        (0.4, lambda y, rng: y - rng.uniform(2, 12, len(y))),
        (1.0, lambda y, rng: y + 0.03 * rng.standard_cauchy(len(y))),
    ],
    ids=["clean", "overflowing", "sentinels", "one-sided", "cauchy"],
)
def test_wrong_values_leave_the_curve_alone(rng, share, corrupt):
    y = BASE + 0.1 * rng.standard_normal(400)
    rows = rng.permutation(400)[: round(400 * share)]
    if corrupt:
        y[rows] = corrupt(y[rows], rng)
    assert rmse(fitted(y), BASE) < 0.035


def test_a_stuck_burst_is_rejected_beside_a_narrow_peak(rng):
    truth = BASE + 1.5 * np.exp(-(((T - 6) / 0.15) ** 2))
    y = truth + 0.03 * rng.standard_normal(400)
    y[180:191] = 4.0
    assert np.abs(fitted(y) - truth).max() < 0.15


def test_a_lasting_step_is_signal(rng):
    truth = BASE + 3 * (T > 7)
    error = np.abs(fitted(truth + 0.05 * rng.standard_normal(400)) - truth)
    assert error[np.abs(T - 7) > 0.08].max() < 0.15


@pytest.mark.parametrize("truth", [2 - 0.7 * T, np.full(400, 3.5)], ids=["line", "constant"])
def test_exact_data_with_spikes_come_back_exact(truth):
    y = truth.copy()
    y[[5, 120, 121, 300]] += [40, -3, 7, 1]
    assert np.abs(fitted(y) - truth).max() < 1e-5


def test_a_mostly_zero_target_keeps_its_bump(rng):
    truth = np.maximum(1 - ((T - 4) / 1.2) ** 2, 0) ** 2
    assert rmse(fitted(truth + 0.04 * (truth > 0) * rng.standard_normal(400)), truth) < 0.015


@pytest.mark.parametrize("relative", [False, True])
def test_exponential_growth_is_signal(rng, relative):
    truth = np.exp(0.7 * T)
    noise = 0.05 * truth if relative else 2
    y = truth + noise * rng.standard_normal(400)
    assert rmse((fitted(y) - truth) / noise, 0) < 0.4


def test_a_trend_carries_on_beyond_the_data(rng):
    model = RobustKernelRegressor().fit(X, 2 * T + np.sin(3 * T) + 0.1 * rng.standard_normal(400))
    np.testing.assert_allclose(model.predict([[-3], [13]]), [-6, 26], atol=2)


def test_heavily_tied_x(rng):
    doses = np.repeat([0.0, 1, 3, 10, 30], 60)[:, None]
    truth = doses[:, 0] / (2 + doses[:, 0])
    model = RobustKernelRegressor().fit(doses, truth + 0.05 * rng.standard_cauchy(300))
    assert np.abs(model.predict(doses) - truth).max() < 0.03


def test_idle_features_and_wild_cells(rng):
    table, new = rng.uniform(size=(400, 15)), rng.uniform(size=(300, 15))

    def truth(x):
        return np.sin(4 * x[:, 3]) * x[:, 9]

    y = truth(table) + 0.03 * rng.standard_cauchy(400)
    table.flat[rng.choice(table.size, 60)] = -1e8
    assert rmse(RobustKernelRegressor().fit(table, y).predict(new), truth(new)) < 0.035


@pytest.mark.parametrize(
    "options", [{}, {"loss": "huber"}, {"kernel": "matern52"}, {"loss": "absolute"}]
)
def test_units_offsets_and_order_do_not_matter(rng, options):
    table, y = noisy_wave(rng, 150, 3)
    plain = RobustKernelRegressor(**options).fit(table, y).predict(table)
    changed, order = (table * [1e6, 1, 1e-4] + [1.7e9, 0, 0])[:, ::-1], rng.permutation(150)
    model = RobustKernelRegressor(**options).fit(changed[order], 1e-7 * y[order] + 1e-2)
    np.testing.assert_allclose((model.predict(changed) - 1e-2) / 1e-7, plain, atol=1e-3)


@pytest.mark.parametrize("loss", ["huber", "absolute", "welsch", "tukey"])
@pytest.mark.parametrize("kernel", ["auto", "gaussian"])
def test_the_other_robust_losses_tune_themselves(rng, loss, kernel):
    y = BASE + 0.1 * rng.standard_cauchy(400)
    assert rmse(fitted(y, loss=loss, kernel=kernel), BASE) < 0.06


@pytest.mark.parametrize("median", [BASE, 0 * BASE], ids=["curved", "flat"])
def test_quantile_follows_noise_that_grows(rng, median):
    spread = 0.1 + 0.1 * T
    curve = fitted(median + spread * rng.standard_normal(400), loss=losses.Quantile(0.9))
    assert rmse(curve, median + 1.2816 * spread) < 0.28  # a constant shift scores 0.37
