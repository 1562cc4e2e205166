import numpy as np
import pytest

from steadfit._model.radial import SHAPES, Radial
from tests.kernels import stationary
from tests.references import gram


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_values_match_scikit_learn_wherever_the_points_lie(rng, shape, offset):
    a, b = offset + rng.normal(size=(20, 3)), offset + rng.normal(size=(15, 3))
    kernel = stationary(3, Radial(shape, 2.0, 0.5), Radial("gaussian"))
    expected = 2 * gram(shape, a, b, 2.0) + gram("gaussian", a, b, 1.0)
    np.testing.assert_allclose(kernel(a, b), expected, atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
def test_slope_is_the_derivative(shape):
    kernel, s = Radial(shape, 1.5, 0.7), -np.linspace(0.1, 9, 20)
    expected = (kernel(s + 1e-6) - kernel(s - 1e-6)) / 2e-6
    np.testing.assert_allclose(kernel.slope(s, kernel(s)), expected, rtol=1e-6)
