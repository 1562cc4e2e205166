from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from steadfit._tuning.clusters import clusters


def found_in(X, residual):
    """Look at a search that has left these residuals, under Student-t noise of scale 1."""
    ones = np.ones(len(X))
    rows = SimpleNamespace(misfit=residual, weight=5 / (4 + residual**2), count=ones)
    rows.variance, rows.fit_variance = lambda offsets: ones, 0 * ones
    layout = SimpleNamespace(expansion=SimpleNamespace(column=np.arange(X.shape[1])))
    data = SimpleNamespace(layout=layout, coordinates=X)
    return clusters(SimpleNamespace(X=X, rows=rows, data=data, noise_offsets=None))


@pytest.mark.parametrize("height", [-20, 20])
def test_a_run_is_abrupt_and_its_box_ends_halfway_to_the_next_rows(rng, height):
    X, residual = np.c_[rng.uniform(0, 300, 300), np.arange(300)], rng.uniform(-1, 1, 300)
    residual[120:135] += height
    residual[[10, 60, 200, 290]] += height
    (cluster,) = found_in(X, residual)
    assert sorted(cluster.rows) == list(range(120, 135))
    assert [*cluster.sides, *cluster.low, *cluster.high] == [1, 119.5, 134.5]
    assert cluster.abrupt


def test_a_run_at_the_edge_is_open_on_that_side(rng):
    X = np.arange(200.0)[:, None]
    (cluster,) = found_in(X, rng.normal(20 * (X[:, 0] >= 190)))
    assert [*cluster.low, *cluster.high] == [189.5, np.inf]


def test_a_peak_climbs(rng):
    X = np.arange(300.0)[:, None]
    (cluster,) = found_in(X, rng.normal(20 * np.exp(-(((X[:, 0] - 150) / 12) ** 2))))
    assert set(range(140, 161)) <= set(cluster.rows) <= set(range(130, 171))
    assert not cluster.abrupt


def test_a_patch_is_found_though_no_column_shows_a_run(rng):
    X = rng.uniform(size=(600, 2))
    patch = cdist(X, [[0.3, 0.6]])[:, 0] < 0.1
    found = found_in(X, rng.normal(20 * patch))
    rows = np.concatenate([cluster.rows for cluster in found])
    assert found[0].sides.tolist() == [0, 1]
    assert patch[rows].all()
    assert len(rows) > 2 / 3 * patch.sum()


@pytest.mark.parametrize("share", [0, 0.05, 0.3])
def test_scattered_wrong_values_seldom_form_one(rng, share):
    tables = [(rng.uniform(size=(300, 3)), rng.random(300) < share) for _ in range(30)]
    assert sum(bool(found_in(X, rng.normal(20 * wrong))) for X, wrong in tables) <= 2
