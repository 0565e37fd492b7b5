"""What training and saving must do in every family. A subclass supplies the ``detector`` fixture."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from specimens import batch_of, car_at, scene
from torchvision.models.detection import FasterRCNN

from camoloop.detectors import Trainee, freezing, load_detector, weight_files


def car_loss(detector, dtype=torch.float32):
    rgb, xyxy = scene(128, 96)
    torch.manual_seed(0)  # Two-stage detectors sample their proposals.
    return detector.loss(batch_of(rgb), car_at(detector, xyxy), dtype)


def descend(trainee):
    """One step that should take 2% off the loss, whatever the scale of the gradient."""
    (loss := car_loss(trainee.detector, trainee.dtype)).backward()
    trainee.gather_gradients()
    slope = sum(each.grad.square().sum() for each in trainee.parameters.values())
    torch.optim.SGD(trainee.parameters.values(), 0.02 * loss.item() / slope.item()).step()
    trainee.refresh()


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content)


def confidences(detector):
    return detector.detect([scene(128, 96)[0]], 0.001)[0].confidence


class Trainability:
    @pytest.fixture
    def config(self):
        return None

    def test_gradients_are_those_of_the_unfolded_model(self, detector, monkeypatch):
        detector = detector.copy("few proposals")
        if isinstance(detector.model, FasterRCNN):  # Rounding reorders them, so none may be left to chance.
            detector.model.rpn._post_nms_top_n["training"] = 16
        trainee = Trainee(detector, torch.float32, trains_backbone=True)
        car_loss(trainee.detector).backward()
        trainee.gather_gradients()
        monkeypatch.setattr(freezing, "foldable_pairs", lambda _: [])
        plain = detector.copy("plain")
        weights = dict(plain.network().requires_grad_().named_parameters())
        car_loss(plain).backward()
        expected = {key: each.grad for key, each in weights.items() if each.grad is not None}
        assert trainee.parameters.keys() == expected.keys() > trainee.backbone_keys > set()
        largest = max(each.norm() for each in expected.values())
        for key, gradient in expected.items():
            error = (trainee.parameters[key].grad - gradient).norm()
            assert error < 0.02 * gradient.norm() + 1e-5 * largest, key

    def test_training_changes_only_what_trains_and_survives_saving(self, detector, config):
        before = {key: tensor.clone() for key, tensor in detector.model.state_dict().items()}
        trainee = Trainee(detector, detector.dtype_for("auto"))
        untrained_loss = car_loss(detector)
        for _ in range(8):  # A loss whose targets follow the predictions may rise at first.
            descend(trainee)
            if (loss := car_loss(trainee.detector)) < untrained_loss:
                break
        assert loss < untrained_loss
        assert trainee.trainable_levels[-1] == len(detector.feature_levels) - 1
        torch.testing.assert_close(detector.model.state_dict(), before, rtol=0, atol=0)
        after = trainee.detector.model.state_dict(keep_vars=True)
        changed = {after[key] for key in before if not torch.equal(after[key], before[key])}
        assert set() < changed <= set(trainee.parameters.values())
        assert changed.isdisjoint(trainee.detector.backbone_parameters())

        write(files := weight_files(trainee.trained("trained")))
        torch.testing.assert_close(safetensors.torch.load_file("weights.safetensors"), after, rtol=0, atol=0)
        loaded = load_detector("weights.safetensors", device="cpu", config=config)
        assert (loaded.name, loaded.class_names) == (f"{detector.name} hardened", detector.class_names)
        assert loaded.weights_sha256 == trainee.detector.weights_sha256
        np.testing.assert_allclose(confidences(loaded), confidences(trainee.detector), rtol=1e-5)
        torch.testing.assert_close(car_loss(loaded), loss)
        assert [name for name, content in weight_files(loaded).items() if content != files[name]] == []
        assert Trainee(loaded, torch.float32).parameters.keys() == trainee.parameters.keys()
