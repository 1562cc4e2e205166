"""The functions that some centres and the basis span, in orthonormal coordinates."""

import numpy as np

from steadfit._linalg.backend import Array, Floats, like, namespace, to_numpy
from steadfit._model.solution import Function
from steadfit._model.spec import ModelSpec
from steadfit._solvers.lbfgs import Evaluation

_FEW_CENTRES = 500  # their Hessian is cheap in any precision
# The Hessian's condition is about K(x, x)/λ. Whitened columns fall in size, so single precision
# gives a good preconditioner to about a thousand times 1/ε.
_SINGLE_CONDITION = 1e10


class Span:
    """A point is (v, β, b), with ‖f‖² = ‖v‖² + ‖β‖².

    `whitener` is the inverse of the Cholesky factor of the kernel among the centres.
    """

    def __init__(self, spec: ModelSpec, centres: Floats, whitener: Array, basis: Array) -> None:
        self.kernel, self.intercept = spec.kernel, spec.fit_intercept
        self.centres, self.whitener = centres, whitener
        width = len(centres) + basis.shape[1]
        self.size = width + self.intercept
        self.penalised = np.arange(self.size) < width
        most = _SINGLE_CONDITION * spec.objective.regularization
        single = len(centres) > _FEW_CENTRES and spec.kernel.mean_variance(basis) < most
        self.hessian_precision = "float32" if single else "float64"

    def padded(self, basis: Array) -> Array:
        """Return the basis with a column of ones for the intercept, if there is one."""
        ones = like(np.ones((len(basis), int(self.intercept))), basis)
        return namespace(basis).concat([basis, ones], axis=1)

    def function(self, point: Floats) -> Function:
        rank, intercept = len(self.centres), float(point[-1]) if self.intercept else 0.0
        dual, coef = self.dual(point[:rank]), point[self.penalised][rank:]
        return Function(self.kernel, self.centres, dual, coef, intercept)

    def dual(self, whitened: Floats) -> Floats:
        return to_numpy(self.whitener.T @ like(whitened, self.whitener))

    def gradient(self, by_centre: Floats, by_column: Floats) -> Floats:
        """Return the gradient in a point, given those in the dual and in the padded basis."""
        whitened = to_numpy(self.whitener @ like(by_centre, self.whitener))
        return np.concatenate([whitened, by_column])[: self.size]

    def with_penalty(self, loss: Evaluation, point: Floats, ridge: float) -> Evaluation:
        pull = ridge * self.penalised * point
        penalty = float(pull @ point)
        value, gradient = loss.value + penalty, loss.gradient + 2 * pull
        return Evaluation(value, gradient, loss.magnitude + penalty, loss.rounding)
