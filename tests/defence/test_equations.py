"""InsCAT's equations 9 to 12 and its schedule, against cases worked out by hand."""

import math

import numpy as np
import pytest
import torch

from camoloop.defence.guard import Scores, has_stalled, regime
from camoloop.defence.negatives import texture_only
from camoloop.defence.perturbing import most_sensitive_half
from camoloop.defence.settings import GuardSettings, SicaSettings
from camoloop.defence.sica import Sica, contrastive_loss, pooled, similarities
from camoloop.detectors.letterbox import Letterbox

POSITIVE, NEGATIVE = torch.tensor([0.9, 0.5]), torch.tensor([0.0, 0.4])


def test_equation_9():
    def one(positive, negative):
        return -positive / 0.5 + math.log(math.exp(positive / 0.5) + math.exp(negative / 0.5))

    loss = contrastive_loss(POSITIVE, NEGATIVE, SicaSettings(form="infonce", temperature=0.5))
    assert loss == pytest.approx(0.3 / 2 * (one(0.9, 0.0) + one(0.5, 0.4)))


def test_equation_10():
    """The first instance has its gap of 0.35, and the second lacks 0.25 of it."""
    loss = contrastive_loss(POSITIVE, NEGATIVE, SicaSettings(weight=1, pull=0, gap_weight=1, push=0))
    assert loss == pytest.approx(0.125)


def test_equation_11():
    """0.3 x (0.05 x 0.3 + 0.8 x 0.125 + 0.8 x 0.15)"""
    assert contrastive_loss(POSITIVE, NEGATIVE, SicaSettings()) == pytest.approx(0.0705)


def test_similarities_are_cosines():
    anchor, clean, alone = torch.tensor([[[3.0, 4.0]], [[8.0, 6.0]], [[0.0, -2.0]]])
    assert similarities(anchor, [clean, alone]) == pytest.approx((0.96, -0.8))


def test_only_the_adversarial_features_get_a_gradient():
    torch.manual_seed(0)
    features, sica = [torch.randn(4, 8, requires_grad=True) for _ in range(3)], Sica(8, SicaSettings())
    sica(*features).backward()
    assert [each.grad is not None and bool(each.grad.any()) for each in features] == [True, False, False]
    assert all(each.grad is not None for each in sica.parameters())


def test_features_are_pooled_in_the_box_through_the_letterbox():
    """On maps that hold each cell's own centre, the mean is the box's centre in the network's input."""
    letterbox = Letterbox.by_scale((100, 320), 2, 32)
    assert letterbox.input_hw == (224, 640)
    centres = torch.meshgrid(torch.arange(16, 640, 32.0), torch.arange(16, 224, 32.0), indexing="xy")
    mean = pooled(torch.stack(centres)[None], torch.tensor([[50.0, 20, 110, 80]]), letterbox)
    assert mean[0].tolist() == pytest.approx([160, 100 + 12])


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ([(0.9, 0.3)], "robust"),  # At the floor from the start.
        ([(0.9, 0.3), (0.86, 0.5)], "warm_up"),
        ([(0.9, 0.3), (0.86, 0.5), (0.871, 0.5)], "robust"),
        ([(0.9, 0.3), (0.9, 0.8), (0.9, 0.771)], "robust"),  # Within the tolerance.
        ([(0.9, 0.3), (0.9, 0.8), (0.9, 0.76)], "guarded"),
        ([(0.9, 0.3), (0.9, 0.8), (0.9, 0.7), (0.9, 0.75)], "guarded"),  # The best counts, not the last.
        ([(0.9, 0.3), (0.9, 0.8), (0.9, 0.7), (0.9, 0.78)], "robust"),
        ([(0.9, 0.3), (0.9, 0.8), (0.9, 0.7), (0.8, 0.7)], "warm_up"),  # The floor comes first.
        ([(0.9, 0.3), (0.8, 0.8), (0.9, 0.7)], "guarded"),
        ([(0.9, 0.3), (0.99, 0.3), (0.88, 0.3)], "robust"),  # The floor does not rise.
    ],
)
def test_each_transition_of_the_guard(history, expected):
    assert regime([Scores(*each) for each in history], GuardSettings()) == expected


def test_training_stalls_so_many_epochs_after_its_best():
    history = [Scores(0.9, each) for each in (1.0, 0.5, 0.7, 0.6, 0.7, 0.65)]
    assert [has_stalled(history[:count], 3) for count in range(1, 7)] == [False] * 5 + [True]
    assert not has_stalled(history, None)


@pytest.mark.parametrize("seed", range(8))
def test_a_negative_is_part_of_the_texture_in_the_box_and_blank_elsewhere(seed):
    red, rng = np.full((9, 5, 3), (255, 0, 0), np.uint8), np.random.default_rng(seed)
    picture = texture_only(red, (90, 120), np.array([30, 10, 61, 85]), rng)
    is_red = (picture == (255, 0, 0)).all(axis=2)
    assert (picture[~is_red] == 114).all()
    assert is_red.sum() == is_red[10:85, 30:61].sum()
    assert 0.4 < is_red[10:85, 30:61].mean() < 1


def test_pbcat_keeps_the_more_sensitive_half_of_the_cells():
    cells = torch.randperm(64, generator=torch.Generator().manual_seed(0)).view(8, 8).float()
    square = cells.repeat_interleave(3, dim=0).repeat_interleave(3, dim=1)
    assert torch.equal(most_sensitive_half(square), square >= 32)
