"""Radial kernels over one learned distance: k(x, x′) = Σₘ vₘ shapeₘ(stretchₘ ‖z − z′‖).

The coordinates are z = Φ(x) A S. A has a bandwidth for each column and, by weighting its ramps, a
monotone input warping (Snoek, Swersky, Zemel and Adams, 2014). S is unit triangular and mixes the
most relevant columns, so that the metric need not lie along the axes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block, add
from steadfit._linalg.backend import Array, Floats, Indices, like
from steadfit._linalg.distance import Distances
from steadfit._linalg.threads import parallel_map, triangle_shares
from steadfit._model import priors
from steadfit._model.expansion import Expansion
from steadfit._model.layout import Layout
from steadfit._model.priors import SIMPLE_ROUNDS, Offsets, Prior, membership
from steadfit._model.radial import Radial
from steadfit._model.summaries import TermSummary
from steadfit._model.terms.base import Derivatives, KernelTerm, Term

# A smooth kernel, and a weaker and wider one for rough detail. The target's variance is 1.
INITIAL_KERNELS = (Radial("gaussian", 0.5), Radial("matern32", 0.1, float(np.exp(-0.5))))
_WARPING_WAVES, _MOST_WAVES = 80, 32  # shared among the columns, and along any one
_MIXED_COLUMNS = 8  # their pairs grow as the square
# Prior deviations, all of logarithms but the last.
_BANDWIDTH_STD, _COMMON_BANDWIDTH_STD, _VARIANCE_STD, _STRETCH_STD = 1.0, 3.0, 5.0, 1.5
_WARPING_STD, _MIXING_STD = 0.7, 0.3
_KERNEL_KEYS = "shape", "variance", "stretch"  # in model files


class Metric(NamedTuple):
    """The parameterisation of A and S, which only tuning needs."""

    axes: Floats
    mixing: Floats
    coordinate_column: Indices
    waves: Floats
    """The change in the log of each ramp's weight, for each parameter of the warping."""
    warped: Indices
    """The coordinate of each wave."""
    frequency: Floats
    n_numbers: int
    """How many of the leading coordinates are of numbers."""
    pairs: tuple[Indices, Indices]
    """The free entries of S."""


@dataclass(frozen=True)
class Stationary(KernelTerm):
    """`projection` is AS. `bandwidth` is in each column's units, before warping and mixing."""

    kind = "stationary"
    projection: Floats
    kernels: tuple[Radial, ...]
    bandwidth: Floats
    metric: Metric | None = None

    @classmethod
    def fixed(cls, layout: Layout, kernels: tuple[Radial, ...], bandwidth: Floats) -> Self:
        """Return the term over a layout whose coordinates are already divided by `bandwidth`."""
        columns = np.unique(layout.expansion.column[layout.projection.any(axis=1)])
        return cls(columns, layout.projection, kernels, bandwidth)

    @classmethod
    def tunable(
        cls, layout: Layout, width: float, kernels: tuple[Radial, ...], flexible: bool
    ) -> Self:
        """Return a term with bandwidths of `width` spreads; warped and mixed if `flexible`."""
        layout = layout.in_units(np.full(len(layout.spread), width))
        owner = layout.coordinate_column
        bandwidth = np.where(np.isin(np.arange(len(layout.spread)), owner), layout.spread, np.inf)
        numbers = layout.numbers
        waves, warped, frequency = layout.cosines(_WARPING_WAVES, _MOST_WAVES * flexible)
        sources, targets = np.tril_indices(min(len(numbers), _MIXED_COLUMNS) * flexible, -1)
        warping = waves, np.searchsorted(numbers, warped), frequency
        metric = Metric(
            layout.projection, np.eye(len(owner)), owner, *warping, len(numbers), (sources, targets)
        )
        return replace(cls.fixed(layout, kernels, bandwidth), metric=metric)

    @classmethod
    def along(cls, layout: Layout, axes: Floats, kernel: Radial) -> Self:
        """Return a term over the coordinates Φ · axes, whose bandwidths are tuned as one."""
        owner, none = layout.expansion.column, np.zeros(0, np.intp)
        # A column's bandwidth is at its median slope, as in the layout's own coordinates.
        slopes = (
            np.linalg.norm(axes[: len(layout.expansion.width)], axis=1) / layout.expansion.width
        )
        bandwidth, columns = np.full(len(layout.spread), np.inf), np.unique(owner[axes.any(axis=1)])
        for column in columns:
            own = slopes[(layout.expansion.ramp_column == column) & (slopes > 0)]
            bandwidth[column] = 1 / np.median(own)
        count, waves = axes.shape[1], np.zeros((len(owner), 0))
        unwarped = waves, none, np.zeros(0), count, (none, none)
        metric = Metric(axes, np.eye(count), np.full(count, columns[0]), *unwarped)
        return cls(columns, axes, (kernel,), bandwidth, metric)

    @classmethod
    def propose(cls, layout: Layout, rows: Block, radius: float) -> list[Term]:
        return [cls.tunable(layout, 2 * radius, INITIAL_KERNELS, flexible=True)]

    @property
    def _metric(self) -> Metric:
        assert self.metric is not None, "only a term from `tunable` can be tuned"
        return self.metric

    @property
    def width(self) -> int:
        return self.projection.shape[1]

    @property
    def variance(self) -> float:
        return sum(kernel.variance for kernel in self.kernels)

    @property
    def column_bandwidth(self) -> Floats:
        return self.bandwidth

    def features(self, X: Array, expanded: Array) -> Array:
        return expanded @ like(self.projection, expanded)

    def against(self, points: Array) -> Callable[..., Array]:
        return partial(_covariance, self.kernels, Distances(points))

    def at(self, s: Array) -> Array:
        """Return the covariance at s = −r², which is overwritten."""
        return _summed(self.kernels, s)

    def priors(self) -> dict[str, Prior]:
        metric = self._metric
        count, n_pairs = len(np.unique(metric.coordinate_column)), len(metric.pairs[0])
        return {
            "bandwidth": priors.exchangeable(count, _BANDWIDTH_STD, _COMMON_BANDWIDTH_STD),
            "warping": priors.shrinking(_WARPING_STD / np.sqrt(metric.frequency), metric.warped),
            "mixing": priors.shrinking(np.full(n_pairs, _MIXING_STD), delay=SIMPLE_ROUNDS),
            "kernel variance": priors.independent(len(self.kernels), _VARIANCE_STD),
            "stretch": priors.independent(len(self.kernels) - 1, _STRETCH_STD),
        }

    def moved(self, offsets: Offsets) -> Self:
        metric = self._metric
        narrowing = np.exp(membership(metric.coordinate_column) @ offsets["bandwidth"])
        axes = metric.axes * narrowing * np.exp(metric.waves @ offsets["warping"])[:, None]
        mixing, mixed = metric.mixing.copy(), np.unique(metric.pairs[1])
        mixing[metric.pairs] += offsets["mixing"]
        projection, bandwidth = axes.copy(), self.bandwidth.copy()
        projection[:, mixed] = axes @ mixing[:, mixed]
        owners = np.unique(metric.coordinate_column)
        as_one = len(owners) == 1 and owners[0] in self.columns
        bandwidth[self.columns if as_one else owners] /= np.exp(offsets["bandwidth"])
        factors = np.exp([offsets["kernel variance"], np.append(0, offsets["stretch"])]).T.tolist()
        kernels = tuple(
            Radial(kernel.shape, kernel.variance * growth, kernel.stretch * stretch)
            for kernel, (growth, stretch) in zip(self.kernels, factors, strict=True)
        )
        metric = metric._replace(axes=axes, mixing=mixing)
        return replace(
            self, projection=projection, kernels=kernels, bandwidth=bandwidth, metric=metric
        )

    def straightened(self, share: float, expansion: Expansion) -> Self:
        kernels = (each._replace(variance=share * each.variance) for each in self.kernels)
        return replace(self, kernels=tuple(kernels))

    def refined(self, offsets: Offsets) -> Self:
        """Point the mixing, while it is still zero, at the numbers with the shortest bandwidths."""
        metric = self._metric
        relevance = membership(metric.coordinate_column) @ offsets["bandwidth"]
        order = np.argsort(-relevance[: metric.n_numbers].round(6), kind="stable")
        pairs = order[metric.pairs[0]], order[metric.pairs[1]]
        return replace(self, metric=metric._replace(pairs=pairs))

    def derivatives(
        self, X: Floats, expanded: Floats, dual: Floats, inverse: Floats
    ) -> Derivatives:
        return self._derivatives(expanded, dual, inverse)

    def _derivatives(self, expanded: Floats, dual: Floats, inverse: Floats) -> Derivatives:
        """Each parameter of the metric changes ‖zᵢ − zₖ‖² by 2 (uᵢ − uₖ)(vᵢ − vₖ).

        u and v are vectors over the rows. With G = ∂k/∂(−r²), the sums Σₖ Gᵢₖ (uᵢ − uₖ)(vᵢ − vₖ) αₖ
        are multiplied out, so that one product with G serves all the parameters.
        """
        metric = self._metric
        unmixed, z = expanded @ metric.axes, expanded @ self.projection
        sources, targets = metric.pairs
        heads, slot = np.unique(targets, return_inverse=True)
        warpings = expanded @ (metric.waves * metric.axes[:, metric.warped])
        u = np.hstack([unmixed, warpings, unmixed[:, sources]])
        # The distinct v, and a column of ones; `partner` picks each parameter's.
        ends = np.column_stack([z @ metric.mixing.T, z[:, heads], np.ones(len(z))])
        partner = np.concatenate([np.arange(self.width), metric.warped, self.width + slot])
        v = ends[:, partner]

        probes = np.hstack([u, u * v, ends]) * dual[:, None]
        sums = partial(self._strip_sums, Distances(z), dual, inverse, probes, ends)
        of_probes, of_ends, gradient, effect = add(parallel_map(sums, triangle_shares(z)))
        g_u, g_uv, g_ends = np.split(of_probes, [len(partner), 2 * len(partner)], axis=1)
        by_metric = -2 * (v * (u * g_ends[:, -1:] - g_u) - u * g_ends[:, partner] + g_uv)
        slopes = -2 * np.einsum("ij,ij->j", u, v * of_ends[:, -1:] - of_ends[:, partner])

        count, variances = len(self.kernels), np.array([each.variance for each in self.kernels])
        gradient[:count] += variances * (dual @ dual - np.trace(inverse)) / 2  # the diagonal
        effect[:, :count] += dual[:, None] * variances
        members = membership(metric.coordinate_column)

        def in_order(of_metric: Floats, of_kernels: Floats) -> Floats:
            of_axes, others = np.split(of_metric, [self.width], axis=-1)
            sizes, stretches = of_kernels[..., :count], 2 * of_kernels[..., count + 1 :]
            return np.concatenate([of_axes @ members, others, sizes, stretches], axis=-1)

        return in_order(slopes, gradient), in_order(by_metric, effect)

    def _strip_sums(
        self,
        distances: Distances,
        dual: Floats,
        inverse: Floats,
        probes: Floats,
        ends: Floats,
        strips: list[slice],
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Return G · probes and (W ∘ G) · ends, with W = ααᵀ − C⁻¹, off the diagonal.

        Then ½ tr(W D) and Dα, where D is each kernel and after those each kernel's −r² G.
        """
        count = len(self.kernels)
        of_probes, of_ends = np.zeros(probes.shape), np.zeros(ends.shape)
        gradient, effect = np.zeros(2 * count), np.zeros((len(dual), 2 * count))
        for rows in strips:
            s = distances(distances.points[rows], rows.stop)
            below = np.tri(rows.stop - rows.start, k=-1)
            W = dual[rows, None] * dual[: rows.stop] - inverse[rows, : rows.stop]
            G = np.zeros(s.shape)
            for index, kernel in enumerate(self.kernels):
                value = kernel(s)
                value[:, rows] *= below
                slope = kernel.slope(s, value)
                G += slope
                slope *= s
                for column, change in ((index, value), (count + index, slope)):
                    gradient[column] += np.vdot(W, change)
                    _add_symmetric_product(effect[:, column], rows, change, dual)
            _add_symmetric_product(of_probes, rows, G, probes)
            _add_symmetric_product(of_ends, rows, W * G, ends)
        return of_probes, of_ends, gradient, effect

    def describe(
        self, columns: tuple[Column, ...], expansion: Expansion, unit: float, coef: Floats
    ) -> list[TermSummary]:
        names = tuple(columns[index].name for index in self.columns)
        widths = np.broadcast_to(self.column_bandwidth, len(columns))[self.columns]
        found = []
        for shape, variance, stretch in self.kernels:
            bandwidth = dict(zip(names, (widths / stretch).tolist(), strict=True))
            # A named kernel has variance 1, and λ sets its size.
            std = unit * variance**0.5 if variance != 1 else None
            learned = {"std": std, "bandwidth": bandwidth}
            found.append(TermSummary(shape, names, learned))
        return found

    def to_record(self) -> dict[str, Any]:
        kernels = [dict(zip(_KERNEL_KEYS, kernel, strict=True)) for kernel in self.kernels]
        metric = {"projection": self.projection, "bandwidth": self.bandwidth}
        return {"columns": self.columns, "kernels": kernels, **metric}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        kernels = tuple(Radial(*(each[key] for key in _KERNEL_KEYS)) for each in record["kernels"])
        return cls(record["columns"], record["projection"], kernels, record["bandwidth"])


def _covariance(
    kernels: tuple[Radial, ...], distances: Distances, rows: Array, stop: int | None, out: Array
) -> Array:
    return _summed(kernels, distances(rows, stop, out))


def _summed(kernels: tuple[Radial, ...], s: Array) -> Array:
    others = [kernel(s) for kernel in kernels[1:]]
    total = kernels[0](s, overwrite=True)
    for other in others:
        total += other
    return total


def _add_symmetric_product(total: Floats, rows: slice, strip: Floats, matrix: Floats) -> None:
    """Add the product of a matrix with a strip below the diagonal, and with its mirror image."""
    total[rows] += strip @ matrix[: rows.stop]
    total[: rows.stop] += strip.T @ matrix[rows]
