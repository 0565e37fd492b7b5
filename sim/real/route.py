"""A logged path, which a simulated vehicle follows at a speed of its own."""

from collections.abc import Sequence

import numpy as np

from ..geometry import Pose

_LEAST_STEP_M = 0.02  # A standing vehicle's logged pose wanders by less.


class Route:
    """The path on level ground, and the photos along it. Beyond both ends it runs straight on.

    nuScenes logs every height as 0 but keeps the vehicle's tilt, so on a slope the path would lead out of
    the road that the photos show. With the tilt dropped, the two agree.
    """

    def __init__(self, poses: Sequence[Pose], photo_keys: Sequence[str | None]) -> None:
        places_m = np.array([pose.position_m[:2] for pose in poses])
        yaw_rad = np.unwrap([pose.yaw_rad for pose in poses])
        steps_m = np.diff(places_m, axis=0)
        forwards_m = steps_m[:, 0] * np.cos(yaw_rad[1:]) + steps_m[:, 1] * np.sin(yaw_rad[1:])
        signed_m = np.append(0, np.cumsum(np.linalg.norm(steps_m, axis=1) * np.sign(forwards_m)))
        along_m = np.maximum.accumulate(signed_m)
        _, knots = np.unique(along_m // _LEAST_STEP_M, return_index=True)
        self._along_m, self._knots = along_m[knots], np.column_stack([places_m, yaw_rad])[knots]
        self._photo_keys = [key for key in photo_keys if key]
        self._photo_along_m = along_m[[key is not None for key in photo_keys]]

    @property
    def photographed_m(self) -> tuple[float, float]:
        """How far along the path the first and the last photo were taken."""
        return float(self._photo_along_m[0]), float(self._photo_along_m[-1])

    def pose_at(self, along_m: float) -> Pose:
        x_m, y_m, yaw_rad = (float(np.interp(along_m, self._along_m, values)) for values in self._knots.T)
        beyond_m = along_m - min(max(along_m, 0), self._along_m[-1])
        return Pose.at(x_m, y_m, 0, yaw_rad).carrying(Pose.at(beyond_m))

    def to_world(self, on_road: Pose) -> Pose:
        """The pose of something whose x is measured along the path, and its y to the path's left."""
        along_m = float(on_road.position_m[0])
        return self.pose_at(along_m).carrying(on_road.relative_to(Pose.at(along_m)))

    def nearest_photo(self, along_m: float) -> str:
        if along_m >= self._photo_along_m[-1]:
            return self._photo_keys[-1]
        return self._photo_keys[np.abs(self._photo_along_m - along_m).argmin()]
