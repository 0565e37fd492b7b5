"""PatchZero (Xu et al., 2023)."""

import cv2
import numpy as np
from torch import Tensor, nn

from .locator import Locator, labelled_pixels
from .network import LocatorNetwork

_MARGIN_PX = 2


class PatchZero(Locator):
    """Gives the mean colour of photos to the pixels that a PSPNet labels, and to a margin around them."""

    name = "patchzero"
    fill_rgb = 0.485, 0.456, 0.406  # ImageNet's, which most detectors normalise to zero.

    @staticmethod
    def new_network() -> nn.Module:
        return LocatorNetwork(outputs=1, stride_px=4, has_pyramid=True)

    def _mask(self, output: Tensor, shape: tuple[int, int]) -> np.ndarray:
        return cv2.dilate(labelled_pixels(output, shape), np.ones((2 * _MARGIN_PX + 1,) * 2, np.uint8))
