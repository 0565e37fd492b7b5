"""Photos that are ready to be drawn into, and the memory of the latest ones."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from ..colour import LINEAR_FROM_BYTE
from ..frame import Actor, Background, Frame
from ..geometry import Camera, Pose
from ..images import open_image
from ..mesh import ActorModel
from ..render.composite import composite
from ..render.sky import as_vector
from ..settings import MOST_IMAGE_SIDE_PX, WorldSettings
from .album import ROLE, Album, Shot
from .boxes import Boxes, Sightings
from .ground import clutter, near_ground
from .light import LUMINANCE, PhotoLight

_THUMBNAIL_PX = 128
_MOST_CACHED_BYTES = 256 * 2**20
_SHADE_REACH_M = 0.8


@dataclass(frozen=True, eq=False)
class Backdrop:
    """A decoded photo. Its cameras and boxes, and the poses that it takes, are in its vehicle's frame."""

    shot: Shot
    rgb: np.ndarray
    camera: Camera

    @classmethod
    def read(cls, shot: Shot, width_px: int) -> Backdrop:
        photo = np.asarray(open_image(shot.path, ROLE, width_px).convert("RGB"))
        camera = scaled_to_width(_fitted(shot.camera, photo.shape[1], photo.shape[0]), width_px)
        return cls(shot, _resized(photo, camera), camera)

    @cached_property
    def boxes(self) -> Boxes:
        return self.shot.boxes or Boxes()

    @cached_property
    def sightings(self) -> Sightings:
        return self.boxes.seen_by(self.camera)

    def clutter_at(self, points_m: np.ndarray) -> np.ndarray:
        """How unlike free ground the photo is at points (..., 3) or the nearest edge."""
        return self._clutter[self._in_thumbnail(points_m)]

    def draw(
        self, model: ActorModel, pose: Pose, camera: Camera, vehicle: Pose, settings: WorldSettings
    ) -> Frame:
        """The photo with an actor in it, as ``camera`` sees it when the vehicle is at a world pose."""
        photo, objects, occluders = _resized(self.rgb, camera), None, self.boxes.occluders
        if self.shot.boxes is not None:
            scale = camera.width_px / self.camera.width_px, camera.height_px / self.camera.height_px
            objects = replace(self.sightings, xyxy=self.sightings.xyxy * np.tile(scale, 2)).objects
        rgb, instance_ids, paint_light = composite(
            photo,
            camera.seen_from(pose),
            model,
            self._light.sky(pose, self._ground_luminance(pose)),
            as_vector(self._light.black),
            occluders and occluders.placed(Pose.at().relative_to(pose)),
            settings.renderer,
            settings.device,
        )
        return Frame(
            rgb,
            instance_ids,
            camera.mounted_on(vehicle),
            (Actor(1, model, vehicle.carrying(pose)),),
            paint_light=paint_light,
            renderer=settings.renderer,
            device=settings.device,
            background=Background(self.shot.name, photo.copy(), objects),
        )

    @cached_property
    def _thumbnail_camera(self) -> Camera:
        return self.camera.shrunk_to(_THUMBNAIL_PX)

    @cached_property
    def _thumbnail(self) -> np.ndarray:
        return _resized(self.rgb, self._thumbnail_camera)

    @cached_property
    def _light(self) -> PhotoLight:
        is_ground = near_ground(self._thumbnail_camera)
        return PhotoLight.of(self._thumbnail, is_ground, self.shot.name, self.shot.towards_sun)

    @cached_property
    def _clutter(self) -> np.ndarray:
        return clutter(self._thumbnail, near_ground(self._thumbnail_camera))

    def _ground_luminance(self, pose: Pose) -> float:
        around_m = np.stack(np.meshgrid([-1, 0, 1], [-1, 0, 1], 0), axis=-1) * _SHADE_REACH_M
        colours = LINEAR_FROM_BYTE[self._thumbnail[self._in_thumbnail(pose.to_world(around_m))]]
        return float((colours @ LUMINANCE).mean())

    def _in_thumbnail(self, points_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        camera = self._thumbnail_camera
        corner_px = camera.bounds_px(points_m[..., None, :])[..., 2:]
        pixels = corner_px.clip(0, [camera.width_px - 1, camera.height_px - 1]).astype(int)
        return pixels[..., 1], pixels[..., 0]


class Backdrops:
    """An album's photos at one width. The latest are kept, up to a fixed amount of memory."""

    def __init__(self, album: Album, width_px: int) -> None:
        self._album, self._width_px, self._size_bytes = album, width_px, 0
        self._kept: dict[str, Backdrop] = {}

    def __getitem__(self, key: str) -> Backdrop:
        if key not in self._kept:
            backdrop = Backdrop.read(self._album.shot(key), self._width_px)
            self._size_bytes += _size_bytes(backdrop)
            while self._kept and self._size_bytes > _MOST_CACHED_BYTES:
                self._size_bytes -= _size_bytes(self._kept.pop(next(iter(self._kept))))
            self._kept[key] = backdrop
        return self._kept[key]


def scaled_to_width(camera: Camera, width_px: int) -> Camera:
    height_px = max(1, round(camera.height_px * width_px / camera.width_px))
    return camera.resized(width_px, height_px).shrunk_to(MOST_IMAGE_SIDE_PX)


def _fitted(camera: Camera, width_px: int, height_px: int) -> Camera:
    """The camera for a photo of any shape: it keeps its horizontal field of view and its pixels' shape."""
    focal_x, focal_y = (focal_px * width_px / camera.width_px for focal_px in camera.focal_px)
    return replace(camera.resized(width_px, height_px), focal_px=(focal_x, focal_y))


def _resized(rgb: np.ndarray, camera: Camera) -> np.ndarray:
    if rgb.shape[:2] == (camera.height_px, camera.width_px):
        return rgb
    filtering = cv2.INTER_AREA if camera.width_px < rgb.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(rgb, (camera.width_px, camera.height_px), interpolation=filtering)


def _size_bytes(backdrop: Backdrop) -> int:
    return backdrop.rgb.nbytes + 16 * _THUMBNAIL_PX**2  # A generous allowance for all that is derived.
