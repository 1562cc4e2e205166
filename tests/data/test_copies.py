import numpy as np
import pytest

from steadfit._data.rows.base import Block
from steadfit._data.rows.copies import copies


def marked(X, y):
    return copies(Block(X, y, np.ones(len(y))))


@pytest.mark.parametrize(("again", "expected"), [(100, 100), (30, 30), (3, 0)])
def test_records_repeated_under_a_new_number_are_marked_unless_few(rng, again, expected):
    X, y, rows = rng.normal(size=(100, 3)), rng.normal(size=100), np.r_[:100, :again]
    X[::5, 1] = np.nan
    found = marked(np.column_stack([X[rows], np.arange(len(rows))]), y[rows])
    assert np.flatnonzero(found).tolist() == list(range(100, 100 + expected))


def test_answers_that_agree_by_chance_are_not(rng):
    X = rng.integers(3, size=(400, 4)).astype(float)
    assert not marked(X, rng.normal(X[:, 0]).round()).any()
