import numpy as np

from steadfit._model.kernel import Kernel
from steadfit._model.terms.stationary import Stationary


def stationary(width, *radials):
    """The package's kernel over coordinates that are given as they are."""
    return Kernel(None, (Stationary(np.arange(width), np.eye(width), radials, np.ones(width)),))
