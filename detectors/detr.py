"""DETR and its relatives, from the Transformers library."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torchvision.ops import box_convert

from ..errors import WeightsUnavailableError, first_line
from .base import Detector
from .letterbox import Letterbox
from .results import Candidates, Labels

_MODEL_TYPES = ("detr", "table-transformer", "yolos", "conditional_detr", "deformable_detr")
"""Those whose input and loss are DETR's. The first three end in a softmax, the others in sigmoids."""


class DetrDetector(Detector[Any]):
    def __init__(self, weights: str, size_px: int | None, device: torch.device) -> None:
        model, processor = _load(weights)
        self._config, self._loss_function = model.config, model.loss_function
        self._config.auxiliary_loss = False  # Only the last decoder layer's boxes are ever reported.
        names = [model.config.id2label[index] for index in range(model.config.num_labels)]
        own_size = processor.size
        self._shortest_px = size_px or own_size.get("shortest_edge") or own_size["height"]
        longest_px = size_px or own_size.get("longest_edge") or self._shortest_px
        name = Path(weights).name if Path(weights).is_dir() else weights
        super().__init__(name, model.to(device), names, longest_px)
        mean, spread = (
            (processor.image_mean, processor.image_std) if processor.do_normalize else ([0.0], [1.0])
        )
        self._mean, self._spread = torch.tensor([mean, spread], device=device)[..., None, None]

    def letterbox(self, source_hw: tuple[int, int]) -> Letterbox:
        scale = min(self.size_px / max(source_hw), self._shortest_px / min(source_hw))
        return Letterbox.by_scale(source_hw, scale, antialias=True)

    def _forward(self, network: nn.Module, batch: Tensor) -> Any:
        return network(pixel_values=((batch - self._mean) / self._spread).to(batch.dtype))

    def _could_pass(self, output: Any, confidence: float) -> Tensor:
        return torch.ones_like(output.logits[..., 0], dtype=torch.bool)

    def _could_centre_in(self, output: Any, letterbox: Letterbox, region_xyxy: Tensor) -> Tensor:
        return self._could_pass(output, 0)

    def _candidates(
        self, output: Any, letterbox: Letterbox, chosen: Tensor, class_index: Tensor
    ) -> Candidates:
        logits = output.logits[chosen].float()
        has_no_object_class = logits.shape[1] > len(self.class_names)
        confidence = logits.softmax(1) if has_no_object_class else logits.sigmoid()
        xyxy = box_convert(output.pred_boxes[chosen].float(), "cxcywh", "xyxy") * _extent(letterbox, logits)
        return Candidates(chosen.nonzero()[:, 0], xyxy, confidence[:, class_index])

    def _loss(self, output: Any, labels: Labels, letterbox: Letterbox) -> Tensor:
        boxes = box_convert(labels.xyxy / _extent(letterbox, labels.xyxy), "xyxy", "cxcywh")
        in_picture = [labels.picture_index == index for index in range(len(output.logits))]
        targets = [{"class_labels": labels.class_index[kept], "boxes": boxes[kept]} for kept in in_picture]
        return self._loss_function(
            output.logits.float(), targets, self.device, output.pred_boxes.float(), self._config
        )[0]


def _extent(letterbox: Letterbox, like: Tensor) -> Tensor:
    return like.new_tensor(letterbox.input_hw[::-1] * 2)


def _load(weights: str) -> tuple[Any, Any]:
    """The model and its image processor, from safetensors and with no code from the hub."""
    try:
        with _quiet():
            config = transformers.AutoConfig.from_pretrained(weights, trust_remote_code=False)
            if config.model_type not in _MODEL_TYPES:
                raise WeightsUnavailableError(
                    f"detector.weights: {weights} is a '{config.model_type}' model; "
                    f"supported: {', '.join(_MODEL_TYPES)}"
                )
            processor = transformers.AutoImageProcessor.from_pretrained(weights, trust_remote_code=False)
            model, loading = transformers.AutoModelForObjectDetection.from_pretrained(
                weights,
                config=config,
                trust_remote_code=False,
                use_safetensors=True,
                output_loading_info=True,
                attn_implementation="eager",  # On a CPU, the fused kernel's bfloat16 gradient is far slower.
            )
    except WeightsUnavailableError:
        raise
    except Exception as error:  # The hub client, its HTTP library and safetensors each have their own errors.
        raise WeightsUnavailableError(
            f"detector.weights: cannot load '{weights}': {first_line(error)}"
        ) from error
    if missing := sorted(loading["missing_keys"]):
        raise WeightsUnavailableError(
            f"detector.weights: {weights} lacks {len(missing)} tensors, such as {missing[0]}"
        )
    return model.float().eval(), processor


@contextmanager
def _quiet() -> Iterator[None]:
    """Hold back loading reports and retry notices; what matters in them is raised as an error."""
    loggers = [logging.getLogger(name) for name in ("transformers", "huggingface_hub")]
    levels, had_bars = [logger.level for logger in loggers], transformers.logging.is_progress_bar_enabled()
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
        if had_bars:
            transformers.logging.enable_progress_bar()
