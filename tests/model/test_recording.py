import numpy as np
import pytest

from steadfit._data.rows.base import Block
from steadfit._data.training import Limits
from steadfit._model.recording import Recording


def read(y, x=None, cut=True, below=(), above=(), times=1):
    """Merge equal rows into weights, as a fit does. By default every x differs."""
    table = np.column_stack([np.arange(len(y)) if x is None else x, y]) + 0.0
    table, counts = np.unique(table, axis=0, return_counts=True)
    rows = Block(table[:, :1], table[:, 1], times * counts.astype(float))
    return Recording.of(rows, Limits(below, above), np.zeros(0), cut)


def test_continuous_values_are_exact(rng):
    y = rng.lognormal(size=300)
    found = read(y)
    assert (found.step, found.floor, found.ceiling, found.ties.size) == (0, -np.inf, np.inf, 0)
    assert found.inside(y).all()
    np.testing.assert_array_equal(found.rounded(y), y)


@pytest.mark.parametrize(("step", "origin"), [(1, 0), (0.1, 0), (5, 2.5), (0.25, -1000)])
def test_the_grid_of_ties_is_found_despite_values_off_it(rng, step, origin):
    y = origin + step * rng.normal(30, 1.5, 400).round()
    found = read(np.r_[y, rng.uniform(y.min(), y.max(), 20)])
    values, counts = np.unique(y, return_counts=True)
    assert found.step == pytest.approx(step)
    np.testing.assert_array_equal(found.ties, values[counts > 0.05 * 420])
    np.testing.assert_allclose(found.rounded(y + step * rng.uniform(-0.45, 0.45, 400)), y)


def test_a_fine_grid_has_no_ties(rng):
    found = read(rng.normal(50, 3, 600).round(1))
    assert found.step == pytest.approx(0.1)
    assert found.ties.size == 0


@pytest.mark.parametrize(("low", "high"), [(0, np.inf), (2.5, 7), (-np.inf, 7)])
def test_piles_at_the_ends_stand_for_half_lines(rng, low, high):
    true = rng.normal(3, 4, 300)
    y = true.clip(low, high)
    found = read(y)
    assert (found.floor, found.ceiling) == (low, high)
    np.testing.assert_array_equal(found.sides(y), np.sign(true - y))
    np.testing.assert_array_equal(found.inside(y), true == y)


def test_uncut_a_floor_is_a_tie(rng):
    found = read(rng.normal(0, 1, 300).clip(0), cut=False)
    assert (found.floor, found.ties.tolist(), found.censored) == (0, [0], False)


def test_the_zero_of_small_counts_is_one_more_value(rng):
    found = read(rng.poisson(1, 300))
    assert (found.floor, found.step, found.censored) == (0, 1, False)
    assert found.ties[:3].tolist() == [0, 1, 2]


@pytest.mark.parametrize(("negatives", "floor"), [(3, 0), (40, -np.inf)])
def test_only_many_negative_values_disprove_a_floor_at_zero(rng, negatives, floor):
    y = np.r_[np.zeros(150), rng.exponential(size=150), -rng.exponential(size=negatives)]
    assert read(y).floor == floor


def test_given_limits_hold_even_for_one_row(rng):
    found = read(np.r_[0.5, 9, rng.uniform(0, 10, 50)], below=(0.5,), above=(9,))
    assert found.sides(np.array([0.4, 0.5, 9, 9.1])).tolist() == [0, -1, 1, 0]


@pytest.mark.parametrize("times", [1, 3])
def test_rounded_readings_at_few_settings_are_replicates(rng, times):
    x = rng.integers(4, size=200)
    found = read(rng.normal(x, 1.5).round(), x, times=times)
    assert found.replicates(times * np.array([1.0, 7])).tolist() == [1, 7]


@pytest.mark.parametrize("shared", ["nothing", "settings", "values"])
def test_rows_that_chance_would_not_repeat_are_copies(rng, shared):
    x = rng.integers(4, size=60) if shared == "settings" else rng.uniform(0, 4, 60)
    y = rng.normal(x).round(0 if shared == "values" else 9)
    rows = np.repeat(np.arange(60), rng.integers(1, 4, 60))
    assert read(y[rows], x[rows]).replicates(np.array([1.0, 7])).tolist() == [1, 1]
