import numpy as np
import pytest
from scipy.spatial.distance import cdist

from steadfit._linalg.neighbours import NeighbourSearch, krige


@pytest.mark.parametrize("width", [1, 2, 3])
def test_few_coordinates_are_searched_exactly(rng, width):
    points, queries = rng.normal(size=(500, width)), rng.normal(size=(50, width))
    search = NeighbourSearch(points.copy())
    assert (search.nearest(queries, 7) == cdist(queries, points).argsort()[:, :7]).all()
    others = cdist(points[:50], points).argsort()[:, 1:8]
    assert (search.nearest_others(np.arange(50), 7) == others).all()


def test_many_coordinates_give_rows_nearly_as_near(rng):
    points = rng.normal(size=(3000, 6)) @ rng.normal(size=(6, 40))
    distances = cdist(points[:100], points[100:])
    near = NeighbourSearch(points[100:].copy()).nearest(points[:100], 8)
    ratios = np.take_along_axis(distances, near, 1) / np.sort(distances)[:, :8]
    assert ratios.max() <= 1.5
    assert ratios.mean() < 1.01


def test_kriging_is_the_gaussian_conditional(rng):
    points, queries = rng.normal(size=(40, 3)), rng.normal(size=(5, 3))
    y, noise = rng.normal(size=40), rng.uniform(0.1, 1, 40)
    near = np.array([rng.choice(40, 12, replace=False) for _ in queries])
    found = krige(lambda s: 2 * np.exp(s), points, y, noise, queries, near)
    for query, at, mean, variance in zip(queries, near, *found, strict=True):
        every = np.vstack([query, points[at]])
        joint = 2 * np.exp(-cdist(every, every, "sqeuclidean")) + np.diag(np.r_[0, noise[at]])
        precision = np.linalg.inv(joint)[0]
        assert variance == pytest.approx(1 / precision[0])
        assert mean == pytest.approx(-precision[1:] @ y[at] / precision[0])
