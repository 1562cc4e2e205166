"""Learning the kernel and the noise together.

Each round judges every row by the fit that the others give it, which sets the row's precision,
and then takes a Newton step on the evidence of those weighted rows. The curvature is the average
information of Gilmour, Thompson and Cullis, which costs little more than the gradient.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadfit.curve import Curve
from steadfit.features.layout import Layout
from steadfit.linalg.backend import Floats, Indices
from steadfit.linalg.inverse import neighbourhoods
from steadfit.linalg.threads import blocks, parallel_map
from steadfit.rows.base import Block, add
from steadfit.spec import Weighting
from steadfit.linalg.quantiles import quantile
from steadfit.tuning.matching import Residuals
from steadfit.target import TargetMap
from steadfit.tuning.ascent import Ascent, Values
from steadfit.tuning.evidence import Covariance, Evidence
from steadfit.tuning.families import Family, Mechanisms, Member
from steadfit.tuning.observations import Observations
from steadfit.tuning.start import first_guess
from steadfit.knobs import K

BLOCK_ROWS = 2000
_SMALL_BLOCK_ROWS = 500


def _tuning_rows(sample: Block, layout: Layout) -> tuple[Block, list[Indices]]:
    """Return rows and their blocks: one of random rows, then whole neighbourhoods of the others.

    The first shows the broad shape. The others show the detail that only all the rows resolve.
    """
    chosen, rest = [np.arange(min(len(sample.y), BLOCK_ROWS))], sample.x[BLOCK_ROWS:]
    if len(rest) >= _SMALL_BLOCK_ROWS:
        runs = blocks(rest, len(layout.role))
        coordinates = np.concatenate([layout.expansion(rest[run]) @ layout.projection for run in runs])
        groups = sorted(map(np.sort, neighbourhoods(coordinates, 2 * _SMALL_BLOCK_ROWS)), key=min)
        chosen += [BLOCK_ROWS + group for group in groups[: min(2 + len(groups) // 4, K.nb)]]
    ends = np.cumsum([len(block) for block in chosen])
    return sample.take(np.concatenate(chosen)), np.split(np.arange(ends[-1]), ends[:-1])


class Position(NamedTuple):
    """A kernel, and its covariance within each block of rows."""

    values: Values
    member: Member
    covariances: list[Covariance]


class Search:
    """The state of the search. Blocks of rows are treated as independent of each other."""

    def __init__(
        self,
        sample: Block,
        layout: Layout,
        mechanisms: Mechanisms,
        intercept: bool,
        fixed: Sequence[str] = (),
        amplitude: Callable[["Search"], float] | None = None,
    ) -> None:
        """`fixed` names groups of parameters that stay put; `amplitude` sets that of the kernel."""
        self.intercept, self.amplitude = intercept, amplitude
        self.fixed = [*fixed, *["amplitude"] * (amplitude is not None)]
        rows, self.large = _tuning_rows(sample, layout)
        self.expanded = layout.expansion(rows.x)
        mean = np.mean(self.expanded, axis=0) if mechanisms.additive or mechanisms.linear else np.zeros(self.expanded.shape[1])
        self.expanded -= mean
        start = first_guess(self.expanded @ layout.projection, rows.y, self.large)
        trusted = rows.y[start.trusted]
        centre = float(np.median(trusted)) if intercept else 0.0
        reach = float(np.abs(trusted - centre).max()) or start.noise or 1.0
        unit = max(reach * float(np.sqrt(np.mean(((trusted - centre) / reach) ** 2))), start.noise) or reach
        low, high = (trusted.min() - centre) / unit, (trusted.max() - centre) / unit
        straight = TargetMap(centre, unit, 0.0, min(float(low), -0.01), max(float(high), 0.01))
        self.family = Family(layout, mean, mechanisms)
        self.rows = Observations(rows.y, rows.weight, self.expanded, layout, start, straight, mechanisms)
        groups = self.family.groups(0.5 if "bandwidth" in fixed else start.radius)
        self.ascent = Ascent(groups | self.rows.groups())
        self.round = 0
        self.dense = np.concatenate(self.large[1:] or self.large)

    def run(self, on_round: Callable[[], bool]) -> None:
        """Converge on small blocks, which is cheap, and then polish on large ones."""
        large = self.large
        pieces = [max(round(len(block) / _SMALL_BLOCK_ROWS), 1) for block in large]
        small = [piece for pair in zip(large, pieces, strict=True) for piece in np.array_split(*pair)]
        schedule = [(small, K.it1), (large, K.it2)] if len(small) > 1 else [(large, K.small)]
        for self.blocks, rounds in schedule:
            self.here = self.position(self.ascent.values())
            for _ in range(rounds):
                if self.round == K.sh0 and len(small) > 1:
                    # Near rows say most about each other, and by now it is known which are near.
                    coordinates = self.here.member.features.coordinates(self.expanded)
                    self.blocks = [
                        block[near]
                        for block, count in zip(large, pieces, strict=True)
                        for near in neighbourhoods(coordinates[block], -(-len(block) // count))
                    ]
                    self.here = self.position(self.here.values)
                if self.amplitude is not None:
                    self.ascent.place("amplitude", np.log(np.clip(self.amplitude(self), 1e-8, 1e8)))
                    self.here = self.position(self.ascent.values())
                settled = self.advance()
                if on_round():
                    return
                if settled:
                    break

    def joined(self, pieces: Sequence[Floats]) -> Floats:
        """Return one value a row from one array a block."""
        return np.concatenate(pieces)[np.argsort(np.concatenate(self.blocks))]

    def position(self, values: Values) -> Position:
        member = self.family.member(values)

        def covariance(rows: Indices) -> Covariance:
            expanded, features = self.expanded[rows], member.features
            coordinates, basis = features.coordinates(expanded), features.basis(expanded)
            return Covariance(member.kernel, coordinates, basis, self.intercept)

        return Position(values, member, parallel_map(covariance, self.blocks))

    def evidences(self, position: Position) -> list[Evidence]:
        y, noise = self.rows.seen(position.values)
        pairs = list(zip(position.covariances, self.blocks, strict=True))
        return parallel_map(lambda pair: Evidence(pair[0], noise[pair[1]], y[pair[1]]), pairs)

    def advance(self) -> bool:
        """Take one round, and return whether it changed next to nothing."""
        rows, ascent, values = self.rows, self.ascent, self.here.values
        if self.round == K.sh0:
            self.family.choose_sheared(values)
        evidences = self.evidences(self.here)
        residual, doubt = map(self.joined, zip(*parallel_map(Evidence.invert, evidences), strict=True))
        held_out = rows.seen(values)[0] - residual
        gradient, information, correction = self.differentiate(evidences, held_out, doubt)
        if self.round >= K.mk0:
            ascent.reconsider(gradient, information)
        # At first only the rows trusted from the start shape the kernel, and it stays simple.
        held = self.fixed + ["shear"] * (self.round < K.sh0)
        held += ["varying noise", "bend"] * (self.round < K.hold)
        step, expected = ascent.propose(gradient, information, held)
        before = sum(evidence.value for evidence in evidences)
        self.duals = [evidence.dual for evidence in evidences]
        del evidences
        for length in (1.0, 0.35, 0.1):
            there = self.position(ascent.values(length * step))
            trials = self.evidences(there)
            gain = sum(trial.value for trial in trials) - before
            gain += ascent.prior_gain(length * step) + length * correction @ step
            if length == 1:
                ascent.judge(gain / max(expected, 1e-9))
            if gain > 0:
                ascent.move(length * step)
                self.here, self.duals = there, [trial.dual for trial in trials]
                break
        trust = rows.trust
        if self.round >= K.hold - 1:
            rows.learn(values, held_out, doubt)
        self.round += 1
        change = np.abs(rows.trust - trust) / (rows.trust + trust + 0.1 * rows.weight)
        if K.v: v=values; print(self.round-1, f"ll {getattr(rows,'likelihood',0):.1f} exp {expected:.1f} got {gain:.1f} x{length} mu {ascent.damping:.2f} ch {change.max():.2f} nu {rows.law.freedom} pi {rows.law.below:.3f} {rows.law.above:.3f} W {rows.law.reach:.1f} s {np.median(rows.variance(v))**.5:.4f} c {np.median(doubt)**.5:.4f} k {v['amplitude'].round(1)} st {v['stretch'].round(1)} b {v['bandwidth'][:4].round(1)} a {v['curve'].max(initial=-99):.1f} t {v['bend'].round(1)} hf {v['varying noise'][:5].round(1)}")
        return self.round > K.mk0 + 3 and expected < K.stop and change.max() < 0.3

    def differentiate(
        self, evidences: list[Evidence], held_out: Floats, doubt: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Return the gradient, the information, and what the weighted evidence misses of the gradient."""
        rows, values = self.rows, self.here.values
        noise = rows.seen(values)[1]
        dual = self.joined([evidence.dual for evidence in evidences])
        gaussian = noise * (dual**2 - 1 / (doubt + noise)) / 2
        score = gaussian + (1 - rows.valid) / 2
        if K.z and rows.score is not None: score = rows.score
        design = rows.design(values)
        moved, log_slope = (
            (up - down)[:, None][:, : len(values["bend"])] / 2e-4 * rows.valid[:, None]
            for up, down in zip(rows.bent(values["bend"] + 1e-4), rows.bent(values["bend"] - 1e-4), strict=True)
        )

        def of_block(pair: tuple[Evidence, Indices]) -> tuple[Floats, Floats]:
            evidence, block = pair
            slopes, effects = self.family.differentiate(self.here.member, self.expanded[block], evidence)
            for name, columns in design.items():
                slopes[name] = score[block] @ columns[block]
                effects[name] = columns[block] * (noise * dual)[block, None]
            slopes["bend"] = log_slope[block].sum(axis=0) - dual[block] @ moved[block]
            effects["bend"] = -(2**0.5) * moved[block]
            effect = self.ascent.gather(effects)
            return self.ascent.gather(slopes), effect.T @ evidence.solve(effect) / 2

        gradient, information = add(parallel_map(of_block, list(zip(evidences, self.blocks, strict=True))))
        missed = {name: np.zeros(len(value)) for name, value in values.items()}
        missed |= {name: (score - gaussian) @ columns for name, columns in design.items()}
        missed["bend"] = log_slope.sum(axis=0)
        return gradient, information, self.ascent.gather(missed)

    @property
    def unit(self) -> float:
        return self.rows.straight.unit

    @property
    def target(self) -> TargetMap:
        return self.rows.target(self.ascent.values()["bend"])

    def typical(self) -> tuple[float, float]:
        """Return the median variance of the noise, and that of the held-out fit."""
        variance = self.rows.variance(self.ascent.values())
        return float(np.median(variance)), float(np.median(self.rows.doubt[self.dense]))

    def residuals(self) -> Residuals:
        return Residuals(self.rows.residual[self.dense], self.rows.weight[self.dense])

    def signal_share(self) -> float:
        """Return by what factor held-out residuals overstate the variance of the noise."""
        noise, doubt = self.typical()
        return 1 + doubt / noise

    def weighting(self) -> Weighting:
        rows = self.rows
        noise, doubt = self.typical()
        profile = rows.profile(self.ascent.values())
        profile = replace(profile, floor=max(profile.floor, 1e-11 * self.here.member.kernel.amplitude))
        return Weighting(profile, rows.law, noise, K.infl*doubt, rows.ties, float(rows.tied_variance))

    def quantile_shift(self, level: float) -> Floats:
        """Return how far a quantile lies from the curve at each row, in the user's units."""
        deviation = np.sqrt(self.rows.variance(self.ascent.values()))
        return self.unit * deviation * quantile(self.rows.residual / deviation, level, self.rows.valid + 1e-9)

    def bandwidth(self) -> Floats:
        """Return each column's bandwidth in its own units; infinite for one that never varies."""
        layout = self.family.layout
        inverse = np.zeros(len(layout.spread))
        inverse[layout.coordinate_column] = np.exp(self.family.by_bandwidth @ self.here.values["bandwidth"])
        return np.divide(layout.spread, inverse, out=np.full(len(inverse), np.inf), where=inverse > 0)

    def pilot_error(self) -> float:
        return float(np.median(self.rows.doubt[self.blocks[0]])) ** 0.5

    def pilot(self) -> Curve:
        """Return the fit to the first block of rows."""
        covariance, dual = self.here.covariances[0], self.duals[0]
        features, kernel = self.here.member[:2]
        intercept = covariance.constant * float(dual.sum())
        return Curve(features, kernel, covariance.coordinates, dual, dual @ covariance.basis, intercept)
