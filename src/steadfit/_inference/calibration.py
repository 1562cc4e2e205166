"""The noise model at the solution, from its leave-one-out residuals.

1. Run the tuner's EM on the noise alone, by Fisher scoring. Unlike the tuner, this sees the
   residuals of the fit to all the rows, and takes the fitted value as one more column.
2. Take the empirical quantiles of the valid rows' standardised residuals, as normalised conformal
   prediction does, and widen them by the tuner's optimism.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtrit

from steadfit._data.columns import Column
from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Floats
from steadfit._linalg.quantiles import quantile, robust_deviation
from steadfit._model.layout import lay_out
from steadfit._model.noise import NoiseModel
from steadfit._model.spec import ModelSpec
from steadfit._model.transform import TargetTransform
from steadfit._tuning.noise import NoiseEstimator
from steadfit._tuning.optimiser import Optimiser
from steadfit._tuning.start import AGREEMENT

_SEGMENTS, _SEGMENT_RANGE = 48, (4, 12)  # shared among the columns, and along each
_WAVES_PER_COLUMN, _SPARE_WAVES, _ROWS_PER_WAVE = 3, 9, 40
# The rounds from which the variance varies, its priors adapt, and it may stop; and the last.
_VARYING, _ADAPTING, _LEAST_ROUNDS, _MOST_ROUNDS = 2, 4, 6, 12
_SLIGHT_GAIN = 0.2  # in log-likelihood
_LEVELS = 2001
_BODY, _TAIL, _TAIL_ROWS = 2 / 3, 0.95, 20  # quantiles of |residual|; the second needs so many rows
_LEAST_T_SCALE, _LEAST_GAUSSIAN_SCALE = 0.01, 0.3  # for residuals that are mostly ties
_HEAVIEST_TAIL = 1.6  # that scores allow for: too little for errors to hide in


def calibrate(
    spec: ModelSpec, columns: tuple[Column, ...], rows: Block, fitted: Floats, of_fit: Floats
) -> NoiseModel:
    """`fitted` and its variance `of_fit` are those without each row."""
    y = np.clip(spec.transform(rows.y), -1e30, 1e30)
    location = float(quantile(y - fitted, 0.5, rows.weight))  # not zero for a quantile curve
    noise, valid = _estimate(spec, columns, rows.x, y - location, fitted, of_fit)
    standard = (y - location - fitted) / np.sqrt(noise.variance(rows.x, fitted) + of_fit)

    weight = rows.weight * valid + 1e-300
    count = max(float(weight.sum() ** 2 / (weight @ weight + 1e-300)), 1.0)
    levels = np.linspace(0.5 / count, 1 - 0.5 / count, min(_LEVELS, max(round(count), 2)))
    level = float(np.clip(1 - _TAIL_ROWS / count, _BODY, _TAIL))
    body, tail = quantile(np.abs(standard), [_BODY, level], weight)
    t_scale = max(body / stdtrit(noise.df, (1 + _BODY) / 2), _LEAST_T_SCALE)
    gaussian = max(body / ndtri((1 + _BODY) / 2), _LEAST_GAUSSIAN_SCALE)
    gaussian = np.clip(tail / ndtri((1 + level) / 2), gaussian, _HEAVIEST_TAIL * gaussian)
    widening = spec.optimism**0.5
    return replace(
        noise,
        location=location,
        quantiles=widening * quantile(standard, levels, weight),
        count=count,
        t_scale=widening * float(t_scale),
        gaussian_scale=widening * float(gaussian),
    )


def _estimate(
    spec: ModelSpec,
    columns: tuple[Column, ...],
    X: Floats,
    y: Floats,
    fitted: Floats,
    of_fit: Floats,
) -> tuple[NoiseModel, Floats]:
    """Return the model, and the probability that each row is valid."""
    major = np.isin(np.arange(len(columns)), spec.kernel.kernel_columns)
    major |= not spec.kernel.kernel_terms
    width, X = max(int(major.sum()), 1), np.column_stack([X, fitted])
    segments = int(np.clip(_SEGMENTS // width, *_SEGMENT_RANGE))
    layout = lay_out(X, (*columns, Column("fitted")), segments, np.append(major, True))
    layout = layout.centred(layout.expansion(X).mean(axis=0))
    deviation = robust_deviation(y - fitted)
    start = np.abs(y - fitted) <= AGREEMENT * deviation, fitted, deviation * 2**0.5
    waves = min(_WAVES_PER_COLUMN * width + _SPARE_WAVES, len(y) // _ROWS_PER_WAVE)
    unchanged, expanded = TargetTransform(0, 1), layout.expansion(X)
    rows = NoiseEstimator(y, np.ones(len(y)), layout, expanded, unchanged, start, waves)
    optimiser = Optimiser([rows.priors(_VARYING, transform=False)])
    for round_ in range(_MOST_ROUNDS):
        (offsets,) = optimiser.offsets()
        rows.update(offsets, fitted, of_fit)
        jacobian = rows.variance_jacobian(offsets)
        # Fisher's information on the log variance of a Student-t, less what the fit's own masks.
        variance, df = rows.variance(offsets), rows.noise.df
        share = rows.valid * df / (2 * df + 6) * (variance / (variance + of_fit)) ** 2
        gradient, information = rows.score @ jacobian, jacobian.T * share @ jacobian
        if round_ >= _ADAPTING:
            optimiser.update_priors(gradient, information)
        step, expected = optimiser.propose(gradient, information, round_)
        optimiser.move(step)
        if round_ >= _LEAST_ROUNDS and expected < _SLIGHT_GAIN:
            break
    # A new row may turn out to be a tie, so every row gets their variance.
    noise, floor = rows.model(optimiser.offsets()[0]), float(rows.floor.max())
    return replace(noise, floor=floor, ties=np.zeros(0), tie_variance=0.0), rows.valid
