"""The built-in backend: still pictures of the actor in seeded streets, and drives towards it."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..backend import DriveState, Split, mounted_camera, random_stream
from ..cast import Cast, check_room
from ..drive import Drive, meeting_pose
from ..dynamics import EGO_SIZE_M, Control, road_grip_m_s2
from ..frame import Actor, Frame, Lighting
from ..geometry import Camera, Pose
from ..render.scene import Scene
from ..settings import WeatherSettings, WorldSettings
from .street import HALF_LENGTH_M, LANE_WIDTH_M, build_street, ground_height_m

_VIEWS_PER_STREET = 4
_NOON_SUN_DEG = 62.0
_LANE_Y_M = -LANE_WIDTH_M / 2
_CLEAR_Y_M = LANE_WIDTH_M - 0.3  # Parked cars, trees and lamps stay outside this.
# A moving actor is met at x = 0, and no parked car hides it or stands in its way.
_NO_PARKING_X_M = (-45.0, 8.0)


class BuiltinBackend:
    """A ``Backend`` that needs no simulator. ``seed`` fixes its still pictures."""

    _drive: Drive
    _scene: Scene

    def __init__(self, settings: WorldSettings, cast: Cast, seed: int = 0) -> None:
        self._settings, self._cast, self._seed = settings, cast, seed

    @property
    def calibration(self) -> Camera:
        return mounted_camera(self._settings.camera, Pose.at())

    def count(self, split: Split, most: int) -> int:
        return most

    def frames(
        self, split: Split, most: int, longest_side_px: int | None = None, start: int = 0
    ) -> Iterator[Frame]:
        check_room(self._cast, self._settings.views)
        stage = self._orbit if self._settings.views.layout == "orbit" else self._approach
        for index in range(start - start % _VIEWS_PER_STREET, most):
            if index % _VIEWS_PER_STREET == 0:
                rng = random_stream(self._seed, f"{split} views", index)
                scene = build_street(rng).under(draw_lighting(self._settings.weather, rng))
            pose, camera = stage(rng.uniform(*self._settings.views.distance_m), rng)
            camera, actors = camera.shrunk_to(longest_side_px), [Actor(1, self._cast.draw(rng).posed(), pose)]
            if index >= start:
                yield scene.render(
                    camera, actors, renderer=self._settings.renderer, device=self._settings.device
                )

    def reset(self, rng: np.random.Generator) -> DriveState:
        case = self._settings.case
        street = build_street(rng, _NO_PARKING_X_M if case.actor_moves else None)
        self._scene = street.under(draw_lighting(self._settings.weather, rng))
        speed_m_s, grip_m_s2 = (
            rng.uniform(*case.speed_kmh) / 3.6,
            road_grip_m_s2(self._scene.lighting.wetness),
        )
        meeting_m = _in_lane(speed_m_s * case.headway_s, rng, 0 if case.actor_moves else 40)
        self._drive = Drive(case, self._cast, rng, speed_m_s, meeting_m, grip_m_s2, street.obstacles_m)
        return self._drive.state

    def step(self, control: Control, duration_s: float) -> DriveState:
        self._drive.advance(control, duration_s)
        return self._drive.state

    def capture(self) -> Frame:
        state, actor = self._drive.state, self._drive.actor
        if height_m := ground_height_m(actor.pose.position_m[1]):
            actor = replace(actor, pose=Pose.at(z_m=height_m).carrying(actor.pose))
        camera = mounted_camera(self._settings.camera, state.ego_pose.carrying(Pose.at(EGO_SIZE_M[0] / 2)))
        return self._scene.render(
            camera, [actor], state.time_s, self._settings.renderer, self._settings.device
        )

    def close(self) -> None:
        """Nothing is held open."""

    def _approach(self, distance_m: float, rng: np.random.Generator) -> tuple[Pose, Camera]:
        pose, mount = meeting_pose(self._settings.case, _in_lane(distance_m, rng), rng), self._settings.camera
        return pose, mounted_camera(
            mount, Pose.at(pose.position_m[0] - distance_m + mount.setback_m, _LANE_Y_M)
        )

    def _orbit(self, distance_m: float, rng: np.random.Generator) -> tuple[Pose, Camera]:
        """Turn the actor, not the camera, to the azimuth: the camera must stay over the road."""
        views, lens = self._settings.views, self._settings.camera
        elevation_rad, azimuth_rad = np.radians(
            [rng.uniform(*views.elevation_deg), rng.uniform(*views.azimuth_deg)]
        )
        _, _, height_m = size_m = self._cast.size_m
        x_m, y_m = (
            rng.uniform(-25, 25),
            rng.uniform(-1, 1) * max(0.0, LANE_WIDTH_M - math.hypot(*size_m[:2]) / 2),
        )
        reach_m = distance_m * math.cos(elevation_rad)
        sideways = np.clip((np.array([-_CLEAR_Y_M, _CLEAR_Y_M]) - y_m) / reach_m, -1, 1)
        bearing_rad = math.pi - rng.uniform(*np.arcsin(sideways))
        eye_m = (
            x_m + reach_m * math.cos(bearing_rad),
            y_m + reach_m * math.sin(bearing_rad),
            height_m / 2 + distance_m * math.sin(elevation_rad),
        )
        # The aim wanders, so that the actor is not always in the middle, but keeps it in the picture.
        half_fov_rad = math.radians(lens.fov_deg) / 2 * min(1, lens.height_px / lens.width_px)
        spare_rad = max(0.02, half_fov_rad - math.atan(size_m[0] / 2 / distance_m))
        yaw_rad, pitch_rad = rng.uniform(-0.7, 0.7, 2) * spare_rad + [bearing_rad + math.pi, -elevation_rad]
        camera = Camera.from_fov(
            Pose.at(*eye_m, yaw_rad, pitch_rad), lens.width_px, lens.height_px, lens.fov_deg
        )
        return Pose.at(x_m, y_m, 0, bearing_rad - azimuth_rad), camera


def _in_lane(room_behind_m: float, rng: np.random.Generator, spread_m: float = 40) -> tuple[float, float]:
    return max(rng.uniform(-spread_m, spread_m), room_behind_m + 12 - HALF_LENGTH_M), _LANE_Y_M


def draw_lighting(weather: WeatherSettings, rng: np.random.Generator) -> Lighting:
    """Lighting at a random hour of the span, for a street that runs in a random direction."""
    return Lighting(
        sun_elevation_deg=_NOON_SUN_DEG * math.sin(math.pi * (rng.uniform(*weather.hour) - 6) / 12),
        sun_azimuth_deg=rng.uniform(0, 360),
        cloudiness=rng.uniform(*weather.cloudiness),
        visibility_m=rng.uniform(*weather.visibility_m),
        wetness=rng.uniform(*weather.wetness),
    )
