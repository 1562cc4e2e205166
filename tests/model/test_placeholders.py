import numpy as np
import pytest

from steadfit._model.placeholders import placeholders

READINGS = np.linspace(20, 40, 200)


def beside_readings(value, repeats=5):
    return placeholders(np.r_[READINGS, [value] * repeats, np.nan]).tolist()


@pytest.mark.parametrize("code", [-9999, -1, 99, 99.9, 255, 65535, 1234.5, -3.4e38])
def test_a_customary_or_distant_value_is_one(code):
    assert beside_readings(code) == [code]


@pytest.mark.parametrize(
    ("value", "repeats"),
    [(-9999, 2), (98, 5), (-1.5, 5), (40, 80), (20, 80), (30, 80), (np.nan, 80)],
)
def test_a_rare_or_plausible_value_is_not(value, repeats):
    assert beside_readings(value, repeats) == []


def test_zero_is_never_one():
    assert beside_readings(0) == []
    assert placeholders(np.r_[1e6 + READINGS, np.zeros(50)]).size == 0


def test_several_may_outnumber_the_readings():
    values = np.r_[READINGS, [-9999] * 600, [999] * 3]
    assert placeholders(values).tolist() == [-9999, 999]


def test_a_lone_negative_whole_number_needs_only_a_gap():
    assert placeholders(np.r_[READINGS - 20, [-1] * 5]).tolist() == [-1]
    assert placeholders(np.repeat(np.arange(-1.0, 12), 5)).size == 0


def test_counts_and_long_tails_have_none(rng):
    for _ in range(20):
        assert placeholders(rng.poisson(3, 500) * 1.0).size == 0
        assert placeholders(rng.lognormal(2, 1.5, 500).round()).size == 0
