from itertools import product

from studies.noises import agreement
from studies.support.laws import LAWS


def test_each_noise_agrees_with_its_own_law_and_no_other():
    for drawn, claimed in product(LAWS, LAWS):
        _, p_value = agreement(drawn.draw(10_000, 0), claimed)
        assert (p_value > 0.001) == (drawn == claimed)
