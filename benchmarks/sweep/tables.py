"""The sweep's data, which no default was tuned on, in each container."""

import numpy as np

_PARTITION_CELLS = 2**22


def table(rows, features, seed=0):
    """Return X, a target with Student-t(2) noise and 5% of its values ten too high, and the truth.

    Neighbouring columns are correlated, and up to six of them matter.
    """
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, features))
    for block in np.array_split(X, 1 + X.size // _PARTITION_CELLS):
        block[:, 1:] = 0.9 * block[:, 1:] + 0.4 * block[:, :-1]
    a, b, c, d, e, f = (X[:, column % features] for column in (0, 1, 3, 4, 7, 9))
    truth = np.sin(2 * a + b) + np.tanh(c * d) + np.abs(e) + 2 * np.exp(-4 * f**2)
    wrong = rng.uniform(size=rows) < 0.05
    return X, truth + 0.2 * rng.standard_t(2, rows) + 10 * wrong, truth


def _names(X):
    return [f"x{column}" for column in range(X.shape[1])]


def _pandas(X, y):
    import pandas as pd

    return pd.DataFrame(X, columns=_names(X)), pd.Series(y, name="y")


def _polars(X, y):
    import polars as pl

    return pl.DataFrame(X, schema=_names(X), orient="row"), pl.Series("y", y)


def _dask(X, y):
    import dask.array as da

    step = min(_PARTITION_CELLS // X.shape[1], -(-len(X) // 4))
    return da.from_array(X, (step, -1), name=False), da.from_array(y, step, name=False)


def _tensors(X, y):
    import torch

    return torch.asarray(X), torch.asarray(y)


CONTAINERS = {
    "arrays": lambda X, y: (X, y),
    "pandas": _pandas,
    "polars": _polars,
    "dask": _dask,
    "tensors": _tensors,
}


def computed(result):
    return result.compute() if hasattr(result, "compute") else result


def risk(predict, features, container="arrays"):
    """Return the mean squared distance from the truth on new rows."""
    X, y, truth = table(5000, features, seed=2)
    prediction = computed(predict(CONTAINERS[container](X, y)[0]))
    return float(np.mean((np.asarray(prediction) - truth) ** 2))
