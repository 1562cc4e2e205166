import numpy as np
import pytest

from steadfit.losses import Huber
from studies.huber_rules import deltas_and_risks
from studies.huber_shape import RESIDUALS, distances, jumps, numerical_gradient
from studies.support.laws import CAUCHY


@pytest.mark.parametrize("delta", [0.5, 2.0])
def test_the_constant_is_what_makes_the_loss_continuous(delta):
    assert jumps(delta) == pytest.approx((0, delta**2 / 2), abs=1e-6)


@pytest.mark.parametrize("delta", [0.5, 2.0])
def test_the_gradient_is_minus_the_residual_cut_at_delta(delta):
    stated = np.where(np.abs(RESIDUALS) <= delta, -RESIDUALS, -delta * np.sign(RESIDUALS))
    assert Huber(delta).gradient(RESIDUALS, 0) == pytest.approx(stated)
    assert numerical_gradient(Huber(delta), RESIDUALS) == pytest.approx(stated, abs=1e-6)


def test_the_fit_passes_from_the_absolute_to_the_squared_fit():
    from_absolute, from_squared = distances(np.array([1e-3, 0.5, 10]))
    assert np.all(np.diff(from_absolute) > 0)
    assert np.all(np.diff(from_squared) < 0)
    assert from_absolute[0] < 0.05 * from_squared[0]
    assert from_squared[-1] < 1e-3 * from_absolute[-1]


def test_under_cauchy_noise_the_percentiles_follow_the_tail_and_the_99th_loses():
    deltas, risks = deltas_and_risks(CAUCHY, samples=2)
    # The size of Cauchy noise has the quantiles tan(πq/2); 300 rows pin the 99th only loosely.
    assert deltas[1:3].mean(axis=1) == pytest.approx(np.tan(np.pi / 2 * np.array([0.75, 0.9])), 0.3)
    validated, *_, loosest = risks.mean(axis=1)
    assert loosest > 2 * validated
