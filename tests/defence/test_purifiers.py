"""What every purifier promises, alone and in front of a detector or a driver."""

import subprocess
import sys
import time

import gymnasium
import numpy as np
import pytest
import torch

from camoloop.attack import AttackSettings, TextureOptimiser
from camoloop.defence.purifiers import PURIFIERS, TRAINED_PURIFIERS, Purifier, load_purifier, purified
from camoloop.defence.purifiers.base import to_batch, to_pictures
from camoloop.defence.purifiers.locator_file import LOCATORS, locator_bytes
from camoloop.detectors.activation import activation_map
from camoloop.detectors.custom import CustomDetector
from camoloop.detectors.results import Labels
from camoloop.detectors.white_box import WhiteBox
from camoloop.envs import Purify
from camoloop.errors import CamoloopError
from camoloop.sim import CameraSettings, WorldSettings

CPU = torch.device("cpu")


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def tiny_sam(folder):
    """An untrained SAM that is quick to run."""
    import transformers

    vision = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "mlp_dim": 16}
    sizes = {"image_size": 64, "output_channels": 16, "num_pos_feats": 8, "window_size": 2}
    model = transformers.SamModel(
        transformers.SamConfig(
            vision_config=vision | sizes,
            prompt_encoder_config={"hidden_size": 16, "image_size": 64},
            mask_decoder_config={"hidden_size": 16, "mlp_dim": 16, "num_attention_heads": 1},
        )
    )
    model.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module", params=PURIFIERS)
def purifier(request, tmp_path_factory):
    """With untrained weights, where there are any. A locator then takes everything for a patch."""
    name, folder, weights = request.param, tmp_path_factory.mktemp("weights"), None
    torch.manual_seed(0)
    if name in TRAINED_PURIFIERS:
        network, weights = LOCATORS[name].new_network(), folder / "locator.safetensors"
        torch.nn.init.constant_(network.head.bias, 3)
        weights.write_bytes(locator_bytes(name, network))
    return load_purifier(name, tiny_sam(folder) if name == "pad" else weights, "cpu")


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (97, 61)])
def test_a_picture_keeps_its_size_and_is_not_changed_in_place(purifier, shape):
    rgb = noise(*shape)[:, ::-1]
    rgb.flags.writeable = False
    cleaned = purifier(rgb)
    assert (cleaned.shape, cleaned.dtype) == (rgb.shape, np.uint8)
    assert not np.shares_memory(cleaned, rgb)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_batch_is_purified_as_its_pictures_are_and_passes_gradients(purifier, dtype):
    pictures = np.full((2, 32, 96, 3), 100, np.uint8)
    pictures[0, 4:28, 8:32] = noise(24, 24)
    batch = to_batch(pictures, CPU).to(dtype).requires_grad_()
    cleaned = purifier.of_batch(batch)
    assert cleaned.dtype == dtype
    expected = np.stack([purifier(rgb) for rgb in pictures])
    assert np.abs(to_pictures(cleaned) - expected.astype(int)).mean() < 0.1
    (gradient,) = torch.autograd.grad(cleaned.sum(), batch)
    assert gradient.isfinite().all()
    assert gradient[0, :, 4:28, 8:32].count_nonzero() > 0.5 * 3 * 24 * 24


@pytest.mark.parametrize("purifier", TRAINED_PURIFIERS, indirect=True)
def test_a_locator_fills_with_its_colour_and_gives_away_its_own_gradient(purifier):
    batch = to_batch([noise(32, 96)], CPU).requires_grad_()
    cleaned = purifier.of_batch(batch)
    assert (cleaned == torch.tensor(purifier.fill_rgb)[:, None, None]).all()
    assert (torch.autograd.grad(cleaned.sum(), batch)[0] != 1).any()


def test_a_white_box_sees_only_the_purified_picture(yolo, frames):
    lgs, rgb = load_purifier("lgs", device="cpu"), frames[0].rgb
    defended, batch = purified(yolo, lgs), to_batch([rgb], CPU)
    assert isinstance(defended, WhiteBox)
    assert defended.name == "yolov5n + lgs"
    assert defended.weights_sha256 not in (
        yolo.weights_sha256,
        purified(yolo, load_purifier("jedi")).weights_sha256,
    )
    assert (defended.feature_levels, defended.family) == (yolo.feature_levels, yolo.family)

    box, car = torch.tensor([[60.0, 60, 260, 200]]), torch.tensor([yolo.class_index("car")])
    for answer in (
        lambda detector, pictures: torch.tensor(detector.detect(to_pictures(pictures), 0.01)[0].confidence),
        lambda detector, pictures: detector.candidates(pictures, box, car).confidence,
        lambda detector, pictures: detector.loss(pictures, Labels(torch.tensor([0]), box, car)),
        lambda detector, pictures: detector.feature_maps(pictures)[0],
    ):
        assert torch.equal(answer(defended, batch), answer(yolo, lgs.of_batch(batch)))
        assert not torch.equal(answer(defended, batch), answer(yolo, batch))
    assert activation_map(defended, rgb, box[0].numpy(), "car").max() == 1


def test_a_texture_is_optimised_through_a_purifier_with_no_gradient_of_its_own(yolo, views):
    settings, defended = AttackSettings(images=2, batch_size=2), purified(yolo, load_purifier("jedi"))
    optimiser = TextureOptimiser(views, defended, settings, np.random.default_rng(0))
    before = optimiser.texture
    assert optimiser.step().isfinite()
    assert not torch.equal(optimiser.texture, before)


def test_a_black_box_is_purified_too_and_the_time_counts_as_preprocessing():
    class SlowInverse(Purifier):
        name = "inverse"

        def __call__(self, rgb):
            time.sleep(0.05)
            return 255 - rgb

    bare = CustomDetector("mine", ["person"], lambda rgb: ([[0, 0, 4, 4]], [rgb.mean() / 255], [0]))
    defended = purified(bare, SlowInverse())
    (found,), latency = defended.timed_detect([np.zeros((8, 8, 3), np.uint8)])
    assert not isinstance(defended, WhiteBox)
    assert found.confidence.tolist() == [1]
    assert latency.preprocessing_s >= 0.05
    assert defended.weights_sha256 != bare.weights_sha256


def test_the_wrapper_purifies_what_a_driver_sees():
    lgs, world = load_purifier("lgs"), WorldSettings(camera=CameraSettings(96, 64))
    env = Purify(gymnasium.make("camoloop/Street-v0", world=world), lgs)
    for advance in (lambda: env.reset(seed=0), lambda: env.step(np.zeros(3, np.float32))):
        observation = advance()[0]
        assert observation in env.observation_space
        assert np.array_equal(observation["camera"], lgs(env.unwrapped.frame.rgb))
        assert not np.array_equal(observation["camera"], env.unwrapped.frame.rgb)


@pytest.mark.parametrize(
    ("name", "weights", "message"),
    [
        ("lsg", None, "detector.purifier: .*did you mean 'lgs'"),
        ("jedi", "locator.safetensors", "detector.purifier_weights: jedi has no weights"),
        ("pad", "./absent", "detector.purifier_weights: .*no such folder"),
        ("pad", ".", "detector.purifier_weights: cannot load"),
    ],
)
def test_a_bad_setting_is_named(name, weights, message):
    with pytest.raises(CamoloopError, match=f"^{message}"):
        load_purifier(name, weights)


def test_pad_refuses_a_model_that_is_no_sam(tiny_detr):
    with pytest.raises(CamoloopError, match="it is a 'detr' model"):
        load_purifier("pad", tiny_detr)


def test_the_names_need_no_torch():
    code = "import sys, camoloop.defence.purifiers.names; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
