"""The noise model at the solution, from its leave-one-out residuals.

1. Run the tuner's EM on the noise alone, by Fisher scoring. Unlike the tuner, this sees the
   residuals of the fit to all the rows, and takes the fitted value as one more column.
2. Take the empirical quantiles of the valid rows' standardised residuals, as normalised conformal
   prediction does, and widen them by the tuner's optimism. A censored row is spread over its
   half-line, and the quantiles of a few rows lean on the Student-t's.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, ndtri, stdtr, stdtrit

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block
from steadfit._inference.predictive import FLAGGED_SCORE, PRINTED_COVERAGE
from steadfit._linalg.backend import Floats
from steadfit._linalg.quantiles import quantile, robust_deviation
from steadfit._model.layout import lay_out
from steadfit._model.noise import NoiseModel
from steadfit._model.spec import ModelSpec
from steadfit._tuning.blocks import TuningRows
from steadfit._tuning.noise import NoiseEstimator, NoiseFamily
from steadfit._tuning.optimiser import Optimiser
from steadfit._tuning.start import AGREEMENT, Start

_SEGMENTS, _SEGMENT_RANGE = 48, (4, 12)  # shared among the columns, and along each
_WAVES_PER_COLUMN, _SPARE_WAVES, _ROWS_PER_WAVE = 3, 9, 15
# The rounds from which the variance varies, its priors adapt, and it may stop; and the last.
_VARYING, _ADAPTING, _LEAST_ROUNDS, _MOST_ROUNDS = 2, 4, 6, 16
_SLIGHT_GAIN = 0.2  # in log-likelihood
_LEVELS = 2001
_STRATA = 16  # of a censored row's half-line
_PRIOR_ROWS = 30  # what the Student-t's quantiles count for beside the empirical ones
_BLANK_PRIOR_LOG_ODDS = 4  # that a blank costs what it changes in the fit, whatever its rows say
_BODY, _TAIL, _TAIL_ROWS = 2 / 3, 0.95, 20  # quantiles of |residual|; the second needs so many rows
_LEAST_T_SCALE, _LEAST_GAUSSIAN_SCALE = 0.01, 0.3  # for residuals that are mostly ties
_HEAVIEST_TAIL = 1.6  # that scores allow for: too little for errors to hide in
_CLEAR_OF_BAND = 1.5  # a flagged row lies this many times as far out as the band's end


def calibrate(
    spec: ModelSpec,
    columns: tuple[Column, ...],
    rows: Block,
    fitted: Floats,
    of_fit: Floats,
    blank_variance: Floats,
) -> NoiseModel:
    """`fitted` and its variance `of_fit` are those without each row."""
    side, blank = spec.recording.sides(rows.y), spec.kernel.blank(rows.x)
    residual = np.clip(spec.transform(rows.y), -1e30, 1e30) - fitted
    # It is not zero for a quantile curve.
    location = 0.0 if side.any() else float(quantile(residual, 0.5, rows.weight))
    residual -= location
    blank_variance = _checked(blank_variance, blank, residual * (residual * side >= 0), of_fit)
    of_fit = of_fit + blank @ blank_variance
    noise, weight = _estimate(spec, columns, rows, fitted, location, of_fit)
    variance = noise.variance(rows.x, fitted, rows.weight)
    count = max(float(weight.sum()), 1.0)
    standard = residual / np.sqrt(variance + of_fit)
    standard, weight = _uncensored(standard, weight + 1e-300, side, noise.df)

    level = float(np.clip(1 - _TAIL_ROWS / count, _BODY, _TAIL))
    body, tail = quantile(np.abs(standard), [_BODY, level], weight)
    t_scale = max(body / stdtrit(noise.df, (1 + _BODY) / 2), _LEAST_T_SCALE)
    gaussian = max(body / ndtri((1 + _BODY) / 2), _LEAST_GAUSSIAN_SCALE)
    gaussian = np.clip(tail / ndtri((1 + level) / 2), gaussian, _HEAVIEST_TAIL * gaussian)
    levels = np.linspace(0.5 / count, 1 - 0.5 / count, min(_LEVELS, max(round(count), 2)))
    quantiles, widening = quantile(standard, levels, weight), spec.optimism**0.5
    levels = np.linspace(1 / (count + 1), count / (count + 1), len(levels))
    quantiles += (t_scale * stdtrit(noise.df, levels) - quantiles) / (1 + count / _PRIOR_ROWS)
    ends = np.interp([0.5 - PRINTED_COVERAGE / 2, 0.5 + PRINTED_COVERAGE / 2], levels, quantiles)
    gaussian = max(gaussian, _CLEAR_OF_BAND * np.abs(ends).max() / FLAGGED_SCORE)
    return replace(
        noise,
        location=location,
        quantiles=widening * quantiles,
        count=count,
        t_scale=widening * float(t_scale),
        gaussian_scale=widening * float(gaussian),
        blank_variance=blank_variance,
    )


def _checked(expected: Floats, blank: Floats, residual: Floats, of_fit: Floats) -> Floats:
    """Return what each column's blank adds to the variance, given the rows that have one.

    A cell may be empty for a reason, such as there being no garage, and then it adds nothing.
    """
    usual = of_fit + robust_deviation(residual) ** 2
    squares = np.minimum(residual**2, AGREEMENT**2 * (usual + blank @ expected))
    complete = ~blank.any(axis=1)
    excess = squares - of_fit - (np.mean((squares - of_fit)[complete]) if complete.any() else usual)
    shares = blank * expected / (blank @ expected + 1e-300)[:, None]
    count = blank.sum(axis=0)
    observed = np.maximum(excess @ shares, 0) / np.maximum(count, 1)
    ratio = (observed + np.median(usual)) / (expected + np.median(usual) + 1e-300) + 1e-300
    log_odds = count * (ratio - 1 - np.log(ratio)) / 2 - _BLANK_PRIOR_LOG_ODDS
    return expected + expit(log_odds) * (observed - expected)


def _uncensored(standard: Floats, weight: Floats, side: Floats, df: float) -> tuple[Floats, Floats]:
    """Replace each censored residual by evenly spaced quantiles of the Student-t beyond it."""
    cut, scale = side != 0, df / (df + 1)
    beyond = np.maximum(stdtr(df, -side[cut] * standard[cut] / scale), 1e-12)
    spread = (
        -side[cut, None] * scale * stdtrit(df, np.outer(beyond, np.arange(0.5, _STRATA) / _STRATA))
    )
    shares = np.repeat(weight[cut] / _STRATA, _STRATA)
    return np.append(standard[~cut], spread), np.append(weight[~cut], shares)


def _estimate(
    spec: ModelSpec,
    columns: tuple[Column, ...],
    rows: Block,
    fitted: Floats,
    location: float,
    of_fit: Floats,
) -> tuple[NoiseModel, Floats]:
    """Return the model, and how many valid readings each row counts for."""
    major = np.isin(np.arange(len(columns)), spec.kernel.kernel_columns)
    major |= not spec.kernel.kernel_terms
    # Finer than its own deviation, a leave-one-out fit only mirrors the row that was left out.
    jitter = np.sqrt(of_fit) * np.random.default_rng(0).standard_normal(len(fitted))
    width = max(int(major.sum()), 1)
    rows = rows._replace(x=np.column_stack([rows.x, fitted + jitter]))
    segments = int(np.clip(_SEGMENTS // width, *_SEGMENT_RANGE))
    columns, major = (*columns, Column("fitted")), np.append(major, True)
    layout = lay_out(rows.x, columns, segments, major, embed=True)
    fitted, recording = fitted + location, spec.recording
    residual = np.clip(spec.transform(rows.y), -1e30, 1e30) - fitted
    inside = recording.inside(rows.y)
    deviation = robust_deviation(residual[inside] if inside.any() else residual)
    inliers = np.abs(residual) <= AGREEMENT * np.sqrt(deviation**2 + of_fit)
    start = Start(inliers, spec.transform.inverse(fitted), spec.transform, deviation**2)
    waves = min(_WAVES_PER_COLUMN * width + _SPARE_WAVES, len(fitted) // _ROWS_PER_WAVE)
    data = TuningRows.of(rows, [], layout, recording, spec.kernel.timeline)
    noise = NoiseEstimator(data, start, NoiseFamily(waves=waves))
    optimiser = Optimiser([noise.priors(_VARYING)])
    for round_ in range(_MOST_ROUNDS):
        (offsets,) = optimiser.offsets()
        noise.update(offsets, fitted, of_fit)
        jacobian = noise.variance_jacobian(offsets)
        valid = noise.valid * noise.count
        share = valid * noise.noise.information(noise.variance(offsets), of_fit)
        gradient, information = noise.score @ jacobian, jacobian.T * share @ jacobian
        if round_ >= _ADAPTING:
            optimiser.update_priors(gradient, information)
        step, expected = optimiser.propose(gradient, information, round_)
        optimiser.move(step)
        if round_ >= _LEAST_ROUNDS and expected < _SLIGHT_GAIN:
            break
    # A new row may turn out to be a tie, so every row gets their variance.
    model = noise.model(optimiser.offsets()[0])
    return replace(
        model, floor=float(np.max(noise.floor / noise.of_sensor)), tie_variance=0.0
    ), valid
