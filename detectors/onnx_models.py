"""YOLO models in ONNX files, as black boxes."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from torch import Tensor
from torchvision.ops import box_convert

from ..errors import WeightsUnavailableError, first_line
from ..extras import import_extra
from .base import Detector
from .classes import class_names_for
from .letterbox import Letterbox
from .results import Detections
from .selection import Boxes, best_class, row_maxima, suppressed, to_detections
from .settings import DetectorSettings
from .yolov5 import NMS_IOU, PADDING_LEVEL

_STRIDE_SETS_PX = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))


class OnnxDetector(Detector):
    """The output's shape tells its layout, for a picture with so many cells in all its grids.

    - YOLOv5: (3 x cells, 5 + classes). Centre, size, objectness and scores, from RGB in 0 to 1.
    - YOLOv8: (4 + classes, cells). The same without objectness.
    - YOLOX: (cells, 5 + classes), with boxes decoded or relative to their cells. From BGR in 0 to 255.
    """

    def __init__(self, path: Path, settings: DetectorSettings, device: torch.device) -> None:
        try:
            self.session = _open_session(path, device)
            (self._feed,) = self.session.get_inputs()
            pictures, _, *sides_px = self._feed.shape
            self._batch_size = pictures if isinstance(pictures, int) else 1
            free_px = 64 * math.ceil((settings.size or 640) / 64)
            height, width = (side if isinstance(side, int) else free_px for side in sides_px)
            self._input_hw = height, width
            probe = self._run(np.zeros((3, height, width), np.float32))
            notes = self.session.get_modelmeta().custom_metadata_map
            named = yaml.load(notes.get("names", "[]"), yaml.BaseLoader)
        except ImportError:
            raise
        except Exception as error:  # The runtime's errors share no base.
            raise WeightsUnavailableError(
                f"detector.weights: cannot run {path} on a picture: {first_line(error)}"
            ) from error
        self._layout, strides_px = _layout_of(probe.shape, self._input_hw, path)
        is_raw = self._layout == "yolox" and probe[:, :2].max() < min(self._input_hw) / 4
        self._cells = _cells(self._input_hw, strides_px) if is_raw else None
        count = probe.shape[0] - 4 if self._layout == "yolov8" else probe.shape[1] - 5
        names = class_names_for(count, settings, list(named.values()) if isinstance(named, dict) else named)
        super().__init__(path.stem, names, max(self._input_hw), device)
        self.weights_sha256 = hashlib.sha256(path.read_bytes()).hexdigest()

    def letterbox(self, source_hw: tuple[int, ...]) -> Letterbox:
        scale, is_yolox = min(np.divide(self._input_hw, source_hw).tolist()), self._layout == "yolox"
        fitted = Letterbox.by_scale(source_hw, scale, rounding=int if is_yolox else round)
        return replace(fitted, input_hw=self._input_hw, padding_level=PADDING_LEVEL, is_centred=not is_yolox)

    def _preprocess(self, pictures: Sequence[np.ndarray]) -> tuple[np.ndarray, Letterbox]:
        letterbox = self.letterbox(pictures[0].shape[:2])
        # Not in torch, whose threads would go on spinning and slow the runtime's.
        planes = letterbox.by_opencv(pictures).transpose(0, 3, 1, 2)
        if self._layout == "yolox":
            return planes[:, ::-1].astype(np.float32, order="C"), letterbox
        return np.divide(planes, 255, dtype=np.float32, order="C"), letterbox

    def _infer(self, prepared: tuple[np.ndarray, Letterbox], confidence: float) -> list[Tensor]:
        return [self._run(picture) for picture in prepared[0]]

    def _postprocess(self, prepared: Any, output: list[Tensor], confidence: float) -> list[Detections]:
        found = [suppressed(self._decode(rows, confidence), confidence, NMS_IOU) for rows in output]
        return [to_detections(boxes, prepared[1], self._names, confidence) for boxes in found]

    def _run(self, picture: np.ndarray) -> Tensor:
        dtype = np.float16 if "float16" in self._feed.type else np.float32
        batch = np.ascontiguousarray(np.broadcast_to(picture, (self._batch_size, *picture.shape)), dtype)
        return torch.from_numpy(self.session.run(None, {self._feed.name: batch})[0][0]).float()

    def _decode(self, rows: Tensor, least: float) -> Boxes:
        if self._layout == "yolov8":
            return best_class(box_convert(rows[:4].T, "cxcywh", "xyxy"), rows[4:].T, least)
        passed = (rows[:, 4] >= least).nonzero()[:, 0]
        rows = torch.from_numpy(rows.numpy()[passed.numpy()])
        centre, size, (score, class_index) = rows[:, :2], rows[:, 2:4], row_maxima(rows[:, 5:])
        if self._cells is not None:
            corner, stride_px = self._cells.index_select(0, passed).split([2, 1], dim=1)
            growth = torch.from_numpy(np.exp(size.numpy()))  # torch's would wake its threads.
            centre, size = (centre + corner) * stride_px, growth * stride_px
        return Boxes(
            torch.cat([centre - size / 2, centre + size / 2], dim=1), rows[:, 4] * score, class_index
        )


def _open_session(path: Path, device: torch.device) -> Any:
    runtime = import_extra("onnxruntime")
    runtime.disable_telemetry_events()
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Frees the cores for torch.
    has_gpu = device.type == "cuda" and "CUDAExecutionProvider" in runtime.get_available_providers()
    gpus = [("CUDAExecutionProvider", {"device_id": device.index or 0})] if has_gpu else []
    return runtime.InferenceSession(path, options, [*gpus, "CPUExecutionProvider"])


def _layout_of(shape: torch.Size, input_hw: tuple[int, int], path: Path) -> tuple[str, Sequence[int]]:
    for strides_px in _STRIDE_SETS_PX if len(shape) == 2 else ():
        cells = len(_cells(input_hw, strides_px))
        fits = {"yolov5": shape[0] == 3 * cells, "yolox": shape[0] == cells, "yolov8": shape[1] == cells}
        if any(fits.values()):
            return max(fits, key=fits.__getitem__), strides_px
    raise WeightsUnavailableError(
        f"detector.weights: the output of {path} has shape {tuple(shape)}, which is not that of "
        "YOLOv5, YOLOv8 or YOLOX; export it without suppression, or wrap it in a CustomDetector"
    )


def _cells(input_hw: tuple[int, int], strides_px: Sequence[int]) -> Tensor:
    """The column, row and stride of each cell (cells, 3), grid after grid."""
    grids = []
    for stride_px in strides_px:
        rows, columns = (torch.arange(math.ceil(side / stride_px)) for side in input_hw)
        grids.append(torch.cartesian_prod(rows, columns, torch.tensor([stride_px]))[:, [1, 0, 2]])
    return torch.cat(grids).float()
