"""NAPGuard (Wu et al., 2024), with the boxes that it finds filled in."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_iou, generalized_box_iou_loss, nms
from torchvision.transforms.functional import gaussian_blur

from .examples import Examples
from .locator import Locator, resized
from .network import LocatorNetwork

_STRIDE_PX = 8
_CONFIDENCE, _LEAST_MEAN_CONFIDENCE, _SAME_PATCH_IOU = 0.5, 0.35, 0.3
_SHARPENED_WEIGHT = 0.4
_ALIGNMENT_WEIGHT = 10 / 16  # The authors' 10 stands beside a loss that is summed over 16 pictures.
_BOX_WEIGHT = 0.2
_SHARPENING = (0, -1, 0), (-1, 5, -1), (0, -1, 0)
_NATURAL_DEVIATIONS, _BLUR_SIGMA_PX = 2.0, 3.0


class NapGuard(Locator):
    """Greys out the boxes of a patch detector that learns from fine detail, and not from what is depicted.

    Each cell of its output has a logit, and the distances to the left, top, right and bottom of its patch.
    """

    name = "napguard"
    fill_rgb = 0.5, 0.5, 0.5
    attacks_itself = False

    @staticmethod
    def new_network() -> nn.Module:
        return LocatorNetwork(outputs=5, stride_px=_STRIDE_PX)

    @staticmethod
    def loss(network: nn.Module, examples: Examples) -> Tensor:
        """Aggressive feature aligned learning: a sharpened copy must give the same boxes and features."""
        both = network(torch.cat([examples.batch, _sharpened(examples.batch)]))
        (plain, sharp), features = (each.chunk(2) for each in both)
        return (
            (1 - _SHARPENED_WEIGHT) * _detection_loss(plain, examples)
            + _SHARPENED_WEIGHT * _detection_loss(sharp, examples)
            + _ALIGNMENT_WEIGHT * functional.mse_loss(*features)
        )

    def _prepared(self, batch: Tensor) -> Tensor:
        """Natural feature suppressed inference: blur what stands out in the low frequencies."""
        return torch.where(stands_out(batch.detach()), gaussian_blur(batch, 3, _BLUR_SIGMA_PX), batch)

    def _mask(self, output: Tensor, shape: tuple[int, int]) -> np.ndarray:
        confidence, mask = output[0].sigmoid(), np.zeros(shape, np.uint8)
        is_sure = confidence > _CONFIDENCE
        xyxy = _merged(_boxes(output[None])[0, is_sure], confidence[is_sure])
        by_pixel = resized(confidence[None, None], shape)[0, 0].cpu()
        for left, top, right, bottom in xyxy.round().clamp(min=0).int().tolist():
            # One stray cell must not grey out a large box.
            if by_pixel[top:bottom, left:right].mean() > _LEAST_MEAN_CONFIDENCE:
                mask[top:bottom, left:right] = 1
        return mask


def stands_out(batch: Tensor) -> Tensor:
    """The pixels (pictures, 1, height, width) whose low-passed grey level is far from the picture's mean."""
    height, width = batch.shape[2:]
    down = torch.fft.fftfreq(height, 1 / height, device=batch.device)
    across = torch.fft.rfftfreq(width, 1 / width, device=batch.device)
    is_low = down[:, None].hypot(across) < (height + width) // 8
    smooth = torch.fft.irfft2(torch.fft.rfft2(batch.mean(1, True)) * is_low, (height, width))
    spread, mean = torch.std_mean(smooth, dim=(2, 3), keepdim=True)
    return (smooth - mean).abs() > _NATURAL_DEVIATIONS * spread


def _sharpened(batch: Tensor) -> Tensor:
    kernel = batch.new_tensor(_SHARPENING).expand(3, 1, 3, 3)
    return functional.conv2d(functional.pad(batch, [1] * 4, "replicate"), kernel, groups=3).clamp(0, 1)


def _boxes(output: Tensor) -> Tensor:
    """(pictures, rows, columns, 4), in the pixels of the network's input."""
    rows, columns = (torch.arange(cells, device=output.device) + 0.5 for cells in output.shape[2:])
    centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=2)
    reach = 2 * functional.softplus(output[:, 1:]).permute(0, 2, 3, 1)
    return _STRIDE_PX * torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], dim=3)


def _merged(xyxy: Tensor, confidence: Tensor) -> Tensor:
    """One box for each patch. Every cell on it boxes it, and their mean is steadier than the best of them."""
    best = xyxy[nms(xyxy, confidence, _SAME_PATCH_IOU)]
    votes = (box_iou(best, xyxy) > _SAME_PATCH_IOU) * confidence
    return votes @ xyxy / votes.sum(dim=1, keepdim=True).clamp(min=1e-6)


def _detection_loss(output: Tensor, examples: Examples) -> Tensor:
    patch_number = examples.patch_number[:, _STRIDE_PX // 2 :: _STRIDE_PX, _STRIDE_PX // 2 :: _STRIDE_PX]
    on_patch = patch_number > 0
    true_xyxy = examples.xyxy[on_patch.nonzero()[:, 0], patch_number[on_patch].long() - 1]
    misfit = generalized_box_iou_loss(_boxes(output)[on_patch], true_xyxy, "sum") / max(1, len(true_xyxy))
    return functional.binary_cross_entropy_with_logits(output[:, 0], on_patch.float()) + _BOX_WEIGHT * misfit
