import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadfit import RobustKernelRegressor
from steadfit._model.transform import TargetTransform

Y = np.r_[-1e9, np.linspace(-40, 90, 131), 1e9]


@given(st.floats(-0.3, 0.9))
def test_it_rises_and_has_its_inverse_and_derivative_on_the_whole_line(curvature):
    transform = TargetTransform(20.0, 10.0, curvature if abs(curvature) > 1e-6 else 0.0, -1.0, 3.0)
    assert (np.diff(transform(Y)) > 0).all()
    np.testing.assert_allclose(transform.inverse(transform(Y)), Y, atol=1e-8)
    rise = (transform(Y[1:-1] + 1e-5) - transform(Y[1:-1] - 1e-5)) / 2e-5
    np.testing.assert_allclose(transform.derivative(Y[1:-1]) / 10, rise, rtol=1e-4)


@pytest.mark.parametrize("curvature", [-0.25, 0.8])
def test_within_the_data_it_is_a_shifted_logarithm(curvature):
    transform, y = TargetTransform(20.0, 10.0, curvature, -1.0, 3.0), np.linspace(10, 50, 30)
    logarithm = np.log(np.abs(y - transform.log_shift))
    assert abs(np.corrcoef(transform(y), logarithm)[0, 1]) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("sign", [-1, 1])
def test_the_logarithmic_one_is_the_standardised_logarithm(rng, sign):
    logs = rng.normal(3, 2, 51)
    y = sign * np.exp(logs)
    transform = TargetTransform.logarithmic(np.r_[y, 0, -sign])
    np.testing.assert_allclose(
        transform(y), sign * (logs - np.median(logs)) / logs.std(), atol=1e-9
    )


@pytest.mark.parametrize("y", [[], [2], [2, 2, 2], [0, 0, 0, 1, 2]])
def test_there_is_none_without_varying_targets_of_one_sign(y):
    assert TargetTransform.logarithmic(np.array(y, dtype=float)) is None


@given(st.floats(-0.3, 0.9), st.floats(-5, 5))
def test_curving_multiplies_the_ratio_of_the_slopes_at_the_ends(curvature, log_ratio):
    transform, ends = TargetTransform(20.0, 10.0, curvature, -1.0, 3.0), np.array([10.0, 50.0])
    low, high = transform.curved(log_ratio).derivative(ends) / transform.derivative(ends)
    assert low / high == pytest.approx(np.exp(log_ratio))


def test_the_shift_of_relative_noise_is_learned(rng):
    X = rng.uniform(size=(600, 2))
    y = 300 + 50 * np.exp(3 * X[:, 0] + np.sin(4 * X[:, 1]) + 0.05 * rng.standard_normal(600))
    model = RobustKernelRegressor().fit(X, y)
    assert model.noise_.log_shift == pytest.approx(300, abs=10)
    assert "modelled on log|y − " in model.summary()
    assert RobustKernelRegressor("huber").fit(X, y).noise_.log_shift is None


@pytest.mark.parametrize("curvature", [-0.2, 0, 0.4])
def test_a_change_of_origin_and_unit_after_a_transform_is_one_too(curvature):
    first, second = TargetTransform(3, 2, curvature, -2, 4), TargetTransform(3.7, 0.6)
    y = np.linspace(-20, 30, 101)
    np.testing.assert_allclose(first.followed_by(second)(y), second(first.straight(first(y))))
