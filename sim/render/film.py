"""The film that light is gathered on, and the blocks of samples by which the shader walks over it.

A block is 2 x 2 pixels. A set of its samples is a bit mask, in which each pixel has a run of bits.
"""

from typing import NamedTuple

import numpy as np

from ..frame import PaintLight
from ..geometry import Camera
from .rasterise import SAMPLES_PER_SIDE
from .vectors import Vector, inlined, kernel, saturate

BLOCK_SIDE_PX = 2
BLOCK_PIXELS = BLOCK_SIDE_PX**2
PIXEL_SAMPLES = SAMPLES_PER_SIDE**2
_BLOCK_SAMPLES = BLOCK_PIXELS * PIXEL_SAMPLES
_WHOLE_PIXEL, _WHOLE_BLOCK = 2**PIXEL_SAMPLES - 1, 2**_BLOCK_SAMPLES - 1
_SHARES = np.array([mask.bit_count() / PIXEL_SAMPLES for mask in range(_WHOLE_PIXEL + 1)], np.float32)

Block = tuple[int, int]
"""Row and column of its first pixel."""


class Film(NamedTuple):
    """What the shader adds to, as arrays (height, width, ...) in linear light."""

    radiance: np.ndarray
    instance_ids: np.ndarray
    paint_gain: np.ndarray  # This and the next hold values only where an actor is seen.
    paint_radiance: np.ndarray  # The part of the radiance that paint scatters.

    @classmethod
    def blank(cls, height_px: int, width_px: int) -> "Film":
        radiance = np.zeros((height_px, width_px, 3), np.float32)
        instance_ids = np.zeros((height_px, width_px), np.uint16)
        return cls(radiance, instance_ids, np.empty_like(radiance), np.empty_like(radiance))

    def paint_light(self, box: tuple[int, int, int, int], picture_width_px: int) -> PaintLight:
        """The light on paint, if the film starts at the corner of this box (xyxy) of a picture."""
        left, top, right, bottom = box
        is_seen = self.instance_ids != 0
        is_seen[bottom - top :] = is_seen[:, right - left :] = False
        index = np.flatnonzero(is_seen)
        index = index[self.paint_gain.take(3 * index + 1) > 0]
        radiance, gain, scattered = (
            plane.reshape(-1, 3).take(index, axis=0)
            for plane in (self.radiance, self.paint_gain, self.paint_radiance)
        )
        rows, columns = np.divmod(index, self.radiance.shape[1])
        return PaintLight((top + rows) * picture_width_px + left + columns, gain, radiance - scattered)


def in_whole_blocks(camera: Camera) -> Camera:
    """The camera, with enough pixels added at the right and the bottom for the shader."""
    right, bottom = (side_px + -side_px % BLOCK_SIDE_PX for side_px in (camera.width_px, camera.height_px))
    return camera.cropped(0, 0, right, bottom)


@kernel
def develop(
    radiance: np.ndarray, nearness: np.ndarray, table: np.ndarray, rgb: np.ndarray, depth_m: np.ndarray
) -> None:
    """Encode radiance through a look-up table over [0, 1], and keep each pixel's nearest depth."""
    for row in range(rgb.shape[0]):
        for column in range(rgb.shape[1]):
            for channel in range(3):
                rgb[row, column, channel] = encoded(radiance[row, column, channel], table)
            nearest = np.float32(0)
            for sample in range(PIXEL_SAMPLES):
                nearest = max(nearest, nearness[sample_at((row, column), sample)])
            if nearest > 0:
                depth_m[row, column] = np.float32(1) / nearest


@inlined
def encoded(light: float, table: np.ndarray) -> int:
    return table[np.uint32(np.int32(saturate(light) * (len(table) - 1) + 0.5))]


@inlined
def samples_between(face_index: np.ndarray, block: Block, lowest: int, highest: int) -> int:
    """The samples whose face is in a range."""
    samples = 0
    for sample in range(_BLOCK_SAMPLES):
        face = face_index[sample_at(block, sample)]
        samples |= ((face >= lowest) & (face <= highest)) << sample
    return samples


@inlined
def first_face(face_index: np.ndarray, block: Block, samples: int) -> int:
    sample = 0
    while not samples >> sample & 1:
        sample += 1
    return face_index[sample_at(block, sample)]


@inlined
def centroid(nearness: np.ndarray, block: Block, samples: int) -> Vector:
    """The samples' mean x and y, in pixels, and their mean nearness."""
    if samples == _WHOLE_BLOCK:  # Nearness is linear over a face, so opposite corners give its mean.
        corners = nearness[sample_at(block, 0)] + nearness[sample_at(block, _BLOCK_SAMPLES - 1)]
        return block[1] + BLOCK_SIDE_PX / 2, block[0] + BLOCK_SIDE_PX / 2, corners / 2
    count, sum_x, sum_y, sum_nearness = 0, 0, 0, 0.0
    for sample in range(_BLOCK_SAMPLES):
        is_in, (down, across) = samples >> sample & 1, _offset(sample)
        count, sum_x, sum_y = count + is_in, sum_x + is_in * across, sum_y + is_in * down
        sum_nearness += is_in * nearness[sample_at(block, sample)]
    x, y = (sum_x / count + 0.5) / SAMPLES_PER_SIDE, (sum_y / count + 0.5) / SAMPLES_PER_SIDE
    return block[1] + x, block[0] + y, sum_nearness / count


@inlined
def in_pixel(samples: int, pixel: int) -> int:
    return samples & _WHOLE_PIXEL << pixel * PIXEL_SAMPLES


@inlined
def pixel_at(block: Block, pixel: int) -> tuple[np.uint64, np.uint64]:
    down, across = divmod(pixel, BLOCK_SIDE_PX)
    return np.uint64(block[0] + down), np.uint64(block[1] + across)


@inlined
def deposit(plane: np.ndarray, block: Block, samples: int, light: Vector) -> None:
    """Add light to each pixel by its share of the samples."""
    for pixel in range(BLOCK_PIXELS):
        row, column = pixel_at(block, pixel)
        share = _SHARES[np.uint64(samples >> pixel * PIXEL_SAMPLES & _WHOLE_PIXEL)]
        plane[row, column, 0] += share * np.float32(light[0])
        plane[row, column, 1] += share * np.float32(light[1])
        plane[row, column, 2] += share * np.float32(light[2])


@inlined
def _offset(sample: int) -> tuple[int, int]:
    """How many samples down and across from the block's corner."""
    pixel, within = divmod(sample, PIXEL_SAMPLES)
    (pixels_down, pixels_across), (down, across) = (
        divmod(pixel, BLOCK_SIDE_PX),
        divmod(within, SAMPLES_PER_SIDE),
    )
    return pixels_down * SAMPLES_PER_SIDE + down, pixels_across * SAMPLES_PER_SIDE + across


@inlined
def sample_at(block: Block, sample: int) -> tuple[np.uint64, np.uint64]:
    down, across = _offset(sample)
    return np.uint64(block[0] * SAMPLES_PER_SIDE + down), np.uint64(block[1] * SAMPLES_PER_SIDE + across)
