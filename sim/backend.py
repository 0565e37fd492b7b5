"""What the rest of the toolkit asks of a simulator or a recorded data set."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from .dynamics import Control
from .frame import Frame
from .geometry import Camera, Pose
from .settings import CameraSettings

Split = Literal["train", "test"]


class FrameSource(Protocol):
    """Still pictures of the actor. The two splits share no scene."""

    def count(self, split: Split, most: int) -> int:
        """How many frames ``frames`` yields."""

    def frames(
        self, split: Split, most: int, longest_side_px: int | None = None, start: int = 0
    ) -> Iterator[Frame]:
        """The same frames on every call, shrunk if they are larger than ``longest_side_px``.

        The first ``start`` of them are skipped, at little cost.
        """


@dataclass(frozen=True)
class DriveState:
    """The truth about a drive. It is for scoring: a driver must not see it."""

    time_s: float
    ego_pose: Pose
    speed_m_s: float
    travelled_m: float
    gap_m: float  # Between the footprints of the ego and the actor.
    hit: Literal["actor", "scenery"] | None = None


class Backend(FrameSource, Protocol):
    """A world that can also be driven in."""

    @property
    def calibration(self) -> Camera:
        """The ego's camera in the frame of its front bumper, on the ground. Its size is always the same."""

    def reset(self, rng: np.random.Generator) -> DriveState:
        """Stage a new drive, drawing all that varies from ``rng``."""

    def step(self, control: Control, duration_s: float) -> DriveState:
        """Hold the controls for a time, or until a collision."""

    def capture(self) -> Frame:
        """What the ego's camera sees now."""

    def close(self) -> None: ...


def mounted_camera(settings: CameraSettings, bumper: Pose) -> Camera:
    """The camera of a vehicle whose front bumper stands over the point ``bumper``."""
    pose = bumper.carrying(Pose.at(-settings.setback_m, 0, settings.height_m))
    return Camera.from_fov(pose, settings.width_px, settings.height_px, settings.fov_deg)


def random_stream(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """A generator that is independent of those for every other seed, purpose and index."""
    return np.random.default_rng(
        np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), index))
    )
