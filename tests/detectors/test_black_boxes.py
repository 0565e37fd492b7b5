"""ONNX files and the user's own detectors."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import torch
from specimens import CLASSES, of_ultralytics, scene

from camoloop.attack import AttackSettings, optimise_texture
from camoloop.detectors import CustomDetector, load_detector
from camoloop.errors import SettingError, WeightsUnavailableError
from camoloop.scenarios import load_scenario, run_scenario
from camoloop.sim import WorldSettings, open_backend

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")


class Exported(torch.nn.Module):
    def __init__(self, network, decode):
        super().__init__()
        self.network, self.decode = network, decode

    def forward(self, batch):
        return self.decode(self.network(batch))


def exported(network, decode, input_hw, **notes):
    torch.onnx.export(Exported(network, decode).eval(), torch.zeros(1, 3, *input_hw), "a.onnx", dynamo=False)
    model = onnx.load("a.onnx")
    onnx.helper.set_model_props(model, notes)
    onnx.save(model, "a.onnx")
    return load_detector("a.onnx")


def assert_same(ours, theirs, count):
    assert ours.class_name[:count].tolist() == theirs.class_name[:count].tolist()
    np.testing.assert_allclose(ours.xyxy[:count], theirs.xyxy[:count], atol=0.05)
    np.testing.assert_allclose(ours.confidence[:count], theirs.confidence[:count], rtol=2e-3)


def test_the_yolov5_layout_gives_what_the_checkpoint_gives(yolo):
    head, (rgb, _) = yolo.model.model[-1], scene(417, 301)

    def decode(levels):  # The formulas of the YOLOv5 documentation.
        rows = []
        for level, anchors, stride in zip(levels, head.anchors, head.stride, strict=True):
            cells = torch.meshgrid(torch.arange(level.shape[2]), torch.arange(level.shape[1]), indexing="xy")
            centre, size, scores = level.sigmoid().split([2, 2, 81], dim=-1)
            centre, size = 2 * centre - 0.5 + torch.stack(cells, -1)[:, :, None], (2 * size) ** 2 * anchors
            rows.append(torch.cat([centre * stride, size * stride, scores], dim=-1).flatten(1, 3))
        return torch.cat(rows, dim=1)

    found = exported(yolo.network(), decode, (256, 320)).detect([rgb], 0.01)[0]
    assert found.class_name[0] == "car"
    assert_same(found, yolo.detect([rgb], 0.01)[0], 300)


def test_the_yolov8_layout_gives_what_the_checkpoint_gives(tmp_path):
    torch.manual_seed(0)
    detector, (rgb, _) = load_detector(**of_ultralytics.build("yolov8n", tmp_path).arguments), scene(215, 157)
    twin = exported(
        detector.network(), lambda output: output[0], (96, 128), names=str(dict(enumerate(CLASSES)))
    )
    assert twin.class_names == tuple(CLASSES)
    assert_same(twin.detect([rgb], 0.001)[0], detector.detect([rgb], 0.001)[0], 1)


@pytest.mark.parametrize("size_px", [(417, 301), (251, 333)])
def test_the_yolox_layout_gives_the_best_box_of_the_published_recipe(data, size_px):
    detector, (rgb, _) = load_detector(data("models/yolox_nano.onnx")), scene(*size_px)
    scale, canvas = 416 / max(size_px), np.full((416, 416, 3), 114, np.float32)
    bgr = cv2.resize(rgb[..., ::-1], [int(side * scale) for side in size_px])
    canvas[: bgr.shape[0], : bgr.shape[1]] = bgr
    rows = detector.session.run(None, {"images": canvas.transpose(2, 0, 1)[None]})[0][0]
    confidence = rows[:, 4] * rows[:, 5:].max(axis=1)
    cells = [(x, y, stride) for stride in (8, 16, 32) for y, x in np.ndindex(416 // stride, 416 // stride)]
    (*corner, stride), best = cells[confidence.argmax()], rows[confidence.argmax()]
    centre, half = (best[:2] + corner) * stride / scale, np.exp(best[2:4]) * stride / scale / 2
    found = detector.detect([rgb])[0]
    assert found.confidence[0] == pytest.approx(confidence.max(), abs=1e-5)
    np.testing.assert_allclose(
        found.xyxy[0], np.r_[centre - half, centre + half].clip(0, size_px * 2), atol=1
    )


def test_an_unknown_layout_is_refused():
    with pytest.raises(WeightsUnavailableError, match="not that of YOLOv5"):
        exported(torch.nn.Conv2d(3, 6, 8, 8), lambda output: output.flatten(2), (64, 64))


def test_a_custom_detector_is_sorted_thresholded_and_named():
    boxes = [[0, 0, 1, 1], [0, 0, 2, 2], [0, 0, 3, 3]]
    detector = CustomDetector("mine", ["Car", "Pedestrian"], lambda rgb: (boxes, [0.3, 0.1, 0.9], [0, 0, 1]))
    (found,) = detector.detect([np.zeros((4, 4, 3), np.uint8)])
    assert (found.class_name.tolist(), found.xyxy[:, 2].tolist()) == (["person", "car"], [3, 1])
    with pytest.raises(SettingError, match="black box"):
        optimise_texture(open_backend(WorldSettings()), detector, AttackSettings())


@pytest.mark.parametrize(
    "answer",
    [
        None,
        ([[0, 0, 1]], [1], [0]),
        ([[5, 5, 1, 1]], [1], [0]),
        ([[0, 0, 1, 1]], [90], [0]),
        ([[0] * 4], [1], [1]),
    ],
)
def test_a_custom_detectors_wrong_answer_is_explained(answer):
    with pytest.raises(SettingError, match="mine must return boxes"):
        CustomDetector("mine", ["car"], lambda rgb: answer).detect([np.zeros((4, 4, 3), np.uint8)])


def test_an_installed_plug_in_runs_in_a_scenario(monkeypatch):
    Path("blind-1.dist-info").mkdir()
    Path("blind-1.dist-info/METADATA").write_text("Name: blind\nVersion: 1\n")
    Path("blind-1.dist-info/entry_points.txt").write_text(
        "[camoloop.detectors]\nblind = blind_plug_in:load\n"
    )
    Path("blind_plug_in.py").write_text(
        "from camoloop.detectors import CustomDetector\n"
        "def load(settings, device):\n"
        "    return CustomDetector(settings.weights, ['car'], lambda rgb: ([], [], []))\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    scenario = load_scenario("tact", ["detector.family=blind", "detector.weights=v2", "evaluate.views=2"])
    row = run_scenario(replace(scenario, attack=None)).rows[0]
    assert (row["detector"], row["undetected_rate"], row["ap50"]) == ("v2", 1, 0)
