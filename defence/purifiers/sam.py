"""Segment Anything's automatic mask generator, prompted in one part of a picture."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn import functional
from torchvision.ops import masks_to_boxes, nms

from ...allocator import keep_freed_memory
from ...detectors.detr_files import quiet
from ...detectors.devices import pick_dtype
from ...detectors.letterbox import Letterbox
from ...detectors.settings import names_a_path
from ...errors import WeightsUnavailableError, first_line
from .base import to_batch

DEFAULT_WEIGHTS = "facebook/sam-vit-base"
_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_PROMPTS_AT_ONCE = 4
# Named here, or a config could name a kernel to fetch and run. Older Transformers lack the fused one.
_ATTENTION = "sdpa" if transformers.SamModel._supports_sdpa else "eager"
# The defaults of SAM's own generator.
_POINTS_ACROSS = 32
_LEAST_QUALITY, _LEAST_STABILITY, _DUPLICATE_IOU = 0.88, 0.95, 0.7


class Sam:
    """A SAM from the hub or from a folder, in the format of the Transformers library."""

    def __init__(self, weights: str, device: torch.device) -> None:
        keep_freed_memory()
        self._model, self._device, self._dtype = _load(weights), device, pick_dtype("auto", device)
        digest = hashlib.sha256()
        for tensor in self._model.state_dict().values():
            digest.update(tensor.contiguous().numpy())
        self.weights_sha256 = digest.hexdigest()
        self._model.to(device)
        # The prompt encoder stays in float32, in which it can tell neighbouring pixels apart.
        self._model.vision_encoder.to(self._dtype)
        self._model.mask_decoder.to(self._dtype)
        self._side_px = self._model.config.vision_config.image_size

    def segments(self, rgb: np.ndarray, is_prompted: np.ndarray) -> Iterator[np.ndarray]:
        """The masks (height, width) from the grid's points on the prompted pixels, best first."""
        height, width = is_prompted.shape
        steps = (np.arange(_POINTS_ACROSS) + 0.5) / _POINTS_ACROSS
        points = np.stack(np.meshgrid(steps, steps), axis=2).reshape(-1, 2)
        columns, rows = (points * (width, height)).astype(int).T
        if len(points := points[is_prompted[rows, columns]]):
            for logits in self._distinct_logits(rgb, points):
                enlarged = functional.interpolate(logits[None, None], (height, width), mode="bilinear")
                yield (enlarged[0, 0] > 0).cpu().numpy()

    @torch.no_grad()
    def _distinct_logits(self, rgb: np.ndarray, relative_xy: np.ndarray) -> Tensor:
        """(segments, rows, columns), at the decoder's resolution, and spanning the picture."""
        letterbox = Letterbox.by_scale(
            rgb.shape[:2],
            self._side_px / max(rgb.shape[:2]),
            self._side_px,
            is_centred=False,
            scaler="antialiased",
        )
        mean, spread = torch.tensor([_MEAN, _SPREAD], device=self._device)[..., None, None]
        pixels = letterbox((to_batch([rgb], self._device) - mean) / spread)
        embedding = self._model.get_image_embeddings(pixels.to(self._dtype))
        points = torch.from_numpy(relative_xy * letterbox.scaled_hw[::-1]).to(pixels)
        found = [self._sure(embedding, some, letterbox) for some in points.split(_PROMPTS_AT_ONCE)]
        logits, quality = map(torch.cat, zip(*found, strict=True))
        return logits[nms(masks_to_boxes(logits > 0), quality, _DUPLICATE_IOU)]

    def _sure(self, embedding: Tensor, points: Tensor, letterbox: Letterbox) -> tuple[Tensor, Tensor]:
        """The masks that SAM rates well and that hardly move with their threshold, and its ratings."""
        is_inside = torch.ones(1, len(points), 1, dtype=torch.int, device=self._device)
        prompts = self._model.get_prompt_embeddings(points[None, :, None], is_inside)
        inputs = embedding, self._model.get_image_wide_positional_embeddings(), *prompts
        output = self._model.mask_decoder(*(each.to(self._dtype) for each in inputs), multimask_output=True)
        logits, quality = output[0].flatten(0, 2).float(), output[1].flatten().float()
        rows, columns = (
            max(1, round(side * logits.shape[1] / self._side_px)) for side in letterbox.scaled_hw
        )
        logits = logits[:, :rows, :columns]
        stability = (logits > 1).sum(dim=(1, 2)) / (logits > -1).sum(dim=(1, 2)).clamp(min=1)
        is_sure = (quality > _LEAST_QUALITY) & (stability >= _LEAST_STABILITY)
        return logits[is_sure], quality[is_sure]


def _load(weights: str) -> Any:
    """From safetensors, and with no code from the hub."""
    problem = f"detector.purifier_weights: cannot load '{weights}' as a SAM, such as {DEFAULT_WEIGHTS}"
    if names_a_path(weights) and not Path(weights := str(Path(weights).expanduser())).is_dir():
        raise WeightsUnavailableError(f"{problem}: no such folder")
    try:
        with quiet():
            config = transformers.AutoConfig.from_pretrained(weights, trust_remote_code=False)
            if config.model_type != "sam":
                raise ValueError(f"it is a '{config.model_type}' model")
            loaded: Any = transformers.SamModel.from_pretrained(
                weights,
                config=config,
                use_safetensors=True,
                output_loading_info=True,
                attn_implementation=_ATTENTION,
            )
    except Exception as error:  # The hub client, its HTTP library and safetensors each have their own errors.
        raise WeightsUnavailableError(f"{problem}: {first_line(error)}") from error
    model, loading = loaded
    if missing := sorted(loading["missing_keys"]):
        raise WeightsUnavailableError(f"{problem}: it lacks {len(missing)} tensors, such as {missing[0]}")
    return model.float().eval()
