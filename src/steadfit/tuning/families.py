"""The kernels that the tuner can move through, and how each parameter moves them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadfit.features.layout import Layout, Role
from steadfit.features.mapping import FeatureMap
from steadfit.kernels import Kernel, Term
from steadfit.linalg.backend import Floats, Indices
from steadfit.tuning.ascent import Group, Values, alike, independent, optional
from steadfit.tuning.evidence import Evidence, Motions

_WARP_MODES = 80  # shared among the columns
_SHEARED_COLUMNS = 8
_WAVED_COLUMNS = 100  # in a wider table, a wave for each column costs more than it finds


@dataclass(frozen=True)
class Mechanisms:
    """The parts of the model. A named kernel has the bandwidths only."""

    shapes: tuple[str, ...] = ("gaussian", "matern32")
    bandwidths: bool = True
    additive: bool = True
    linear: bool = True
    warps: bool = True
    shear: bool = True
    bend: bool = True
    noise_waves: int = 8
    """How many waves, shared among the columns, the size of the noise may follow."""
    wrong_values: bool = True

    @classmethod
    def plain(cls, shape: str) -> "Mechanisms":
        return cls(
            (shape,),
            additive=False,
            linear=False,
            warps=False,
            shear=False,
            bend=False,
            noise_waves=0,
        )


class Member(NamedTuple):
    """One kernel of a family, with the projection before its shear, and the shear."""

    features: FeatureMap
    kernel: Kernel
    unsheared: Floats
    shear: Floats


def cosines(layout: Layout, budget: int, most: int) -> tuple[Floats, Indices, Floats]:
    """Return cosine waves along each column's segments, with their columns and frequencies.

    A wave has a value for each function of the expansion; a half-line takes its neighbour's.
    """
    owner, role = layout.expansion.column, layout.role
    columns = np.unique(owner[role == Role.SEGMENT])
    most *= len(columns) <= _WAVED_COLUMNS
    waves, labels = [], []
    for column in columns:
        segments = np.flatnonzero((owner == column) & (role == Role.SEGMENT))
        along = (np.arange(len(segments)) + 0.5) / len(segments)
        for frequency in range(1, min(max(budget // len(columns), 1), most, len(segments) - 1) + 1):
            wave = np.zeros(len(owner))
            wave[segments[0] - 1 : segments[-1] + 2] = np.pad(
                np.cos(np.pi * frequency * along), 1, "edge"
            )
            waves.append(wave)
            labels.append((column, frequency))
    owners, frequencies = np.reshape(labels, (-1, 2)).T
    return np.reshape(waves, (len(waves), len(owner))).T, owners.astype(np.intp), frequencies


def _membership(labels: Indices) -> Floats:
    """Return a 0/1 matrix with a column for each distinct label."""
    return (labels[:, None] == np.unique(labels)).astype(float)


class Family:
    """Σ amplitude · shape(distance) + one curve for each column + one line for each column.

    The distance stretches each column by its bandwidth and, along its length, by a warp. It then
    shears the most relevant columns into each other. All parameters are logarithms but the shear.
    """

    def __init__(self, layout: Layout, mean: Floats, mechanisms: Mechanisms) -> None:
        self.layout, self.mean, self.mechanisms = layout, mean, mechanisms
        owner, role = layout.expansion.column, layout.role
        self.by_bandwidth = _membership(layout.coordinate_column * mechanisms.bandwidths)
        self.numbers = np.intersect1d(layout.expansion.ramp_column, layout.coordinate_column)
        self.waves, self.warped, self.frequency = cosines(
            layout, _WARP_MODES, 32 * mechanisms.warps
        )
        self.curves = np.isin(role, [Role.SEGMENT, Role.INDICATOR]) & mechanisms.additive
        self.lines = (role == Role.LINE) & mechanisms.linear
        # A column's curve is a random walk along its segments, of the same variance however many.
        segments = np.bincount(owner, role == Role.SEGMENT)[owner]
        self.share = np.where(role == Role.SEGMENT, 2 / np.maximum(segments, 1), 1.0)
        # The minor columns share one amplitude for their lines and one for their levels.
        sharing = np.where(layout.minor, -1, owner)
        self.by_curve, self.by_line = (
            _membership(sharing[each]) for each in (self.curves, self.lines)
        )
        self.share[layout.minor] /= len(np.unique(owner[layout.minor]))
        sheared = min(len(self.numbers), _SHEARED_COLUMNS) * mechanisms.shear
        self.ranks = np.tril_indices(sheared, -1)
        self.pairs = self.ranks

    def groups(self, radius: float) -> dict[str, Group]:
        shapes = len(self.mechanisms.shapes)
        curves, lines = self.by_curve.shape[1], self.by_line.shape[1]
        columns = max(curves, lines, 1)
        return {
            "bandwidth": alike(np.full(self.by_bandwidth.shape[1], -np.log(2 * radius)), 1, 3),
            "warp": optional(0.7 / np.sqrt(self.frequency), self.warped.astype(float)),
            "shear": optional(np.full(len(self.ranks[0]), 0.3)),
            "amplitude": independent(np.log([0.5, 0.1][:shapes]), 5.0),
            "stretch": independent(np.full(shapes - 1, -0.5), 1.5),
            "curve": alike(np.full(curves, np.log(0.1 / columns)), 2, 5),
            "line": alike(np.full(lines, np.log(0.2 / columns)), 2, 5),
        }

    def choose_sheared(self, values: Values) -> None:
        """Point the shear, while it is still zero, at the numbers with the shortest bandwidths."""
        relevance = (self.by_bandwidth @ values["bandwidth"])[: len(self.numbers)]
        order = np.argsort(-relevance.round(6), kind="stable")
        self.pairs = order[self.ranks[0]], order[self.ranks[1]]

    def member(self, values: Values) -> Member:
        unsheared = self.layout.projection * np.exp(self.by_bandwidth @ values["bandwidth"])
        unsheared *= np.exp(self.waves @ values["warp"])[:, None]
        shear = np.eye(unsheared.shape[1])
        shear[self.pairs] = values["shear"]
        variance = np.zeros(len(self.mean))
        variance[self.curves] = np.exp(self.by_curve @ values["curve"])
        variance[self.lines] = np.exp(self.by_line @ values["line"])
        amplitude = np.sqrt(variance * self.share)
        projection, moved = unsheared.copy(), np.unique(self.pairs[1])
        projection[:, moved] = unsheared @ shear[:, moved]
        features = FeatureMap(self.layout.expansion, self.mean, projection, amplitude)
        sizes, stretches = np.exp(values["amplitude"]), np.exp([0, *values["stretch"]])
        terms = map(Term, self.mechanisms.shapes, sizes.tolist(), stretches.tolist())
        return Member(features, Kernel(tuple(terms)), unsheared, shear)

    def differentiate(
        self, member: Member, expanded: Floats, evidence: Evidence
    ) -> tuple[Values, Values]:
        """Return the evidence's slope in each group of parameters, and their effects on Kα."""
        straight, sheared = expanded @ member.unsheared, evidence.covariance.coordinates
        count, warped = straight.shape[1], np.searchsorted(self.numbers, self.warped)
        sources, targets = self.pairs
        heads, slot = np.unique(targets, return_inverse=True)
        warps = expanded @ (self.waves * member.unsheared[:, warped])
        motions = Motions(
            np.hstack([straight, warps, straight[:, sources]]),
            np.hstack([sheared @ member.shear.T, sheared[:, heads]]),
            np.concatenate([np.arange(count), warped, count + slot]),
        )
        in_basis = member.features.in_basis
        shapes = len(self.mechanisms.shapes)

        def named(by_motion: Floats, by_term: Floats, by_basis: Floats) -> Values:
            bandwidth, warp, shear = np.split(by_motion, [count, count + len(warped)], axis=-1)
            return {
                "bandwidth": bandwidth @ self.by_bandwidth,
                "warp": warp,
                "shear": shear,
                "amplitude": by_term[..., :shapes],
                "stretch": by_term[..., shapes + 1 :],
                "curve": by_basis[..., self.curves[in_basis]] @ self.by_curve,
                "line": by_basis[..., self.lines[in_basis]] @ self.by_line,
            }

        slopes, effects = zip(*evidence.by_kernel(motions), evidence.by_basis(), strict=True)
        return named(*slopes), named(*effects)
