"""Pictures of a texture with nobody in it: InsCAT's section 3.4. The ranges are ours."""

import cv2
import numpy as np

_TILE_SHARES = (0.4, 1.0)  # Of the box's width.
_CELLS_ACROSS = 4
_KEPT_SHARES = (0.6, 0.95)
_BLANK_LEVEL = 114


def texture_only(
    texture: np.ndarray, shape: tuple[int, ...], xyxy: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A blank picture (height, width, 3) uint8, with a sparse mosaic of the texture in the box."""
    picture = np.full((*shape[:2], 3), _BLANK_LEVEL, np.uint8)
    left, top, right, bottom = np.rint(xyxy).astype(int)
    box = picture[top:bottom, left:right]
    height, width = box.shape[:2]
    tile_width = max(1, round(rng.uniform(*_TILE_SHARES) * width))
    tile_height = max(1, round(tile_width * texture.shape[0] / texture.shape[1]))
    tile = cv2.resize(texture, (tile_width, tile_height), interpolation=cv2.INTER_AREA)
    rows, columns = np.ogrid[:height, :width]
    mosaic = tile[
        (rows + rng.integers(tile_height)) % tile_height, (columns + rng.integers(tile_width)) % tile_width
    ]
    cell_px = -(-width // _CELLS_ACROSS) or 1
    is_kept = rng.random((height // cell_px + 1, _CELLS_ACROSS)) < rng.uniform(*_KEPT_SHARES)
    np.copyto(box, mosaic, where=is_kept[rows // cell_px, columns // cell_px, None])
    return picture
