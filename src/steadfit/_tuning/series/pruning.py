"""Leaving out the harmonics of a season that would cost the filter more than they give.

A harmonic of variance a and frequency ω, seen in m rows before it drifts, lowers the squared error
by about a² / (a + 2 S(ω) / m), with S the spectrum of the noise and the autoregressions. That
counts in a gap of a quarter of its wave or more, where the error is at least their variogram.
"""

from dataclasses import replace

import numpy as np

from steadfit._linalg.backend import Floats
from steadfit._model.kernel import Kernel
from steadfit._model.terms.autoregressive import Autoregressive
from steadfit._model.terms.base import Term
from steadfit._model.terms.season import Season

_OMITTED = 0.02  # the share of the squared error that those left out may add
_STATES, _OPERATIONS = (120, 600), 1e10  # the most states: within these, √(operations / rows)


def pruned(kernel: Kernel, noise: float, rows: int, given: bool) -> Kernel:
    """`noise` is the variance of a held-out row. `given` seasons keep their first harmonic."""
    states = [term.states for term in kernel.terms if isinstance(term, Autoregressive)]
    weights, rates = map(np.concatenate, zip(*states, strict=True))

    timeline = kernel.temporal_terms[0].timeline
    rates = rates * timeline.step

    def gains(term: Season) -> Floats:
        frequency = 2 * np.pi * term.harmonics[:, None] * (timeline.step / term.cycle.length)
        spectrum = noise + 2 * rates / (rates**2 + frequency**2) @ weights
        variogram = noise - np.expm1(-rates * np.pi / (2 * frequency)) @ weights
        share = 1 if term.shared else min(2 * term.range / timeline.span, 1) / len(timeline.sensors)
        return term.spectrum**2 / (term.spectrum + 2 * spectrum / (share * rows)) / variogram

    found = [gains(term) if isinstance(term, Season) else np.zeros(0) for term in kernel.terms]
    ranked = np.sort(np.concatenate(found))
    most = np.clip((_OPERATIONS / rows) ** 0.5, *_STATES) // 2
    count = int(max(np.sum(np.cumsum(ranked) < _OMITTED), len(ranked) - most))
    terms: list[Term] = []
    for term, gain in zip(kernel.terms, found, strict=True):
        gain[:1] += np.inf if given else 0
        if not isinstance(term, Season):
            terms.append(term)
        elif (kept := gain > (ranked[count - 1] if count else -1)).any():
            terms.append(term.only(kept))
    return replace(kernel, terms=tuple(terms))
