"""Calm and stormy stretches of a series, and quiet and noisy phases of its cycles.

The variance of a held-out row is multiplied by ρ = exp(2 (a(t) + Σ b(φ))). a is the running median,
and each b the median by phase, of log |standardised residual|; each is kept only as far as it
varies beyond chance. Away from the rows, a fades to zero.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Array, Floats
from steadfit._linalg.quantiles import group_medians
from steadfit._model.calendar import Cycle
from steadfit._model.kernel import Kernel
from steadfit._model.spec import ModelSpec
from steadfit._model.timeline import Places, between

_WINDOW, _KNOT_ROWS = 81, 20  # rows
_PHASES, _PHASE_ROWS, _SAMPLED_ROWS = 24, 15, 50_000  # the most bins, and the least rows in one
_CHANCE = 1.36  # n times the variance of the median of n values of log |z|, for Gaussian z
_EVIDENT = 2.5  # times that variance, from which a variation is taken as real
_FLOOR, _WIDEST = 0.05, np.log(30)  # of the median |z|, added to each; and the bound of log √ρ


@dataclass(frozen=True)
class Volatility:
    kernel: Kernel
    places: Places
    levels: Floats
    """a at those places."""
    profiles: Floats
    """For each of the timeline's cycles, b in even bins of phase."""

    @classmethod
    def of(cls, spec: ModelSpec, rows: Block, mean: Floats, variance: Floats) -> Self:
        """The rows are in the timeline's order, and each has the moments of its held-out fit."""
        kernel, exact = spec.kernel, spec.recording.sides(rows.y) == 0
        X, timeline = rows.x[exact], kernel.temporal_terms[0].timeline
        profiles = np.zeros((len(_cycles(kernel)), _PHASES))
        if len(spec.recording.ties) or len(X) < _WINDOW:  # a tie's residual shows no variance
            return cls(kernel, np.zeros(0, complex), np.zeros(0), profiles)
        sizes = (np.abs(spec.transform(rows.y) - mean).clip(0, 1e30) / np.sqrt(variance))[exact]
        logs = np.log(sizes + _FLOOR * np.median(sizes[:_SAMPLED_ROWS]) + 1e-300)
        logs -= np.median(logs)
        some = np.random.default_rng(0).permutation(len(X))[:_SAMPLED_ROWS]
        for cycle, profile in zip(_cycles(kernel), profiles, strict=True):
            bins = cycle.bins(X, _PHASES)
            filled, medians = group_medians(bins[some], logs[some])
            if len(some) >= _PHASE_ROWS * len(filled):
                profile[filled] = _shrunk(medians, np.bincount(bins[some])[filled])
                logs -= profile[bins]
        enough = len(X) >= 3 * _WINDOW
        knots = slice(_WINDOW // 2, enough * (len(X) - _WINDOW // 2), _KNOT_ROWS)
        levels = np.median(sliding_window_view(logs, _WINDOW)[: enough * len(X) : _KNOT_ROWS], 1)
        levels = _shrunk(levels, _WINDOW) if len(levels) else levels
        return cls(kernel, timeline.places(X[knots]), levels, profiles)

    def __call__(self, X: Floats) -> Floats:
        timeline, logs = self.kernel.temporal_terms[0].timeline, np.zeros(len(X))
        if self.levels.any():
            places = timeline.places(X)
            before, after, share = between(self.places, places)
            for at, weight in ((before, 1 - share), (after, share)):
                steps = np.abs((places - self.places[at]).imag) / timeline.step
                own = self.places[at].real == places.real
                logs += own * weight * self.levels[at] * np.exp(-np.maximum(steps / _WINDOW - 1, 0))
        for cycle, profile in zip(_cycles(self.kernel), self.profiles, strict=True):
            logs += profile[cycle.bins(X, _PHASES)] if profile.any() else 0
        return np.exp(2 * logs.clip(-_WIDEST, _WIDEST) * timeline.known(X))


def _cycles(kernel: Kernel) -> list[Cycle]:
    return [each for each in kernel.cycles if each.column == kernel.temporal_terms[0].columns[0]]


def _shrunk(medians: Floats, counts: Array) -> Floats:
    """Shrink as James and Stein do, and to zero unless the variation is evident."""
    chance, variance = _CHANCE / counts, float(np.mean(medians**2))
    signal = variance - float(np.mean(chance))
    return (
        medians * signal / (signal + chance)
        if variance > _EVIDENT * np.mean(chance)
        else 0 * medians
    )
