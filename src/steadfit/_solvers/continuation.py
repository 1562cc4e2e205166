"""Graduated non-convexity (Blake and Zisserman, 1987): easier objectives lead up to a hard one.

1. A falling Cauchy scale finds the bulk of the data before a redescending loss can lock on to a
   part of it.
2. A clipped row has no gradient, so a clipped fit starts from one to clipped targets.
3. The kinks of the loss and of the clip are rounded less and less.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadfit._data.rows.base import Block
from steadfit._linalg.backend import Array, namespace
from steadfit._model.objective import Objective, RowLosses
from steadfit.losses import Cauchy, KinkedLoss, Rounded, ScaledLoss

_ROUNDINGS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
_SCALE_RATIO, _MOST_SCALES = 3, 12
# The relative tolerance and the most steps. Newton's method makes the last digits cheap if convex.
_PREPARATORY, _ROUNDED, _CONVEX, _NONCONVEX = (1e-3, 2), (1e-7, 300), (1e-13, 1000), (3e-7, 1000)


class Stage(NamedTuple):
    """A smooth objective. A stage that is not `final` only prepares the start of the next."""

    objective: Objective
    final: bool = True
    target_bounds: tuple[float, float] | None = None

    @property
    def effort(self) -> tuple[float, int]:
        if not self.final:
            return _PREPARATORY
        if self.objective.rounding:
            return _ROUNDED
        return _CONVEX if self.objective.loss.convex else _NONCONVEX

    def __call__(self, rows: Block, fitted: Array) -> RowLosses:
        if self.target_bounds is not None:
            rows = rows._replace(y=namespace(rows.y).clip(rows.y, *self.target_bounds))
        return self.objective.losses(rows, fitted)


def plan(last: Objective, error: float) -> list[Stage]:
    """Return the stages that end in `last`, from a start that is off by about `error`."""
    loss, opening, easier = last.loss, replace(last, clip=None), []
    if error and isinstance(loss, ScaledLoss) and not loss.convex:
        goal = loss.scale * Cauchy.efficient / loss.efficient
        count = int(np.clip(np.log(error / goal) / np.log(_SCALE_RATIO), 0, _MOST_SCALES))
        scales = np.geomspace(max(goal, error), goal, count + 1).tolist()
        scales = scales[:-1] if type(loss) is Cauchy else scales
        easier = [replace(opening, loss=Cauchy(scale), caps=None) for scale in scales]

    def rounded(objective: Objective, width: float) -> Objective:
        smooth = Rounded(loss, width) if isinstance(loss, KinkedLoss) else loss
        return replace(objective, loss=smooth, rounding=width)

    reach, finals = 1.0, [last]
    if last.clip is not None:
        reach = min(reach, (last.clip[1] - last.clip[0]) / 2)
        easier.append(rounded(opening, _ROUNDINGS[0] * reach))
    if last.clip is not None or isinstance(loss, KinkedLoss):
        finals = [rounded(last, share * reach) for share in _ROUNDINGS]
    return [*(Stage(each, False, last.clip) for each in easier), *map(Stage, finals)]
