"""Each method against a slow version of its definition."""

from collections import Counter
from itertools import product

import cv2
import numpy as np
import pytest
import torch
from scipy import stats

from camoloop.defence.purifiers import load_purifier
from camoloop.defence.purifiers.jedi import high_entropy
from camoloop.defence.purifiers.napguard import NapGuard, stands_out
from camoloop.defence.purifiers.pad import covered_segments, heat_map, hot_regions
from camoloop.defence.purifiers.sac import Sac, nearest_squares
from camoloop.defence.purifiers.windows import local_entropy, neighbour_information, window_side_px
from camoloop.errors import WeightsUnavailableError
from camoloop.sim import open_photos

CPU = torch.device("cpu")
PATCH = np.s_[40:88, 64:112]


def smooth_picture(height=128, width=160):
    coarse = np.random.default_rng(0).integers(90, 130, (3, 3, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def patched_picture():
    rgb = smooth_picture()
    rgb[PATCH] = np.random.default_rng(1).integers(0, 256, (48, 48, 3))
    return rgb


def entropy_bits(symbols):
    return stats.entropy(list(Counter(symbols).values()), base=2)


def windows_of(grey, side, cell):
    """The pixels of the window around each cell, by the cell's row and column."""
    mirrored, start = np.pad(grey, 2 * side, mode="symmetric"), 2 * side - (side - cell) // 2
    return {
        (top // cell, left // cell): mirrored[start + top :, start + left :][:side, :side].ravel().tolist()
        for top, left in product(*(range(0, length, cell) for length in grey.shape))
    }


@pytest.mark.parametrize("shape", [(128, 160), (61, 83), (45, 70)])
def test_lgs_follows_its_definition(shape):
    rgb = patched_picture()[: shape[0], : shape[1]]
    grey, slope, kept = rgb @ [0.299, 0.587, 0.114], np.zeros(shape), np.zeros(shape)
    for y, x in np.ndindex(shape):
        below, beside = grey[min(y + 1, shape[0] - 1), x], grey[y, min(x + 1, shape[1] - 1)]
        slope[y, x] = np.hypot(below - grey[y, x], beside - grey[y, x])
    slope = (slope - slope.min()) / np.ptp(slope)
    for top, left in product(range(0, shape[0] - 5, 10), range(0, shape[1] - 5, 10)):
        if slope[window := np.s_[top : top + 15, left : left + 15]].mean() > 0.1:
            kept[window] = slope[window]
    assert kept.any()
    assert load_purifier("lgs")(rgb) == pytest.approx(
        rgb * (1 - (2.3 * kept).clip(0, 1))[..., None], abs=0.51
    )


def test_the_gradient_of_lgs_is_its_own():
    lgs, rng = load_purifier("lgs", device="cpu"), torch.Generator().manual_seed(0)
    batch, direction, weights = torch.rand(3, 1, 3, 20, 20, generator=rng, dtype=torch.float64)
    ahead, behind = ((lgs._purify(batch + step * direction) * weights).sum() for step in (1e-7, -1e-7))
    (gradient,) = torch.autograd.grad(lgs.of_batch(batch.requires_grad_()), batch, weights)
    assert (gradient * direction).sum().item() == pytest.approx((ahead - behind).item() / 2e-7, rel=1e-3)


@pytest.mark.parametrize(("longer_px", "side_px"), [(64, 8), (800, 8), (801, 10), (1001, 12), (1920, 20)])
def test_windows_grow_with_the_picture(longer_px, side_px):
    assert window_side_px((40, longer_px, 3)) == side_px


@pytest.mark.parametrize(("side", "cell"), [(9, 4), (13, 6), (8, 4)])
def test_entropy_is_that_of_each_window(side, cell):
    grey = np.random.default_rng(0).integers(230, 256, (27, 22), np.uint8)
    expected = {at: entropy_bits(window) for at, window in windows_of(grey, side, cell).items()}
    assert dict(np.ndenumerate(local_entropy(grey, side, cell))) == pytest.approx(expected)


def test_mutual_information_is_that_with_the_adjoining_windows():
    grey = np.random.default_rng(0).integers(250, 256, (22, 27), np.uint8)
    windows, expected = windows_of(grey, 8, 4), {}
    for (row, column), own in windows.items():
        around = (row - 2, column), (row + 2, column), (row, column - 2), (row, column + 2)
        shared = []
        for other in filter(None, map(windows.get, around)):
            joint = stats.contingency.crosstab(own, other).count
            independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
            shared.append(stats.entropy(joint.ravel(), independent.ravel(), base=2))
        expected[row, column] = np.mean(shared)
    assert dict(np.ndenumerate(neighbour_information(grey, 8))) == pytest.approx(expected)


def test_jedi_paints_over_a_noisy_patch_and_nothing_else():
    jedi, rgb, clean = load_purifier("jedi"), patched_picture(), smooth_picture()
    mask = high_entropy(rgb)
    assert mask[PATCH][4:-4, 4:-4].all()  # The windows on its rim are partly smooth.
    assert mask.sum() < 1.2 * mask[PATCH].size
    assert np.array_equal(jedi(rgb)[~mask], rgb[~mask])
    assert cv2.absdiff(jedi(rgb), clean).mean() < cv2.absdiff(rgb, clean).mean() / 2
    assert np.array_equal(jedi(clean), clean)


def test_jedi_leaves_a_region_that_is_too_small():
    rgb = smooth_picture(800, 800)
    rgb[PATCH] = patched_picture()[PATCH]
    assert not high_entropy(rgb).any()


def test_the_heat_map_of_pad_finds_a_patch_and_nothing_in_a_blank_picture():
    assert hot_regions(heat_map(patched_picture()))[PATCH].mean() > 0.9
    assert not hot_regions(heat_map(np.full((40, 50, 3), 77, np.uint8))).any()


def test_pad_removes_hot_segments_that_are_not_removed_already():
    def span(start, stop):
        return np.isin(np.arange(100), range(start, stop))[None]

    mostly_hot, overlapping, half_hot, empty = span(0, 20), span(18, 30), span(40, 60), span(0, 0)
    removed = covered_segments([mostly_hot, overlapping, half_hot, empty, span(30, 35)], span(5, 50))
    assert np.array_equal(removed, mostly_hot | span(30, 35))


@pytest.mark.slow
def test_pad_blacks_out_a_patch_with_the_real_sam(data):
    try:
        pad = load_purifier("pad", device="cpu")
    except WeightsUnavailableError as error:
        pytest.skip(str(error))
    rgb, patch = next(iter(open_photos(data("pennfudan"))[0])).rgb.copy(), np.s_[200:264, 300:364]
    rgb[patch] = np.random.default_rng(0).integers(0, 256, (64, 64, 3))
    cleaned = pad(rgb)
    assert (cleaned[patch] == 0).all(axis=2).mean() > 0.9
    assert (cleaned != rgb).any(axis=2).mean() < 0.12


@pytest.mark.parametrize("holes", [0.0, 0.2, 0.6, 1.0])
def test_completion_adds_every_square_that_is_near_in_hamming_distance(holes):
    rng, mask, sides = np.random.default_rng(0), np.zeros((20, 24), bool), (6, 9, 12, 22)
    mask[2:11, 14:23] = rng.random((9, 9)) >= holes
    mask[17, 3] = True
    squares = []
    for side, top, left in product(sides, range(20), range(24)):
        if top + side <= 20 and left + side <= 24:
            squares.append(
                np.pad(np.ones((side, side), bool), [(top, 20 - top - side), (left, 24 - left - side)])
            )
    for strictness in 0.9 * 0.7 ** np.arange(15):
        if near := [each for each in squares if (each != mask).sum() / each.sum() < 1 - strictness]:
            break
    assert np.array_equal(nearest_squares(mask, sides), np.any([np.zeros_like(mask), *near], axis=0))


def test_sac_completes_each_of_several_patches():
    logits = torch.full((1, 100, 100), -1.0)
    for corner in (5, 40, 75):
        logits[0, corner : corner + 20, corner : corner + 20] = 1
        logits[0, corner + 8 : corner + 12, corner + 8 : corner + 12] = -1
    mask = Sac(Sac.new_network(), "", CPU)._mask(logits, (100, 100))
    assert all(mask[corner : corner + 20, corner : corner + 20].all() for corner in (5, 40, 75))
    assert not mask[:30, 40:].any()


def test_napguard_fills_the_box_that_its_cells_agree_on_and_no_stray_one():
    output, expected = torch.full((5, 12, 12), -9.0), np.zeros((96, 96))
    expected[16:48, 24:64] = 1
    for row, column in product(range(2, 6), range(3, 8)):
        reach_cells = torch.tensor([column - 2.5, row - 1.5, 7.5 - column, 5.5 - row])
        output[:, row, column] = torch.cat([torch.tensor([9.0]), (reach_cells / 2).expm1().log()])
    output[:, 9, 2] = 1
    assert np.array_equal(NapGuard(NapGuard.new_network(), "", CPU)._mask(output, (96, 96)), expected)


def test_napguard_suppresses_what_stands_out_in_the_low_frequencies():
    rgb = smooth_picture() / 255
    rgb[20:40, 30:50] = 1
    rgb[80:100, 90:110] += 0.35 * (-1) ** np.indices((20, 20, 1)).sum(axis=0)
    marked = stands_out(torch.tensor(rgb).permute(2, 0, 1)[None].float())[0, 0]
    assert marked[20:40, 30:50].all()
    assert not marked[80:100, 90:110].any()
