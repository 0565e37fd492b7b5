"""Anchor-based YOLOv5 (release 6.0 and later)."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import complete_box_iou_loss

from .checkpoints import Checkpoint
from .classes import class_names_for
from .letterbox import Letterbox
from .results import Candidates, Labels
from .selection import Boxes, row_maxima, suppressed
from .settings import DetectorSettings
from .stand_ins import to_tree
from .white_box import Input, WhiteBox
from .yolov5_anchors import AnchorGrid
from .yolov5_network import LAYERS, Head, Model

NMS_IOU = 0.6
PADDING_LEVEL = 114
_TRAINING_DEFAULTS = {"box": 0.05, "obj": 1.0, "cls": 0.5, "anchor_t": 4.0, "obj_pw": 1.0, "cls_pw": 1.0}
_LEVEL_WEIGHTS = {3: (4.0, 1.0, 0.4)}
_DEEP_LEVEL_WEIGHTS = (4.0, 1.0, 0.25, 0.06, 0.02)


class YoloV5Detector(WhiteBox):
    family = "yolov5"
    lower_precision = "cast"

    def __init__(self, checkpoint: Checkpoint, settings: DetectorSettings, device: torch.device) -> None:
        model = checkpoint.model(LAYERS.get).to(device)
        head = model.model[-1]
        names = class_names_for(head.nc, settings, [model.names[index] for index in range(head.nc)])
        super().__init__(checkpoint.path.stem, model, names, settings.size or 640)
        self._strides_px = [int(stride) for stride in head.stride]
        self._anchors_px = head.anchors * head.anchors.new_tensor(self._strides_px)[:, None, None]
        trained_with = getattr(model, "hyp", {}).items()
        self._gains = _TRAINING_DEFAULTS | {k: v for k, v in trained_with if isinstance(v, int | float)}
        self._grids: dict[tuple[int, int], AnchorGrid] = {}

    def letterbox(self, source_hw: tuple[int, ...]) -> Letterbox:
        scale = self.size_px / max(source_hw)
        return Letterbox.by_scale(source_hw, scale, max(self._strides_px), padding_level=PADDING_LEVEL)

    def backbone_parameters(self) -> Iterable[nn.Parameter]:
        return yaml_backbone(self.model).parameters()

    def describe_model(self) -> dict[str, Any]:
        return {"layers": to_tree(self.model, {layer: name for name, layer in LAYERS.items()})}

    def _predict(self, network: nn.Module, given: Input, confidence: float) -> list[Tensor]:
        return network(given.batch)

    def _boxes(self, output: list[Tensor], letterbox: Letterbox, confidence: float) -> list[Boxes]:
        grid, found = self._grid(letterbox), []
        least_logit = torch.tensor(confidence).logit()
        for picture in zip(*(level.flatten(1, 3) for level in output), strict=True):
            candidate, logits = grid.read_likely(picture, least_logit)
            shares, (best, class_index) = logits[:, :5].T.contiguous().sigmoid(), row_maxima(logits[:, 5:])
            boxes = Boxes(grid.decode(shares[:4], candidate), shares[4] * best.sigmoid(), class_index)
            found.append(suppressed(boxes, confidence, NMS_IOU))
        return found

    def _candidates(
        self, network: nn.Module, given: Input, region_xyxy: Tensor, class_index: Tensor
    ) -> Candidates:
        fields = torch.cat([torch.arange(5, device=self.device), 5 + class_index])
        levels = cast(Model, network).up_to_head(given.batch)(fields)
        grid = self._grid(given.letterbox)
        candidate, picture = grid.could_centre_in(region_xyxy).T.contiguous().nonzero(as_tuple=True)
        shares = grid.read(levels, picture, candidate).sigmoid()
        box_shares, objectness, class_shares = shares.split([4, 1, len(shares) - 5])
        return Candidates(picture, grid.decode(box_shares, candidate), (objectness * class_shares).T)

    def _feature_layers(self, network: nn.Module) -> Sequence[nn.Module]:
        layers = cast(Model, network).model
        return [layers[index] for index in layers[-1].f]

    def _loss(self, network: nn.Module, given: Input, labels: Labels) -> Tensor:
        """Box, objectness and class terms, with the gains that the checkpoint was trained with."""
        output = cast(Model, network).up_to_head(given.batch)
        grid, gains, classes = self._grid(given.letterbox), self._gains, len(self.class_names)
        level, label, candidate = grid.assign(labels.xyxy, gains["anchor_t"])
        picture = labels.picture_index[label]
        box_logits, _, class_logits = grid.read(output(), picture, candidate).split([4, 1, classes])
        box_loss = complete_box_iou_loss(grid.decode(box_logits.sigmoid(), candidate), labels.xyxy[label])
        matched_loss = gains["box"] * box_loss
        if classes > 1:
            smoothing = gains.get("label_smoothing", 0.0)
            wanted = (
                functional.one_hot(labels.class_index[label], classes).T * (1 - smoothing) + smoothing / 2
            )
            matched_loss = matched_loss + gains["cls"] * _cross_entropy(class_logits, wanted, gains["cls_pw"])

        objectness = _objectness(output)
        quality = torch.zeros_like(objectness)
        quality[picture, candidate] = (1 - box_loss.detach()).clamp(min=0)
        by_level = _cross_entropy(objectness, quality, gains["obj_pw"]).split(grid.level_sizes)
        weights = _LEVEL_WEIGHTS.get(len(by_level), _DEEP_LEVEL_WEIGHTS)
        object_loss = sum(weight * losses.mean() for weight, losses in zip(weights, by_level, strict=False))
        # Each term is a mean within a level, and a sum over levels.
        return (matched_loss / torch.bincount(level)[level]).sum() + gains["obj"] * object_loss

    def _grid(self, letterbox: Letterbox) -> AnchorGrid:
        if letterbox.input_hw not in self._grids:
            self._grids[letterbox.input_hw] = AnchorGrid(
                letterbox.input_hw, self._strides_px, self._anchors_px
            )
        return self._grids[letterbox.input_hw]


def yaml_backbone(model: Any) -> nn.Module:
    """The layers that a YOLO's YAML file lists as its backbone."""
    return model.model[: len(model.yaml["backbone"])]


def _objectness(output: Head) -> Tensor:
    """Logits (pictures, candidates)."""
    return torch.cat([level.flatten(1) for level in output(slice(4, 5))], dim=1).float()


def _cross_entropy(logits: Tensor, wanted: Tensor, positive_weight: float) -> Tensor:
    """Binary cross-entropy, as the mean of each column. Through softplus it is faster than torch's own."""
    negative = 1 - wanted
    return (negative * logits + (negative + positive_weight * wanted) * functional.softplus(-logits)).mean(
        dim=0
    )
