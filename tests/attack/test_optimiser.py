import copy

import numpy as np
import pytest
import torch

from camoloop.attack import AttackSettings, Margin, TextureOptimiser, optimise_texture
from camoloop.detectors import Candidates, load_detector
from camoloop.evaluation import EvaluateSettings, evaluate_views, with_controls
from camoloop.sim import CameraSettings, ViewSettings, WorldSettings, open_backend


@pytest.mark.parametrize("objective", ["native", "margin"])
def test_steps_lower_the_loss_and_leave_the_detector_bit_identical(detector, views, objective):
    before = copy.deepcopy(detector.model.state_dict())
    found = detector.detect([views[0].rgb.numpy()])[0]
    settings = AttackSettings("kite", objective=objective, batch_size=1, images=12)
    optimiser = TextureOptimiser(views[:1], detector, settings, np.random.default_rng(0))
    losses = [optimiser.step() for _ in range(optimiser.steps)]
    assert losses[-1] < 0.9 * losses[0]
    assert all(torch.equal(tensor, before[name]) for name, tensor in detector.model.state_dict().items())
    assert np.array_equal(detector.detect([views[0].rgb.numpy()])[0].confidence, found.confidence)


def test_a_texture_fools_yolo_in_unseen_views_where_the_controls_do_not(yolo):
    views = ViewSettings(distance_m=(7, 9), azimuth_deg=(70, 110), elevation_deg=(5, 20))
    source = open_backend(WorldSettings(camera=CameraSettings(320, 192, 50), views=views), seed=5)
    texture = optimise_texture(source, yolo, AttackSettings("person", images=1000, views=100, batch_size=4))
    clean, noise, attack = evaluate_views(
        source, yolo, with_controls({"attack": texture}), EvaluateSettings(24)
    ).rows
    assert clean["recall"] >= 0.9
    assert max(clean["target_rate"], noise["target_rate"]) <= 0.1
    assert attack["target_rate"] >= 0.8
    assert attack["detector_role"] == "surrogate"


@pytest.mark.parametrize("recipe", ["paper", "strong"])
def test_a_seed_fixes_the_texture(tiny_detr, recipe):
    source = open_backend(WorldSettings(camera=CameraSettings(96, 64)))
    detector = load_detector(tiny_detr, 96, device="cpu")
    settings = AttackSettings(recipe=recipe, images=16, views=4, texture_px=32)
    first, again, other = (optimise_texture(source, detector, settings, seed).rgb for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


class FixedCandidates:
    """Three boxes: on the actor, on a part of it, and far from it."""

    device, class_names = "cpu", ("kite", "car", "cake")
    class_index = class_names.index

    def __init__(self):
        self.logits = torch.zeros(3, 3, requires_grad=True)

    def candidates(self, pictures, region_xyxy, class_index, dtype):
        xyxy = torch.tensor([[0.0, 0, 10, 10], [1, 1, 4, 4], [50, 50, 60, 60]])
        return Candidates(torch.zeros(3, dtype=torch.long), xyxy, self.logits.sigmoid()[:, class_index])


def test_the_margin_moves_each_score_the_right_way():
    detector = FixedCandidates()
    Margin(detector, "kite")(torch.zeros(1, 3, 64, 64), torch.tensor([[0.0, 0, 10, 10]])).backward()
    whole, part, elsewhere = detector.logits.grad
    assert whole[0] < 100 * part[0] <= 0  # The target rises, on the box that fits.
    assert min(whole[1], part[1]) > 0  # An obstacle class falls on both.
    assert whole[2] == 0
    assert not elsewhere.any()
