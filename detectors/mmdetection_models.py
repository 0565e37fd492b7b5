"""Models of MMDetection 3, from a config and a checkpoint."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from ..errors import InputFileError, first_line
from ..extras import import_extra
from ..storage import existing_file
from .checkpoints import Checkpoint
from .classes import class_names_for
from .freezing import frozen_copy, on_training_path
from .letterbox import Letterbox
from .results import Candidates, Labels
from .selection import Boxes
from .settings import DetectorSettings
from .white_box import Input, WhiteBox

_RESIZES = ("Resize", "FixScaleResize")
_KNOWN_STEPS = (*_RESIZES, "Pad", "LoadImageFromFile", "LoadAnnotations", "PackDetInputs")
_LEAST_CANDIDATE_CONFIDENCE = 0.001


class MMDetectionDetector(WhiteBox):
    """Uses only what every model has: its data preprocessor, ``predict`` and ``loss``."""

    family = "mmdetection"
    lower_precision = None  # mmcv's operators have no bfloat16.
    scores_every_class = False

    def __init__(self, checkpoint: Checkpoint, settings: DetectorSettings, device: torch.device) -> None:
        path = existing_file(str(settings.config), "detector.config")
        registry = import_extra("mmdet.registry")
        from mmengine import Config, init_default_scope

        try:
            config = Config.fromfile(path)
            init_default_scope(config.get("default_scope") or "mmdet")
            model, data = registry.MODELS.build(config.model), config.test_dataloader.dataset
            own_names = (data.get("metainfo") or registry.DATASETS.get(data.type).METAINFO).get("classes")
            steps = {_step_name(step["type"]): step for step in data.pipeline}
        except Exception as error:  # A config is a program, and can raise anything.
            raise InputFileError(f"detector.config: cannot build {path}: {first_line(error)}") from error
        if unknown := [name for name in steps if name not in _KNOWN_STEPS]:
            raise InputFileError(f"detector.config: the test pipeline's {unknown[0]} is not supported")
        checkpoint.load_into(model)
        resize: dict[str, Any] = next((steps[name] for name in _RESIZES if name in steps), {})
        self._scale_wh, self._keeps_ratio = resize.get("scale", (1333, 800)), resize.get("keep_ratio", False)
        if self._keeps_ratio and settings.size:
            self._scale_wh = settings.size, settings.size
        self._pad = steps.get("Pad", {})
        self._stride_px = max(self._pad.get("size_divisor") or 1, model.data_preprocessor.pad_size_divisor)
        counts = [module.num_classes for module in model.modules() if hasattr(module, "num_classes")]
        names = class_names_for(counts[-1], settings, own_names)
        super().__init__(checkpoint.path.stem, model.eval().to(device), names, max(self._scale_wh))

    def letterbox(self, source_hw: tuple[int, ...]) -> Letterbox:
        if not self._keeps_ratio:
            return Letterbox.stretched(source_hw, self._scale_wh[::-1])
        scale = min(max(self._scale_wh) / max(source_hw), min(self._scale_wh) / min(source_hw))
        stride_px = (
            self.size_px if self._pad.get("pad_to_square") or self._pad.get("size") else self._stride_px
        )
        letterbox = Letterbox.by_scale(
            source_hw, scale, stride_px, lambda px: int(px + 0.5), is_centred=False
        )
        level = self._pad.get("pad_val", 0)
        level = level["img"] if isinstance(level, dict) else level
        return replace(letterbox, padding_level=int(level[0] if isinstance(level, Sequence) else level))

    def backbone_parameters(self) -> Iterable[nn.Parameter]:
        return self.model.get_submodule("backbone").parameters()

    def _freeze(self, dtype: torch.dtype) -> nn.Module:
        network: Any = frozen_copy(self.model, dtype, fold=False)  # A config may put norms first.
        network.to(memory_format=torch.contiguous_format)  # mmcv's operators misread any other.
        if hasattr(network, "bbox_head") and not hasattr(network.bbox_head, "loss_cls"):
            network.bbox_head.loss_cls = None  # Release 3.3 reads it, and SSD has none.
        if getattr(network, "with_mask", False):
            network.roi_head.mask_head = None  # Masks come after the boxes, and we have none to train on.
        return network

    def _predict(self, network: Any, given: Input, confidence: float) -> list[Any]:
        for module in network.modules():
            if "score_thr" in (getattr(module, "test_cfg", None) or {}):
                module.test_cfg["score_thr"] = confidence
        return [
            sample.pred_instances for sample in network.predict(*self._packed(network, given), rescale=False)
        ]

    def _boxes(self, output: Any, letterbox: Letterbox, confidence: float) -> list[Boxes]:
        return [Boxes(found.bboxes, found.scores, found.labels) for found in output]

    def _candidates(self, network: Any, given: Input, region_xyxy: Tensor, class_index: Tensor) -> Candidates:
        """The model's detections, which are all that every model shows. Each scores its own class alone."""
        with _KeepingGradients():
            output = self._predict(network, given, _LEAST_CANDIDATE_CONFIDENCE)
        found = self._boxes(output, given.letterbox, 0)
        xyxy, confidence, label = (torch.cat(column) for column in zip(*found, strict=True))
        by_class = functional.one_hot(label, len(self.class_names)) * confidence[:, None]
        counts = label.new_tensor([len(boxes.xyxy) for boxes in found])
        return Candidates(torch.repeat_interleave(counts), xyxy, by_class[:, class_index])

    def _loss(self, network: Any, given: Input, labels: Labels) -> Tensor:
        from mmengine.structures import InstanceData

        batch, samples = self._packed(network, given)
        for sample, (xyxy, class_index) in zip(samples, labels.by_picture(len(batch)), strict=True):
            sample.gt_instances = InstanceData(bboxes=xyxy, labels=class_index)
        with on_training_path(network):
            return network.parse_losses(network.loss(batch, samples))[0]

    def _feature_layers(self, network: Any) -> Sequence[nn.Module]:
        return [network.neck if network.with_neck else network.backbone]

    def _packed(self, network: Any, given: Input) -> tuple[Tensor, list[Any]]:
        """What the test pipeline and the data preprocessor would make of the batch."""
        # Without a Pad step, the preprocessor pads after normalising.
        height, width = shape = given.letterbox.input_hw if self._pad else given.letterbox.scaled_hw
        notes = {"img_shape": shape, "ori_shape": shape, "scale_factor": (1.0, 1.0)}
        samples = [import_extra("mmdet.structures").DetDataSample(metainfo=notes) for _ in given.batch]
        bgr = list(given.batch[:, :, :height, :width].flip(1) * 255)
        packed = network.data_preprocessor({"inputs": bgr, "data_samples": samples})
        return packed["inputs"].contiguous(), packed["data_samples"]


class _KeepingGradients(TorchFunctionMode):
    """Dense heads detach their scores when they predict."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0] if function is Tensor.detach else function(*args, **(kwargs or {}))


def _step_name(step: str | type) -> str:
    return step.rpartition(".")[2] if isinstance(step, str) else step.__name__
