"""Simple solids, as triangles (faces, 3, 3) that face outwards."""

from collections.abc import Sequence

import numpy as np

from ..mesh import triangles_of_grid, triangles_of_quads

_UNIT_BOX = triangles_of_quads(
    np.array(
        [
            [[1, 0, 0], [1, 1, 0], [1, 1, 1], [1, 0, 1]],
            [[0, 0, 0], [0, 0, 1], [0, 1, 1], [0, 1, 0]],
            [[0, 1, 0], [0, 1, 1], [1, 1, 1], [1, 1, 0]],
            [[0, 0, 0], [1, 0, 0], [1, 0, 1], [0, 0, 1]],
            [[0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]],
            [[0, 0, 0], [0, 1, 0], [1, 1, 0], [1, 0, 0]],
        ],
        float,
    )
)
_Coordinates = Sequence[float | np.ndarray]


def boxes(low_m: _Coordinates, high_m: _Coordinates) -> np.ndarray:
    """Boxes between two corners (x, y, z). Arrays among the coordinates broadcast to many boxes."""
    return _stretched(_UNIT_BOX, low_m, high_m)


def plates(low_m: _Coordinates, high_m: _Coordinates, facing: str) -> np.ndarray:
    """Only one side of such boxes: ``+x``, ``-x``, ``+y``, ``-y``, ``+z`` or ``-z``."""
    side = ("+x", "-x", "+y", "-y", "+z", "-z").index(facing)
    return _stretched(_UNIT_BOX[2 * side : 2 * side + 2], low_m, high_m)


def revolved(profile_m: Sequence[tuple[float, float]], segments: int) -> np.ndarray:
    """Turn a profile of (radius, z), listed from the bottom up, about the z axis."""
    radius_m, z_m = np.array(profile_m).T
    angle = np.linspace(0, 2 * np.pi, segments + 1)[:, None]
    return triangles_of_grid(
        np.stack(np.broadcast_arrays(radius_m * np.cos(angle), radius_m * np.sin(angle), z_m), -1)
    )


def _stretched(shape: np.ndarray, low_m: _Coordinates, high_m: _Coordinates) -> np.ndarray:
    bounds_m = np.stack(np.broadcast_arrays(*low_m, *high_m), axis=-1).reshape(-1, 1, 1, 6)
    return (bounds_m[..., :3] * (1 - shape) + bounds_m[..., 3:] * shape).reshape(-1, 3, 3)
