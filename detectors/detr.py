"""DETR and its relatives, from the Transformers library."""

import copy
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from . import detr_files
from .checkpoints import Checkpoint
from .classes import class_names_for
from .detr_files import PLAIN_TYPES, REAL_TIME_TYPES
from .letterbox import Letterbox
from .results import Candidates, Labels
from .selection import Boxes, best_class, best_pairs
from .settings import DetectorSettings
from .white_box import Input, WhiteBox


class DetrDetector(WhiteBox):
    family = "transformers"

    def __init__(self, weights: str | Checkpoint, settings: DetectorSettings, device: torch.device) -> None:
        if isinstance(weights, Checkpoint):
            name, (model, processor) = weights.path.stem, detr_files.rebuild(weights)
        else:
            name = Path(weights).name if Path(weights).is_dir() else weights
            model, processor = detr_files.load(weights)
        self._processor, self._loss_function = processor, model.loss_function
        self._config = copy.deepcopy(model.config)
        self._config.auxiliary_loss = False  # Only the last decoder layer's boxes are ever reported.
        own_names = [model.config.id2label[index] for index in range(model.config.num_labels)]
        own_size = processor.size
        self._fixed_hw = own_size.get("height") and (own_size["height"], own_size["width"])
        own_sides_px = self._fixed_hw or (own_size["shortest_edge"], own_size.get("longest_edge") or 1333)
        self._shortest_px = settings.size or min(own_sides_px)
        names = class_names_for(len(own_names), settings, own_names)
        super().__init__(name, model.to(device), names, settings.size or max(own_sides_px))
        mean, spread = (
            (processor.image_mean, processor.image_std) if processor.do_normalize else ([0.0], [1.0])
        )
        self._mean, self._spread = torch.tensor([mean, spread], device=device)[..., None, None]
        # Deformable attention needs its sampling positions in float32.
        self.lower_precision = "cast" if model.config.model_type in PLAIN_TYPES else "autocast"

    def letterbox(self, source_hw: tuple[int, ...]) -> Letterbox:
        if self._fixed_hw:
            scale = self.size_px / max(self._fixed_hw)
            input_hw = Letterbox.by_scale(self._fixed_hw, scale, stride_px=32).input_hw
            return Letterbox.stretched(source_hw, input_hw, scaler="antialiased")
        scale = min(self.size_px / max(source_hw), self._shortest_px / min(source_hw))
        return Letterbox.by_scale(source_hw, scale, scaler="antialiased")

    def backbone_parameters(self) -> Iterable[nn.Parameter]:
        return self.model.get_submodule("model.backbone").parameters()

    def describe_model(self) -> dict[str, Any]:
        return detr_files.describe(self.model, self._processor)

    def own_library_files(self) -> dict[str, bytes]:
        return detr_files.pretrained_folder(self.model, self._processor)

    def _predict(self, network: nn.Module, given: Input, confidence: float = 0.0) -> Any:
        return network(pixel_values=((given.batch - self._mean) / self._spread).to(given.batch.dtype))

    def _boxes(self, output: Any, letterbox: Letterbox, confidence: float) -> list[Boxes]:
        pictures = zip(*self._decode(output, letterbox), strict=True)
        if self._has_softmax(output):
            return [best_class(*picture, confidence) for picture in pictures]
        count = self._config.num_queries if self._config.model_type in REAL_TIME_TYPES else 100
        return [best_pairs(*picture, count) for picture in pictures]

    def _candidates(
        self, network: nn.Module, given: Input, region_xyxy: Tensor, class_index: Tensor
    ) -> Candidates:
        xyxy, confidence = self._decode(self._predict(network, given), given.letterbox)
        return Candidates.overlapping(xyxy, confidence, region_xyxy, class_index)

    def _loss(self, network: nn.Module, given: Input, labels: Labels) -> Tensor:
        output, extent = self._predict(network, given), given.letterbox.extent(labels.xyxy)
        targets = [
            {"class_labels": class_index, "boxes": box_convert(xyxy / extent, "xyxy", "cxcywh")}
            for xyxy, class_index in labels.by_picture(len(given.batch))
        ]
        with torch.autocast(self.device.type, enabled=False):
            return self._loss_function(
                output.logits.float(), targets, self.device, output.pred_boxes.float(), self._config
            )[0]

    def _feature_layers(self, network: nn.Module) -> Sequence[nn.Module]:
        """Those that project the feature maps for the transformer."""
        names = "decoder_input_proj", "input_proj", "input_projection"
        layers = next(getattr(network.model, name) for name in names if hasattr(network.model, name))
        return list(layers) if isinstance(layers, nn.ModuleList) else [layers]

    def _decode(self, output: Any, letterbox: Letterbox) -> tuple[Tensor, Tensor]:
        logits = output.logits.float()
        confidence = logits.softmax(2)[..., :-1] if self._has_softmax(output) else logits.sigmoid()
        return box_convert(output.pred_boxes.float(), "cxcywh", "xyxy") * letterbox.extent(logits), confidence

    def _has_softmax(self, output: Any) -> bool:
        """A softmax head has one more class, for no object."""
        return output.logits.shape[2] > len(self.class_names)
