"""Detection checkpoints of the Ultralytics library: YOLOv3u, v5u, v8 and later, and RT-DETR."""

import io
import json
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from ..errors import WeightsUnavailableError
from ..extras import import_extra
from .checkpoints import Checkpoint, stored_tensors
from .classes import class_names_for
from .letterbox import Letterbox
from .results import Candidates, Labels
from .selection import MOST_DETECTIONS, Boxes, best_class, best_pairs, suppressed
from .settings import DetectorSettings
from .stand_ins import from_tree, layer_within, revived, to_tree
from .white_box import Input, WhiteBox
from .yolov5 import PADDING_LEVEL, yaml_backbone

_NMS_IOU = 0.7
_RENAMED = {
    "ultralytics.nn.tasks.YOLOv10DetectionModel": "ultralytics.nn.tasks.DetectionModel",
    "ultralytics.nn.modules.block.Silence": "torch.nn.modules.linear.Identity",
}


class UltralyticsDetector(WhiteBox):
    """Runs the bare network. The library's predictor has no gradients, and fuses the model in place."""

    family = "ultralytics"

    def __init__(self, checkpoint: Checkpoint, settings: DetectorSettings, device: torch.device) -> None:
        tasks = import_extra("ultralytics.nn.tasks")
        model = checkpoint.model(_layer).to(device)
        head = model.model[-1]
        self._is_set_predictor = type(head) is tasks.RTDETRDecoder
        if not self._is_set_predictor and (type(head) not in (tasks.Detect, tasks.v10Detect) or not head.cv2):
            raise WeightsUnavailableError(
                f"detector.weights: {checkpoint.path} ends in {type(head).__name__}; "
                "only unfused detection models are supported"
            )
        if self._is_set_predictor:
            model.__class__, model.nc = tasks.RTDETRDetectionModel, head.nc  # Its loss is the right one.
        else:
            head.end2end = False  # As in the library's predictor, where suppression is the default.
        # The losses read their gains as attributes, but a checkpoint holds them as a dictionary.
        defaults = import_extra("ultralytics.utils").DEFAULT_CFG_DICT
        notes = checkpoint.description.model if checkpoint.description else checkpoint.content
        self._train_args = _without_paths(notes.get("train_args") or {})
        model.args, model.criterion = SimpleNamespace(**defaults | self._train_args), None
        vars(model).pop("pt_path", None)
        own_size_px = model.args.imgsz if isinstance(model.args.imgsz, int) else max(model.args.imgsz)
        names = class_names_for(head.nc, settings, [model.names[index] for index in range(head.nc)])
        super().__init__(checkpoint.path.stem, model, names, settings.size or own_size_px)
        self._stride_px = 32 if self._is_set_predictor else max(32, int(head.stride.max()))

    def letterbox(self, source_hw: tuple[int, ...]) -> Letterbox:
        if self._is_set_predictor:
            side_px = self.size_px + -self.size_px % self._stride_px
            return Letterbox.stretched(source_hw, (side_px, side_px))
        scale = self.size_px / max(source_hw)
        return Letterbox.by_scale(source_hw, scale, self._stride_px, padding_level=PADDING_LEVEL)

    def backbone_parameters(self) -> Iterable[nn.Parameter]:
        return yaml_backbone(self.model).parameters()

    def describe_model(self) -> dict[str, Any]:
        return {"layers": to_tree(self.model), "train_args": self._train_args}

    def own_library_files(self) -> dict[str, bytes]:
        # Built anew from its description, the model holds no stand-in, and its pickle has no history.
        described = json.loads(json.dumps(self.describe_model()))
        model = revived(from_tree(described["layers"], stored_tensors(self.model.state_dict())), _layer)
        torch.save({"model": model.eval(), "train_args": described["train_args"]}, file := io.BytesIO())
        return {"weights.pt": file.getvalue()}

    def _predict(self, network: nn.Module, given: Input, confidence: float = 0.0) -> Any:
        return network(given.batch)

    def _boxes(self, output: Any, letterbox: Letterbox, confidence: float) -> list[Boxes]:
        pictures = zip(*self._decode(output, letterbox), strict=True)
        if self._is_set_predictor:
            return [best_pairs(xyxy, scores, min(len(xyxy), MOST_DETECTIONS)) for xyxy, scores in pictures]
        return [suppressed(best_class(*picture, confidence), confidence, _NMS_IOU) for picture in pictures]

    def _candidates(
        self, network: nn.Module, given: Input, region_xyxy: Tensor, class_index: Tensor
    ) -> Candidates:
        xyxy, confidence = self._decode(self._predict(network, given), given.letterbox)
        return Candidates.overlapping(xyxy, confidence, region_xyxy, class_index)

    def _loss(self, network: Any, given: Input, labels: Labels) -> Tensor:
        order = labels.picture_index.argsort(stable=True)  # The library takes this order for granted.
        xyxy = labels.xyxy[order] / given.letterbox.extent(labels.xyxy)
        batch = {
            "img": given.batch,
            "batch_idx": labels.picture_index[order].float(),
            "cls": labels.class_index[order, None].float(),
            "bboxes": box_convert(xyxy, "xyxy", "cxcywh"),
        }
        loss = network.loss(batch)[0].sum()
        return loss if self._is_set_predictor else loss / len(given.batch)

    def _feature_layers(self, network: Any) -> Sequence[nn.Module]:
        return [network.model[index] for index in network.model[-1].f]

    def _decode(self, output: Any, letterbox: Letterbox) -> tuple[Tensor, Tensor]:
        if self._is_set_predictor:
            boxes, logits = (layers[-1].float() for layers in output[1][:2])
            return box_convert(boxes, "cxcywh", "xyxy") * letterbox.extent(boxes), logits.sigmoid()
        rows = output[0].float().mT
        return box_convert(rows[..., :4], "cxcywh", "xyxy"), rows[..., 4:]


def _without_paths(train_args: dict[str, Any]) -> dict[str, Any]:
    """The numbers, which include the losses' gains, and the input size."""
    return {
        key: value for key, value in train_args.items() if isinstance(value, int | float) or key == "imgsz"
    }


def _layer(dotted_name: str) -> type[nn.Module] | None:
    prefixes = "ultralytics.nn.modules.", "ultralytics.nn.tasks", "torch.nn.modules."
    return layer_within(prefixes, _RENAMED.get(dotted_name, dotted_name))
