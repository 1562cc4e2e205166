"""The functions that some centres span, in coordinates that make the penalty a sum of squares."""

import numpy as np

from steadfit.curve import Curve
from steadfit.linalg.backend import Array, Floats, like, namespace, to_numpy
from steadfit.solvers.lbfgs import Evaluation
from steadfit.spec import Spec

_FEW_CENTRES = 500  # their Hessian is cheap in any precision
# The Hessian's condition is about k(x, x)/λ. Whitened columns fall in size, so single precision
# gives a good preconditioner to about a thousand times 1/ε.
_SINGLE_CONDITION = 1e10


class Span:
    """A point is (v, β, b), and its penalty λ(‖v‖² + ‖β‖²).

    `whitener` is the inverse of the Cholesky factor of the kernel among the centres, and `prior`
    the mean of k(x, x).
    """

    def __init__(self, spec: Spec, centres: Floats, whitener: Array, prior: float) -> None:
        self.spec, self.centres, self.whitener = spec, centres, whitener
        width = len(centres) + len(spec.features.in_basis)
        self.size = width + spec.fit_intercept
        self.penalised = np.arange(self.size) < width
        single = len(centres) > _FEW_CENTRES and prior < _SINGLE_CONDITION * spec.regularization
        self.hessian_precision = "float32" if single else "float64"

    def padded(self, basis: Array) -> Array:
        """Return the basis with a column of ones for the intercept, if there is one."""
        ones = like(np.ones((len(basis), int(self.spec.fit_intercept))), basis)
        return namespace(basis).concat([basis, ones], axis=1)

    def curve(self, point: Floats) -> Curve:
        spec, rank = self.spec, len(self.centres)
        intercept = float(point[-1]) if spec.fit_intercept else 0.0
        dual, coef = self.dual(point[:rank]), point[self.penalised][rank:]
        return Curve(spec.features, spec.kernel, self.centres, dual, coef, intercept)

    def dual(self, whitened: Floats) -> Floats:
        return to_numpy(self.whitener.T @ like(whitened, self.whitener))

    def gradient(self, by_centre: Floats, by_column: Floats) -> Floats:
        """Return the slope in a point, given those in the dual and in the padded basis."""
        whitened = to_numpy(self.whitener @ like(by_centre, self.whitener))
        return np.concatenate([whitened, by_column])[: self.size]

    def with_penalty(self, loss: Evaluation, point: Floats, regularization: float) -> Evaluation:
        pull = regularization * self.penalised * point
        penalty = float(pull @ point)
        return Evaluation(
            loss.value + penalty, loss.gradient + 2 * pull, loss.scatter + penalty, loss.fuzz
        )
