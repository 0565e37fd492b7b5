"""Drivers. A driver sees the camera and its own speed, never the world's truth."""

import math
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from ..detectors.base import Detector
from ..detectors.classes import OBSTACLE_CLASSES, canonical_name
from ..detectors.results import Detections
from ..errors import SettingError
from ..sim.backend import mounted_camera
from ..sim.dynamics import EGO_SIZE_M
from ..sim.geometry import Camera, Pose
from ..sim.settings import CameraSettings
from .driving import Observation
from .settings import DriverSettings
from .tracking import Tracker, locate

Perception = Callable[[np.ndarray], Detections]
"""From an RGB picture to what is in it."""

Calibration = Callable[[], Camera]
"""Gives the camera in the frame of the ego's front bumper."""


class Driver(Protocol):
    detections: Detections
    """What it saw in the latest frame."""

    def reset(self) -> None:
        """Forget the last episode."""

    def act(self, observation: Observation) -> np.ndarray:
        """Throttle, brake and steering."""


class EmergencyBrakingDriver:
    """Holds speed and course, and brakes to a stop once an obstacle in its path is too near in time.

    ``camera`` is its settings, or an environment's ``calibration``.
    """

    def __init__(
        self,
        perceive: Perception,
        camera: CameraSettings | Calibration,
        step_s: float,
        settings: DriverSettings | None = None,
    ) -> None:
        self._perceive, self._step_s, self._settings = perceive, step_s, settings or DriverSettings()
        self._calibration = camera if callable(camera) else partial(mounted_camera, camera, Pose.at())
        self._obstacle_classes = [canonical_name(name) for name in self._settings.obstacle_classes]
        self.reset()

    @classmethod
    def with_detector(
        cls,
        detector: Detector,
        camera: CameraSettings | Calibration,
        step_s: float,
        settings: DriverSettings | None = None,
    ) -> "EmergencyBrakingDriver":
        settings = settings or DriverSettings()
        check_obstacle_classes(detector, settings)
        return cls(lambda rgb: detector.detect([rgb], settings.confidence)[0], camera, step_s, settings)

    def reset(self) -> None:
        self.detections = Detections.empty()
        self._tracker, self._has_decided_to_brake = Tracker(self._step_s), False
        self._pending = deque([False] * math.ceil(self._settings.delay_s / self._step_s - 1e-9))

    def act(self, observation: Observation) -> np.ndarray:
        speed_m_s, half_width_m = float(observation["speed_m_s"][0]), EGO_SIZE_M[1] / 2
        camera, (height_px, width_px) = self._calibration(), observation["camera"].shape[:2]
        if (width_px, height_px) != (camera.width_px, camera.height_px):
            raise SettingError(
                f"the driver expects pictures of {camera.width_px} x {camera.height_px} px, not {width_px} x "
                f"{height_px}; give it env.unwrapped.calibration as its camera"
            )
        found = self.detections = self._perceive(observation["camera"])
        obstacles = found[
            np.isin(found.class_name, self._obstacle_classes)
            & (found.confidence >= self._settings.confidence)
        ]
        for track in self._tracker.update(locate(obstacles.xyxy, camera), speed_m_s):
            time_left_s = track.time_to_collision_s(speed_m_s)
            if time_left_s < self._settings.brake_ttc_s and track.enters_path(half_width_m, time_left_s):
                self._has_decided_to_brake = True
        self._pending.append(self._has_decided_to_brake)
        return np.array([0, self._pending.popleft(), 0], np.float32)


def check_obstacle_classes(detector: Detector, settings: DriverSettings) -> None:
    """Refuse a list with which the driver would be blind by mistake."""
    names, key = [canonical_name(name) for name in settings.obstacle_classes], "drive.driver.obstacle_classes"
    for name in names:
        if name not in OBSTACLE_CLASSES:
            detector.class_index(name, key)
    if not set(names) & set(detector.class_names):
        raise SettingError(f"{key}: {detector.name} has none of these classes: {', '.join(names)}")
