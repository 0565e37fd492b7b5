"""Training and saving a pretrained YOLOv5. The other families are in the conformance suite."""

import numpy as np
import pytest
import safetensors.torch
import torch
from specimens import batch_of, car_at, scene
from trainability import Trainability, car_loss, confidences, descend

from camoloop.detectors import Trainee, weight_files


@pytest.fixture
def detector(yolo):
    return yolo


def gradients(trainee):
    trainee.gather_gradients()
    return torch.cat([each.grad.flatten() for each in trainee.parameters.values()])


class TestYoloV5(Trainability): ...


def test_the_backbone_is_the_yamls(detector):
    trainee = Trainee(detector, torch.float32, trains_backbone=True)
    assert {int(key.split(".")[1]) for key in trainee.backbone_keys} == set(range(10))
    assert (detector.feature_levels, trainee.trainable_levels) == (["p3", "p4", "p5"], [0, 1, 2])


def test_gradients_add_up_until_they_are_gathered_and_an_inner_attack_leaves_none(detector):
    trainee, (rgb, xyxy) = Trainee(detector, torch.float32), scene(128, 96)
    car_loss(trainee.detector).backward()
    once = gradients(trainee)
    for _ in range(2):
        car_loss(trainee.detector).backward()
    torch.testing.assert_close(gradients(trainee), 2 * once)
    batch = batch_of(rgb).requires_grad_()
    assert torch.autograd.grad(trainee.detector.loss(batch, car_at(detector, xyxy)), batch)[0].any()
    assert not gradients(trainee).any()


def test_only_calls_at_the_given_precision_are_recorded_and_their_maps_reach_the_weights(detector):
    trainee, (rgb, _) = Trainee(detector, torch.bfloat16), scene(128, 96)
    with trainee.detector.recording_features(torch.bfloat16) as maps:
        car_loss(trainee.detector, torch.bfloat16)
        trainee.detector.detect([rgb])
        alone = trainee.detector.feature_maps(batch_of(rgb), torch.bfloat16)
    torch.testing.assert_close(maps, alone * 2)
    maps[2].float().mean().backward()
    assert gradients(trainee).any()


def test_a_snapshot_stays_as_it_was_and_restored_masters_bring_the_old_detector_back(detector):
    trainee = Trainee(detector, torch.bfloat16)
    masters = {key: each.detach().clone() for key, each in trainee.parameters.items()}
    assert np.array_equal(confidences(trainee.detector), confidences(detector))
    descend(trainee)
    snapshot, found = trainee.trained("snapshot"), confidences(trainee.detector)
    assert trainee.detector.weights_sha256 != detector.weights_sha256
    for key, master in trainee.parameters.items():
        master.detach().copy_(masters[key])
    trainee.refresh()
    assert trainee.detector.weights_sha256 == detector.weights_sha256 != snapshot.weights_sha256
    assert car_loss(trainee.detector, torch.bfloat16) == car_loss(detector, torch.bfloat16)
    assert np.array_equal(confidences(trainee.detector), confidences(detector))
    assert np.array_equal(confidences(snapshot), found)


def test_the_same_training_gives_the_same_bytes(detector):
    trainees = [Trainee(detector, torch.bfloat16) for _ in range(2)]
    for trainee in trainees * 2:
        descend(trainee)
    assert weight_files(trainees[0].trained("one")) == weight_files(trainees[1].trained("another"))


def test_the_saved_tensors_are_the_checkpoints(detector, data):
    """The yolov5 repository is not installed, so its pickle is read with bare modules for its classes."""
    names = torch.serialization.get_unsafe_globals_in_checkpoint(data("models/yolov5n.pt"))
    with torch.serialization.safe_globals([(type("Layer", (torch.nn.Module,), {}), name) for name in names]):
        theirs = torch.load(data("models/yolov5n.pt"), "cpu", weights_only=True)["model"].float()
    ours = safetensors.torch.load(weight_files(detector)["weights.safetensors"])
    torch.testing.assert_close(ours, dict(theirs.state_dict()), rtol=0, atol=0)
