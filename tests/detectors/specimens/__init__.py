"""Real architectures, briefly trained on one picture, each with its own library's answers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import torch

from camoloop.detectors import Labels
from camoloop.sim import CameraSettings, ViewSettings, WorldSettings, open_backend

CLASSES = ["person", "car", "suitcase"]
CAR = CLASSES.index("car")
SIZE_PX = 128


@dataclass
class Specimen:
    arguments: dict  # Of load_detector.
    upstream: Callable  # From an RGB picture to boxes, confidences and class names.


@cache
def _frame():
    world = WorldSettings(camera=CameraSettings(384, 288, 24), views=ViewSettings("approach", (10, 10)))
    return next(open_backend(world).frames("test", 1))


def scene(width_px, height_px):
    """A street, and its car's box (1, 4)."""
    frame, size_px = _frame(), (width_px, height_px)
    rgb = cv2.resize(frame.rgb, size_px, interpolation=cv2.INTER_AREA)
    shares = np.divide(frame.visible_box(frame.actors[0]), (384, 288) * 2)
    return rgb, torch.tensor(shares * (size_px * 2)).float()[None]


def batch_of(*pictures):
    return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2).contiguous() / 255


def car_at(detector, xyxy):
    return Labels(torch.tensor([0]), xyxy, torch.tensor([detector.class_index("car")]))


def train(model, loss, steps, learning_rate=1e-3):
    """Leaves the model in evaluation mode, with batch norms that fit the picture."""
    norms = [each for each in model.modules() if isinstance(each, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
    optimiser = torch.optim.Adam(model.train().parameters(), learning_rate)
    for _ in range(steps):
        loss().backward()
        optimiser.step()
        optimiser.zero_grad()
    with torch.no_grad():
        loss()
    for norm in norms:  # Or another picture's activations would grow from layer to layer.
        norm.running_var += 0.25 * norm.running_var.mean()
    model.eval()
