"""The photos scenario with real weights, against the figures of a separate implementation."""

import hashlib
import json
from dataclasses import replace

import pytest

from camoloop.detectors import load_detector
from camoloop.evaluation import Condition, evaluate_photos
from camoloop.scenarios import load_scenario, run_scenario
from camoloop.sim import open_photos


def run(*overrides):
    return run_scenario(load_scenario("photos", overrides), "evaluate")


def coco_figures(rows):
    return [100 * row[key] for row in rows for key in ("ap", "ap50")]


@pytest.fixture(scope="module")
def patched(data, tmp_path_factory):
    return run(
        f"data={data('pennfudan')}",
        f"detector.weights={data('models/yolov5n.pt')}",
        f"texture={data('patches')}",
        "photos.negatives=6",
        f"out={tmp_path_factory.mktemp('run')}",
    )


def test_person_ap50_under_published_patches(patched):
    clean, *others = (100 * row["ap50"] for row in patched.rows)
    assert clean == pytest.approx(96.5, abs=1.5)
    # Grey, noise, AdvPatch, AdvReal, AdvTexture, AdvT-shirt, NatPatch and T-SEA.
    assert others == pytest.approx([92.6, 94.5, 62.6, 29.9, 69.7, 81.9, 64.5, 33.4], abs=3)


def test_results_say_what_they_were_measured_on(patched, data):
    provenance = json.loads((patched.folder / "results.json").read_text())["provenance"]
    assert (provenance["settings"]["photos"]["patch_size"], provenance["settings"]["seed"]) == (0.13, 0)
    assert provenance["thresholds"] == {"confidence": 0.25, "iou": 0.5, "ap_confidence": 0.001}
    assert provenance["detectors"][0]["sha256"] == load_detector(data("models/yolov5n.pt")).weights_sha256
    assert len(set(provenance["textures"].values())) == 6
    assert provenance["data"]["labels"] == "annotations"
    page = patched.report.read_text(encoding="utf-8")
    assert all(words in page for words in ("own annotations", "0.13 box diagonals", "Grad-CAM"))


def test_coco_ap_of_two_detectors_in_one_run(data):
    onnx = data("models/yolox_nano.onnx")
    finished = run(
        f"data={data('coco/coco_tiny80')}",
        f"detector.weights={data('models/yolov5n.pt')}",
        f"evaluate.detectors={onnx}",
        "photos.patch_size=0",
    )
    assert coco_figures(finished.rows) == pytest.approx([30.7, 47.7, 30.1, 46.7], abs=1.5)
    assert finished.provenance["detectors"][1]["sha256"] == hashlib.sha256(onnx.read_bytes()).hexdigest()


def test_coco_ap_is_met_closely_with_that_implementations_square_padding(data):
    detector = load_detector(data("models/yolov5n.pt"))
    letterbox = detector.letterbox
    detector.letterbox = lambda source_hw: replace(
        letterbox(source_hw), input_hw=(640, 640), is_centred=False
    )
    rows = evaluate_photos(open_photos(data("coco/coco_tiny80")), detector, [Condition("clean")]).rows
    assert coco_figures(rows) == pytest.approx([30.7, 47.7], abs=0.4)


@pytest.mark.slow
@pytest.mark.usefixtures("detr")
def test_coco_ap_of_detr(data):
    rows = run(f"data={data('coco/coco_tiny80')}", "photos.patch_size=0").rows
    assert coco_figures(rows) == pytest.approx([46.9, 66.9], abs=1.5)
