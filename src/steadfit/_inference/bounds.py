"""The automatic clip of the curve, and the range of the valid targets."""

from dataclasses import replace

import numpy as np

from steadfit._data.rows.canonical import Sample
from steadfit._linalg.quantiles import quantile, robust_deviation
from steadfit._model.solution import Solution
from steadfit._model.spec import ModelSpec
from steadfit._options import Options

_CLIP_GROWTH, _LEAST_CLIP = 0.125, 2.0  # M grows as this power of n, from this multiple of max|f|
_VALID, _NEAR = 3.3, 2.0  # deviations of the noise: from the curve, and from zero
_SLIGHT = 0.05  # of the target's spread
_LINGERING = 0.1  # the share of targets near zero from which chance cannot keep them all above it


def bounded(spec: ModelSpec, solution: Solution, sample: Sample, options: Options) -> ModelSpec:
    """Return the specification with its support and, if the options leave it open, its clip."""
    recording, y = spec.recording, sample.rows.y[: len(solution.fitted)]
    residual = np.clip(spec.transform(y), -1e30, 1e30) - solution.fitted
    inside = recording.inside(y)
    deviation = robust_deviation(residual[inside] if inside.any() else residual)
    valid = (np.abs(residual) <= _VALID * deviation) | ~inside
    low, high = recording.floor, recording.ceiling
    if (y[valid] >= 0).all():
        low = max(low, 0.0)
    if options.bounds is not None:
        support = np.clip([low, high], *options.bounds)
        return replace(spec, support=(float(support[0]), float(support[1])))
    spec = replace(spec, support=(low, high))
    if not options.automatic_bounds:
        return spec
    below, above = _reach(spec, solution, sample)
    if options.kernel is not None:  # a clip that the fit touches would pose another problem
        return replace(spec, bounds=(below, above))
    # A curve that just meets zero at the edge of the data, or a precise one, may go on below it.
    near = spec.transform(y[valid]) - spec.transform(np.zeros(1)) < _NEAR * deviation
    near |= y[valid] < _SLIGHT * spec.transform.unit
    if (near.any() or deviation < _SLIGHT) and near.mean() < _LINGERING:
        low = recording.floor
    return replace(spec, bounds=(max(below, low), min(above, high)))


def _reach(spec: ModelSpec, solution: Solution, sample: Sample) -> tuple[float, float]:
    """Return the median ± M, with M the reach of the fit times a slow power of n."""
    centre = float(quantile(sample.rows.y, 0.5, sample.rows.weight))
    reach = float(np.abs(spec.transform.inverse(solution.fitted) - centre).max())
    reach = max(reach, 1e-9 * spec.transform.unit, 1e-9 * abs(centre))
    half_width = reach * max(_LEAST_CLIP, sample.count**_CLIP_GROWTH)
    return centre - half_width, centre + half_width
