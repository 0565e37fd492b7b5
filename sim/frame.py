"""What every backend and recorded data set yields: one picture and the scene behind it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from .datasets.photos import Objects
from .geometry import Camera, Pose
from .mesh import ActorModel


@dataclass(frozen=True)
class Lighting:
    """Sun and weather."""

    sun_elevation_deg: float = 45.0  # Negative at night.
    sun_azimuth_deg: float = 120.0  # Towards the sun, anticlockwise from the world's +x.
    cloudiness: float = 0.2  # 0 to 1.
    visibility_m: float = 5000.0  # Where fog leaves 5% of the contrast.
    wetness: float = 0.0  # Of the ground, 0 to 1.

    @property
    def towards_sun(self) -> np.ndarray:
        yaw_rad, pitch_rad = math.radians(self.sun_azimuth_deg), math.radians(self.sun_elevation_deg)
        return Pose.at(yaw_rad=yaw_rad, pitch_rad=pitch_rad).rotation[:, 0]


@dataclass(frozen=True, eq=False)
class Actor:
    """A model at a place in the world."""

    instance_id: int  # Its value in Frame.instance_ids, from 1.
    model: ActorModel
    pose: Pose


@dataclass(frozen=True, eq=False)
class PaintLight:
    """How light falls on paintable pixels: linear colour = gain * albedo + offset.

    The gain includes the share of the pixel that paint covers. The offset holds everything else:
    reflections, fog and the rest of the pixel.
    """

    pixel_index: np.ndarray  # (pixels,), ascending indices into the flattened picture
    gain: np.ndarray  # (pixels, 3) float32
    offset: np.ndarray  # (pixels, 3) float32


@dataclass(frozen=True, eq=False)
class Background:
    """The real photo that a frame's actors were drawn into, at the frame's size."""

    name: str  # The same for all frames with this photo, and for no others of the source.
    rgb: np.ndarray  # (height, width, 3) uint8, with no actor in it
    objects: Objects | None  # What is really in it, in its pixels. None if it is not annotated.


@dataclass(frozen=True, eq=False)
class Frame:
    """One camera picture with its metadata."""

    rgb: np.ndarray  # (height, width, 3) uint8, sRGB
    instance_ids: np.ndarray  # (height, width) uint16; 0 where no actor is seen
    camera: Camera
    actors: tuple[Actor, ...]  # The first is the one under test.
    depth_m: np.ndarray | None = None  # (height, width) float32 along the optical axis; inf in the sky
    lighting: Lighting | None = None
    time_s: float = 0.0
    paint_light: PaintLight | None = None  # On the first actor. If absent, it is estimated from rgb.
    renderer: str = "numba"  # The rasteriser that finds the actor's faces in it.
    device: str = "auto"  # Where that works, if it has a choice.
    background: Background | None = None

    def visible_box(self, actor: Actor) -> tuple[int, int, int, int] | None:
        """Left, top, right and bottom edges of what is seen of an actor; None if nothing is."""
        left, top, width, height = cv2.boundingRect(np.equal(self.instance_ids, actor.instance_id).view("u1"))
        return (left, top, left + width, top + height) if width else None
