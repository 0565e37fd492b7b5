"""Class activation maps: where in a picture a detector finds its evidence for a class."""

import numpy as np
import torch
from torch.nn import functional

from .white_box import WhiteBox


@torch.enable_grad()
def activation_map(
    detector: WhiteBox, rgb: np.ndarray, region_xyxy: np.ndarray, class_name: str
) -> np.ndarray:
    """Grad-CAM of the class's best candidates in a region, summed over the head's feature maps.

    Returns (height, width) from 0 to 1. It is scaled to its own peak, so it shows where, not how much.
    """
    batch = (torch.tensor(rgb, device=detector.device).permute(2, 0, 1)[None] / 255).requires_grad_()
    classes = torch.tensor([detector.class_index(class_name)], device=detector.device)
    with detector.recording_features() as maps:
        confidence = detector.candidates(batch, batch.new_tensor(region_xyxy)[None], classes).confidence[:, 0]
    letterbox = detector.letterbox(rgb.shape[:2])
    heat = batch.new_zeros(1, 1, *letterbox.input_hw)
    if confidence.any():
        # Log-odds, since a sure detection's confidence has no gradient left.
        score = torch.logit(confidence.topk(min(5, len(confidence))).values, eps=1e-7)
        gradients = torch.autograd.grad(score @ score.detach().softmax(0), maps, allow_unused=True)
        for features, gradient in zip(maps, gradients, strict=True):
            if gradient is not None:
                evidence = (features.detach() * gradient.sum((2, 3), keepdim=True)).sum(1, keepdim=True)
                # Taking off the level of the background leaves what stands out for the class.
                heat += functional.interpolate(
                    evidence - evidence.median(), letterbox.input_hw, mode="bilinear"
                )
    left, _, top, _ = letterbox.padding
    heat = heat[..., top : top + letterbox.scaled_hw[0], left : left + letterbox.scaled_hw[1]].relu()
    heat = functional.interpolate(heat, rgb.shape[:2], mode="bilinear")[0, 0]
    return (heat / heat.max().clamp(min=1e-12)).cpu().numpy()
