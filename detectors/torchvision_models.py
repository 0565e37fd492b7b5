"""Faster R-CNN, Mask R-CNN, SSD and RetinaNet from torchvision."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torchvision import models
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.ssd import SSD
from torchvision.ops import box_iou

from ..checks import choose
from ..errors import WeightsUnavailableError
from .checkpoints import Checkpoint
from .classes import class_names_for
from .freezing import frozen_copy, on_training_path
from .letterbox import Letterbox
from .results import Candidates, Labels
from .selection import Boxes
from .settings import DetectorSettings
from .white_box import Input, WhiteBox

_RCNN_CLASSES = "roi_heads.box_predictor.cls_score.bias", 1
_RETINA_CLASSES = "head.classification_head.cls_logits.bias", 9
_MASKS = "roi_heads.mask_predictor.mask_fcn_logits.bias"
_RESNET = "backbone.body.layer4.2.conv3.weight"
_MOBILENET = "backbone.body.16.0.weight"
_RCNN_V2 = "roi_heads.box_head.0.0.weight"

ARCHITECTURES: dict[str, tuple[Any, ...]] = {
    "maskrcnn_resnet50_fpn_v2": (_RCNN_CLASSES, _RESNET, _MASKS, _RCNN_V2),
    "maskrcnn_resnet50_fpn": (_RCNN_CLASSES, _RESNET, _MASKS),
    "fasterrcnn_resnet50_fpn_v2": (_RCNN_CLASSES, _RESNET, _RCNN_V2),
    "fasterrcnn_resnet50_fpn": (_RCNN_CLASSES, _RESNET),
    "fasterrcnn_mobilenet_v3_large_fpn": (_RCNN_CLASSES, _MOBILENET),
    "fasterrcnn_mobilenet_v3_large_320_fpn": (_RCNN_CLASSES, _MOBILENET),
    "retinanet_resnet50_fpn_v2": (_RETINA_CLASSES, _RESNET, "head.regression_head.conv.0.1.weight"),
    "retinanet_resnet50_fpn": (_RETINA_CLASSES, _RESNET),
    "ssd300_vgg16": (("head.classification_head.module_list.0.bias", 4),),
    "ssdlite320_mobilenet_v3_large": (("head.classification_head.module_list.0.1.bias", 6),),
}
"""The tensor that has so many values for each class, and then other tensors that mark the architecture."""

_TRAINED_WITHOUT_EPSILON = ("fasterrcnn_resnet50_fpn", "maskrcnn_resnet50_fpn", "retinanet_resnet50_fpn")


class _Build(NamedTuple):
    """What a state dict does not say."""

    architecture: str
    lacks_epsilon: bool  # In its batch norms.


class TorchvisionDetector(WhiteBox):
    family = "torchvision"

    def __init__(self, checkpoint: Checkpoint, settings: DetectorSettings, device: torch.device) -> None:
        if checkpoint.description:
            self._build = _Build(**checkpoint.description.model)
        else:
            self._build = _recognised(checkpoint, settings)
        architecture, tensors = self._build.architecture, checkpoint.tensors
        class_key, per_class = ARCHITECTURES[architecture][0]
        count = len(tensors[class_key]) // per_class
        model = models.get_model(architecture, weights=None, weights_backbone=None, num_classes=count)
        checkpoint.load_into(model)
        if self._build.lacks_epsilon:
            for norm in model.modules():
                if isinstance(norm, nn.BatchNorm2d):
                    norm.eps = 0.0
        if settings.classes and len(settings.classes) == count - 1:
            settings = replace(settings, classes=["background", *settings.classes])
        transform = model.transform
        self._fixed_hw = transform.fixed_size and transform.fixed_size[::-1]
        self._shortest_px = settings.size or transform.min_size[-1]
        size_px = max(self._fixed_hw) if self._fixed_hw else settings.size or transform.max_size
        name = architecture if _is_published(checkpoint, architecture) else checkpoint.path.stem
        super().__init__(name, model.eval().to(device), class_names_for(count, settings), size_px)

    def letterbox(self, source_hw: tuple[int, ...]) -> Letterbox:
        if self._fixed_hw:
            return Letterbox.stretched(source_hw, self._fixed_hw, scaler="floats")
        scale = min(self.size_px / max(source_hw), self._shortest_px / min(source_hw))
        return Letterbox.by_scale(source_hw, scale, 32, math.floor, is_centred=False, scaler="floats")

    def backbone_parameters(self) -> Iterable[nn.Parameter]:
        """The classifier that the detector was built on, without the pyramid or SSD's added layers."""
        backbone: Any = self.model.backbone
        if not isinstance(self.model, SSD):
            return backbone.body.parameters()
        if not hasattr(backbone, "scale_weight"):
            return backbone.features.parameters()
        # VGG's fifth stage is kept with the added layers.
        return [backbone.scale_weight, *backbone.features.parameters(), *backbone.extra[0][:-1].parameters()]

    def describe_model(self) -> dict[str, Any]:
        return self._build._asdict()

    def _freeze(self, dtype: torch.dtype) -> nn.Module:
        network: Any = frozen_copy(self.model, dtype)
        network.transform.resize = lambda picture, target: (picture, target)  # The letterbox has done it.
        if isinstance(network, FasterRCNN):
            network.roi_heads.mask_head = None  # Masks come after the boxes, and we have none to train on.
        return network

    def _predict(self, network: Any, given: Input, confidence: float) -> list[dict[str, Tensor]]:
        getattr(network, "roi_heads", network).score_thresh = confidence
        return network(_unpadded(given))

    def _boxes(self, output: Any, letterbox: Letterbox, confidence: float) -> list[Boxes]:
        return [Boxes(found["boxes"], found["scores"], found["labels"]) for found in output]

    def _candidates(self, network: Any, given: Input, region_xyxy: Tensor, class_index: Tensor) -> Candidates:
        images = network.transform(_unpadded(given))[0]
        maps = network.backbone(images.tensors)
        if isinstance(network, FasterRCNN):
            return _second_stage(network, images, maps, region_xyxy, class_index)
        levels = list(maps.values())
        output, anchors = network.head(levels), network.anchor_generator(images, [x.float() for x in levels])
        xyxy = torch.stack(
            list(map(network.box_coder.decode_single, output["bbox_regression"].float(), anchors))
        )
        logits = output["cls_logits"].float()
        confidence = logits.softmax(2) if isinstance(network, SSD) else logits.sigmoid()
        return Candidates.overlapping(xyxy, confidence, region_xyxy, class_index)

    def _loss(self, network: nn.Module, given: Input, labels: Labels) -> Tensor:
        targets = [{"boxes": xyxy, "labels": index} for xyxy, index in labels.by_picture(len(given.batch))]
        with on_training_path(network):
            return torch.stack(list(network(_unpadded(given), targets).values())).sum()

    def _feature_layers(self, network: Any) -> Sequence[nn.Module]:
        return [network.backbone]


def weights_url(architecture: str) -> str:
    """Where torchvision publishes an architecture's COCO weights."""
    return models.get_model_weights(architecture).DEFAULT.url


def _unpadded(given: Input) -> list[Tensor]:
    """The model pads for itself, after normalising."""
    height, width = given.letterbox.scaled_hw
    return list(given.batch[:, :, :height, :width])


def _second_stage(
    network: Any, images: Any, maps: Mapping[str, Tensor], region_xyxy: Tensor, class_index: Tensor
) -> Candidates:
    """Score the proposals that touch each region, and the region itself in case there is none."""
    heads, proposals = network.roi_heads, []
    for proposed, region in zip(network.rpn(images, maps)[0], region_xyxy[:, None], strict=True):
        touches = box_iou(proposed.float(), region)[:, 0] > 0
        proposals.append(torch.cat([region, proposed[touches].float()]))
    logits, deltas = heads.box_predictor(
        heads.box_head(heads.box_roi_pool(maps, proposals, images.image_sizes))
    )
    confidence, by_class = logits.float().softmax(1), heads.box_coder.decode(deltas.float(), proposals)
    xyxy = by_class[torch.arange(len(by_class)), 1 + confidence[:, 1:].argmax(1)]
    counts = class_index.new_tensor([len(each) for each in proposals])
    return Candidates(torch.repeat_interleave(counts), xyxy, confidence[:, class_index])


def _is_published(checkpoint: Checkpoint, architecture: str) -> bool:
    return weights_url(architecture).endswith(f"/{checkpoint.path.name}")


def _recognised(checkpoint: Checkpoint, settings: DetectorSettings) -> _Build:
    architecture = _architecture(checkpoint, settings)
    is_published = _is_published(checkpoint, architecture)
    return _Build(architecture, is_published and architecture in _TRAINED_WITHOUT_EPSILON)


def _architecture(checkpoint: Checkpoint, settings: DetectorSettings) -> str:
    """The one with the most marks among the checkpoint's tensors."""
    keys, names = checkpoint.tensors.keys(), list(ARCHITECTURES)
    if settings.architecture:
        names = [choose("detector.architecture", settings.architecture, names)]
    names = [name for name in names if _is_published(checkpoint, name)] or names
    marks = {name: {ARCHITECTURES[name][0][0], *ARCHITECTURES[name][1:]} for name in names}
    fitting = [name for name in names if marks[name] <= keys]
    if not fitting:
        raise WeightsUnavailableError(
            f"detector.weights: {checkpoint.path} fits no known torchvision model; "
            "for an MMDetection checkpoint, add detector.config=FILE"
        )
    if len(alike := [name for name in fitting if marks[name] == marks[fitting[0]]]) > 1:
        raise WeightsUnavailableError(
            f"detector.architecture: {checkpoint.path} could be {' or '.join(alike)}; say which"
        )
    return fitting[0]
