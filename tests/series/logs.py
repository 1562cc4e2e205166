"""Simulated logs."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

NOISE = 0.3


def clock(rows, step="h", start="2024-01-01", zone=None):
    return pd.DataFrame({"time": pd.date_range(start, periods=rows, freq=step, tz=zone)})


def season(steps, period=24):
    """Not a sinusoid. Its standard deviation is about 2.2."""
    angle = 2 * np.pi * np.asarray(steps) / period
    return 3 * np.sin(angle) + np.cos(2 * angle)


def noisy(rng, truth):
    return truth + NOISE * rng.standard_normal(len(truth))


def hourly(rng, rows=720):
    """Return times, the true curve and readings."""
    truth = 20 + season(np.arange(rows))
    return clock(rows), truth, noisy(rng, truth)


def memory(rng, rows, correlation):
    """AR(1) of variance 1."""
    shocks = rng.standard_normal(rows + 200)
    return lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], shocks)[200:]


def inside(band, values):
    return np.mean((band[:, 0] <= values) & (values <= band[:, 1]))


def width(band):
    return band[:, 1] - band[:, 0]
