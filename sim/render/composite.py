"""Drawing an actor and its shadow into a photo."""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from ..colour import BYTE_FROM_LINEAR, LINEAR_FROM_BYTE
from ..frame import Actor, PaintLight
from ..geometry import Camera, Pose
from ..mesh import ActorModel, Mesh
from .film import PIXEL_SAMPLES, Film, encoded, in_whole_blocks, sample_at
from .rasterise import rasterise, supersampled
from .shade import Eye, Surfaces, shade
from .shadows import NO_SHADOWS, Shadows, actor_shadows, filtered_excess, ground_cover, on_map
from .sky import Sky
from .vectors import Vector, add, inlined, kernel, pixel_ray, scale

_SHADOW_MARGIN_M = 0.6  # Beyond its sharp outline, a blurred shadow has faded.
_PENUMBRA_M = (0.03, 0.2)  # Under a clear and under a covered sky.
_CONTACT_DARKNESS = 0.9
_FAINTEST_SHADOW = 0.004


class Composite(NamedTuple):
    rgb: np.ndarray
    instance_ids: np.ndarray
    paint_light: PaintLight


def composite(
    photo: np.ndarray,
    camera: Camera,
    model: ActorModel,
    sky: Sky,
    black: Vector,
    occluders: Mesh | None = None,
    renderer: str = "numba",
    device: str = "auto",
) -> Composite:
    """Stand an actor in a photo, as instance 1. Only the rectangle that it and its shadow touch is worked on.

    The camera, the sun and the occluders are given in the actor's frame, so the ground is at z = 0.
    ``black`` is the photo's black level, in linear light. Occluders hide the actor and are not drawn.
    """
    mesh, towards_sun = model.mesh, np.array(sky.towards_sun)
    left, top, right, bottom = box = _touched_box(camera, mesh, towards_sun)
    rgb, instance_ids = photo.copy(), np.zeros(photo.shape[:2], np.uint16)
    part, window = np.s_[top:bottom, left:right], in_whole_blocks(camera.cropped(*box))
    meshes = [mesh] if occluders is None else [mesh, occluders]
    fragments = rasterise(meshes, supersampled(window), renderer=renderer, device=device)
    shadows = actor_shadows([Actor(1, model, Pose.at())], [mesh], towards_sun)
    film, eye = Film.blank(window.height_px, window.width_px), Eye.of(window)
    surfaces = Surfaces(mesh.corners_m, mesh.normals, mesh.finish, model.paintable, 0, 1)
    shade(fragments.face_index, fragments.nearness, surfaces, eye, sky, (NO_SHADOWS, shadows), film)

    penumbra = float(np.interp(sky.cloudiness, [0.3, 0.9], _PENUMBRA_M)) / shadows.texel_m
    blocked_sun = cv2.GaussianBlur((shadows.sun_height_m > 0).astype(np.float32), (0, 0), penumbra)
    _blend(
        fragments.face_index,
        fragments.nearness,
        len(mesh),
        eye,
        sky,
        shadows,
        blocked_sun,
        black,
        (LINEAR_FROM_BYTE, BYTE_FROM_LINEAR),
        film.radiance,
        rgb,
        box,
    )
    instance_ids[part] = film.instance_ids[: bottom - top, : right - left]
    return Composite(rgb, instance_ids, film.paint_light(box, camera.width_px))


def _touched_box(camera: Camera, mesh: Mesh, towards_sun: np.ndarray) -> tuple[int, int, int, int]:
    """A rectangle, of one pixel or more, that holds all of the actor and its shadow that is in view."""
    corners_m = np.array(list(product(*mesh.bounds_m.T)))
    widened_m = corners_m + np.sign(corners_m - corners_m.mean(axis=0)) * [
        _SHADOW_MARGIN_M,
        _SHADOW_MARGIN_M,
        0,
    ]
    shadow_m = widened_m - corners_m[:, 2:] * towards_sun / towards_sun[2]
    xyxy, size = (
        camera.bounds_px(np.vstack([corners_m, shadow_m])),
        np.array([camera.width_px, camera.height_px]),
    )
    start = np.floor(xyxy[:2]).clip(0, size - 1)
    left, top, right, bottom = map(int, [*start, *np.ceil(xyxy[2:]).clip(start + 1, size)])
    return left, top, right, bottom


@kernel
def _blend(
    face_index: np.ndarray,
    nearness: np.ndarray,
    actor_faces: int,
    eye: Eye,
    sky: Sky,
    shadows: Shadows,
    blocked_sun: np.ndarray,
    black: Vector,
    tables: tuple[np.ndarray, np.ndarray],
    radiance: np.ndarray,
    rgb: np.ndarray,
    box: tuple[int, int, int, int],
) -> None:
    """Add the shadowed photo to the actor's radiance, and write back the pixels that differ."""
    (left, top, right, bottom), (linear_from_byte, byte_from_linear) = box, tables
    sun_on_ground = scale(sky.sunlight, sky.towards_sun[2])
    for row in range(bottom - top):
        for column in range(right - left):
            ray = pixel_ray(eye.ray_from_pixel, column + 0.5, row + 0.5)
            ground_nearness = -ray[2] / eye.position_m[2]
            actor_share = ground_share = 0.0
            for sample in range(PIXEL_SAMPLES):
                at = sample_at((row, column), sample)
                if 0 <= face_index[at] < actor_faces:
                    actor_share += 1 / PIXEL_SAMPLES
                elif nearness[at] < ground_nearness:
                    ground_share += 1 / PIXEL_SAMPLES
            no_sky = no_sun = 0.0
            if ground_share:
                point_m = add(eye.position_m, scale(ray, 1 / ground_nearness))
                no_sky, no_sun = _shadow_at(shadows, blocked_sun, point_m)
            if not actor_share and no_sky + no_sun < _FAINTEST_SHADOW:
                continue
            for channel in range(3):
                sun, skylight = sun_on_ground[channel], sky.skylight[channel]
                lost = ground_share * (no_sky * skylight + no_sun * sun) / (skylight + sun)
                seen = linear_from_byte[rgb[top + row, left + column, channel]]
                behind = (1 - actor_share) * seen - lost * max(seen - black[channel], 0.0)
                radiance[row, column, channel] += behind + actor_share * black[channel]
                rgb[top + row, left + column, channel] = encoded(
                    radiance[row, column, channel], byte_from_linear
                )


@inlined
def _shadow_at(shadows: Shadows, blocked_sun: np.ndarray, point_m: Vector) -> tuple[float, float]:
    """The shares of skylight and of sunlight that the actor keeps from a point on the ground."""
    x, y, _ = on_map(shadows.sun_from_world, point_m)
    no_sky = _CONTACT_DARKNESS * ground_cover(shadows, point_m)
    return no_sky, max(no_sky, filtered_excess(blocked_sun, x, y, 0.0, 1.0))
