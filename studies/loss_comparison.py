"""Five losses under six noises on Friedman 1, each loss with its own best scale, γ and λ."""

import numpy as np

from steadfit import RobustKernelRegressor
from steadfit.datasets import make_problem
from studies.support.fits import Range, l2_risk, tuned
from studies.support.laws import LAWS, Law
from studies.support.ratios import compare
from studies.support.report import Report, panels

ROWS = 250
SAMPLES = 8
BOUNDS = (0.0, 30.0)  # Friedman 1's range; unbounded, the squared loss's error can overflow
KERNEL_RANGES = {"bandwidth": Range(2.0, 1.5), "regularization": Range(3e-6, 8)}
LOSS_RANGES = {
    "Cauchy": {"loss_scale": Range(3.0, 2)},
    "Huber": {"loss_scale": Range(1.0, 2)},
    "absolute": {},
    "Welsch": {"loss_scale": Range(5.0, 2)},
    "squared": {},
}


def tuned_risk(loss: str, law: Law, seed: int) -> float:
    """Tune against true values, because any score of noisy targets would favour one loss."""
    training = law.problem("friedman1", ROWS, random_state=seed)
    validation, fresh = (make_problem("friedman1", n, random_state=n) for n in (1000, 5000))
    model = RobustKernelRegressor(loss.lower(), kernel="gaussian", clip=None)
    ranges = KERNEL_RANGES | LOSS_RANGES[loss]

    def error(fit: RobustKernelRegressor) -> float:
        return np.log(l2_risk(fit, validation, BOUNDS))

    return l2_risk(tuned(model, training, ranges, error, 20 * len(ranges)), fresh, BOUNDS)


def risks(law: Law) -> np.ndarray:
    return np.array([[tuned_risk(loss, law, s) for s in range(SAMPLES)] for loss in LOSS_RANGES])


def run() -> Report:
    figure, (axis,) = panels(1, 1)
    return Report([compare(axis, list(LOSS_RANGES), [risks(law) for law in LAWS])], figure)
