"""Whether a texture alone is taken for a person: the sign of a detector that has learnt it as a shortcut."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from ..detectors.base import CONFIDENCE
from ..progress_bars import Progress
from ..sim.backend import random_stream
from .conditions import Condition
from .matching import overlaps
from .metrics import Row, rate
from .scoring import Scorer

CANVAS_PX = 640


def texture_false_positives(
    scorer: Scorer, backgrounds: Sequence[np.ndarray], count: int, seed: int, progress: Progress
) -> dict[tuple[str, str], Row]:
    """Columns for each detector and condition, from an upright, person-sized rectangle of the tiled texture.

    It stands on a blank canvas and on the backgrounds by turns, in the same places for all conditions.
    """
    alarms = Counter[tuple[str, str]]()
    for index in progress(range(count), "Showing textures alone", count):
        rng = random_stream(seed, "false alarms", index)
        canvas = np.full((CANVAS_PX, CANVAS_PX, 3), rng.integers(64, 256), np.uint8)
        background = backgrounds[index // 2 % len(backgrounds)] if backgrounds and index % 2 else canvas
        height_px = rng.uniform(0.4, 0.8) * min(background.shape[:2])
        size_px = np.ceil([height_px * rng.uniform(0.3, 0.45), height_px])
        corner_px = np.floor(rng.random(2) * (background.shape[1::-1] - size_px))
        xyxy = np.concatenate([corner_px, corner_px + size_px])[None]
        picture = partial(_with_banner, background, xyxy[0].astype(int), rng.uniform(0.5, 1))
        for detector, condition, _, found in scorer.detect(picture, CONFIDENCE):
            boxes = found.xyxy[found.class_name == scorer.category]
            inside = overlaps(boxes, xyxy, np.ones(1)), overlaps(xyxy, boxes, np.ones(len(boxes))).T
            alarms[detector.name, condition.name] += bool((np.maximum(*inside) >= 0.5).any())
    return {pair: {"negatives": count, **rate("texture_fpr", alarms[pair], count)} for pair in alarms}


def _with_banner(
    background: np.ndarray, xyxy: np.ndarray, tile_share: float, condition: Condition
) -> np.ndarray:
    if condition.texture is None:
        return background
    (left, top, right, bottom), picture = xyxy, background.copy()
    tile_px = max(1, round(tile_share * (right - left)))
    tile = cv2.resize(condition.texture.rgb, (tile_px, tile_px), interpolation=cv2.INTER_AREA)
    picture[top:bottom, left:right] = tile[
        np.ix_(np.arange(bottom - top) % tile_px, np.arange(right - left) % tile_px)
    ]
    return picture
