"""Distances between all pairs of rows."""

from steadfit._linalg.backend import Array, namespace

# Expanding ‖a − b‖² leaves an error of about 1e-16 ‖a‖², which must stay far below 1.
_EXPANDABLE = 1e6


class Distances:
    """Negative squared distances to fixed points, by one matrix product."""

    def __init__(self, points: Array) -> None:
        xp = namespace(points)
        self.points = points
        norms = xp.sum(points * points, axis=1, keepdims=True)
        self.far = norms[:, 0] > _EXPANDABLE / 4
        self.extended = xp.concat([2 * points.T, -norms.T, -xp.ones_like(norms.T)], axis=0)

    def __call__(self, rows: Array, stop: int | None = None, out: Array = None) -> Array:
        """Return −‖row − point‖² for each row and each of the first `stop` points."""
        xp = namespace(rows)
        norms = xp.sum(rows * rows, axis=1, keepdims=True)
        result = xp.matmul(
            xp.concat([rows, xp.ones_like(norms), norms], axis=1), self.extended[:, :stop], out=out
        )
        far = norms[:, 0] > _EXPANDABLE
        if xp.any(far) and xp.any(self.far):
            rows, points = rows[far], self.points[:stop]
            result[far] = -sum((rows[:, j, None] - points[:, j]) ** 2 for j in range(rows.shape[1]))
        return result


def negative_squared_distances(a: Array, b: Array) -> Array:
    """Return −‖a_i − b_j‖² for all i and j. Rounding may leave an entry a little above zero."""
    return Distances(b)(a)
