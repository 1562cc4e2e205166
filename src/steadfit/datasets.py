"""Regression problems whose true function is known, under noise from mild to extreme.

Every noise is symmetric about zero and its density falls away from zero. With a = `tail_index`:

    "gaussian"    standard normal
    "laplace"     P(|ε| > t) = exp(−t)
    "student_t"   a degrees of freedom            moments below a are finite
    "cauchy"      standard Cauchy                 no mean
    "pareto"      P(|ε| > t) = (1 + t)^−a         moments below a are finite
    "log_pareto"  P(|ε| > t) = (1 + log(1 + t))^−a    E log(1 + ε²) is finite, and no power is
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from steadfit._linalg.backend import Floats

__all__ = ["NOISES", "Problem", "friedman1", "holder", "make_problem", "noise", "noise_quantile"]

Seed = int | np.random.Generator | np.random.RandomState | None

# For each noise, the size that |ε| exceeds with probability p.
_SIZES: dict[str, Callable[[Floats, float], Floats]] = {
    "gaussian": lambda p, _: -special.ndtri(p / 2),
    "laplace": lambda p, _: -np.log(p),
    "student_t": lambda p, index: np.abs(special.stdtrit(index, p / 2)),
    "cauchy": lambda p, _: 1 / np.tan(np.pi / 2 * p),
    "pareto": lambda p, index: np.expm1(-np.log(p) / index),
    "log_pareto": lambda p, index: np.expm1(np.expm1(-np.log(p) / index)),
}
NOISES = tuple(_SIZES)

# The heaviest tails reach beyond the largest float, and an infinite target cannot be fitted.
_LARGEST = 1e300


class Problem(NamedTuple):
    """A simulated regression problem.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        The features.
    y : ndarray of shape (n_samples,)
        The noisy targets.
    truth : ndarray of shape (n_samples,)
        The true function's values at the same rows.
    """

    X: Floats
    y: Floats
    truth: Floats


def noise_quantile(kind: str, probability: ArrayLike, *, tail_index: float = 1.5) -> Floats:
    """Return the values that the noise stays below with these probabilities.

    Parameters
    ----------
    kind : str
        One of `NOISES`.
    probability : array-like
        From 0 to 1.
    tail_index : float, default=1.5
        Shapes "student_t", "pareto" and "log_pareto"; the smaller, the heavier the tails. It
        must be positive, and above 1 for "log_pareto".

    Returns
    -------
    ndarray, shaped like probability
        The quantiles, clipped to ±1e300.
    """
    if kind not in _SIZES:
        raise ValueError(f"The noise must be one of {', '.join(NOISES)}, not {kind!r}.")
    least = 1 if kind == "log_pareto" else 0
    if not least < tail_index < math.inf:
        raise ValueError(f"tail_index must be above {least} for {kind} noise, not {tail_index!r}.")
    below = np.asarray(probability, dtype=float)
    if not np.all((below >= 0) & (below <= 1)):
        raise ValueError("Probabilities must lie between 0 and 1.")
    with np.errstate(over="ignore", divide="ignore"):
        size = _SIZES[kind](2 * np.minimum(below, 1 - below), tail_index)
    return np.sign(below - 0.5) * np.fmin(size, _LARGEST)


def noise(
    kind: str, size: int | tuple[int, ...], *, tail_index: float = 1.5, random_state: Seed = None
) -> Floats:
    """Draw noise.

    Parameters
    ----------
    kind : str
        One of `NOISES`.
    size : int or tuple of int
        The shape of the result.
    tail_index : float, default=1.5
        Shapes "student_t", "pareto" and "log_pareto"; the smaller, the heavier the tails. It
        must be positive, and above 1 for "log_pareto".
    random_state : int, Generator, RandomState or None, default=None
        One seed gives every kind the same ranks, so that kinds can be compared draw by draw.

    Returns
    -------
    ndarray
        Independent draws, clipped to ±1e300.
    """
    ranks = np.random.default_rng(random_state).random(size)
    return noise_quantile(kind, ranks, tail_index=tail_index)


def friedman1(X: ArrayLike) -> Floats:
    """Return 10 sin(π x₁x₂) + 20 (x₃ − ½)² + 10 x₄ + 5 x₅.

    Parameters
    ----------
    X : array-like of shape (n, n_features)
        Further features have no effect, and features that X lacks are held at ½.

    Returns
    -------
    ndarray of shape (n,)
        The function's values.
    """
    given = np.asarray(X, dtype=float).T
    x1, x2, x3, x4, x5 = (given[i] if i < len(given) else 0.5 for i in range(5))
    return 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5


def holder(X: ArrayLike, smoothness: float = 1.5) -> Floats:
    """Return a function of one or two features that is α-Hölder and nowhere smoother.

    It is the Weierstrass series Σ b^(−kα) cos(2π bᵏ uₖ·(x − ⅓)), with α = `smoothness` and
    b = √2, scaled so that max|f| = f(⅓) = 1. In the plane the direction uₖ turns by the golden
    angle each term, so that no direction is smoother than another. The series ends at a wavelength
    of 2⁻²⁰. For a whole α it is Hölder of every order below α, but not of α itself.

    Parameters
    ----------
    X : array-like of shape (n, 1) or (n, 2)
        Where to evaluate it.
    smoothness : float, default=1.5
        The Hölder exponent α > 0.

    Returns
    -------
    ndarray of shape (n,)
        The function's values.
    """
    centred = np.asarray(X, dtype=float) - 1 / 3
    if centred.ndim != 2 or centred.shape[1] not in (1, 2):
        raise ValueError(f"X must have one or two columns, but its shape is {centred.shape}.")
    if not 0 < smoothness < math.inf:
        raise ValueError(f"smoothness must be a positive number, not {smoothness!r}.")
    terms = np.arange(41)
    frequencies = math.sqrt(2) ** terms
    amplitudes = frequencies**-smoothness
    angles = (terms + 1) * np.pi * (3 - math.sqrt(5))
    in_plane = np.column_stack([np.cos(angles), np.sin(angles)])
    directions = in_plane if centred.shape[1] == 2 else np.ones((len(terms), 1))
    values = np.zeros(len(centred))
    for amplitude, wave in zip(amplitudes, directions * frequencies[:, None], strict=True):
        values += amplitude * np.cos(2 * np.pi * (centred @ wave))
    return values / amplitudes.sum()


_draw_noise = noise  # make_problem's argument of that name hides the function


def make_problem(
    function: str = "friedman1",
    n_samples: int = 500,
    n_features: int | None = None,
    *,
    smoothness: float = 1.5,
    noise: str = "cauchy",
    noise_scale: float = 1.0,
    tail_index: float = 1.5,
    random_state: Seed = None,
) -> Problem:
    """Simulate X uniform on the unit cube, and y = truth + noise_scale · ε.

    Parameters
    ----------
    function : {"friedman1", "holder"}, default="friedman1"
        The true function.
    n_samples : int, default=500
        The number of rows.
    n_features : int, optional
        Any number for "friedman1" (5 by default); 1 (the default) or 2 for "holder".
    smoothness : float, default=1.5
        The Hölder exponent α of "holder".
    noise : str, default="cauchy"
        The kind of ε, one of `NOISES`.
    noise_scale : float, default=1.0
        Zero gives targets without noise.
    tail_index : float, default=1.5
        How heavy the tails of ε are, as for the function `noise`.
    random_state : int, Generator, RandomState or None, default=None
        For both X and ε.

    Returns
    -------
    Problem
        The named tuple (X, y, truth).

    Examples
    --------
    >>> from steadfit.datasets import friedman1, make_problem
    >>> X, y, truth = make_problem(n_samples=100, noise="pareto", random_state=0)
    >>> X.shape, y.shape
    ((100, 5), (100,))
    >>> bool((truth == friedman1(X)).all())
    True
    """
    if function not in ("friedman1", "holder"):
        raise ValueError(f"function must be 'friedman1' or 'holder', not {function!r}.")
    if n_features is None:
        n_features = 5 if function == "friedman1" else 1
    if min(n_samples, n_features) < 1:
        raise ValueError("n_samples and n_features must be at least 1.")
    if not 0 <= noise_scale < math.inf:
        raise ValueError(f"noise_scale must be zero or a positive number, not {noise_scale!r}.")
    random = np.random.default_rng(random_state)
    X = random.random((n_samples, n_features))
    truth = friedman1(X) if function == "friedman1" else holder(X, smoothness)
    errors = _draw_noise(noise, n_samples, tail_index=tail_index, random_state=random)
    with np.errstate(over="ignore"):
        return Problem(X, truth + np.clip(noise_scale * errors, -_LARGEST, _LARGEST), truth)
