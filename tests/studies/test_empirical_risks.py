import numpy as np
import pytest

from steadfit.datasets import make_problem
from studies.empirical_risks import population_cauchy_risk, running_risks
from studies.support.laws import CAUCHY, PARETO


@pytest.mark.parametrize("law", [CAUCHY, PARETO], ids=lambda law: law.name)
def test_only_the_cauchy_risk_settles(law):
    risks = running_risks(law, np.array([100, 50_000]), samples=15)
    assert risks.pop("Cauchy")[:, -1] == pytest.approx(population_cauchy_risk(law), rel=0.03)
    for diverging in risks.values():
        few, many = np.median(diverging, axis=0)
        assert many > 1.5 * few
        assert diverging[:, -1].max() > 1.5 * diverging[:, -1].min()


def test_the_limit_under_cauchy_noise_has_its_closed_form():
    truth = make_problem("holder", 20_000, random_state=0).truth
    assert population_cauchy_risk(CAUCHY) == pytest.approx(np.log(4 + truth**2).mean(), rel=1e-3)
