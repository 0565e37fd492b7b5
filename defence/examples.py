"""What a detector is trained on: labelled photos and rendered scenes, each drawn by its number."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import cv2
import numpy as np
import torch
from torchvision.ops import box_iou

from ..attack.bystanders import Bystanders, blanked, inside
from ..attack.running import staging
from ..detectors.base import Detector
from ..detectors.classes import canonical_name
from ..detectors.results import Labels
from ..errors import InputFileError, SettingError
from ..sim.backend import FrameSource
from ..sim.datasets.opening import shuffled_by_name
from ..sim.datasets.photos import Objects, Photo, PhotoFile, PhotoSet
from ..sim.render.bake import View, bake
from ..sim.settings import MOST_VIEWS

_TRUSTED_CONFIDENCE = 0.4
_SAME_OBJECT_IOU = 0.3
_CACHED_BYTES = 2**30
_MOST_SKIPPED = 50
_VALIDATION_SHARE, _MOST_VALIDATION_PHOTOS, _VALIDATION_SCENES = 0.08, 300, 32


Source = tuple[PhotoFile, PhotoSet]


def set_aside(sets: Sequence[PhotoSet], category: str) -> tuple[list[Source], list[Source]]:
    """The photos to train on, and a few with the category in them to validate on."""
    owner = {file: photos for photos in sets for file in photos.files}
    files = shuffled_by_name(list(owner))
    if len(having := [file for file in files if _has(file, category)]) < 2:
        names = ", ".join(each.name for each in sets)
        raise InputFileError(
            f"data: {len(having)} of the training photos of {names} show a labelled '{category}'; "
            "hardening needs two or more"
        )
    kept_out = having[: min(math.ceil(_VALIDATION_SHARE * len(having)), _MOST_VALIDATION_PHOTOS)]
    return [(file, owner[file]) for file in files if file not in kept_out], [(f, owner[f]) for f in kept_out]


def _has(file: PhotoFile, category: str) -> bool:
    return category in map(canonical_name, set(file.objects.class_name[~file.objects.is_crowd].tolist()))


class Photos:
    """Labelled photos at the detector's size.

    A data set may label only some classes. The original detector's boxes stand in for the others, or
    training would teach it to miss them.
    """

    def __init__(self, files: Sequence[Source], original: Detector, category: str) -> None:
        self._files, self._original = files, original
        self.read = lru_cache(_CACHED_BYTES // (2 * original.size_px**2) + 1)(self._read)
        self._unlabelled: dict[int, Objects] = {}
        self._having = [index for index, (file, _) in enumerate(files) if _has(file, category)]

    @property
    def identity(self) -> str:
        labels = [
            (file.path.name, file.objects.xyxy.tolist(), file.objects.class_name.tolist())
            for file, _ in self._files
        ]
        return hashlib.sha256(ascii(labels).encode()).hexdigest()

    @property
    def sets(self) -> list[PhotoSet]:
        owners = dict.fromkeys(photos for _, photos in self._files)
        return [
            each.only([file for file, photos in self._files if photos is each], "train") for each in owners
        ]

    def __len__(self) -> int:
        return len(self._files)

    def draw(self, rng: np.random.Generator, of_category: bool = False) -> Photo:
        choices = self._having if of_category else range(len(self))
        return self.read(choices[rng.integers(len(choices))])

    def _read(self, index: int) -> Photo:
        file, photos = self._files[index]
        photo = file.read()
        scale = self._original.size_px / max(photo.rgb.shape[:2])
        rgb = rescaled(photo.rgb, scale)
        xyxy = (photo.objects.xyxy * scale).clip(0, rgb.shape[1::-1] * 2)
        names = np.array([canonical_name(name) for name in photo.objects.class_name], str)
        objects = Objects(xyxy, names, photo.objects.is_crowd)
        labelled = set(map(canonical_name, photos.class_names))
        if not labelled.issuperset(self._original.class_names):
            if index not in self._unlabelled:
                found = _trusted(self._original, rgb)
                self._unlabelled[index] = found[~np.isin(found.class_name, list(labelled))]
            objects += self._unlabelled[index]
        return _without_crowds(Photo(photo.name, rgb, objects))


@dataclass(frozen=True, eq=False)
class Scene:
    view: View
    objects: Objects  # The first is the actor.


class Scenes:
    """The source's training frames, baked. The latest are kept, and others are rendered when asked for.

    Real people are blanked, and whatever else the original detector finds is labelled as it says.
    """

    def __init__(self, source: FrameSource, original: Detector, kept: int) -> None:
        self._source, self._original, self._bystanders = source, original, Bystanders(original)
        self._count = source.count("train", MOST_VIEWS)
        self._validating = min(_VALIDATION_SCENES, math.ceil(_VALIDATION_SHARE * self._count))
        self._kept, self._scenes = kept, dict[int, Scene]()
        (self.first_frame,) = source.frames("train", 1, 64)

    @property
    def identity(self) -> object:
        return self._count, staging(self.first_frame)

    @cached_property
    def for_validation(self) -> list[Scene]:
        """Training does not draw these, unless the source has no others."""
        return [self._render(index, range(self._count)) for index in range(self._validating)]

    def __getitem__(self, number: int) -> Scene:
        if number not in self._scenes:
            if len(self._scenes) >= self._kept:
                del self._scenes[next(iter(self._scenes))]
            self._scenes[number] = self._render(number, range(self._validating, self._count) or range(1))
        return self._scenes[number]

    def _render(self, number: int, indices: range) -> Scene:
        """The frame of this number, or the next one that shows paint."""
        for skipped in range(_MOST_SKIPPED):
            index = indices[(number + skipped) % len(indices)]
            (frame,) = self._source.frames("train", index + 1, self._original.size_px, start=index)
            view = bake(self._bystanders.blanked(frame))
            if len(view.pixel_index):
                break
        else:
            raise SettingError("no training view shows a paintable part of the actor")
        actor = Objects.of([(view.box_xyxy.tolist(), frame.actors[0].model.category, False)])
        found = _trusted(self._original, view.rgb.numpy())
        iou = box_iou(torch.from_numpy(found.xyxy).float(), view.box_xyxy[None])[:, 0].numpy()
        return Scene(view, actor + found[iou < _SAME_OBJECT_IOU])


def rescaled(rgb: np.ndarray, scale: float) -> np.ndarray:
    size_wh = tuple(max(1, round(side * scale)) for side in rgb.shape[1::-1])
    return cv2.resize(rgb, size_wh, interpolation=cv2.INTER_AREA if scale < 0.6 else cv2.INTER_LINEAR)


def _without_crowds(photo: Photo) -> Photo:
    """No detector's loss can ignore a region, so crowds are blanked, around the objects that are labelled."""
    objects = photo.objects[~photo.objects.is_crowd]
    if len(objects) == len(photo.objects):
        return photo
    rgb = blanked(
        photo.rgb, photo.objects.xyxy[photo.objects.is_crowd], inside(objects.xyxy, photo.rgb.shape)
    )
    return replace(photo, rgb=rgb, objects=objects)


def labels_for(detector: Detector, objects: Sequence[Objects]) -> Labels:
    """Of a batch's pictures. Classes that the detector lacks are left out."""
    index_of = {name: index for index, name in reversed(list(enumerate(detector.class_names)))}
    rows = [
        (picture, index_of[name], *xyxy)
        for picture, each in enumerate(objects)
        for name, xyxy in zip(each.class_name.tolist(), each.xyxy.tolist(), strict=True)
        if name in index_of
    ]
    table = torch.tensor(rows, device=detector.device).reshape(-1, 6)
    return Labels(table[:, 0].long(), table[:, 2:].float(), table[:, 1].long())


def _trusted(detector: Detector, rgb: np.ndarray) -> Objects:
    (found,) = detector.detect([rgb], _TRUSTED_CONFIDENCE)
    return Objects(found.xyxy.astype(float), found.class_name, np.zeros(len(found), bool))
