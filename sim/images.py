"""Reading picture files."""

import numpy as np
from PIL import Image, ImageOps

from ..errors import InputFileError, first_line
from ..storage import PathLike, existing_file

MOST_PIXELS = 8192 * 8192


def open_image(path: PathLike, role: str) -> Image.Image:
    """Load a picture upright and with 8 bits a channel; ``role`` names it in errors."""
    try:
        with Image.open(
            existing_file(path, role), formats=["PNG", "JPEG", "BMP", "TIFF", "WEBP", "TGA"]
        ) as file:
            if file.width * file.height > MOST_PIXELS:
                raise InputFileError(f"{role}: {path} has more than {MOST_PIXELS:,} pixels")
            image = ImageOps.exif_transpose(file)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputFileError(f"{role}: {path} is not a readable picture: {first_line(error)}") from error
    if image.mode.startswith("I"):  # Pillow clips 16-bit grey where it should scale it.
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image


def read_mask(path: PathLike, role: str) -> np.ndarray:
    """A picture as grey levels (height, width) uint8, with what is transparent counted as black."""
    grey, alpha = open_image(path, role).convert("RGBA").convert("LA").split()
    return np.minimum(np.asarray(grey), np.asarray(alpha))
