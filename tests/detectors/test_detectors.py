"""What every family must do, and each against an independent answer."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.ops import box_convert, box_iou

from camoloop.detectors import Labels, load_detector
from camoloop.detectors.classes import canonical_name
from camoloop.detectors.letterbox import Letterbox
from camoloop.errors import SettingError, WeightsUnavailableError
from camoloop.evaluation.metrics import on_actor
from camoloop.sim import CameraSettings, ViewSettings, WorldSettings, open_backend


def batch_of(*pictures):
    return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 255


def labelled(detector, xyxy, name):
    return Labels(torch.tensor([0]), torch.tensor([xyxy]).float(), torch.tensor([detector.class_index(name)]))


@pytest.fixture(scope="module")
def frame():
    world = WorldSettings(camera=CameraSettings(320, 256, 30), views=ViewSettings("approach", (12, 12)))
    return next(open_backend(world).frames("test", 1))


def test_finds_the_car_in_a_picture_of_odd_size(detector, frame):
    found = detector.detect([np.asarray(Image.fromarray(frame.rgb).resize((417, 333)))])[0]
    actor_xyxy = torch.tensor([frame.visible_box(frame.actors[0])]) * 417 / 320
    assert box_iou(torch.from_numpy(found[found.class_name == "car"].xyxy), actor_xyxy).max() > 0.75
    assert (np.diff(found.confidence) <= 0).all()


def test_the_best_candidate_on_the_car_is_its_detection(detector, frame):
    actor_xyxy = torch.tensor([frame.visible_box(frame.actors[0])]).float()
    found = on_actor(detector.detect([frame.rgb])[0], actor_xyxy[0].numpy())
    classes = torch.tensor([0, detector.class_index(found.class_name[0])])
    candidates = detector.candidates(batch_of(frame.rgb * 0, frame.rgb), actor_xyxy.repeat(2, 1), classes)
    fits = (box_iou(candidates.xyxy, actor_xyxy)[:, 0] > 0.5) & (candidates.picture_index == 1)
    confidence, best = (candidates.confidence[:, 1] * fits).max(dim=0)
    assert confidence.item() == pytest.approx(found.confidence[0], abs=1e-3)
    np.testing.assert_allclose(candidates.xyxy[best], found.xyxy[0], atol=0.1)


def test_the_native_loss_prefers_the_truth_and_has_a_gradient(detector, frame):
    detector.detect([frame.rgb])
    batch, xyxy = batch_of(frame.rgb).requires_grad_(), frame.visible_box(frame.actors[0])
    wrong = detector.loss(batch, labelled(detector, xyxy, "kite"))
    assert detector.loss(batch, labelled(detector, xyxy, "car")) < wrong
    wrong.backward()
    assert 0 < batch.grad.abs().sum() < torch.inf


def test_the_native_loss_takes_a_picture_with_no_objects(detector, frame):
    nothing = Labels(torch.zeros(0, dtype=torch.long), torch.zeros(0, 4), torch.zeros(0, dtype=torch.long))
    assert 0 < detector.loss(batch_of(frame.rgb), nothing) < torch.inf


def test_class_names_match_in_any_spelling(detector):
    assert detector.class_names[detector.class_index("Traffic_Light")] == "traffic light"
    with pytest.raises(SettingError, match="did you mean 'person'"):
        detector.class_index("persn")


def test_boxes_follow_pixels_through_the_letterbox():
    rng = np.random.default_rng(0)
    for _ in range(20):
        height, width = rng.integers(60, 300, 2).tolist()
        letterbox, picture = (
            Letterbox.by_scale((height, width), rng.uniform(0.5, 2), 32),
            torch.zeros(height, width),
        )
        picture[10:40, 20:55] = 1
        rows, columns = (letterbox(picture[None, None])[0, 0] > 0.5).nonzero().T
        xyxy = torch.tensor([20.0, 10, 55, 40])
        seen = torch.stack([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        assert (letterbox.to_input(xyxy) - seen).abs().max() <= 1
        torch.testing.assert_close(letterbox.to_source(letterbox.to_input(xyxy)), xyxy)


def test_detr_agrees_with_transformers(detr, frame):
    processor = transformers.AutoImageProcessor.from_pretrained(detr.name)
    inputs = processor(images=frame.rgb, do_resize=False, return_tensors="pt")
    xyxy = frame.visible_box(frame.actors[0])
    boxes = box_convert(torch.tensor([xyxy]) / torch.tensor([320, 256, 320, 256]), "xyxy", "cxcywh")
    with torch.no_grad():
        output = detr.model(**inputs, labels=[{"class_labels": torch.tensor([1]), "boxes": boxes}])
    theirs = processor.post_process_object_detection(output, 0.25, [(256, 320)])[0]
    order, ours = theirs["scores"].argsort(descending=True), detr.detect([frame.rgb])[0]
    np.testing.assert_allclose(ours.confidence, theirs["scores"][order], atol=1e-3)
    np.testing.assert_allclose(ours.xyxy, theirs["boxes"][order].numpy().clip(0, [320, 256] * 2), atol=0.1)
    assert detr.loss(batch_of(frame.rgb), labelled(detr, xyxy, "person")) == pytest.approx(
        output.loss.item(), rel=1e-3
    )


def test_yolo_reaches_the_ap_of_a_separate_implementation(data):
    root, detector = data("coco/coco_tiny80"), load_detector(data("models/yolov5n.pt"))
    # That implementation pads to a square.
    detector.letterbox = lambda source_hw: Letterbox.by_scale(source_hw, 640 / max(source_hw), 640, 114 / 255)
    truth = COCO()
    truth.dataset = {
        "info": {},
        **json.loads(next((root / "annotations").glob("*instances*.json")).read_text()),
    }
    truth.createIndex()
    ids, boxes = {canonical_name(each["name"]): each["id"] for each in truth.cats.values()}, []
    for image in truth.imgs.values():
        rgb = np.asarray(Image.open(root / "val2017" / image["file_name"]).convert("RGB"))
        found = detector.detect([rgb], 0.001)[0]
        xywh = box_convert(torch.from_numpy(found.xyxy), "xyxy", "xywh").tolist()
        for bbox, score, name in zip(xywh, found.confidence.tolist(), found.class_name, strict=True):
            boxes.append({"image_id": image["id"], "category_id": ids[name], "bbox": bbox, "score": score})
    evaluation = COCOeval(truth, truth.loadRes(boxes), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[:2] == pytest.approx([0.307, 0.477], abs=0.01)


def test_the_yolo_loss_has_the_value_that_yolov5_gives(yolo):
    """The figure is ComputeLoss of the yolov5 package 7.0.14 on the same logits, over the batch size."""
    rng = np.random.default_rng(0)
    batch = torch.from_numpy(rng.random((2, 3, 224, 320), np.float32))
    corners = rng.uniform(0, [200, 120], (12, 2))
    xyxy = torch.from_numpy(np.hstack([corners, corners + rng.uniform(6, 100, (12, 2))])).float()
    labels = Labels(torch.arange(12) % 2, xyxy, torch.arange(12) * 5)
    assert yolo.loss(batch, labels).item() == pytest.approx(0.5445, abs=1e-4)


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_a_checkpoint_runs_no_code():
    torch.save({"model": MakesAFolder()}, "bad.pt")
    with pytest.raises(WeightsUnavailableError, match="mkdir"):
        load_detector("bad.pt")
    assert not Path("ran").exists()


@pytest.mark.parametrize("content", [b"", b"not a checkpoint", b"PK\x03\x04"])
def test_a_damaged_checkpoint_is_named(content):
    Path("bad.pt").write_bytes(content)
    with pytest.raises(WeightsUnavailableError, match=r"bad\.pt is not"):
        load_detector("bad.pt")
