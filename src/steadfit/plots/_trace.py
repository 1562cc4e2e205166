"""The rows of a series, by sensor and in order of time, and which of them a picture needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from steadfit._data.columns import encode
from steadfit._model.timeline import sensor_keys
from steadfit.plots._axis import NumberAxis, axis_of
from steadfit.plots._canvas import Floats, Indices, Limits, bulk, literal, span
from steadfit.plots._data import Features, Target

_SAMPLE_ROWS = 30_000  # of one stretch, at which the model is evaluated
_SLICES = 2000  # of a stretch, each narrower than a pixel, that keep their extreme rows
_LEVELS = 500  # of the vertical scale, within one of which flagged rows hide each other
_GRID_PER_CYCLE, _LEAST_GRID = 24, 1000
_FULL = 0.9  # of the rows of the fullest stretch
_APART, _SENSOR_ROWS = 0.95, 8  # the share of rows that labels must part, and a sensor's mean rows
_GAP_STEPS = {True: 3.5, False: 10}  # for regular times, more than a weekend; and for scattered


class Readings(NamedTuple):
    """One target, row for row with X. Scores cost a prediction, so are asked for by position."""

    y: Floats
    flag: Any
    side: Floats
    signed_scores: Callable[[Indices], Floats]


@dataclass(frozen=True)
class Trace:
    """One sensor's `rows` of X, at rising `places` on the axis."""

    sensors: "Sensors"
    key: float
    rows: Indices
    readings: Readings | None

    @property
    def target(self) -> Target:
        return self.sensors.target

    @property
    def axis(self) -> NumberAxis:
        return self.sensors.axis

    @property
    def name(self) -> str:
        labels = (self.sensors.columns[at] for at in self.sensors.labels)
        return ", ".join(f"{literal(c.name, 20)} {_label(c[int(self.rows[0])])}" for c in labels)

    @property
    def regular(self) -> bool:
        return self.sensors.timeline.regular

    @property
    def step(self) -> float:
        return self.sensors.timeline.step / self.axis.unit

    @property
    def has_covariates(self) -> bool:
        return len(self.sensors.columns) > 1 + len(self.sensors.labels)

    @cached_property
    def places(self) -> Floats:
        return self.axis.places[self.rows]

    @cached_property
    def limits(self) -> Limits:
        return bulk(self.places)

    @property
    def periods(self) -> list[float]:
        return [period / self.axis.unit for period in self.target.periods]

    @property
    def least_gap(self) -> float:
        return _GAP_STEPS[self.regular] * self.step

    def table(self, at: Indices) -> Any:
        """Return these of the trace's rows as the kind of table that X is."""
        return self.sensors.features.join([each[self.rows[at]] for each in self.sensors.columns])

    def grid(self, limits: Limits) -> tuple[Floats, Any]:
        """Return new rows all along a stretch, with the other cells of the last row."""
        cycles = np.ptp(limits) / min(self.periods, default=np.inf)
        count = int(np.clip(_GRID_PER_CYCLE * cycles, _LEAST_GRID, _SAMPLE_ROWS))
        places = limits[0] + np.ptp(limits) * _stratified(count)
        last = self.rows[-1:].repeat(count)
        columns = [
            self.axis.cells_at(places) if column is self.axis.column else column[last]
            for column in self.sensors.columns
        ]
        return places, self.sensors.features.join(columns)

    def within(self, limits: Limits) -> Indices:
        return np.flatnonzero((limits[0] <= self.places) & (self.places <= limits[1]))

    def sample(self, limits: Limits) -> Indices:
        """Return rows spread over a stretch, and the least and greatest valid one of each slice."""
        at = self.within(limits)
        if len(at) <= _SAMPLE_ROWS:
            return at
        some = [at[(len(at) * _stratified(_SAMPLE_ROWS)).astype(np.intp)], at[[0, -1]]]
        if self.readings:
            rows = self.rows[at]
            at = at[~self.readings.flag[rows] & ~np.isnan(self.readings.y[rows])]
            slices = _cells(self.places[at], limits, _SLICES)
            order = np.lexsort((self.readings.y[self.rows[at]], slices))
            for side in (slice(None), slice(None, None, -1)):
                some.append(at[order[side][np.unique(slices[side], return_index=True)[1]]])
        return np.unique(np.concatenate(some))

    def latest(self, length: float) -> Limits:
        """Return the last stretch of this length that has about as many valid rows as any."""
        places = self.places[self.within(self.limits)]
        if self.readings:
            rows = self.rows[self.within(self.limits)]
            valid = ~self.readings.flag[rows] & ~np.isnan(self.readings.y[rows])
            places = places[valid | ~valid.any()]
        counts = np.arange(1, len(places) + 1) - np.searchsorted(places, places - length)
        end = places[counts >= _FULL * counts.max()][-1]
        return max(end - length, self.limits[0]), end


class Sensors:
    """X, split by the columns at `labels`. Rows without a time belong to no sensor."""

    def __init__(self, target: Target, features: Features, labels: list[int] | None = None) -> None:
        if not (timeline := target.timeline):
            raise ValueError(f"{target.name!r} was not fitted as a time series; use plots.fit.")
        self.target, self.features, self.timeline = target, features, timeline
        self.columns = features.take(np.arange(len(features)))
        self.axis = axis_of(self.columns[timeline.column], target.placeholders[timeline.column])
        self._timed = np.flatnonzero(~np.isnan(self.axis.places))
        self.labels = self._find_labels() if labels is None else labels
        self._keys = self._keys_of(self.labels)
        self.keys: list[float] = pl.Series(self._keys).unique(maintain_order=True).to_list()
        """In the order of their first rows."""

    def trace(self, key: float, readings: Readings | None = None) -> Trace:
        rows = self._timed[self._keys == key]
        return Trace(self, key, rows[np.argsort(self.axis.places[rows], kind="stable")], readings)

    def first(self, count: int, readings: Readings | None = None) -> list[Trace]:
        if not self.keys:
            raise ValueError("X has no row with a time to plot.")
        return [self.trace(key, readings) for key in self.keys[:count]]

    def _keys_of(self, labels: list[int]) -> Floats:
        if not labels:
            return np.zeros(len(self._timed))
        cells = nw.from_dict({str(at): self.columns[at] for at in labels}).to_native()
        kinds = tuple(self.target.model.columns_[at] for at in labels)
        return sensor_keys(encode(cells, kinds)[self._timed])

    def _find_labels(self) -> list[int]:
        """The model's, and any column that parts rows of one time.

        Sensors that differ only in level share the model's temporal terms, but not a panel.
        """
        own, times = self.timeline.sensor_columns.tolist(), self.axis.places[self._timed]

        def sensors(labels: list[int]) -> float:
            """Return their count, if they leave one row to a time."""
            rows = pl.DataFrame({"key": self._keys_of(labels), "time": times})
            return rows["key"].n_unique() if rows.n_unique() >= _APART * len(rows) else np.inf

        if sensors(own) < np.inf:
            return own
        counts = {at: sensors([*own, at]) for at in range(len(self.columns))}
        best = min(counts, key=counts.__getitem__)
        return [*own, best] if counts[best] * _SENSOR_ROWS <= len(times) else own


def distinct_marks(x: Floats, y: Floats, across: Limits, upright: Limits) -> Indices:
    """Return one of each set of points that fall on the same spot of a picture."""
    if len(x) <= _SAMPLE_ROWS // 10:
        return np.arange(len(x))
    spots = _cells(x, across, _SLICES) * (_LEVELS + 2) + _cells(y, upright, _LEVELS)
    return np.unique(spots, return_index=True)[1]


def _cells(values: Floats, limits: Limits, count: int) -> Indices:
    """Return which of so many equal cells each value is in. There is one more beyond each end."""
    return np.searchsorted(np.linspace(*span(limits), count + 1), values)


def _stratified(count: int) -> Floats:
    """Return a random point in each of so many parts of (0, 1), as even ones can hide a cycle."""
    return (np.arange(count) + np.random.default_rng(0).random(count)) / count


def _label(cell: Any) -> str:
    return (
        "(missing)"
        if cell is None
        else literal(f"{cell:.15g}" if isinstance(cell, float) else cell, 30)
    )
