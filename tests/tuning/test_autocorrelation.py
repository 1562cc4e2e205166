import numpy as np
import pytest

from steadfit._tuning.autocorrelation import strongest_correlation


def test_a_ripple_is_found_in_its_coordinate_with_its_size(rng):
    X = rng.uniform(0, 50, (500, 4))
    found = strongest_correlation(X, 4, 2**0.5 * np.sin(2 * X[:, 2]) + rng.standard_normal(500))
    assert found.coordinates == [2]
    assert 0.1 < found.reach < np.pi  # more than a row, and less than a cycle
    assert found.size == pytest.approx(0.4, abs=0.15)


def test_a_chequerboard_is_found_only_among_the_paired_coordinates(rng):
    X = rng.uniform(0, 4 * np.pi, (500, 4))
    residual = np.sin(X[:, 1]) * np.sin(X[:, 3]) + 0.3 * rng.standard_normal(500)
    assert strongest_correlation(X, 4, residual).coordinates == [1, 3]
    assert strongest_correlation(X, 3, residual) is None


@pytest.mark.parametrize("rows", [20, 100, 600])
def test_heavy_tailed_noise_of_varying_size_shows_none(rng, rows):
    for _ in range(10):
        X = rng.uniform(size=(rows, 5))
        assert strongest_correlation(X, 5, (0.5 + X[:, 0]) * rng.standard_cauchy(rows)) is None


def test_a_column_of_few_values_is_left_to_the_additive_term(rng):
    X = rng.integers(5, size=(300, 1)).astype(float)
    assert strongest_correlation(X, 1, rng.normal(X[:, 0] % 2, 0.3)) is None
