"""A quick slice of `benchmarks.crossed`, on small tables."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from benchmarks import crossed
from benchmarks.generator import KINDS, LEAST_ROWS, draw, kinds_of

MOST_ROWS, FITS, DRAWS = 100, 40, 100

# One process then shares the fits among the tests.
pytestmark = pytest.mark.xdist_group("generated")


@pytest.fixture(scope="module")
def problems():
    return [draw(seed, MOST_ROWS) for seed in range(DRAWS)]


@pytest.fixture(scope="module")
def results():
    return pd.DataFrame([crossed.measure(seed, MOST_ROWS) for seed in range(FITS)])


def test_a_seed_gives_one_problem(problems):
    for p in problems[:FITS]:
        for name, again in asdict(draw(p.seed, MOST_ROWS)).items():
            if isinstance(again, pd.DataFrame):
                pd.testing.assert_frame_equal(getattr(p, name), again, check_exact=True)
            else:
                np.testing.assert_equal(getattr(p, name), again)
        assert p.kinds == kinds_of(p.seed)


def test_every_kind_is_drawn(problems):
    for axis, kinds in KINDS.items():
        assert {p.kinds[axis] for p in problems} == set(kinds)


def test_tables_are_within_size_and_mostly_valid(problems):
    for p in problems:
        assert LEAST_ROWS <= len(p.X) == len(p.y) <= MOST_ROWS
        assert np.isfinite(np.r_[p.y, p.y_test, p.truth]).all()
        assert p.valid.mean() > 0.75


def test_the_truth_is_the_median_or_the_mean_of_new_values(problems):
    for p in problems:
        error = p.y_test - p.truth
        if p.kinds["noise"] in ("rounded", "ratings", "counts"):
            assert abs(error.mean()) < 4 * error.std() / np.sqrt(len(error))
        else:
            assert max(np.mean(error > 0), np.mean(error < 0)) < 0.57


def test_no_fit_fails_or_warns(results):
    assert not any(results.trouble), set(results.trouble)


def test_the_default_beats_the_best_plain_peer(results):
    figures = crossed.summary(results)
    assert figures["error"] < 1
    assert figures["interval"] < 1


def test_the_default_does_no_harm_without_faults(results):
    assert crossed.summary(results[results.fault == "no_fault"])["error"] < 1.1


def test_bands_hold_their_share(results):
    assert 0.85 < results.coverage.mean() < 0.96


def test_flags_fall_on_the_wrong_rows(results):
    assert results.flagged.mean() < 0.03
    assert results.found.mean() > 0.8
