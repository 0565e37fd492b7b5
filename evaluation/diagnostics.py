"""What a detector's features make of an actor in a texture, of it clean, and of the texture alone."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import torch
from torch import Tensor

from ..defence.negatives import texture_only
from ..defence.sica import pooled, similarities
from ..detectors.activation import activation_map
from ..detectors.base import Detector
from ..detectors.white_box import WhiteBox
from ..progress_bars import Progress, silent
from ..sim.backend import FrameSource, random_stream
from ..sim.render.bake import bake
from ..sim.render.paint import paint_rgb
from ..sim.textures import Texture
from .metrics import Z_95, Row, with_interval
from .shots import Shot

GROUPS = ("in the texture", "clean", "texture alone")
_MOST_PERPLEXITY = 30


@dataclass(frozen=True)
class FeatureResult:
    rows: list[Row]  # One for each detector and layer.
    embeddings: dict[str, np.ndarray]  # By detector: t-SNE (groups, views, 2) of its coarsest layer.
    shots: dict[str, list[Shot]]  # By detector: boxes and activation maps on the first triplet.


def evaluate_features(
    source: FrameSource,
    detectors: Sequence[Detector],
    textures: Sequence[Texture],
    views: int = 48,
    seed: int = 0,
    progress: Progress = silent,
) -> FeatureResult:
    """InsCAT's table 6 and figure 8, on views of the test split. The textures take turns.

    No projection head takes part, and black boxes are passed over.
    """
    white_boxes = [each for each in detectors if isinstance(each, WhiteBox)]
    count = source.count("test", views)
    features: dict[WhiteBox, list[list[Tensor]]] = defaultdict(list)
    shots, rng = dict[str, list[Shot]](), random_stream(seed, "features")
    for frame, texture in zip(
        progress(source.frames("test", count), "Reading features", count), cycle(textures)
    ):
        model = frame.actors[0].model
        if (view := bake(frame, texture.repeat_m(model))).box_xyxy.any():
            xyxy = view.box_xyxy.numpy()
            triplet = (
                paint_rgb(view, texture.to_tensor()),
                frame.rgb,
                texture_only(texture.rgb, frame.rgb.shape, xyxy, rng),
            )
            for detector in white_boxes:
                features[detector].append(_pooled_levels(detector, triplet, view.box_xyxy))
                if detector.name not in shots:
                    shots[detector.name] = _shots(detector, triplet, xyxy, model.category)
    rows, embeddings = [], {}
    for detector, by_view in features.items():
        levels = [torch.stack(level, dim=1) for level in zip(*by_view, strict=True)]
        rows += [
            _row(detector, name, level) for name, level in zip(detector.feature_levels, levels, strict=True)
        ]
        embeddings[detector.name] = _embedded(levels[-1], seed)
    return FeatureResult(rows, embeddings, shots)


@torch.no_grad()
def _pooled_levels(detector: WhiteBox, triplet: Sequence[np.ndarray], xyxy: Tensor) -> list[Tensor]:
    batch = torch.from_numpy(np.stack(triplet)).to(detector.device).permute(0, 3, 1, 2) / 255
    boxes, letterbox = xyxy.to(detector.device).expand(len(batch), 4), detector.letterbox(batch.shape[2:])
    return [pooled(level, boxes, letterbox).cpu() for level in detector.feature_maps(batch)]


def _row(detector: Detector, layer: str, groups: Tensor) -> Row:
    positive, negative = similarities(groups[0], list(groups[1:]))
    row: Row = {"detector": detector.name, "layer": layer, "n": len(positive)}
    for name, values in {"s_pos": positive, "s_neg": negative, "gap": positive - negative}.items():
        mean, margin = float(values.mean()), Z_95 * float(values.std(correction=0)) / len(values) ** 0.5
        row |= with_interval(name, mean, mean - margin, mean + margin)
    return row


def _embedded(groups: Tensor, seed: int) -> np.ndarray:
    from sklearn.manifold import TSNE  # Only now, since it is slow to import.

    points = groups.flatten(0, 1).numpy()
    tsne = TSNE(
        perplexity=min(_MOST_PERPLEXITY, len(points) / 3), metric="cosine", init="random", random_state=seed
    )
    return tsne.fit_transform(points).reshape(len(groups), -1, 2)


def _shots(detector: WhiteBox, triplet: Sequence[np.ndarray], xyxy: np.ndarray, category: str) -> list[Shot]:
    shots = []
    for caption, rgb in zip(GROUPS[::2], triplet[::2], strict=True):
        shots.append(Shot.take(rgb, detector.detect([rgb])[0], xyxy, caption))
        shots.append(Shot.of_heat(rgb, activation_map(detector, rgb, xyxy, category), f"{caption}, Grad-CAM"))
    return shots
