import numpy as np
import pytest
from scipy import integrate, stats

from steadfit._model.noise import NoiseModel
from steadfit._tuning.expectation import HeldOut, expectation


def estimated(residual, variance, fit_variance=0.0, side=0.0, count=1.0):
    """Run EM on residuals of known variance."""
    noise = NoiseModel(3.0, (0.02, 0.02), 5.0, None, None, 0.0, 0.0)
    rows = np.broadcast_arrays(residual, residual, 1.0, variance, fit_variance, side, count)
    for _ in range(6):
        noise, found = expectation(noise, HeldOut(*rows))
    return noise, found


@pytest.mark.parametrize("df", [1, 3, 7])
def test_the_e_step_gives_a_student_ts_weights_and_scores(rng, df):
    residual = 0.01 * rng.standard_t(df, 20_000)
    noise, (valid, precision, shift, score, _) = estimated(residual, (0.01 * (df + 1) / df) ** 2)
    assert noise.df == df
    body = np.abs(residual) < 0.05
    weight = (df + 1) / (df + (residual[body] / 0.01) ** 2)
    assert valid[body].min() > 0.99
    assert not shift.any()
    np.testing.assert_allclose(precision[body], weight / 0.01**2, rtol=0.12)  # a mixture of 22
    np.testing.assert_allclose(
        score[body], (weight * (residual[body] / 0.01) ** 2 - 1) / 2, atol=0.1
    )


def test_wrong_values_are_told_from_the_tail_on_each_side(rng):
    residual = rng.normal(0, 0.1, 2000)
    residual[:200], residual[200:260] = rng.normal(8, 1, 200), -rng.uniform(4, 50, 60)
    noise, (valid, precision, *_) = estimated(residual, 0.01)
    assert noise.df >= 30
    assert noise.wrong_shares == pytest.approx((0.03, 0.1), abs=0.002)
    assert noise.wrong_distance == pytest.approx(8, rel=0.1)
    assert valid[:260].max() < 1e-6 < 0.99 < valid[260:].min()
    assert precision[:260].max() < 1e-6


@pytest.mark.parametrize("side", [-1, 1])
def test_a_censored_row_has_the_probability_and_score_of_its_half_line(rng, side):
    true, limit = 0.1 * rng.standard_t(3, 4000), rng.uniform(-0.3, 0.3, 4000)
    cut = true > limit
    noise, found = estimated(side * np.minimum(true, limit), (0.1 * 4 / 3) ** 2, side=side * cut)
    law, limit = stats.t(3, 0, 0.1), limit[cut]
    assert noise.df == 3
    np.testing.assert_allclose(found.log_density[cut], law.logsf(limit), rtol=0.02, atol=0.01)
    score = limit * law.pdf(limit) / law.sf(limit) / 2
    np.testing.assert_allclose(found.score[cut], score, atol=0.05)


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize("limit", [-0.1, 0.0, 0.2])
def test_its_gaussian_row_moves_the_fit_as_the_half_line_does(rng, side, limit):
    """f has the deviation 0.08 without the row, and the noise 0.1."""
    residual = np.r_[side * limit, np.hypot(0.1, 0.08) * stats.norm.ppf(np.arange(1, 500) / 500)]
    noise, found = estimated(residual, 0.1**2, 0.08**2, side * (np.arange(500) == 0))
    f = np.linspace(-0.8, 0.8, 2001)
    law = stats.t(noise.df, 0, 0.1 * noise.df / (noise.df + 1))
    posterior = stats.norm.pdf(f, 0, 0.08) * law.sf(limit - side * f)
    mass, first, second = (integrate.simpson(posterior * f**power, x=f) for power in range(3))
    variance = 1 / (0.08**-2 + found.precision[0])
    mean = variance * found.precision[0] * (residual[0] + found.shift[0])
    assert mean == pytest.approx(first / mass, rel=0.03)
    assert variance == pytest.approx(second / mass - (first / mass) ** 2, rel=0.03)


def test_a_distant_limit_is_wrong_only_if_it_excludes_the_curve(rng):
    residual = np.r_[8, -8, 8, -8, rng.normal(8, 1, 20), rng.normal(-8, 1, 20)]
    residual = np.r_[residual, rng.normal(0, 0.1, 500)]
    _, found = estimated(residual, 0.01, side=np.r_[1, -1, -1, 1, np.zeros(540)])
    np.testing.assert_allclose(found.valid[:4], [0, 0, 1, 1], atol=1e-6)
    assert found.precision[:4].max() < 1e-3


def test_replicates_count_as_repeated_rows(rng):
    residual = np.r_[rng.normal(8, 1, 20), 0.1 * rng.standard_t(3, 200)]
    count = np.where(np.abs(residual) < 0.1, 5, rng.integers(1, 3, 220))
    merged, _ = estimated(residual, 0.01, count=count)
    listed, _ = estimated(np.repeat(residual, count), 0.01)
    assert merged.df == listed.df
    assert merged.wrong_shares == pytest.approx(listed.wrong_shares, rel=1e-3)
