"""Learning the kernel and the noise together, by maximum marginal likelihood within EM.

Blocks of rows are treated as independent of each other. Each round:

1. Factorise each block's covariance, with the rows weighted as the last E-step left them.
2. Take one damped Newton step in all the hyperparameters. The curvature is the average information
   of Gilmour, Thompson and Cullis (1995), which costs little more than the gradient.
3. E-step: weigh each row anew, by its leave-one-out residual under the noise model.

It ends when a step promises little and hardly any weight has changed.
"""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from steadfit._data.rows.base import add
from steadfit._linalg.backend import Floats, Indices
from steadfit._linalg.cholesky import factorise
from steadfit._linalg.threads import parallel_map
from steadfit._model.kernel import Kernel
from steadfit._model.noise import NoiseModel
from steadfit._model.priors import SIMPLE_ROUNDS, Offsets
from steadfit._model.solution import Function
from steadfit._model.terms.base import Term
from steadfit._model.transform import TargetTransform
from steadfit._tuning.blocks import BLOCK_ROWS, TuningRows, schedule, split
from steadfit._tuning.marginal_likelihood import MarginalLikelihood, gaussian_fit, prior_covariance
from steadfit._tuning.matching import Residuals
from steadfit._tuning.noise import NoiseEstimator, NoiseFamily
from steadfit._tuning.optimiser import Optimiser
from steadfit._tuning.start import Start

FIRST_STAGE, LATER_STAGES = slice(1), slice(1, None)
_STARTING_ROUNDS = 3  # in which only the start's inliers shape the kernel, under constant noise
_LEAST_ROUNDS = 7
_UNSEEN_QUANTILE = 0.75  # of the fit's variances, which a row has when it joins a search
_ROUNDING = 1e-4  # in C⁻¹ can leave the information indefinite; by more than this, it is mended
_WRONG_COST = 3.5  # the log Occam factor for the share and the distance of wrong values, if any
_STEP_LENGTHS = 1.0, 0.35, 0.1
# A gain is slight below this log-likelihood, plus one for each whole block of random rows and one
# for so many rows of further blocks, which repeat much of what the first says.
_SLIGHT_GAIN, _FURTHER_ROWS = 0.3, 400
# Weights have settled when under this share change by this much, relative to their size plus this.
_UNSETTLED_SHARE, _WEIGHT_CHANGE, _SMALL_WEIGHT = 0.002, 0.3, 0.1


class Search:
    """The noise's parameters come last among the optimiser's, after those of each term."""

    def __init__(
        self,
        data: TuningRows,
        terms: Sequence[Term],
        start: Start,
        family: NoiseFamily,
        intercept: bool,
        fixed: Collection[str] = (),
    ) -> None:
        """`terms` are at the centres of their priors. The priors named in `fixed` are not tuned."""
        self.data, self.X, self.expanded, self.intercept = data, data.X, data.expanded, intercept
        self.kernel = self.initial = Kernel(data.layout.expansion, tuple(terms))
        self.large, self.rows = data.large, NoiseEstimator(data, start, family)
        owners = [term.priors() for term in terms]
        for owner in owners:
            owner |= {name: owner[name]._replace(delay=np.inf) for name in fixed}
        self.optimiser = Optimiser([*owners, self.rows.priors(_STARTING_ROUNDS)])
        self.latest: list[Floats] = []  # each row's held-out f and variance, in this round
        self.round, self.blocks, self.stopped = 0, list[Indices](), False

    @property
    def noise_offsets(self) -> Offsets:
        return self.optimiser.offsets()[-1]

    def run(
        self,
        on_round: Callable[[], bool],
        stages: slice = slice(None),
        rescaled: Callable[[], list[Term]] | None = None,
    ) -> None:
        """Converge on small blocks, which is cheap, and in later stages polish on large ones.

        `rescaled` replaces the initial terms before each round.
        """
        for size, rounds in self.schedule()[stages]:
            for taken in range(rounds):
                if self.stopped:
                    return
                if self.round == SIMPLE_ROUNDS:
                    pairs = zip(self.initial.terms, self.optimiser.offsets(), strict=False)
                    self.rebase([term.refined(offsets) for term, offsets in pairs])
                if not taken or self.round == SIMPLE_ROUNDS:
                    self.divide(size)
                if rescaled:
                    self.rebase(rescaled())
                    self.covariances = self.covariances_of(self.kernel)
                settled, self.stopped = self.step(), on_round()
                if settled:
                    break

    def extended(self, data: TuningRows) -> Self:
        """Return the search as it stands on more rows, which begin with its own."""
        search, function = copy(self), self.fit_to(np.arange(len(self.X)))
        search.data, search.X, search.expanded = data, data.X, data.expanded
        search.large, search.blocks, old = data.large, [], self.rows
        fitted = np.append(old.held_out, function.in_parallel(data.X[len(self.X) :]))
        variance = np.pad(old.fit_variance, (0, len(fitted) - len(self.X)))
        variance[len(self.X) :] = np.quantile(old.fit_variance, _UNSEEN_QUANTILE)
        search.rows = old.on(data, self.noise_offsets, fitted, variance)
        return search

    def schedule(self) -> list[tuple[int, int]]:
        return schedule(self.large)

    def slight_gain(self) -> float:
        first = len(self.large[0])
        return _SLIGHT_GAIN + first / BLOCK_ROWS + (len(self.X) - first) / _FURTHER_ROWS

    def transform(self) -> TargetTransform:
        return self.rows.transform(self.noise_offsets["transform"])

    def held_out(self) -> Floats:
        """Return each row's leave-one-out prediction, in the user's units."""
        return self.transform().inverse(self.rows.held_out)

    def rebase(self, terms: list[Term]) -> None:
        """Take the offsets from these initial terms."""
        self.initial = replace(self.initial, terms=tuple(terms))
        self.kernel = self.kernel_at(self.optimiser.offsets())

    def kernel_at(self, offsets: list[Offsets]) -> Kernel:
        pairs = zip(self.initial.terms, offsets, strict=False)
        return replace(self.initial, terms=tuple(term.moved(own) for term, own in pairs))

    def divide(self, size: int) -> None:
        # Near rows say most about each other, once it is known which are near.
        known = self.round >= SIMPLE_ROUNDS
        coordinates = self.kernel.coordinates(self.X, self.expanded) if known else None
        before, self.blocks = self.blocks, split(self.large, size, coordinates)
        if not len(before) == len(self.blocks) == 1:
            self.covariances = self.covariances_of(self.kernel)

    def covariances_of(self, kernel: Kernel) -> list[Floats]:
        def of_block(rows: Indices) -> Floats:
            features = kernel.features(self.X[rows], self.expanded[rows])
            return prior_covariance(kernel, *features, self.intercept)

        return parallel_map(of_block, self.blocks)

    def likelihoods(self, covariances: list[Floats], offsets: Offsets) -> list[MarginalLikelihood]:
        y, noise = self.rows.gaussian_rows(offsets)
        pairs = list(zip(covariances, self.blocks, strict=True))
        return parallel_map(lambda it: MarginalLikelihood(it[0], noise[it[1]], y[it[1]]), pairs)

    def joined(self, pieces: Sequence[Floats]) -> Floats:
        """Return one value a row from one array a block."""
        return np.concatenate(pieces)[np.argsort(np.concatenate(self.blocks))]

    def leave_one_out(self) -> tuple[list[MarginalLikelihood], Floats, Floats, Floats]:
        """Return the blocks and f's variance without each row.

        Then f and its variance without just one of the row's replicates.
        """
        y, noise = self.rows.gaussian_rows(self.noise_offsets)
        blocks = self.likelihoods(self.covariances, self.noise_offsets)
        held_out = parallel_map(MarginalLikelihood.leave_one_out, blocks)
        residual, variance = map(self.joined, zip(*held_out, strict=True))
        left = 1 / (1 + variance / noise * (1 - 1 / self.rows.count))
        return blocks, variance, y - residual * left, variance * left

    def log_densities(self) -> Floats:
        """Return each row's log p(yᵢ | the others), in the user's units."""
        return self.rows.log_densities(
            self.noise_offsets, self.rows.held_out, self.rows.fit_variance
        )

    def evidence(self, resolution: float) -> float:
        """Return log p(y) in the user's units, with f and the hyperparameters integrated out.

        As in expectation propagation, it is that of the Gaussian rows, corrected by the ratio of
        each true row's leave-one-out density to its Gaussian row's. The targets are blurred by
        noise of the deviation `resolution`.
        """
        blurred = copy(self)
        rows = blurred.rows = copy(self.rows)
        rows.blur = (resolution / rows.standard.unit * self.transform().derivative(rows.y)) ** 2
        blocks, _, *held_out = blurred.leave_one_out()
        density = rows.count @ rows.log_densities(self.noise_offsets, *held_out)
        density -= _WRONG_COST * min(float(np.sum(1 - rows.valid)), 1)
        gaussian = sum(block.value - block.leave_one_out_value for block in blocks)
        return float(density + gaussian + self.optimiser.log_occam_factor(self.information))

    def step(self) -> bool:
        """Take one round, and return whether the search has converged."""
        rows, optimiser, offsets = self.rows, self.optimiser, self.noise_offsets
        blocks, of_fit, *held_out = self.leave_one_out()
        self.latest = held_out
        gradient, information, non_gaussian = self.derivatives(blocks, of_fit)
        self.information = information
        if self.round > SIMPLE_ROUNDS:
            optimiser.update_priors(gradient, information)
        step, expected = optimiser.propose(gradient, information, self.round)
        before = sum(block.value for block in blocks)
        del blocks
        for length in _STEP_LENGTHS:
            there = optimiser.offsets(length * step)
            kernel = self.kernel_at(there)
            covariances = self.covariances_of(kernel)
            gain = sum(block.value for block in self.likelihoods(covariances, there[-1])) - before
            gain += optimiser.prior_gain(length * step) + length * float(non_gaussian @ step)
            if length == 1:
                optimiser.adapt_damping(gain / max(expected, 1e-9))
            if gain > 0:
                optimiser.move(length * step)
                self.kernel, self.covariances = kernel, covariances
                break

        weight = rows.weight
        self.round += 1
        if self.round >= _STARTING_ROUNDS:
            rows.update(offsets, *held_out)
        size = rows.weight + weight + _SMALL_WEIGHT * rows.count
        unsettled = np.mean(np.abs(rows.weight - weight) > _WEIGHT_CHANGE * size)
        steady = expected < self.slight_gain() and unsettled < _UNSETTLED_SHARE
        return bool(steady and self.round >= _LEAST_ROUNDS)

    def derivatives(
        self, blocks: list[MarginalLikelihood], fit_variance: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Return the gradient, the information, and the gradient's non-Gaussian part."""
        dual = self.joined([block.dual for block in blocks])
        *of_noise, outside = self.rows.derivatives(self.noise_offsets, dual, fit_variance)

        def of_block(index: int) -> tuple[Floats, Floats]:
            block, at = blocks[index], self.blocks[index]
            given = self.X[at], self.expanded[at], block.dual, block.inverse
            found = [term.derivatives(*given) for term in self.kernel.terms]
            found.append((of_noise[0][at].sum(axis=0), of_noise[1][at]))
            gradient, effects = map(np.hstack, zip(*found, strict=True))
            return gradient, block.information(effects)

        gradient, information = add(parallel_map(of_block, range(len(blocks))))
        if not factorise(information + _ROUNDING * np.eye(len(gradient))):
            sizes, axes = np.linalg.eigh(information)
            information = axes * np.maximum(sizes, 0) @ axes.T
        return gradient, information, np.pad(outside, (len(gradient) - len(outside), 0))

    @property
    def optimism(self) -> float:
        """1 + 2p/n for p effective hyperparameters, as in Akaike's final prediction error."""
        return 1 + 2 * self.optimiser.effective_parameters / len(self.X)

    @property
    def dense(self) -> Indices:
        """The rows of the densest blocks, which are most like the whole table."""
        return np.concatenate(self.large[1:] or self.large)

    def residuals(self) -> Residuals:
        rows, dense = self.rows, self.dense
        return Residuals(rows.misfit[dense], self.data.weight[dense], rows.standard.unit)

    def noise(self) -> NoiseModel:
        fit_variance = float(np.median(self.rows.fit_variance[self.dense]))
        return replace(self.rows.model(self.noise_offsets), fit_variance=fit_variance)

    def fit_to(self, rows: Indices) -> Function:
        y, noise = self.rows.gaussian_rows(self.noise_offsets)
        features = self.kernel.features(self.X[rows], self.expanded[rows])
        return gaussian_fit(self.kernel, *features, noise[rows], y[rows], self.intercept)

    def warm_start(self) -> tuple[Function, float]:
        """Return the fit to the first block, and its typical error."""
        first = self.large[0]
        return self.fit_to(first), float(np.median(self.rows.fit_variance[first])) ** 0.5
