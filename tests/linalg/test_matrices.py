import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from steadfit._linalg.cholesky import cholesky, inverse_root
from steadfit._linalg.gram import Gram
from steadfit._linalg.inverse import ApproximateInverse
from steadfit._linalg.lowrank import pivoted_cholesky
from steadfit._linalg.threads import own_threads, thread_count
from steadfit._model.radial import Radial
from tests.kernels import stationary
from tests.references import gram

KERNEL = stationary(3, Radial("gaussian"))


def test_triangle_multiplies_like_the_whole_matrix(rng):
    z, basis, vector = rng.normal(size=(1300, 3)), rng.normal(size=(1300, 2)), rng.normal(size=1300)
    with own_threads():
        product = Gram(KERNEL, z, basis) @ vector
    np.testing.assert_allclose(product, (gram("gaussian", z, z, 1) + basis @ basis.T) @ vector)


def test_pivoted_cholesky_stops_at_the_numerical_rank(rng):
    z = rng.uniform(size=(400, 2))
    pivots, factor, _ = pivoted_cholesky(KERNEL, z, 400, np.ones(400))
    assert len(pivots) < 120
    np.testing.assert_allclose(factor @ factor.T, gram("gaussian", z, z, 1), atol=1e-8)


@pytest.mark.parametrize(("size", "tolerance"), [(300, 1e-9), (100, 1e-3)])
def test_approximate_inverse_matches_the_inverse(rng, size, tolerance):
    z, basis = rng.uniform(0, 2, (300, 2)), rng.normal(size=(300, 2))
    noise, vector = rng.uniform(0.1, 1, 300), rng.normal(size=300)
    exact = np.linalg.inv(gram("gaussian", z, z, 1) + basis @ basis.T + np.diag(noise))
    inverse = ApproximateInverse(KERNEL, z, basis, noise, size)
    np.testing.assert_allclose(inverse @ vector, exact @ vector, atol=tolerance)
    np.testing.assert_allclose(inverse.diagonal(), np.diag(exact), atol=tolerance)


def test_thread_limits_are_respected_and_restored():
    before = threadpool_info()
    with threadpool_limits(1), own_threads():
        assert thread_count() == 1
    with own_threads():
        pass
    assert threadpool_info() == before


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("size", [0, 1, 70])
def test_factors_match_numpy(rng, size, order):
    half = rng.standard_normal((size, 2 * size))
    matrix = half @ half.T
    lower = np.tril(cholesky(matrix.copy(order)))
    np.testing.assert_allclose(lower, np.linalg.cholesky(matrix), atol=1e-10)
    root = inverse_root(matrix.copy(order))
    np.testing.assert_allclose(root.T @ root, np.linalg.inv(matrix), atol=1e-10)
