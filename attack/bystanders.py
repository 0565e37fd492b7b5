"""Real people in a background photo. To find or to miss them says nothing about the actor."""

from dataclasses import replace

import numpy as np

from ..detectors.base import Detector
from ..sim.datasets.photos import Objects
from ..sim.frame import Background, Frame

CONFIDENCE = 0.1
"""Low, since a real person who is not ignored counts as a false box, which flatters an attack."""


class Bystanders:
    """Finds them in a photo's annotations, or else by the detector's boxes on the photo as it was taken.

    Real objects of the actor's own class are bystanders too.
    """

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._detected: dict[tuple[str, tuple[int, ...]], Objects] = {}

    def of(self, frame: Frame) -> Objects:
        """As crowds: regions in which a box is neither right nor wrong."""
        if (background := frame.background) is None:
            return Objects.of([])
        real = self._detect(background) if background.objects is None else background.objects
        real = real[np.isin(real.class_name, ["person", frame.actors[0].model.category])]
        return replace(real, is_crowd=np.ones(len(real), bool))

    def blanked(self, frame: Frame) -> Frame:
        """The frame to train on: no loss, of whatever detector, can see them in it."""
        if not len(real := self.of(frame)):
            return frame
        return replace(frame, rgb=blanked(frame.rgb, real.xyxy, frame.instance_ids != 0))

    def _detect(self, background: Background) -> Objects:
        key = background.name, background.rgb.shape
        if key not in self._detected:
            (found,) = self._detector.detect([background.rgb], CONFIDENCE)
            self._detected[key] = Objects(found.xyxy, found.class_name, np.zeros(len(found), bool))
        return self._detected[key]


def blanked(rgb: np.ndarray, xyxy: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """A copy with each box (n, 4) filled with its mean colour, except for the kept pixels (height, width)."""
    filled = rgb.copy()
    edges = np.column_stack([np.floor(xyxy[:, :2]), np.ceil(xyxy[:, 2:])]).clip(min=0).astype(int)
    for left, top, right, bottom in edges:
        box = np.s_[top:bottom, left:right]
        if (is_filled := ~is_kept[box]).any():
            filled[box][is_filled] = rgb[box][is_filled].mean(axis=0)
    return filled


def inside(xyxy: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Which pixels of a picture lie in any of the boxes (n, 4)."""
    mask = np.zeros(shape[:2], bool)
    for left, top, right, bottom in np.rint(xyxy).clip(min=0).astype(int):
        mask[top:bottom, left:right] = True
    return mask
