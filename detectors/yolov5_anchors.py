"""YOLOv5's candidates: where each stands, how its box is decoded, and which of them answer for a label."""

from collections.abc import Sequence

import torch
from torch import Tensor


class AnchorGrid:
    """The candidates for one input size. They are counted by level, row, column and anchor."""

    def __init__(self, input_hw: tuple[int, int], strides_px: Sequence[int], anchors_px: Tensor) -> None:
        """``anchors_px`` is (levels, anchors, 2): width and height."""
        self._anchors_px, levels = anchors_px, []
        for stride_px, sizes_px in zip(strides_px, anchors_px, strict=True):
            ys, xs = (torch.arange(stride_px / 2, side, stride_px).to(anchors_px) for side in input_hw)
            fields = xs[None, :, None], ys[:, None, None], xs.new_tensor(stride_px), *sizes_px.T
            levels.append(torch.stack(torch.broadcast_tensors(*fields)).flatten(1))
        self.level_sizes = [level.shape[1] for level in levels]
        self._priors = torch.cat(levels, dim=1)  # (5, candidates): cell centre, stride and anchor size
        self._strides_px = anchors_px.new_tensor(strides_px)
        self._cells = (anchors_px.new_tensor(input_hw[::-1]) / self._strides_px[:, None]).long()
        sizes = self._cells.new_tensor(self.level_sizes)
        self._starts = sizes.cumsum(0) - sizes
        self._steps = self._cells.new_tensor([[0, 0], [-1, 0], [0, -1], [1, 0], [0, 1]])

    def decode(self, box_shares: Tensor, candidate: Tensor) -> Tensor:
        """Boxes (n, 4) from the sigmoids (4, n) of the candidates' box logits."""
        priors = self._priors.gather(1, candidate.expand(5, -1))
        shift, growth = (2 * box_shares).split(2)
        centre, half_size = priors[:2] + (shift - 1) * priors[2], growth * growth * (priors[3:] / 2)
        return torch.cat([centre - half_size, centre + half_size]).T

    def could_centre_in(self, region_xyxy: Tensor) -> Tensor:
        """For each region and candidate. A box's centre can leave its cell's by one stride."""
        x, y, stride = self._priors[:3]
        left, top, right, bottom = region_xyxy.T[..., None]
        outside = torch.maximum(torch.maximum(left - x, x - right), torch.maximum(top - y, y - bottom))
        return outside < stride

    def assign(self, xyxy: Tensor, most_ratio: float) -> tuple[Tensor, Tensor, Tensor]:
        """Level, label and candidate of each anchor of a like size, in the three cells nearest a label."""
        ratio = (xyxy[:, 2:] - xyxy[:, :2]) / self._anchors_px[:, :, None]
        fits = torch.maximum(ratio, 1 / ratio).amax(dim=3) < most_ratio
        centre = (xyxy[:, 2:] + xyxy[:, :2]) / 2 / self._strides_px[:, None, None, None]
        cells = centre.floor().long() + self._steps[:, None]
        is_near = ((centre % 1 - 0.5) * self._steps[:, None]).sum(dim=3) > 0
        is_near[:, 0] = True
        usable = is_near & ((cells >= 0) & (cells < self._cells[:, None, None])).all(dim=3)
        # In YOLOv5's order, since of two labels that share a candidate the later sets its objectness.
        level, step, anchor, label = (usable[:, :, None] & fits[:, None]).nonzero(as_tuple=True)
        column, row = cells[level, step, label].T
        cell = row * self._cells[level, 0] + column
        return level, label, self._starts[level] + cell * self._anchors_px.shape[1] + anchor

    def read(self, output: Sequence[Tensor], picture: Tensor, candidate: Tensor) -> Tensor:
        """Logits (fields, n) in float32, of candidates that are sorted by level.

        There is one field to a row, because torch is slow along a short last dimension.
        """
        counts = torch.bincount(
            torch.bucketize(candidate, self._starts[1:], right=True), minlength=len(output)
        )
        parts, places = [], torch.stack([picture, candidate]).split(counts.tolist(), dim=1)
        for logits, size, start, (pictures, candidates) in zip(
            output, self.level_sizes, self._starts, places, strict=True
        ):
            fields = torch.arange(logits.shape[-1], device=logits.device)
            index = (pictures * size + candidates - start) * len(fields) + fields[:, None]
            parts.append(logits.flatten().index_select(0, index.flatten()).view(index.shape))
        return torch.cat(parts, dim=1).float()

    def read_likely(self, picture: Sequence[Tensor], least_logit: Tensor) -> tuple[Tensor, Tensor]:
        """Of one picture's levels (candidates, fields), those with this much objectness, and their logits."""
        passed = [(level[:, 4] >= least_logit).nonzero()[:, 0] for level in picture]
        logits = [level.index_select(0, index) for level, index in zip(picture, passed, strict=True)]
        return torch.cat(list(map(torch.add, passed, self._starts))), torch.cat(logits)
