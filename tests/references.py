"""The mathematics written out plainly, sharing no code with the package."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern

VALUES = {
    "cauchy": lambda r, s: s**2 * np.log1p((r / s) ** 2),
    "huber": lambda r, s: np.where(abs(r) <= s, r**2 / 2, s * abs(r) - s**2 / 2),
    "squared": lambda r, s: r**2,
    "absolute": lambda r, s: abs(r),
    "welsch": lambda r, s: s**2 * (1 - np.exp(-((r / s) ** 2))),
    "tukey": lambda r, s: s**2 / 3 * (1 - np.maximum(1 - (r / s) ** 2, 0) ** 3),
}
KERNELS = ["gaussian", "laplace", "matern32", "matern52", "linear"]


def gram(kernel, a, b, bandwidth):
    if kernel == "linear":
        return a @ b.T
    if kernel == "gaussian":
        return np.exp(-cdist(a / bandwidth, b / bandwidth, "sqeuclidean"))
    return Matern(bandwidth, nu={"laplace": 0.5, "matern32": 1.5, "matern52": 2.5}[kernel])(a, b)


def wave(X):
    return np.cos(5 * X[:, 0]) + X[:, -1]


def noisy_wave(rng, rows, columns=2, noise=0.1):
    X = rng.uniform(size=(rows, columns))
    return X, wave(X) + noise * rng.standard_cauchy(rows)


def rmse(a, b):
    return float(np.sqrt(np.mean((np.asarray(a) - b) ** 2)))
