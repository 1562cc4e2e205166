"""Huber's δ by the three percentile rules, against a cross-validated δ."""

import numpy as np
from scipy.stats import median_abs_deviation
from sklearn.model_selection import GridSearchCV

from steadfit import RobustKernelRegressor
from steadfit.datasets import Problem, make_problem
from steadfit.metrics import cauchy_scorer
from studies.support.fits import l2_risk
from studies.support.laws import LAWS, Law
from studies.support.ratios import compare
from studies.support.report import Report, panels, table

RULES = ("cross-validation", "p75", "p90", "p99")
ROWS = 300
SAMPLES = 8
NOISE_SCALE = 0.2


def fitted(rule: str, problem: Problem) -> RobustKernelRegressor:
    """Return the Huber fit whose δ follows the rule; the estimator learns γ and λ."""
    model = RobustKernelRegressor("huber", kernel="gaussian")
    if rule != "cross-validation":
        return model.set_params(loss_scale=rule).fit(problem.X, problem.y)
    deltas = median_abs_deviation(problem.y) * 3.0 ** np.arange(-2, 3)
    search = GridSearchCV(
        model, {"loss_scale": deltas}, scoring=cauchy_scorer, cv=3, error_score="raise"
    )
    return search.fit(problem.X, problem.y).best_estimator_


def deltas_and_risks(law: Law, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Return δ in noise scales and the L2 risk, with a row a rule and a column a sample."""
    fresh = make_problem("holder", 2000, random_state=samples)
    deltas, risks = np.empty((2, len(RULES), samples))
    for seed in range(samples):
        problem = law.problem("holder", ROWS, noise_scale=NOISE_SCALE, random_state=seed)
        fits = [fitted(rule, problem) for rule in RULES]
        deltas[:, seed] = [fit.loss_scale_ / NOISE_SCALE for fit in fits]
        risks[:, seed] = [l2_risk(fit, fresh) for fit in fits]
    return deltas, risks


def run() -> Report:
    figure, (axis,) = panels(1, 1)
    deltas, risks = zip(*(deltas_and_risks(law, SAMPLES) for law in LAWS), strict=True)
    rows = [[law.name, *np.median(d, axis=1)] for law, d in zip(LAWS, deltas, strict=True)]
    return Report([compare(axis, RULES, risks), table(["median δ / scale", *RULES], rows)], figure)
