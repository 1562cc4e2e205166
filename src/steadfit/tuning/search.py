"""Learning the kernel and the noise together.

Each round judges every row by the fit that the others give it, which sets the row's precision,
and then takes a Newton step on the evidence of those weighted rows. The curvature is the average
information of Gilmour, Thompson and Cullis, which costs little more than the gradient.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from steadfit.features.layout import Layout
from steadfit.linalg.backend import Floats, Indices
from steadfit.linalg.threads import parallel_map
from steadfit.rows.base import Block, add
from steadfit.target import TargetMap
from steadfit.tuning.ascent import Ascent, Values
from steadfit.tuning.blocks import schedule, split, tuning_rows
from steadfit.tuning.evidence import Covariance, Evidence
from steadfit.tuning.families import Family, Mechanisms, Member
from steadfit.tuning.observations import Observations
from steadfit.tuning.start import first_guess

_TRUSTING_ROUNDS = 3  # in which the first guess at the wrong rows stands
_SIMPLE_ROUNDS = 5  # after which it is known which columns matter


def _standardising(trusted: Floats, noise: float, intercept: bool) -> TargetMap:
    """Return the map that gives the trusted targets a root mean square of 1."""
    centre = float(np.median(trusted)) if intercept else 0.0
    unit = max(float(np.hypot.reduce(np.abs(trusted - centre))) / len(trusted) ** 0.5, noise) or 1.0
    low, high = float(trusted.min() - centre) / unit, float(trusted.max() - centre) / unit
    return TargetMap(centre, unit, 0.0, min(low, -0.01), max(high, 0.01))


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
        rows, self.large = tuning_rows(sample, layout)
        self.codes, self.expanded = rows.x, layout.expansion(rows.x)
        # Only bounded functions are centred: one wild cell would move a straight line's mean.
        mean = self.expanded.mean(axis=0) * (np.abs(self.expanded).max(axis=0) < 1e3)
        self.expanded -= mean
        start = first_guess(self.expanded @ layout.projection, rows.y, self.large)
        straight = _standardising(rows.y[start.trusted], start.noise, intercept)
        self.family = Family(layout, mean, mechanisms)
        self.rows = Observations(
            rows.y, rows.weight, self.expanded, layout, start, straight, mechanisms
        )
        groups = self.family.groups(0.5 if "bandwidth" in fixed else start.radius)
        self.ascent = Ascent(groups | self.rows.groups())
        self.round = 0

    def run(self, on_round: Callable[[], bool]) -> None:
        """Converge on small blocks, which is cheap, and then polish on large ones."""
        for size, rounds in schedule(self.large):
            for taken in range(rounds):
                if not taken or self.round == _SIMPLE_ROUNDS:
                    self.divide(size)
                if self.amplitude is not None:
                    self.ascent.place("amplitude", np.log(np.clip(self.amplitude(self), 1e-8, 1e8)))
                    self.here = self.position(self.ascent.values())
                settled = self.advance()
                if on_round():
                    return
                if settled:
                    break

    def divide(self, size: int) -> None:
        values, coordinates = self.ascent.values(), None
        if self.round >= _SIMPLE_ROUNDS:
            # Near rows say most about each other, and by now it is known which are near.
            coordinates = self.family.member(values).features.coordinates(self.expanded)
        self.blocks = split(self.large, size, coordinates)
        self.here = self.position(values)

    def covariance(self, member: Member, rows: Indices) -> Covariance:
        expanded, features = self.expanded[rows], member.features
        coordinates, basis = features.coordinates(expanded), features.basis(expanded)
        return Covariance(member.kernel, coordinates, basis, self.intercept)

    def joined(self, pieces: Sequence[Floats]) -> Floats:
        """Return one value a row from one array a block."""
        return np.concatenate(pieces)[np.argsort(np.concatenate(self.blocks))]

    def position(self, values: Values) -> Position:
        member = self.family.member(values)
        return Position(values, member, parallel_map(partial(self.covariance, member), self.blocks))

    def evidences(self, position: Position) -> list[Evidence]:
        y, noise = self.rows.seen(position.values)
        pairs = list(zip(position.covariances, self.blocks, strict=True))
        return parallel_map(lambda pair: Evidence(pair[0], noise[pair[1]], y[pair[1]]), pairs)

    def advance(self) -> bool:
        """Take one round, and return whether it changed next to nothing."""
        rows, ascent, values = self.rows, self.ascent, self.here.values
        if self.round == _SIMPLE_ROUNDS:
            self.family.choose_sheared(values)
        evidences = self.evidences(self.here)
        residual, doubt = map(
            self.joined, zip(*parallel_map(Evidence.invert, evidences), strict=True)
        )
        held_out = rows.seen(values)[0] - residual
        gradient, information, correction = self.differentiate(evidences, held_out, doubt)
        if self.round > _SIMPLE_ROUNDS:
            ascent.reconsider(gradient, information)
        # At first only the rows trusted from the start shape the kernel, and it stays simple.
        held = self.fixed + ["shear"] * (self.round < _SIMPLE_ROUNDS)
        held += ["varying noise", "bend"] * (self.round < _TRUSTING_ROUNDS)
        step, expected = ascent.propose(gradient, information, held)
        before = sum(evidence.value for evidence in evidences)
        del evidences
        for length in (1.0, 0.35, 0.1):
            there = self.position(ascent.values(length * step))
            trials = self.evidences(there)
            gain = sum(trial.value for trial in trials) - before
            gain += ascent.prior_gain(length * step) + length * float(correction @ step)
            if length == 1:
                ascent.judge(gain / max(expected, 1e-9))
            if gain > 0:
                ascent.move(length * step)
                self.here = there
                break
        trust = rows.trust
        if self.round >= _TRUSTING_ROUNDS - 1:
            rows.learn(values, held_out, doubt)
        self.round += 1
        change = np.abs(rows.trust - trust) / (rows.trust + trust + 0.1 * rows.weight)
        # Further blocks repeat much of what the first says, and inflate the gain.
        slight = 0.3 + len(self.large[0]) / 2000 + (len(change) - len(self.large[0])) / 400
        return (
            self.round > _SIMPLE_ROUNDS + 4 and expected < slight and (change > 0.3).mean() < 0.002
        )

    def differentiate(
        self, evidences: list[Evidence], held_out: Floats, doubt: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Return the gradient, the information, and the gradient's part outside the evidence."""
        rows, values = self.rows, self.here.values
        noise = rows.seen(values)[1]
        dual = self.joined([evidence.dual for evidence in evidences])
        gaussian = noise * (dual**2 - 1 / (doubt + noise)) / 2
        score = gaussian + (1 - rows.valid) / 2 if rows.score is None else rows.score
        design = rows.design(values)
        moved, log_slope = (
            (up - down)[:, None][:, : len(values["bend"])] / 2e-4 * rows.valid[:, None]
            for up, down in zip(
                rows.bent(values["bend"] + 1e-4), rows.bent(values["bend"] - 1e-4), strict=True
            )
        )

        def of_block(pair: tuple[Evidence, Indices]) -> tuple[Floats, Floats]:
            evidence, block = pair
            slopes, effects = self.family.differentiate(
                self.here.member, self.expanded[block], evidence
            )
            for name, columns in design.items():
                slopes[name] = score[block] @ columns[block]
                effects[name] = columns[block] * (noise * dual)[block, None]
            slopes["bend"] = log_slope[block].sum(axis=0) - dual[block] @ moved[block]
            effects["bend"] = -(2**0.5) * moved[block]
            effect = self.ascent.gather(effects)
            return self.ascent.gather(slopes), effect.T @ evidence.solve(effect) / 2

        gradient, information = add(
            parallel_map(of_block, list(zip(evidences, self.blocks, strict=True)))
        )
        missed = {name: np.zeros(len(value)) for name, value in values.items()}
        missed |= {name: (score - gaussian) @ columns for name, columns in design.items()}
        missed["bend"] = log_slope.sum(axis=0)
        return gradient, information, self.ascent.gather(missed)
