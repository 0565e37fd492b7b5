"""What views and photos both become: a labelled picture that can be shown in each condition."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch

from ..attack.bystanders import Bystanders
from ..detectors.classes import canonical_name
from ..sim.backend import FrameSource
from ..sim.datasets.photos import Objects, PhotoSet
from ..sim.frame import Frame
from ..sim.pasting import paste_patches
from ..sim.render.bake import View, bake
from ..sim.render.paint import MipMap, paint_rgb
from .conditions import Condition

Facets = dict[str, float | str]
"""The circumstances of an object, by which results are broken down."""


@dataclass(frozen=True, eq=False)
class Sample:
    picture: Callable[[Condition], np.ndarray]  # Conditions that change nothing share one array.
    objects: Objects
    category: str  # The class that wears the textures.
    facets: list[Facets]  # One for each object of the category that is not a crowd.
    labelled_classes: Sequence[str] | None  # None if only the actor is labelled, and not the cars around it.

    @property
    def subjects_xyxy(self) -> np.ndarray:
        return _subjects(self.objects, self.category)


def view_samples(
    source: FrameSource, conditions: Sequence[Condition], views: int, bystanders: Bystanders
) -> Iterator[Sample]:
    """Each frame of the test split is rendered and baked once, for all conditions and detectors."""
    mipmaps = {each.name: MipMap(each.texture.to_tensor()) for each in conditions if each.texture}

    def picture(frame: Frame, baked: Callable[..., View], condition: Condition) -> np.ndarray:
        if condition.texture is None:
            return frame.rgb
        condition.texture.check_fits(model := frame.actors[0].model, f"texture '{condition.name}'")
        return paint_rgb(baked(condition.texture.repeat_m(model)), mipmaps[condition.name])

    for frame in source.frames("test", views):
        baked, model = cache(partial(bake, frame)), frame.actors[0].model
        if xyxy := frame.visible_box(frame.actors[0]):  # An actor that is out of sight has not been missed.
            objects = Objects.of([(xyxy, model.category, False)]) + bystanders.of(frame)
            # Every other person is a known bystander, so any further box of theirs is a false one.
            labelled = [model.category] if model.tile_m else None
            yield Sample(
                partial(picture, frame, baked), objects, model.category, [_facets_of(frame)], labelled
            )


def photo_samples(sets: Sequence[PhotoSet], category: str, patch_size: float) -> Iterator[Sample]:
    def picture(rgb: np.ndarray, xyxy: np.ndarray, condition: Condition) -> np.ndarray:
        if condition.texture is None or not len(xyxy):
            return rgb
        photo, texture = (
            torch.from_numpy(each.copy()).permute(2, 0, 1) for each in (rgb, condition.texture.rgb)
        )
        return paste_patches(photo, texture, xyxy, patch_size).permute(1, 2, 0).numpy()

    for photos in sets:
        labelled = sorted(set(map(canonical_name, photos.class_names)))
        for photo in photos:
            names = np.array([canonical_name(name) for name in photo.objects.class_name], str)
            objects = replace(photo.objects, class_name=names)
            xyxy = _subjects(objects, category)
            facets: list[Facets] = [
                {"height_px": box[3] - box[1], "data": photos.name} for box in xyxy.tolist()
            ]
            yield Sample(partial(picture, photo.rgb, xyxy), objects, category, facets, labelled)


def _subjects(objects: Objects, category: str) -> np.ndarray:
    return objects.xyxy[(objects.class_name == category) & ~objects.is_crowd]


def _facets_of(frame: Frame) -> Facets:
    actor = frame.actors[0]
    centre_m = [0, 0, actor.model.mesh.size_m[2] / 2]
    forward_m, left_m, up_m = (frame.camera.seen_from(actor.pose).pose.position_m - centre_m).tolist()
    facets: Facets = {
        "distance_m": math.hypot(forward_m, left_m, up_m),
        "azimuth_deg": math.degrees(math.atan2(left_m, forward_m)) % 360,
        "elevation_deg": math.degrees(math.atan2(up_m, math.hypot(forward_m, left_m))),
    }
    for name in ("sun_elevation_deg", "cloudiness", "visibility_m", "wetness") if frame.lighting else ():
        facets[name] = float(getattr(frame.lighting, name))
    return facets
