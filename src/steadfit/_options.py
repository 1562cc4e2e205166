"""The user's request: the estimator's parameters, checked. What is to be learned is None."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from steadfit._data.columns import Column, position
from steadfit._linalg.backend import Floats
from steadfit._model.calendar import parse_duration
from steadfit._model.radial import SHAPES
from steadfit.losses import LOSSES, Cauchy, KinkedLoss, Loss, ScaledLoss, with_scale

_LONGEST = timedelta.max.total_seconds()


@dataclass(frozen=True)
class Options:
    kind: type[Loss] = Cauchy
    loss: Loss | None = None
    """The loss with its scale, in the user's units."""
    percentile: float | None = None
    theory: bool = False
    kernel: str | None = None
    bandwidth: Floats | None = None
    regularization: float | None = None
    bounds: tuple[float, float] | None = None
    automatic_bounds: bool = True
    fit_intercept: bool = True
    solver: str | None = None
    centres: int | None = None
    seed: int = 0
    periods: dict[str | int, tuple[float | timedelta, ...]] | None = None
    """By a column's name or position. Empty for no seasons."""
    transform: bool = True
    """Whether a target transform may be learned, if nothing else rules it out."""

    @property
    def likelihood(self) -> bool:
        """Whether the loss is left to be the negative log density of the learned noise."""
        return self.kernel is None and self.loss is None and self.kind is Cauchy

    @property
    def central(self) -> bool:
        """Whether the curve is the middle of the noise, and no other quantile."""
        return not isinstance(self.loss, KinkedLoss) or self.loss.level == 0.5

    @property
    def local(self) -> bool:
        """Whether a local term may take up what the centres miss."""
        return self.central and not (self.kernel or self.solver or self.centres)


def check(parameters: dict[str, Any], columns: int) -> Options:
    """Return the options that the estimator's parameters stand for, or name the one at fault."""

    def refuse(name: str, expected: str) -> ValueError:
        return ValueError(f"{name} must be {expected}, not {parameters[name]!r}.")

    def choice(name: str, names: list[str]) -> str | None:
        if not any(_is(parameters[name], word) for word in ["auto", *names]):
            raise refuse(name, f"one of {', '.join(map(repr, ['auto', *names]))}")
        return None if parameters[name] == "auto" else parameters[name]

    given, scale = parameters["loss"], parameters["loss_scale"]
    if not (isinstance(given, Loss) or any(_is(given, name) for name in LOSSES)):
        raise refuse("loss", f"one of {', '.join(map(repr, LOSSES))} or a steadfit.losses object")
    if isinstance(given, Loss) and not _is(scale, "auto"):
        raise refuse("loss_scale", f"left at 'auto', since {given!r} carries its own scale")
    match = re.fullmatch(r"p(\d+(\.\d*)?)", scale) if isinstance(scale, str) else None
    percentile = float(match[1]) if match and 0 < float(match[1]) <= 100 else None
    if not (_positive(scale) or percentile or _is(scale, "auto") or _is(scale, "theory")):
        raise refuse(
            "loss_scale", "a positive number, a percentile such as 'p90', 'theory' or 'auto'"
        )
    kind = type(given) if isinstance(given, Loss) else LOSSES[given]
    loss = given if isinstance(given, Loss) else None
    if loss is None and (_positive(scale) or not issubclass(kind, ScaledLoss)):
        loss = with_scale(kind, scale)

    kernel = choice("kernel", [*SHAPES, "linear"])
    bandwidth = None
    if not _is(parameters["bandwidth"], "auto"):
        bandwidth = _numbers(parameters["bandwidth"])
        if bandwidth.shape not in ((), (columns,)) or not (bandwidth > 0).all():
            raise refuse(
                "bandwidth", f"'auto', a positive number or {columns} of them, one a feature"
            )
    ridge = parameters["regularization"]
    if not (_is(ridge, "auto") or _positive(ridge) or (kernel == "linear" and _is(ridge, 0))):
        raise refuse("regularization", "'auto' or a positive number (or 0 with the linear kernel)")
    regularization = None if _is(ridge, "auto") else float(ridge)
    if kernel is None and (bandwidth is not None or regularization is not None):
        kernel = "gaussian"

    clip, bounds = parameters["clip"], None
    if not (clip is None or _is(clip, "auto")):
        ends = _numbers((-clip, clip) if _positive(clip) else clip)
        if ends.shape != (2,) or not ends[0] < ends[1]:
            raise refuse("clip", "'auto', None, a positive number or a (low, high) pair")
        bounds = float(ends[0]), float(ends[1])
        if _is(scale, "theory") and np.isinf(ends).any():
            raise refuse("clip", "finite for loss_scale='theory'")

    for name in ("fit_intercept", "warm_start"):
        if not isinstance(parameters[name], bool | np.bool_):
            raise refuse(name, "True or False")
    solver, centres = choice("solver", ["exact", "nystrom"]), parameters["n_centers"]
    if not (_is(centres, "auto") or (isinstance(centres, Integral) and _positive(centres))):
        raise refuse("n_centers", "'auto' or a positive whole number")
    try:
        state = parameters["random_state"]
        generator = (
            None if isinstance(state, Integral) and int(state) >= 0 else check_random_state(state)
        )
    except ValueError:
        raise refuse("random_state", "a whole number from 0, a RandomState or None") from None
    return Options(
        kind=kind,
        loss=loss,
        percentile=None if loss else percentile,
        theory=not loss and _is(scale, "theory"),
        kernel=kernel,
        bandwidth=bandwidth,
        regularization=regularization,
        bounds=bounds,
        automatic_bounds=_is(clip, "auto"),
        fit_intercept=bool(parameters["fit_intercept"]),
        solver=solver,
        centres=None if _is(centres, "auto") else int(centres),
        seed=int(generator.randint(2**31) if generator else state),
        periods=checked_periods(parameters["periods"], kernel),
    )


def given_periods(
    options: Options, columns: tuple[Column, ...]
) -> dict[int, tuple[float, ...]] | None:
    """Return the periods by position and in the encoded units, or None if they are to be found."""
    if options.periods is None:
        return None
    found: dict[int, tuple[float, ...]] = {}
    for key, lengths in options.periods.items():
        column = columns[index := position(columns, key, "periods")]
        if column.kind == "category":
            raise ValueError(
                f"periods names the column {column.name!r}, which holds categories. "
                "Convert it to dates or numbers first."
            )
        seconds = (p.total_seconds() if isinstance(p, timedelta) else p for p in lengths)
        found[index] = tuple(sorted({*found.get(index, ()), *seconds}))
    return found


def checked_periods(given: Any, kernel: str | None = None) -> Any:
    if _is(given, "auto"):
        return None
    if not (given is None or isinstance(given, Mapping)):
        raise ValueError(
            "periods must be 'auto', None or a dict from a column to its periods, such as "
            f"{{'time': ['1d', '7d']}} or {{'direction': 360}}, not {given!r}."
        )
    if given and kernel is not None:
        raise ValueError(
            "periods needs kernel='auto', with bandwidth and regularization left at 'auto' too."
        )
    return {
        int(column) if isinstance(column, Integral) else column: tuple(
            map(_period, [lengths] if np.ndim(lengths) == 0 else lengths)
        )
        for column, lengths in (given or {}).items()
    }


def _period(given: Any) -> float | timedelta:
    """Return a number as it is, and any other length of time as a timedelta."""
    length = given
    if isinstance(given, np.timedelta64) and not np.isnat(given):
        unit = np.datetime_data(given.dtype)[0]
        length = f"{given.astype(int)}{'mo' if unit == 'M' else 'y'}"
        length = length if unit in "YM" else timedelta(seconds=given / np.timedelta64(1, "s"))
    if isinstance(length, str) and 0 < (seconds := parse_duration(length) or 0) < _LONGEST:
        length = timedelta(seconds=seconds)
    if isinstance(length, timedelta) and length > timedelta(0):
        return length
    if not isinstance(length, np.timedelta64) and _positive(length):
        return float(length)
    raise ValueError(
        "Each of the periods must be a positive number, a timedelta or a text such as '30min', "
        f"'12h', '1d', '1w', '1mo' or '1y', not {given!r}."
    )


def _is(value: object, expected: str | int) -> bool:
    return isinstance(value, str | Real) and value == expected


def _positive(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf


def _numbers(value: Any) -> Floats:
    try:
        return np.array(np.nan if isinstance(value, str) else value, dtype=float)
    except (TypeError, ValueError):
        return np.array(np.nan)
