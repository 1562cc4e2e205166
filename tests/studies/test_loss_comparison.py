import numpy as np
import pytest
from scipy import stats

from studies.loss_comparison import tuned_risk
from studies.support.laws import GAUSSIAN, PARETO
from studies.support.ratios import paired_ratios


def test_the_cauchy_loss_costs_little_under_gaussian_noise():
    assert tuned_risk("Cauchy", GAUSSIAN, 0) < 1.1 * tuned_risk("squared", GAUSSIAN, 0)


def test_the_cauchy_loss_wins_under_noise_without_a_mean():
    risk = {loss: tuned_risk(loss, PARETO, 0) for loss in ("Cauchy", "Huber", "squared")}
    assert risk["Huber"] > 1.2 * risk["Cauchy"]
    assert risk["squared"] > 10 * risk["Cauchy"]


def test_ratios_are_geometric_means_with_two_standard_errors(rng):
    first, second = risks = rng.lognormal(size=(2, 8))
    ratio, reach = stats.gmean(second / first), np.exp(2 * stats.sem(np.log(second / first)))
    assert paired_ratios(risks).ravel() == pytest.approx([ratio, ratio / reach, ratio * reach])
