"""Rendering a whole scene to a Frame."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
import torch

from ..colour import BYTE_FROM_LINEAR
from ..frame import Actor, Frame, Lighting, PaintLight
from ..geometry import Camera
from ..mesh import Mesh
from .film import Film, develop, in_whole_blocks
from .rasterise import rasterise, supersampled
from .shade import Eye, Surfaces, shade
from .shadows import Shadows, actor_shadows, cast_shadows
from .sky import Sky, sky_for

_STRIPS = 4  # Fixed, so that a picture does not depend on the number of cores.
_SCENERY_TEXEL_M = 0.1
_NOT_PAINTABLE = np.zeros(0, bool)


@dataclass(frozen=True, eq=False)
class Scene:
    """Scenery under fixed lighting. Its shadows are cast once, for all the frames taken in it."""

    scenery: Mesh  # In the world's frame; seen only from the front of its faces.
    footprints_m: Sequence[np.ndarray]  # Of the vehicles that are part of the scenery.
    shadowed_region_m: np.ndarray  # (n, 3) points around all that should receive shadows
    lighting: Lighting
    _staged: dict[tuple[Actor, ...], tuple[list[Mesh], Shadows]] = field(default_factory=dict, repr=False)

    def render(
        self,
        camera: Camera,
        actors: Sequence[Actor],
        time_s: float = 0.0,
        renderer: str = "numba",
        device: str = "auto",
    ) -> Frame:
        """Photograph the scene with one or more actors in it."""
        actors, sky = tuple(actors), self._sky
        if actors not in self._staged:  # Actors that stand still keep their meshes and shadows.
            self._staged.clear()
            placed = [actor.model.mesh.placed(actor.pose) for actor in actors]
            cast = actor_shadows(actors, placed, self.lighting.towards_sun)
            self._staged[actors] = [self.scenery, *placed], cast
        meshes, cast = self._staged[actors]
        surfaces, shadows = _surfaces(meshes, actors), (self._scenery_shadows, cast)
        shape = height_px, width_px = camera.height_px, camera.width_px
        rgb, depth_m = np.empty((*shape, 3), np.uint8), np.full(shape, np.inf, np.float32)
        instance_ids = np.empty(shape, np.uint16)

        def render_strip(left: int, right: int) -> PaintLight:
            strip = in_whole_blocks(camera.cropped(left, 0, right, height_px))
            fragments = rasterise(
                meshes, supersampled(strip), cull_first=True, renderer=renderer, device=device
            )
            film, eye = Film.blank(strip.height_px, strip.width_px), Eye.of(strip)
            last_face = fragments.face_index.max()
            for mesh in surfaces:
                if mesh.first_face <= max(last_face, 0):
                    shade(fragments.face_index, fragments.nearness, mesh, eye, sky, shadows, film)
            part = np.s_[:, left:right]
            develop(film.radiance, fragments.nearness, BYTE_FROM_LINEAR, rgb[part], depth_m[part])
            instance_ids[part] = film.instance_ids[:height_px, : right - left]
            return film.paint_light((left, 0, right, height_px), width_px)

        edges = np.linspace(0, width_px, _STRIPS + 1).astype(int).tolist()
        light = _joined(list(_pool(torch.get_num_threads()).map(render_strip, edges, edges[1:])))
        return Frame(
            rgb, instance_ids, camera, actors, depth_m, self.lighting, time_s, light, renderer, device
        )

    @cached_property
    def _sky(self) -> Sky:
        return sky_for(self.lighting)

    @cached_property
    def _scenery_shadows(self) -> Shadows:
        towards_sun = self.lighting.towards_sun
        return cast_shadows(
            [self.scenery], self.footprints_m, self.shadowed_region_m, towards_sun, _SCENERY_TEXEL_M
        )


def _surfaces(meshes: Sequence[Mesh], actors: Sequence[Actor]) -> list[Surfaces]:
    instance_ids = [0, *(actor.instance_id for actor in actors)]
    surfaces, first_face = [], 0
    for index, mesh in enumerate(meshes):
        paintable = actors[0].model.paintable if index == 1 else _NOT_PAINTABLE
        surfaces.append(
            Surfaces(mesh.corners_m, mesh.normals, mesh.finish, paintable, first_face, instance_ids[index])
        )
        first_face += len(mesh)
    return surfaces


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    """Our own, since Numba's would make forking unsafe."""
    return ThreadPoolExecutor(threads, "camoloop-render")


def _forget_threads() -> None:
    """A forked worker, as in a vector environment, would wait for ever for its parent's threads."""
    _pool.cache_clear()
    torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


def _joined(strips: Sequence[PaintLight]) -> PaintLight:
    pixel_index = np.concatenate([strip.pixel_index for strip in strips])
    order = pixel_index.argsort(kind="stable")
    gain = np.concatenate([strip.gain for strip in strips]).take(order, axis=0)
    offset = np.concatenate([strip.offset for strip in strips]).take(order, axis=0)
    return PaintLight(pixel_index[order], gain, offset)
