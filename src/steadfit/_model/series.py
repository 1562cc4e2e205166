"""A function with temporal terms: a sum over all the rows, evaluated without visiting them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadfit._linalg.backend import Array, Floats, Indices, Mask, like, to_numpy
from steadfit._linalg.threads import parallel_map, slices
from steadfit._model.calendar import Cycle
from steadfit._model.solution import Function
from steadfit._model.terms.temporal import AMPLITUDE, TemporalTerm, decays
from steadfit._model.timeline import Places, Timeline, between

_RUN_ROWS, _STRETCH_RUNS, _QUERIES = 32, 256, 1024
_PHASES = 12  # over which a season is averaged out


@dataclass(frozen=True)
class SeriesFunction(Function):
    """Adds Σᵢ k(x, rowsᵢ) weightsᵢ over the temporal terms to a function of the static ones.

    The rows are in the timeline's order, and are cut into runs. All the rows before a run act on it
    through one sum for each state, and so do all those after it. Where a time or a sensor is not
    known, each term gives its mean over the rows instead, which is in `means`.
    """

    rows: Floats
    weights: Floats
    means: Floats
    seen: Mask
    """Which of the rows had a target; the others are probes."""
    delayed_dual: Floats
    delayed_coef: Floats
    delayed_intercept: float

    @property
    def timeline(self) -> Timeline:
        return self.kernel.temporal_terms[0].timeline

    @cached_property
    def static(self) -> Function:
        return Function(self.kernel.static, self.centres, self.dual, self.coef, self.intercept)

    def __call__(self, X: Array, precision: str = "float64") -> Array:
        cells = to_numpy(X).astype(float, copy=False)
        values = self.static(cells) + self.temporal(cells).sum(axis=1) + self.delayed(cells)
        return like(values, X, "float64")

    def delayed(self, X: Floats) -> Floats:
        """Return w · u(x), where u is the regression of the short memory on the other columns.

        A response that lags its cause, as heating lags the cold, hardly shows from one row to the
        next, so most of it goes to the short memory. That fades away from the rows: with ρ its
        correlation and d the time to the nearest row, w⁴ = ρ(step)² − ρ(d)².
        """
        terms = [term for term in self.kernel.temporal_terms if term.component == "short memory"]
        values, timeline = np.zeros(len(X)), self.timeline
        if not (terms and self.delayed_coef.any()):
            return values
        lags = np.append(self.distance(timeline.places(X)), timeline.step)[None]
        correlation = np.sum([term.stationary(lags, 0 * lags[:, -1:]) for term in terms], axis=0)
        correlation /= sum(term.size for term in terms)
        weight = np.maximum(correlation[-1] ** 2 - correlation[:-1] ** 2, 0) ** 0.25
        if (far := weight > 0).any():
            coefficients = self.delayed_dual, self.delayed_coef, self.delayed_intercept
            regression = Function(self.kernel.static, self.centres, *coefficients)
            values[far] = weight[far] * regression(X[far])
        return values

    def distance(self, places: Places) -> Floats:
        """Return the time to the nearest row of the same sensor that had a target."""
        beside = self._seen[np.array(between(self._seen, places)[:2])]
        return np.where(beside.real == places.real, np.abs((beside - places).imag), np.inf).min(0)

    @cached_property
    def _seen(self) -> Places:
        return self.timeline.places(self.rows[self.seen])

    def trend(self, X: Floats) -> Floats:
        """Return f without its seasons and its short memory."""
        lasting = [term.component == "trend" for term in self.kernel.temporal_terms]
        return self.without_season(self.static, X) + self.temporal(X) @ np.array(lasting)

    @property
    def modulated(self) -> Cycle | None:
        """The cycle whose shape the other columns may change."""
        return next(
            (c for c in self.kernel.static.cycles if c.column == self.timeline.column), None
        )

    def without_season(self, part: Callable[[Floats], Floats], X: Floats) -> Floats:
        """Return the mean of a static part over that cycle, around each row's time."""
        if (cycle := self.modulated) is None:
            return part(X)
        shifts = cycle.length * ((np.arange(_PHASES) + 0.5) / _PHASES - 0.5)
        along = np.arange(X.shape[1]) == cycle.column
        return np.mean([part(X + shift * along) for shift in shifts], axis=0)

    def temporal(self, X: Floats) -> Floats:
        """Return a column for each temporal term."""
        terms, places = self.kernel.temporal_terms, self.timeline.places(X)
        run = np.maximum(np.searchsorted(self._starts, places, "right") - 1, 0)
        values, order = np.empty((len(X), len(terms))), np.argsort(run, kind="stable")
        for some in (order[each] for each in slices(len(X), _QUERIES) if len(X)):
            touched, which = np.unique(run[some], return_inverse=True)
            rows, weights = self._runs(touched)
            for index, term in enumerate(terms):
                own, near = term.features(X[some]).T, _features(term, rows)
                inner = term.covariance(own[:, :, None], near[:, which, 1:-1])
                found = np.einsum("ij,ij->i", inner, weights[which])
                before, after = (sums[run[some]] for sums in self._sums[index])
                states = before * decays(term, own, near[:, which, 0])
                states += after * decays(term, own, near[:, which, -1])
                found += (states * term.loadings(own)).sum(axis=1)
                values[some, index] = np.where(own[AMPLITUDE] > 0, found, self.means[index])
        return values

    @cached_property
    def _starts(self) -> Places:
        return self.timeline.places(self.rows[::_RUN_ROWS])

    def _runs(self, runs: Indices) -> tuple[Floats, Floats]:
        """Return the rows of some runs with one more at each end, and the runs' own weights."""
        at = runs[:, None] * _RUN_ROWS + np.arange(-1, _RUN_ROWS + 1)
        inside = at.clip(0, len(self.rows) - 1)
        return self.rows[inside], (self.weights[inside] * (at == inside))[:, 1:-1]

    @cached_property
    def _sums(self) -> list[tuple[Floats, Floats]]:
        """For each term and run, a Σ h α exp(−c τ) over earlier rows, and over later ones.

        τ is the time to the row just before the run, or to that just after it.
        """
        runs = np.arange(len(self._starts))

        def of_term(term: TemporalTerm) -> tuple[Floats, Floats]:
            parts = [
                _run_sums(term, *self._runs(runs[at])) for at in slices(len(runs), _STRETCH_RUNS)
            ]
            forward, onward, backward, back = map(np.concatenate, zip(*parts, strict=True))
            return _carried(forward, onward), _carried(backward[::-1], back[::-1])[::-1]

        return parallel_map(of_term, self.kernel.temporal_terms)


def _features(term: TemporalTerm, rows: Floats) -> Floats:
    return term.features(rows.reshape(-1, rows.shape[-1])).T.reshape(-1, *rows.shape[:-1])


def _run_sums(term: TemporalTerm, rows: Floats, weights: Floats) -> Sequence[Floats]:
    """Return each run's sum at its last row with the decay over the run; then both backwards."""
    near = _features(term, rows)
    own, loaded = near[:, :, 1:-1], term.loadings(near[:, :, 1:-1]) * weights[..., None]
    found = []
    for end, beyond in ((-2, 0), (1, -1)):
        sums = np.einsum("ijk,ijk->ik", loaded, decays(term, own, near[:, :, end, None]))
        found += [sums * term.states[0], decays(term, near[:, :, end], near[:, :, beyond])]
    return found


def _carried(added: Floats, decay: Floats) -> Floats:
    """Return s with s₀ = 0 and sⱼ₊₁ = decayⱼ sⱼ + addedⱼ."""
    sums, decay, reach = np.pad(added[:-1], ((1, 0), (0, 0))), np.roll(decay, 1, axis=0), 1
    while reach < len(sums) and decay.any():  # a prefix scan, which doubles its reach
        sums[reach:] += decay[reach:] * sums[:-reach]
        decay[reach:] *= decay[:-reach]
        decay, reach = decay * (decay > 1e-30), 2 * reach
    return sums
