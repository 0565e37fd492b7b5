"""Anchor-based YOLOv5 (release 6.0 and later)."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_convert, complete_box_iou_loss

from .base import Detector
from .letterbox import Letterbox
from .results import Candidates, Labels
from .yolov5_network import load_checkpoint

_TRAINING_DEFAULTS = {"box": 0.05, "obj": 1.0, "cls": 0.5, "anchor_t": 4.0, "obj_pw": 1.0, "cls_pw": 1.0}
_LEVEL_WEIGHTS = {3: (4.0, 1.0, 0.4)}
_DEEP_LEVEL_WEIGHTS = (4.0, 1.0, 0.25, 0.06, 0.02)


class YoloV5Detector(Detector[list[Tensor]]):
    nms_iou = 0.6

    def __init__(self, path: Path, size_px: int | None, device: torch.device) -> None:
        model = load_checkpoint(path).to(device)
        names = [model.names[index] for index in range(len(model.names))]
        super().__init__(path.stem, model, names, size_px or 640)
        head = model.model[-1]
        self._strides_px = [int(stride) for stride in head.stride]
        self._anchors_px = head.anchors * head.anchors.new_tensor(self._strides_px)[:, None, None]
        self._gains = _TRAINING_DEFAULTS | getattr(model, "hyp", {})
        self._priors_by_size: dict[tuple[int, int], Tensor] = {}

    def letterbox(self, source_hw: tuple[int, int]) -> Letterbox:
        return Letterbox.by_scale(source_hw, self.size_px / max(source_hw), max(self._strides_px), 114 / 255)

    def _forward(self, network: nn.Module, batch: Tensor) -> list[Tensor]:
        return network(batch)

    def _could_pass(self, output: list[Tensor], confidence: float) -> Tensor:
        return torch.cat([level[..., 4].flatten(1) for level in output], dim=1).sigmoid() >= confidence

    def _candidates(self, output: list[Tensor], letterbox: Letterbox) -> Candidates:
        logits = torch.cat([level.flatten(1, 3) for level in output], dim=1)
        priors = self._priors(letterbox.input_hw)

        def score(picture_index: Tensor, candidate_index: Tensor) -> tuple[Tensor, Tensor]:
            chosen = (
                logits.flatten(0, 1)
                .index_select(0, picture_index * logits.shape[1] + candidate_index)
                .float()
            )
            log_shares = functional.logsigmoid(chosen[:, 4:])
            return _decode(chosen[:, :4], priors[candidate_index]), log_shares[:, :1] + log_shares[:, 1:]

        return Candidates(_decode(logits.detach()[..., :4].float(), priors), score)

    def _loss(self, output: list[Tensor], labels: Labels, letterbox: Letterbox) -> Tensor:
        """Box, objectness and class terms, with the gains that the checkpoint was trained with."""
        sizes = [level[0, ..., 0].numel() for level in output]
        level_weights = _LEVEL_WEIGHTS.get(len(output), _DEEP_LEVEL_WEIGHTS)
        levels = zip(output, self._priors(letterbox.input_hw).split(sizes), level_weights, strict=False)
        losses = [self._level_loss(index, *level, labels) for index, level in enumerate(levels)]
        return torch.stack(losses).sum()

    def _level_loss(
        self, level: int, logits: Tensor, priors: Tensor, weight: float, labels: Labels
    ) -> Tensor:
        gains = self._gains
        label, candidate = self._assign(level, logits.shape[1:4], labels.xyxy)
        chosen_index = labels.picture_index[label] * len(priors) + candidate
        logits = logits.flatten(0, 3)
        objectness = logits[:, 4].float()
        quality, loss = torch.zeros_like(objectness), objectness.new_zeros(())
        if len(label):
            chosen = logits.index_select(0, chosen_index).float()
            box_loss = complete_box_iou_loss(_decode(chosen[:, :4], priors[candidate]), labels.xyxy[label])
            quality[chosen_index] = (1 - box_loss.detach()).clamp(min=0)
            loss = gains["box"] * box_loss.mean()
            if len(self.class_names) > 1:
                smoothing = gains.get("label_smoothing", 0.0)
                wanted = functional.one_hot(labels.class_index[label], len(self.class_names))
                wanted = wanted * (1 - smoothing) + smoothing / 2
                loss = loss + gains["cls"] * _cross_entropy(chosen[:, 5:], wanted, gains["cls_pw"])
        return loss + gains["obj"] * weight * _cross_entropy(objectness, quality, gains["obj_pw"])

    def _assign(self, level: int, grid: torch.Size, xyxy: Tensor) -> tuple[Tensor, Tensor]:
        """Pairs of label and candidate: anchors of a like size, in the three cells nearest the centre."""
        rows, columns, anchors = grid
        centre_px, size_px = box_convert(xyxy, "xyxy", "cxcywh").split(2, dim=1)
        ratio = size_px[:, None] / self._anchors_px[level]
        fits = torch.maximum(ratio, 1 / ratio).amax(dim=2) < self._gains["anchor_t"]
        centre = centre_px / self._strides_px[level]
        # In YOLOv5's order, since of two labels that share a candidate the later sets its objectness.
        steps = centre.new_tensor([[0, 0], [-1, 0], [0, -1], [1, 0], [0, 1]])
        cells = (centre.floor()[:, None] + steps).long()
        is_near = ((centre % 1 - 0.5)[:, None] * steps).sum(dim=2) > 0
        is_near[:, 0] = True
        usable = is_near & ((cells >= 0) & (cells < cells.new_tensor([columns, rows]))).all(dim=2)
        neighbour, anchor, label = (usable.T[:, None] & fits.T).nonzero().T
        column, row = cells[label, neighbour].T
        return label, (row * columns + column) * anchors + anchor

    def _priors(self, input_hw: tuple[int, int]) -> Tensor:
        """Each candidate's cell centre, stride and anchor size (candidates, 5), in pixels."""
        if input_hw not in self._priors_by_size:
            levels = []
            for stride_px, anchors_px in zip(self._strides_px, self._anchors_px, strict=True):
                ys, xs = (
                    torch.arange(stride_px / 2, side, stride_px, device=self.device) for side in input_hw
                )
                fields = xs[None, :, None], ys[:, None, None], xs.new_tensor(stride_px), *anchors_px.T
                levels.append(torch.stack(torch.broadcast_tensors(*fields), dim=-1).flatten(0, 2))
            self._priors_by_size = {input_hw: torch.cat(levels)}
        return self._priors_by_size[input_hw]


def _decode(box_logits: Tensor, priors: Tensor) -> Tensor:
    doubled = 2 * box_logits.sigmoid()
    centre = priors[:, :2] + (doubled[..., :2] - 1) * priors[:, 2:3]
    half_size = doubled[..., 2:] ** 2 * priors[:, 3:] / 2
    return torch.cat([centre - half_size, centre + half_size], dim=-1)


def _cross_entropy(logits: Tensor, wanted: Tensor, positive_weight: float) -> Tensor:
    return functional.binary_cross_entropy_with_logits(
        logits, wanted, pos_weight=logits.new_tensor(positive_weight)
    )
