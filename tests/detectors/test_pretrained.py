"""The pretrained detectors, each against an independent answer."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from specimens import batch_of
from torchvision.ops import box_convert, box_iou

from camoloop.detectors import Labels
from camoloop.errors import SettingError
from camoloop.evaluation.matching import on_object
from camoloop.sim import CameraSettings, ViewSettings, WorldSettings, open_backend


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
    found = on_object(detector.detect([frame.rgb])[0], actor_xyxy[0].numpy())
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


def test_the_yolo_loss_has_the_value_that_yolov5_gives(yolo):
    """The figure is ComputeLoss of the yolov5 package 7.0.14 on the same logits, over the batch size."""
    rng = np.random.default_rng(0)
    batch = torch.from_numpy(rng.random((2, 3, 224, 320), np.float32))
    corners = rng.uniform(0, [200, 120], (12, 2))
    xyxy = torch.from_numpy(np.hstack([corners, corners + rng.uniform(6, 100, (12, 2))])).float()
    labels = Labels(torch.arange(12) % 2, xyxy, torch.arange(12) * 5)
    assert yolo.loss(batch, labels).item() == pytest.approx(0.5445, abs=1e-4)
