import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from camoloop.errors import InputFileError, MisalignedDataError
from camoloop.sim import DasFrames, Pose, bake, build_car, load_mesh, paint_rgb


@pytest.fixture
def root(data):
    return data("das/fca/carla_dataset")


@pytest.fixture
def copy(root, tmp_path):
    return shutil.copytree(root, tmp_path / "frames", copy_function=shutil.copyfile)


def test_the_mesh_lines_up_with_every_frame(root, etron):
    frames = DasFrames(root, etron)
    overlaps = frames.check_alignment("train", 99) + frames.check_alignment("test", 99)
    assert len(overlaps) == 7
    assert min(overlaps) >= 0.97


def test_another_car_is_refused_with_the_figure(root):
    with pytest.raises(MisalignedDataError, match=r"IoU 0\.[5-9]\d\d"):
        DasFrames(root, build_car("sedan")).check_alignment("test", 99)


def test_a_shifted_mesh_is_refused(root, etron):
    with pytest.raises(MisalignedDataError):
        DasFrames(root, replace(etron, mesh=etron.mesh.placed(Pose.at(z_m=0.2)))).check_alignment("test", 99)


@pytest.mark.parametrize("mask", [None, "mask.png"])
def test_repainting_keeps_the_background_and_borrows_the_shading(root, data, mask):
    assets = data("das/rauca_e2e/car_asset_E2E")
    model = load_mesh(assets / "pytorch3d_Etron.obj", mask and assets / mask)
    for frame in DasFrames(root, model).frames("test", 3, 400):
        view, on_car = bake(frame), frame.instance_ids == 1
        painted = paint_rgb(view, torch.full((3, 8, 8), 0.6))
        changed = (painted != frame.rgb).any(axis=2)
        assert not changed[~on_car].any()
        assert 0.4 < changed[on_car].mean() < 0.9
        assert np.corrcoef(painted[changed].mean(axis=1), frame.rgb[changed].mean(axis=1))[0, 1] > 0.5


def test_frames_are_rgb(root, etron):
    with np.load(root / "train" / "data1.npz") as arrays:
        assert np.array_equal(next(DasFrames(root, etron).frames("train", 1)).rgb, arrays["img"][..., ::-1])


def test_a_pickled_array_is_not_opened(copy, etron):
    np.savez(copy / "train" / "data1.npz", img=np.array([{}]))
    with pytest.raises(InputFileError, match="cannot read 'img'"):
        next(DasFrames(copy, etron).frames("train", 1))


def test_a_missing_mask_is_named(copy, etron):
    (copy / "masks" / "data1.png").unlink()
    with pytest.raises(InputFileError, match=r"no mask .*data1\.png"):
        DasFrames(copy, etron).check_alignment("train", 1)
