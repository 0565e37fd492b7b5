"""Reading picture files."""

import numpy as np
from PIL import ExifTags, Image, ImageOps

from ..errors import InputFileError, first_line
from ..storage import PathLike, existing_file

MOST_PIXELS = 8192 * 8192
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
LYING = (5, 6, 7, 8)
"""The EXIF orientations of a picture that is stored on its side."""


def open_image(path: PathLike, role: str, least_width_px: int | None = None) -> Image.Image:
    """Load a picture upright and with 8 bits a channel; ``role`` names it in errors.

    With ``least_width_px``, a JPEG may be decoded at a fraction of its size, which is much quicker.
    """
    return open_turned_image(path, role, least_width_px)[0]


def open_turned_image(
    path: PathLike, role: str, least_width_px: int | None = None
) -> tuple[Image.Image, int]:
    """As ``open_image``, with the EXIF orientation that was undone: 1 if the file was stored upright."""
    try:
        with existing_file(path, role).open("rb") as file:
            image = Image.open(file, formats=["PNG", "JPEG", "BMP", "TIFF", "WEBP", "TGA"])
            if image.width * image.height > MOST_PIXELS:
                raise InputFileError(f"{role}: {path} has more than {MOST_PIXELS:,} pixels")
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
            if least_width_px:
                image.draft(None, (1, least_width_px) if orientation in LYING else (least_width_px, 1))
            ImageOps.exif_transpose(image, in_place=True)
    except Image.UnidentifiedImageError as error:
        raise InputFileError(f"{role}: {path} is not a readable picture: its format is unknown") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputFileError(f"{role}: {path} is not a readable picture: {first_line(error)}") from error
    if image.mode.startswith("I"):  # Pillow clips 16-bit grey where it should scale it.
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)), orientation
    return image, orientation


def read_mask(path: PathLike, role: str) -> np.ndarray:
    """A picture as grey levels (height, width) uint8, with what is transparent counted as black."""
    grey, alpha = open_image(path, role).convert("RGBA").convert("LA").split()
    return np.minimum(np.asarray(grey), np.asarray(alpha))
