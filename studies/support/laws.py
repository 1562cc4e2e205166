"""The noises that the studies use, and expectations under them by quadrature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.integrate import quad_vec

from steadfit import datasets
from steadfit.losses import Loss


class Law(NamedTuple):
    name: str
    kind: str
    tail_index: float = 1.5

    def draw(self, size: int, seed: int) -> np.ndarray:
        return datasets.noise(self.kind, size, tail_index=self.tail_index, random_state=seed)

    def quantile(self, probability: float | np.ndarray) -> np.ndarray:
        return datasets.noise_quantile(self.kind, probability, tail_index=self.tail_index)

    def problem(self, function: str, rows: int, **settings: object) -> datasets.Problem:
        return datasets.make_problem(
            function, rows, noise=self.kind, tail_index=self.tail_index, **settings
        )

    def expectation(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return E function(ε), integrating over ranks so that the range is finite."""

        def both_signs(rank: float) -> np.ndarray:
            error = self.quantile(rank)
            return function(error) + function(-error)

        return quad_vec(both_signs, 0, 0.5, epsabs=1e-10, epsrel=1e-9, norm="max")[0]

    def excess_risk(self, loss: Loss, misses: np.ndarray, scale: float = 1.0) -> np.ndarray:
        """Return what each miss f(x) − f*(x) adds to the risk at x, under noise of this scale."""
        return self.expectation(lambda e: loss.value(scale * e, misses) - loss.value(scale * e, 0))


GAUSSIAN = Law("Gaussian", "gaussian")
LAPLACE = Law("Laplace", "laplace")
STUDENT = Law("Student-t 3", "student_t", 3.0)
CAUCHY = Law("Cauchy", "cauchy")
PARETO = Law("Pareto 0.5", "pareto", 0.5)
LOG_PARETO = Law("log-Pareto 1.5", "log_pareto", 1.5)
LAWS = (GAUSSIAN, LAPLACE, STUDENT, CAUCHY, PARETO, LOG_PARETO)
