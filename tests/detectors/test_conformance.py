"""What every family with gradients must do."""

import copy
import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from specimens import batch_of, car_at, scene
from trainability import Trainability, descend, write

from camoloop.attack import AttackSettings, TextureOptimiser
from camoloop.attack.budget import image_budget
from camoloop.defence import DefenceSettings, RopoSettings, harden
from camoloop.detectors import Labels, Trainee, activation_map, load_detector, weight_files
from camoloop.evaluation import category_ap50, evaluate_features

BRIEFLY_TRAINED = {
    "ultralytics": ["yolov3-tiny", "yolov5n", "yolov8n", "yolov10n", "yolo11n", "yolo26n", "rtdetr-l"],
    "torchvision": [
        "fasterrcnn_resnet50_fpn",
        "maskrcnn_resnet50_fpn",
        "retinanet_resnet50_fpn",
        "ssd300_vgg16",
        "ssdlite320_mobilenet_v3_large",
    ],
    "transformers": ["detr", "conditional_detr", "deformable_detr", "rt_detr", "rt_detr_v2"],
    "mmdetection": ["faster_rcnn", "mask_rcnn", "retinanet", "ssd", "deformable_detr", "yolox"],
}
NAMES = [f"{family}/{name}" for family, names in BRIEFLY_TRAINED.items() for name in names]
ONE_OF_EACH = [
    "ultralytics/yolo26n",
    "torchvision/ssdlite320_mobilenet_v3_large",
    "transformers/detr",
    "mmdetection/retinanet",
]
TO_HARDEN = [
    "ultralytics/yolo26n",
    "torchvision/fasterrcnn_resnet50_fpn",
    "transformers/detr",
    "mmdetection/faster_rcnn",
]
NO_OBJECTS = Labels(torch.zeros(0, dtype=torch.long), torch.zeros(0, 4), torch.zeros(0, dtype=torch.long))


def specimens(quick=NAMES, chosen=NAMES):
    """Parameters for the ``specimen`` fixture. It is built once if it has the same place in each list."""
    marks = {name: [] if name in quick else [pytest.mark.slow] for name in chosen}
    marks |= {name: [pytest.mark.mmdetection] for name in chosen if name.startswith("mmdetection")}
    return [pytest.param(name, marks=marks[name]) for name in chosen]


@pytest.fixture(scope="module", params=specimens())
def specimen(request, tmp_path_factory):
    family, name = request.param.split("/")
    torch.manual_seed(0)
    return import_module(f"specimens.of_{family}").build(name, tmp_path_factory.mktemp(name))


@pytest.fixture(scope="module")
def detector(specimen):
    return load_detector(**specimen.arguments, device="cpu")


def has_gradient(value, batch):
    return 0 < torch.autograd.grad(value, batch)[0].abs().sum() < torch.inf


def assert_finds(detector, rgb, xyxy, confidence, names):
    size_px = rgb.shape[1::-1]
    ours, best = detector.detect([rgb], 0.001)[0], confidence.argsort(descending=True)[:5].tolist()
    assert best
    for index in best:
        is_same = (
            (ours.class_name == names[index])
            & np.isclose(ours.xyxy, xyxy[index].numpy().clip(0, size_px * 2), atol=0.05).all(axis=1)
            & np.isclose(ours.confidence, confidence[index].item(), rtol=2e-3)
        )
        assert is_same.any()
    assert ours.confidence[0] == pytest.approx(confidence.max().item(), rel=2e-3)


def test_the_native_loss_works_straight_after_loading(specimen):
    detector, (rgb, xyxy) = load_detector(**specimen.arguments, device="cpu"), scene(215, 157)
    batch = batch_of(rgb).requires_grad_()
    assert detector.loss(batch.detach(), NO_OBJECTS).isfinite()
    assert has_gradient(detector.loss(batch, car_at(detector, xyxy)), batch)


@pytest.mark.parametrize("size_px", [(215, 157), (101, 133)])
def test_detections_are_the_own_librarys_at_odd_sizes(specimen, detector, size_px):
    rgb, _ = scene(*size_px)
    with torch.no_grad():
        xyxy, confidence, names = specimen.upstream(rgb)
    assert_finds(detector, rgb, xyxy, confidence, names)


def test_the_best_detection_is_a_candidate_with_a_gradient_after_predicting(detector):
    rgb, _ = scene(
        *detector.letterbox((157, 215)).scaled_hw[::-1]
    )  # Bytes and floats are scaled differently.
    found = detector.detect([rgb], 0.001)[0]
    batch, region = batch_of(rgb * 0, rgb).requires_grad_(), torch.from_numpy(found.xyxy[[0, 0]])
    candidates = detector.candidates(batch, region, torch.tensor([detector.class_index(found.class_name[0])]))
    confidence = candidates.confidence[candidates.picture_index == 1, 0]
    assert np.isclose(confidence.detach(), found.confidence[0], rtol=2e-3).any()
    assert has_gradient(confidence.sum(), batch)


def test_feature_maps_span_the_input(detector):
    rgb, xyxy = scene(215, 157)
    maps = detector.feature_maps(batch_of(rgb))
    height_px, width_px = detector.letterbox(rgb.shape[:2]).input_hw
    assert all(each.ndim == 4 and each.std() > 0 for each in maps)
    assert maps[0].shape[3] / maps[0].shape[2] == pytest.approx(width_px / height_px, rel=0.1)
    assert [each.shape[3] for each in maps] == sorted((each.shape[3] for each in maps), reverse=True)
    heat = activation_map(detector, rgb, xyxy[0].numpy(), "car")
    assert (heat.shape, heat.max()) == ((157, 215), 1)


def test_attacking_and_predicting_leave_the_model_unchanged(detector, views):
    rgb, _ = scene(215, 157)
    before, layers = copy.deepcopy(detector.model.state_dict()), repr(detector.model)
    found = detector.detect([rgb], 0.001)[0]
    for objective in ("native", "margin"):
        settings = AttackSettings("car", objective=objective, batch_size=1, texture_px=32)
        optimiser = TextureOptimiser(views, detector, settings, np.random.default_rng(0))
        assert optimiser.step().isfinite()
        assert optimiser.texture.isfinite().all()
    assert 100 < image_budget(AttackSettings(images=None), [detector]) <= 100_000
    torch.testing.assert_close(detector.model.state_dict(), before, rtol=0, atol=0)
    assert repr(detector.model) == layers
    assert np.array_equal(detector.detect([rgb], 0.001)[0].confidence, found.confidence)


@pytest.mark.parametrize(
    "specimen", specimens(quick=["ultralytics/yolo26n", "transformers/detr"]), indirect=True, scope="module"
)
class TestTraining(Trainability):
    @pytest.fixture
    def config(self, specimen):
        return specimen.arguments.get("config")


@pytest.mark.parametrize(
    "specimen", specimens(quick=["transformers/detr"], chosen=TO_HARDEN), indirect=True, scope="module"
)
@pytest.mark.parametrize("method", ["inscat", "inscat_cpu"])
def test_one_trainer_hardens_every_family(detector, method, labelled_cars):
    source, photos = labelled_cars
    ropo = RopoSettings(buffer=2, scenes=2, texture_steps=1, texture_px=16)
    settings = DefenceSettings(method, epochs=1, samples=3, batch_size=2, ropo=ropo, precision="fp32")
    result = harden(detector, [photos], source, category_ap50, settings, folder="run")
    before, after = detector.model.state_dict(), result.detector.model.state_dict()
    changed = {key for key in before if not torch.equal(before[key], after[key])}
    assert len(changed) > 10
    assert not any("running" in key for key in changed)
    assert all(after[key].isfinite().all() for key in changed)
    assert len(evaluate_features(source, [result.detector], [result.texture], 2).rows) == len(
        detector.feature_levels
    )


@pytest.mark.parametrize("specimen", specimens(quick=[], chosen=ONE_OF_EACH), indirect=True, scope="module")
def test_the_own_library_loads_trained_weights_without_camoloop(request, specimen, detector):
    trainee, (rgb, _) = Trainee(detector, torch.float32), scene(215, 157)
    descend(trainee)
    write(weight_files(trainee.detector))
    np.save("picture.npy", rgb)
    family, name = request.node.callspec.params["specimen"].split("/")
    script = Path(__file__).with_name("own_library.py")
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "YOLO_OFFLINE": "true"}
    subprocess.run(
        [sys.executable, script, family, specimen.arguments.get("config", name)], check=True, env=offline
    )
    xyxy, confidence, names = json.loads(Path("found.json").read_text())
    assert_finds(trainee.detector, rgb, torch.tensor(xyxy), torch.tensor(confidence), names)
