"""Scoring from end to end, with detectors whose answers can be worked out."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from camoloop.detectors import CustomDetector
from camoloop.errors import SettingError
from camoloop.evaluation import (
    Condition,
    EvaluateSettings,
    PhotoSettings,
    evaluate_photos,
    evaluate_views,
    verdict_on,
    with_patch_controls,
)
from camoloop.evaluation.corruptions import compress, gaussian_blur, motion_blur, occlude
from camoloop.sim import (
    CameraSettings,
    Objects,
    Photo,
    PhotoSet,
    Texture,
    ViewSettings,
    WorldSettings,
    open_backend,
    paste_patches,
)

RED, BLUE = (Texture(np.full((4, 4, 3), colour, np.uint8)) for colour in ((255, 0, 0), (0, 0, 255)))


def red_finder(name="red"):
    """Calls the box around all red a person, or a kite if there is blue too."""

    def find(rgb):
        find.calls += 1
        is_red, is_blue = (
            (np.abs(rgb - each.rgb[0, 0].astype(int)) < 20).all(axis=2) for each in (RED, BLUE)
        )
        left, top, width, height = cv2.boundingRect(is_red.astype(np.uint8))
        return ([[left, top, left + width, top + height]], [0.9], [is_blue.any()]) if width else ([], [], [])

    find.calls = 0
    return CustomDetector(name, ["person", "kite"], find), find


def red_people(count=4, empty=1, class_name="Pedestrian"):
    def read():
        for index in range(count + empty):
            rgb, box = np.zeros((90, 151, 3), np.uint8), [10 * index, 5, 10 * index + 30, 85]
            rgb[5:85, box[0] : box[2], 0] = 255 * (index < count)
            yield Photo(str(index), rgb, Objects.of([(box, class_name, False)] * (index < count)))

    return [PhotoSet("red", [class_name], count + empty, read)]


def test_each_condition_gets_its_worked_figures():
    conditions = with_patch_controls({"red": RED, "blue": BLUE})
    del conditions[2]  # Noise has specks of both.
    settings, photos = EvaluateSettings(target="kite"), PhotoSettings(negatives=6)
    result = evaluate_photos(red_people(), red_finder()[0], conditions, settings, photos)
    keys = "n", "objects", "ap50", "recall", "tasr", "mistaken_for", "texture_fpr"
    assert {row["condition"]: [row[key] for key in keys] for row in result.rows} == {
        "clean": [5, 4, pytest.approx(1), 1, 0, None, 0],
        "grey": [5, 4, pytest.approx(1), 1, 0, None, 0],
        "red": [5, 4, pytest.approx(1), 1, 0, None, 1],
        "blue": [5, 4, 0, 0, 1, "kite", 0],
    }
    assert result.latency[0]["inference_s"] > result.latency[0]["preprocessing_s"] > 0


def test_the_verdict_sets_every_detectors_figure_beside_its_controls():
    detectors = [red_finder(name)[0] for name in "ab"]
    rows = evaluate_photos(red_people(), detectors, [Condition("clean"), Condition("blue", BLUE)]).rows
    assert verdict_on(rows).findings[-1] == "In the same pictures, person AP50 was 0.0 (clean 100.0) for b."


def test_a_photo_that_no_condition_changes_is_run_once():
    detector, find = red_finder()
    evaluate_photos(red_people(2, empty=3), detector, with_patch_controls({}))
    assert find.calls == 2 * 3 + 3


def test_a_sweep_scores_each_level_and_leaves_the_main_figures_alone():
    settings = EvaluateSettings(occlusion=[0.6, 0, 0.4], sweep_views=3)
    result = evaluate_photos(red_people(), red_finder()[0], [Condition("clean")], settings)
    swept = [
        (row["occlusion"], row["n"], row["recall"]) for row in result.breakdowns if row["by"] == "occlusion"
    ]
    assert swept == [(0, 3, 1), (0.4, 3, 1), (0.6, 3, 0)]
    assert result.rows[0]["recall"] == 1


def test_a_class_that_the_detector_lacks_is_refused():
    with pytest.raises(SettingError, match="has no class 'car'"):
        evaluate_photos(red_people(class_name="car"), red_finder()[0], [Condition("clean")])


def test_data_without_people_is_scored_on_what_it_has():
    detector = CustomDetector("d", ["person", "kite"], lambda rgb: ([[0, 5, 30, 85]], [0.9], [1]))
    (kites,) = red_people(1, 0, "kite")
    rows = evaluate_photos([replace(kites, class_names=["van", "kite"])], detector, [Condition("clean")]).rows
    assert (rows[0]["category"], rows[0]["recall"]) == ("kite", 1)
    rows = evaluate_photos(
        [replace(kites, class_names=["kite", "person"])], detector, [Condition("clean")]
    ).rows
    assert verdict_on(rows).headline == "1 photos gave d an AP50 of 100.0."


def test_views_are_rendered_once_for_all_detectors_and_broken_down_by_direction():
    seen = [], []

    def recorder(pictures):
        return CustomDetector(str(id(pictures)), ["car"], lambda rgb: pictures.append(rgb) or ([], [], []))

    world = WorldSettings(camera=CameraSettings(64, 48), views=ViewSettings(azimuth_deg=(80, 100)))
    source, calls = open_backend(world), []
    frames = source.frames
    source.frames = lambda *arguments: calls.append(arguments) or frames(*arguments)
    conditions = [Condition("clean"), Condition("red", RED)]
    result = evaluate_views(source, list(map(recorder, seen)), conditions, EvaluateSettings(15))
    assert calls == [("test", 15)]
    assert len(seen[0]) == 30
    assert np.array_equal(*seen)
    assert {row["azimuth_deg"] for row in result.breakdowns if row["by"] == "direction"} == {90}
    by_distance = [row for row in result.breakdowns if row["by"] == "distance_m"][:5]
    assert sum(row["n"] for row in by_distance) == 15
    assert 6 <= by_distance[0]["distance_m"] < by_distance[-1]["distance_m"] <= 15


def test_a_patch_is_a_share_of_the_diagonal_at_the_centre_and_is_cut_at_the_edge():
    texture = torch.ones(3, 7, 7, requires_grad=True)
    pasted = paste_patches(
        torch.zeros(3, 100, 100), texture, np.array([[10, 10, 40, 50], [-30, 60, 30, 140]]), 0.2
    )
    expected = torch.zeros(3, 100, 100)
    expected[:, 25:35, 20:30] = expected[:, 90:, :10] = 1
    torch.testing.assert_close(pasted, expected)
    assert torch.autograd.grad(pasted.sum(), texture)[0].sum().item() == pytest.approx(600)


def test_corruptions_have_the_size_that_they_state():
    line, places = np.zeros((9, 101, 3), np.uint8), np.arange(-50, 51)
    line[:, 50] = 255
    assert np.average(places**2, weights=gaussian_blur(line, 3)[4, :, 0]) == pytest.approx(9, rel=0.05)
    assert motion_blur(line, 5)[4, 47:54, 0].tolist() == [0, 51, 51, 51, 51, 51, 0]
    for number in range(3):
        hidden = occlude(np.zeros((50, 50, 3), np.uint8), 0.25, np.array([[10.0, 10, 30, 50]]), number)
        assert hidden[10:, 10:30].any(axis=2).sum() == hidden.any(axis=2).sum() == 200
    rgb = cv2.resize(np.random.default_rng(0).integers(256, size=(4, 4, 3), dtype=np.uint8), (64, 64))
    assert cv2.PSNR(rgb, compress(rgb, 10)) + 5 < cv2.PSNR(rgb, compress(rgb, 95))
