"""The shader: sun, sky, gloss, shadows, wet ground, headlights and fog.

Each face is shaded once for all its samples in a block of pixels, which leaves outlines sharp.
Actors, and scenery in which a shadow ends, are shaded once for each pixel.
"""

import math
from typing import NamedTuple

import numpy as np

from ..geometry import Camera
from .film import (
    BLOCK_PIXELS,
    BLOCK_SIDE_PX,
    Block,
    Film,
    centroid,
    deposit,
    first_face,
    in_pixel,
    pixel_at,
    samples_between,
)
from .shadows import Shadows, ground_cover, sunlit_share
from .sky import Sky, as_vector
from .vectors import (
    Vector,
    add,
    barycentrics,
    corner,
    dot,
    inlined,
    kernel,
    mix,
    multiply,
    normalised,
    pixel_ray,
    saturate,
    scale,
    widened,
)

_NOISE_SIZE = 64
_NOISE = np.random.default_rng(0).uniform(-1, 1, (_NOISE_SIZE, _NOISE_SIZE)).astype(np.float32)
_GROUND_LEVEL_M = 0.2  # Road and pavements lie below this height.


class Eye(NamedTuple):
    """A camera in the shader's terms."""

    position_m: Vector
    forward: Vector
    ray_from_pixel: np.ndarray
    pixel_rad: float

    @classmethod
    def of(cls, camera: Camera) -> "Eye":
        position_m, forward = as_vector(camera.pose.position_m), as_vector(camera.pose.rotation[:, 0])
        return cls(position_m, forward, camera.ray_from_pixel, 1 / camera.focal_px[0])


class Surfaces(NamedTuple):
    """A world mesh in the shader's terms."""

    corners_m: np.ndarray
    normals: np.ndarray
    finish: np.ndarray
    paintable: np.ndarray  # (faces,) bool; may be empty
    first_face: int  # Of this mesh among the fragments.
    instance_id: int  # 0 for the scenery, which comes first and also draws the sky.


@kernel
def shade(
    face_index: np.ndarray,
    nearness: np.ndarray,
    surfaces: Surfaces,
    eye: Eye,
    sky: Sky,
    shadows: tuple[Shadows, Shadows],
    film: Film,
) -> None:
    """Add the light from one mesh's fragments to the film."""
    lowest = surfaces.first_face if surfaces.instance_id else -1
    highest = surfaces.first_face + len(surfaces.corners_m) - 1
    for row in range(0, film.radiance.shape[0], BLOCK_SIDE_PX):
        for column in range(0, film.radiance.shape[1], BLOCK_SIDE_PX):
            block = row, column
            waiting = samples_between(face_index, block, lowest, highest)
            while waiting:
                label = first_face(face_index, block, waiting)
                of_face, face = samples_between(face_index, block, label, label), label - surfaces.first_face
                waiting &= ~of_face
                # Pixel -1 stands for the whole block, so that the shader is inlined only once.
                for pixel in range(0 if surfaces.instance_id else -1, BLOCK_PIXELS):
                    samples = of_face if pixel < 0 else in_pixel(of_face, pixel)
                    if not samples:
                        continue
                    x, y, mean_nearness = centroid(nearness, block, samples)
                    ray = pixel_ray(eye.ray_from_pixel, x, y)
                    if label < 0:
                        deposit(film.radiance, block, samples, _open_sky(sky, normalised(ray)))
                        break
                    albedo, gain, offset, shadow_ends = _surface(
                        surfaces, face, eye, ray, 1 / mean_nearness, sky, shadows
                    )
                    if pixel < 0 and shadow_ends:
                        continue
                    deposit(film.radiance, block, samples, add(multiply(albedo, gain), offset))
                    if pixel < 0:
                        break
                    if surfaces.instance_id:
                        _record_actor(film, surfaces, face, block, pixel, samples, albedo, gain)


@inlined
def _record_actor(
    film: Film,
    surfaces: Surfaces,
    face: int,
    block: Block,
    pixel: int,
    samples: int,
    albedo: Vector,
    gain: Vector,
) -> None:
    row, column = pixel_at(block, pixel)
    if not film.instance_ids[row, column]:
        for channel in range(3):
            film.paint_gain[row, column, channel] = film.paint_radiance[row, column, channel] = 0
    film.instance_ids[row, column] = surfaces.instance_id
    if face < len(surfaces.paintable) and surfaces.paintable[face]:
        deposit(film.paint_gain, block, samples, gain)
        deposit(film.paint_radiance, block, samples, multiply(albedo, gain))


@inlined
def _surface(
    surfaces: Surfaces,
    face: int,
    eye: Eye,
    ray: Vector,
    depth_m: float,
    sky: Sky,
    shadows: tuple[Shadows, Shadows],
) -> tuple[Vector, Vector, Vector, bool]:
    """Albedo, gain and offset where a ray meets a face, and whether a shadow ends there.

    Its colour is albedo * gain + offset.
    """
    point_m = add(eye.position_m, scale(ray, depth_m))
    ray_length = math.sqrt(dot(ray, ray))
    direction, distance_m = scale(ray, 1 / ray_length), depth_m * ray_length
    normal = _normal(surfaces, face, eye, ray)
    facing = saturate(-dot(normal, direction))
    finish = surfaces.finish
    albedo = widened(finish[face, 0]), widened(finish[face, 1]), widened(finish[face, 2])
    gloss, grain, glow = widened(finish[face, 3]), finish[face, 4], finish[face, 5]

    mottling, open_sky, cover = 1.0, 1.0, 0.0
    if grain > 0:
        mottling += grain * _mottle(point_m, normal, distance_m * eye.pixel_rad / max(facing, 0.05))
    if point_m[2] < _GROUND_LEVEL_M and normal[2] > 0.99:
        cover = max(ground_cover(shadows[0], point_m), ground_cover(shadows[1], point_m))
        open_sky = 1 - 0.93 * cover
        if sky.wetness > 0:
            puddle = saturate(sky.wetness * (0.75 + 0.5 * _noise(point_m[0] * 0.3, point_m[1] * 0.8)))
            gloss, mottling = 0.6 * puddle * open_sky**2, mottling * (1 - 0.55 * puddle)
    else:
        open_sky = min(0.6 + 0.6 * point_m[2], 1.0)

    sun_cosine, sunlit = dot(normal, sky.towards_sun), 0.0
    if sun_cosine > 0 and sky.sunlight[0] > 0:
        sunlit = sunlit_share(shadows[0], point_m, normal) * sunlit_share(shadows[1], point_m, normal)
    gain = scale(mix(sky.bounce, sky.skylight, 0.5 + 0.5 * normal[2]), open_sky)
    gain = add(gain, scale(sky.sunlight, sunlit * max(sun_cosine, 0.0)))
    if sky.darkness > 0:
        lamps = sky.darkness * (glow + _headlights(eye, direction, distance_m) * (0.25 + facing) * open_sky)
        gain = add(gain, (lamps, lamps * 0.95, lamps * 0.85))
    gain = scale(gain, mottling)

    offset = (0.0, 0.0, 0.0)
    if gloss > 0:
        mirrored = add(direction, scale(normal, 2 * facing))
        reflectance = min(0.04 * gloss + 0.6 * min(gloss, 1.0) * (1 - facing) ** 5, 0.9)
        glint = sunlit * min(gloss, 1.0) * saturate((dot(mirrored, sky.towards_sun) - 0.96) * 25) ** 6
        offset = add(scale(_surroundings(sky, mirrored), reflectance), scale(sky.sunlight, 0.8 * glint))
        gain = scale(gain, 1 - reflectance)

    clear = _fade(distance_m * sky.fog_per_m)
    return (
        albedo,
        scale(gain, clear),
        mix(sky.horizon, offset, clear),
        cover > 0.002 or 0.001 < sunlit < 0.999,
    )


@inlined
def _normal(surfaces: Surfaces, face: int, eye: Eye, ray: Vector) -> Vector:
    normal = corner(surfaces.normals, face, 0)
    second, third = corner(surfaces.normals, face, 1), corner(surfaces.normals, face, 2)
    if dot(normal, add(second, third)) < 1.99999:
        weights = barycentrics(surfaces.corners_m, face, eye.position_m, ray)
        blend = add(scale(normal, weights[0]), add(scale(second, weights[1]), scale(third, weights[2])))
        normal = normalised(blend)
    # Users' meshes have faces that are seen from behind; smooth outlines only just turn away.
    return scale(normal, -1.0) if dot(normal, ray) > 0.25 else normal


@inlined
def _fade(optical_depth: float) -> float:
    """exp(-x) to within 0.01, at a fraction of its cost."""
    return 1 / (1 + optical_depth / 32) ** 32


@inlined
def _headlights(eye: Eye, direction: Vector, distance_m: float) -> float:
    """A dipped beam from the camera's own vehicle."""
    beam = saturate((dot(direction, eye.forward) - 0.8) * 5) * saturate(0.5 - 12 * direction[2])
    return beam * beam * 160 / (distance_m * distance_m + 120)


@inlined
def _clear_sky(sky: Sky, up: float) -> Vector:
    return mix(sky.zenith, sky.horizon, (1 - saturate(up)) ** 5)


@inlined
def _open_sky(sky: Sky, direction: Vector) -> Vector:
    up = max(direction[2], 0.0)
    x, y = direction[0] / (up + 0.15), direction[1] / (up + 0.15)
    billow = 0.6 * _noise(1.3 * x, 1.3 * y) + 0.3 * _noise(3.1 * y, 3.1 * x) + 0.15 * _noise(8 * x, 8 * y)
    colour = mix(_clear_sky(sky, up), sky.cloud, saturate(1.5 * billow + 2.2 * sky.cloudiness - 0.7))
    halo = saturate(dot(direction, sky.towards_sun)) ** 64
    colour = add(colour, scale(sky.sunlight, 0.3 * halo + 3 * halo**32))
    return mix(sky.horizon, colour, _fade(sky.fog_per_m * 40 / (up + 0.01)))


@inlined
def _surroundings(sky: Sky, direction: Vector) -> Vector:
    """What gloss mirrors: ground, a skyline that is higher across the street than along it, and sky."""
    if direction[2] < 0:
        return scale(sky.bounce, 0.7)
    skyline = abs(direction[1]) * (0.55 + 0.25 * _noise(6 * direction[0], 6 * direction[1]))
    in_sky = saturate((direction[2] - skyline) * 12 + 0.5)
    return mix(sky.bounce, scale(mix(_clear_sky(sky, direction[2]), sky.cloud, 0.4), 1.5), in_sky)


@inlined
def _noise(x: float, y: float) -> float:
    """Smooth noise from -1 to 1, with features about 1 apart."""
    column, row = math.floor(x), math.floor(y)
    across, down = x - column, y - row
    wrap = _NOISE_SIZE - 1
    left, right, top, bottom = column & wrap, (column + 1) & wrap, row & wrap, (row + 1) & wrap
    upper = _NOISE[top, left] + across * (_NOISE[top, right] - _NOISE[top, left])
    lower = _NOISE[bottom, left] + across * (_NOISE[bottom, right] - _NOISE[bottom, left])
    return upper + down * (lower - upper)


@inlined
def _mottle(point_m: Vector, normal: Vector, footprint_m: float) -> float:
    """Stains and grit, each faded out before it is finer than a pixel."""
    if normal[2] > 0.7:
        along_m, across_m = point_m[0], point_m[1]
    else:
        along_m, across_m = point_m[0] + point_m[1], point_m[2]
    value = 0.6 * _noise(0.35 * along_m, 1.3 * across_m) * saturate(2 - 0.3 * footprint_m)
    if footprint_m < 0.3:
        value += 0.7 * _noise(9 * along_m + 3 * across_m, 11 * across_m) * (1 - footprint_m / 0.3)
    return value
