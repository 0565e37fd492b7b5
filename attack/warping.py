"""Moving a baked view's paintable pixels to another picture, and changing the light on them on the way."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..sim.render.vectors import kernel

PATCH_PX = 4
_PIXEL_AXES = 0, 0, 0, 1, 1  # Of each field of PaintPixels.


class PaintPixels(NamedTuple):
    """The fields of a ``View`` that have an entry for each paintable pixel."""

    pixel_index: np.ndarray
    uv: np.ndarray
    log2_footprint: np.ndarray
    gain: np.ndarray
    offset: np.ndarray

    @classmethod
    def empty(cls, count: int) -> "PaintPixels":
        shapes = (count, 2), (count,), (3, count), (3, count)
        return cls(np.empty(count, np.int64), *(np.empty(shape, np.float32) for shape in shapes))

    @classmethod
    def joined(cls, parts: Sequence["PaintPixels"]) -> "PaintPixels":
        columns = zip(cls.empty(0), *parts, strict=True)
        return cls(*(np.concatenate(each, axis) for each, axis in zip(columns, _PIXEL_AXES, strict=True)))

    def at(self, slots: np.ndarray) -> "PaintPixels":
        return PaintPixels(*(each.take(slots, axis) for each, axis in zip(self, _PIXEL_AXES, strict=True)))

    def first(self, count: int) -> "PaintPixels":
        index, uv, log2_footprint, gain, offset = self
        return PaintPixels(
            index[:count], uv[:count], log2_footprint[:count], gain[:, :count], offset[:, :count]
        )


class PaintChange(NamedTuple):
    """What happens to the paint, in float32."""

    # For each square of PATCH_PX in the new picture: a shift of u and v, a factor on the light, and
    # a highlight as a share of that light.
    patches: np.ndarray
    tint: np.ndarray  # (3,), a factor on the gain
    veil: np.ndarray  # (3,), an albedo that is added whatever the texture
    log2_blur: float
    noise: np.ndarray  # (rows, columns, 3), in 8-bit levels


@kernel
def warp_paint(
    old: PaintPixels,
    slots: np.ndarray,
    old_from_new: np.ndarray,
    region_xyxy: np.ndarray,
    change: PaintChange,
    new: PaintPixels,
) -> int:
    """Give each pixel in a region of the new picture the paint of the nearest old one. Returns their count.

    ``slots`` is scratch space shaped as the old picture, filled with -1. ``old_from_new`` is (2, 3).
    """
    height, width = slots.shape
    flat_slots, count = slots.reshape(-1), 0
    for slot in range(len(old.pixel_index)):
        flat_slots[old.pixel_index[slot]] = slot
    for row in range(region_xyxy[1], region_xyxy[3]):
        for column in range(region_xyxy[0], region_xyxy[2]):
            x = old_from_new[0, 0] * column + old_from_new[0, 1] * row + old_from_new[0, 2] + 0.5
            y = old_from_new[1, 0] * column + old_from_new[1, 1] * row + old_from_new[1, 2] + 0.5
            if not (0 <= x < width and 0 <= y < height) or slots[np.uint32(y), np.uint32(x)] < 0:
                continue
            # Unsigned indices cannot wrap around, which saves a check at each use.
            source, at = np.uint64(slots[np.uint32(y), np.uint32(x)]), np.uint64(count)
            patch = change.patches[np.uint64(row // PATCH_PX), np.uint64(column // PATCH_PX)]
            new.pixel_index[at] = row * change.noise.shape[1] + column
            for axis in range(2):
                new.uv[at, axis] = old.uv[source, axis] + patch[axis]
            new.log2_footprint[at] = old.log2_footprint[source] + change.log2_blur
            for channel in range(3):
                light = old.gain[channel, source] * patch[2]
                # A step of one level is about this large in linear light, at the paint's usual brightness.
                noise = change.noise[np.uint32(row), np.uint32(column), channel] * (0.2 + 0.5 * light) / 255
                new.gain[channel, at] = light * change.tint[channel]
                new.offset[channel, at] = (
                    old.offset[channel, source] + light * (change.veil[channel] + patch[3]) + noise
                )
            count += 1
    return count
