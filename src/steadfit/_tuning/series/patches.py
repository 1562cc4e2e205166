"""Which rows of a series the tuner looks at: blocks that hold pairs at every lag that matters.

A block is a number of runs of consecutive rows. Each run starts at a random lag from an earlier
one: a few whole periods, or anything from a run's length to the span, evenly in its logarithm. The
product of the blocks' likelihoods is a composite likelihood (Varin, Reid and Firth, 2011) that
weighs what fills a gap as much as what fills a hole.
"""

import numpy as np

from steadfit._linalg.backend import Indices
from steadfit._model.timeline import Places
from steadfit._tuning.series.detection import Series

_WHOLE_ROWS = 500  # up to which one block holds them all
_BLOCK_ROWS, _MOST_BLOCKS, _COVER = 192, 18, 1.5
_RUN_ROWS = 4, 8, 16, 6, 32, 12
_SEASONAL, _OTHER_SENSOR = 0.7, 0.1  # shares of the lags
_NEAREST_CYCLE = 0.5  # the share of the seasonal lags that are one period


def patches(series: Series, places: Places, seed: int) -> list[Indices]:
    """Return the positions of each block's rows among these ordered places."""
    count, timeline, rng = len(places), series.timeline, np.random.default_rng(seed)
    if count <= _WHOLE_ROWS:
        return [np.arange(count)]

    def lag(run: int) -> float:
        if series.cycles and rng.random() < _SEASONAL:
            length = series.cycles[rng.integers(len(series.cycles))].length
            far = rng.random() > _NEAREST_CYCLE
            return length * round(max(timeline.span / length, 1) ** (far * rng.random()))
        shortest = run * timeline.step
        return shortest * max(timeline.span / shortest, 1) ** rng.random()

    def patch(anchor: int, run: int) -> Indices:
        starts, rows = [anchor], set[int]()
        for _ in range(10 * _BLOCK_ROWS // run):
            rows.update(range(starts[-1], min(starts[-1] + run, count)))
            if len(rows) >= _BLOCK_ROWS:
                break
            place = places[starts[rng.integers(len(starts))]]
            if len(timeline.sensors) > 1 and rng.random() < _OTHER_SENSOR:
                place = places[rng.integers(count)].real + 1j * place.imag
            else:
                place += 1j * lag(run) * rng.choice([-1, 1])
            start = int(np.searchsorted(places, place - 0.5j * timeline.step))
            if start < count and (start > 0 or places[0].imag <= place.imag):
                starts.append(start)
        return np.array(sorted(rows))

    blocks = min(round(_COVER * count / _BLOCK_ROWS), _MOST_BLOCKS)
    anchors = ((np.arange(blocks) + 0.5) / blocks * count).astype(int).tolist()
    return [patch(anchor, _RUN_ROWS[at % len(_RUN_ROWS)]) for at, anchor in enumerate(anchors)]
