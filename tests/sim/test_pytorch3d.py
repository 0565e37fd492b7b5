"""renderer=pytorch3d against our rasteriser, and our painting against PyTorch3D's own pipeline."""

import json
import runpy
import subprocess
import sys
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional

from camoloop.attack import optimise_texture
from camoloop.cli.main import main
from camoloop.envs import DrivingEnv, PaintActor
from camoloop.errors import SettingError
from camoloop.scenarios import diagnose, load_scenario
from camoloop.sim import (
    Camera,
    CameraSettings,
    DasFrames,
    Lighting,
    Pose,
    Texture,
    ViewSettings,
    WorldSettings,
    bake,
    build_car,
    open_backend,
    paint,
)
from camoloop.sim.builtin.street import build_street
from camoloop.sim.colour import linear_from_srgb, srgb_from_linear
from camoloop.sim.mesh import CAR_PAINT, Mesh, triangles_of_grid
from camoloop.sim.render.rasterise import describe_renderer, rasterise

pytestmark = pytest.mark.pytorch3d

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
ETRON = "das/rauca_e2e/car_asset_E2E"
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return request.param


@pytest.fixture(params=["built-in", "e-tron"])
def model(request):
    return build_car("sedan") if request.param == "built-in" else request.getfixturevalue("etron")


@pytest.fixture
def adapter(monkeypatch):
    """The module that calls PyTorch3D, with no memory of the devices that it has tried."""
    module = import_module("camoloop.sim.render.pytorch3d_rasteriser")
    monkeypatch.setattr(module, "_usable_device", cache(module._usable_device.__wrapped__))
    return module


@pytest.fixture
def devices_used(adapter, monkeypatch):
    """The kind of device of each call that reaches PyTorch3D."""
    used, original = [], adapter.rasterize_meshes

    def spy(meshes, **settings):
        used.append(meshes.device.type)
        return original(meshes, **settings)

    monkeypatch.setattr(adapter, "rasterize_meshes", spy)
    return used


def assert_same_faces(meshes, camera, device, cull_first=False):
    ours, theirs = (rasterise(meshes, camera, cull_first, name, device) for name in ("numba", "pytorch3d"))
    assert (theirs.face_index.dtype, theirs.nearness.dtype) == (np.int32, np.float32)
    covered, same = (ours.face_index >= 0) | (theirs.face_index >= 0), ours.face_index == theirs.face_index
    assert covered.sum() > 200
    assert same[covered].mean() >= 0.995
    np.testing.assert_allclose(theirs.nearness[same], ours.nearness[same], rtol=2e-3)


def assert_same_pictures_and_gradients(frames, reference_frames, device):
    texture = smooth_texture(device)
    pictures, expected = (
        paint([bake(frame).to(device) for frame in each], texture) for each in (frames, reference_frames)
    )
    error = 255 * (pictures - expected).abs().amax(dim=1)
    assert error.mean() < 0.02
    assert (error < 1.5).float().mean() > 0.999


def smooth_texture(device):
    coarse = torch.rand(1, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    return functional.interpolate(0.1 + 0.8 * coarse, 32, mode="bilinear")[0].to(device).requires_grad_()


def gradient_cosine(first, second, texture):
    """Between the texture's gradients, under a loss that weighs each pixel at random."""
    weights = torch.randn(first.shape, generator=torch.Generator().manual_seed(1)).to(first.device)
    gradients = [torch.autograd.grad(each, texture, weights)[0].flatten() for each in (first, second)]
    return functional.cosine_similarity(*gradients, dim=0).item()


def looking_at_the_origin(distance_m, yaw_rad=0.7, pitch_rad=-0.3):
    return Pose.at(z_m=0.7, yaw_rad=yaw_rad, pitch_rad=pitch_rad).carrying(Pose.at(-distance_m))


@pytest.mark.parametrize("seed", range(6))
def test_same_faces_in_a_street(device, seed):
    rng = np.random.default_rng(seed)
    meshes = [build_street(rng).under(Lighting()).scenery, build_car("suv").mesh.placed(Pose.at(0, -1.7))]
    pose = Pose.at(*rng.uniform([-25, -2, 0.5, -0.6, -0.4], [-4, 2, 4, 0.6, 0.1]))
    assert_same_faces(meshes, Camera.from_fov(pose, 333, 201, rng.uniform(20, 100)), device, cull_first=True)


@pytest.mark.parametrize("seed", range(4))
def test_same_faces_of_a_car_through_an_off_centre_crop(model, device, seed):
    rng = np.random.default_rng(seed)
    pose = looking_at_the_origin(*rng.uniform([4, -3.2, -1.2], [9, 3.2, 0]))
    camera = Camera.from_fov(pose, 400, 300, 60).resized(400, 450)  # Its pixels are not square.
    assert_same_faces(
        [model.mesh], camera.cropped(*rng.integers([150, 0, 210, 260], [190, 90, 270, 450])), device
    )


@pytest.mark.parametrize("cull_first", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_same_faces_around_and_behind_the_camera(device, seed, cull_first):
    rng = np.random.default_rng(seed)
    corners_m = rng.normal(0, 0.2, (2, 30, 1, 3)) + rng.normal(
        0, 0.15, (2, 30, 3, 3)
    )  # Many meet the near plane.
    camera = Camera.from_fov(Pose.at(0, 0, 0, *rng.uniform(-1.5, 1.5, 2)), 61, 97, rng.uniform(30, 130))
    assert_same_faces([Mesh.flat(each, CAR_PAINT) for each in corners_m], camera, device, cull_first)


@pytest.mark.parametrize("distance_m", [3, 10, 30, 100])
def test_no_face_is_lost_near_or_far(model, device, distance_m):
    # One lens for all, so that a distant car's faces crowd into a few tiles.
    camera = Camera.from_fov(looking_at_the_origin(distance_m), 320, 240, 20)
    ours, theirs = (rasterise([model.mesh], camera, False, name, device) for name in ("numba", "pytorch3d"))
    assert np.count_nonzero((ours.face_index >= 0) != (theirs.face_index >= 0)) <= 1
    assert_same_faces([model.mesh], camera, device)


def test_a_tile_takes_any_number_of_faces(device):
    # Each layer hides those before it. PyTorch3D's default budget for a bin is 10,000.
    corners_m = np.linspace(100, 3, 25_000)[:, None, None] * [[1, 4, -2], [1, -4, -2], [1, 0, 4]]
    camera = Camera.from_fov(Pose.at(), 16, 16, 60)
    fragments = rasterise([Mesh.flat(corners_m, CAR_PAINT)], camera, renderer="pytorch3d", device=device)
    assert (fragments.face_index == len(corners_m) - 1).all()


def test_edges_through_pixel_centres_leave_no_cracks(device):
    steps_m = (np.arange(-17, 18) + 0.5) / 16
    wall = Mesh.flat(
        triangles_of_grid(np.dstack(np.broadcast_arrays(1, steps_m[:, None], steps_m))), CAR_PAINT
    )
    fragments = rasterise([wall], Camera.from_fov(Pose.at(), 32, 32, 90), renderer="pytorch3d", device=device)
    np.testing.assert_allclose(fragments.nearness, 1, rtol=1e-5)


@pytest.mark.parametrize("yaw_rad", [1.5, 3.1])
def test_a_view_of_nothing_is_empty(device, yaw_rad):
    camera = Camera.from_fov(Pose.at(-9, 0, 1, yaw_rad), 5, 3, 40)
    fragments = rasterise([build_car("sedan").mesh], camera, renderer="pytorch3d", device=device)
    assert fragments.face_index.tolist() == [[-1] * 5] * 3
    assert not fragments.nearness.any()


def test_same_pictures_and_gradients_in_the_street(model, device, devices_used):
    world = WorldSettings(camera=CameraSettings(250, 190, 50), device=device)
    frames, expected = (
        list(open_backend(replace(world, renderer=name), model, seed=3).frames("test", 4))
        for name in ("pytorch3d", "numba")
    )
    assert set(devices_used) == {device}
    assert_same_pictures_and_gradients(frames, expected, device)


def test_same_pictures_and_gradients_of_people_in_photos(data, device, devices_used):
    people = load_scenario("clothing", [f"backgrounds={data('nuscenes/images_only')}", f"device={device}"])
    frames, expected = (
        list(open_backend(replace(people.world, renderer=name)).frames("test", 3))
        for name in ("pytorch3d", "numba")
    )
    assert set(devices_used) == {device}
    assert_same_pictures_and_gradients(frames, expected, device)


def test_same_pictures_and_gradients_on_recorded_frames(data, etron, device, devices_used):
    theirs, ours = (
        DasFrames(data("das/fca/carla_dataset"), etron, 0, name, device) for name in ("pytorch3d", "numba")
    )
    assert_same_pictures_and_gradients(theirs.frames("test", 2, 320), ours.frames("test", 2, 320), device)
    assert set(devices_used) == {device}
    assert theirs.check_alignment("test", 1) == pytest.approx(ours.check_alignment("test", 1), abs=1e-3)


def test_painting_matches_pytorch3d_s_own_cameras_rasteriser_and_textures(model, device):
    """This shares no code with our projection, rasterisers, baking of UVs or texture filter."""
    from pytorch3d.ops import interpolate_face_attributes
    from pytorch3d.renderer import MeshRasterizer, RasterizationSettings

    world = WorldSettings(camera=CameraSettings(160, 120, 50), views=ViewSettings(distance_m=(5, 6)))
    frames, texture = list(open_backend(world, model, seed=5).frames("test", 1)), smooth_texture(device)
    scene = runpy.run_path(BENCHMARKS / "pytorch3d_scene.py")["Pytorch3dScene"](model, frames, device)
    fragments = MeshRasterizer(scene.cameras, RasterizationSettings((120, 160), bin_size=0))(scene.meshes)
    albedo = scene.wearing(linear_from_srgb(texture)).sample_textures(fragments).view(-1, 3)

    light, face = frames[0].paint_light, fragments.pix_to_face.flatten().cpu().numpy()
    on_paint = ((face >= 0) & model.paintable[face])[light.pixel_index]
    assert on_paint.sum() > 500
    assert on_paint.mean() > 0.75  # The rest have paint on an edge, and none at their centre.
    index, gain, offset = (
        torch.from_numpy(each[on_paint]).to(device) for each in (light.pixel_index, light.gain, light.offset)
    )
    expected = srgb_from_linear(gain * albedo[index] + offset)
    painted = paint([bake(frames[0]).to(device)], texture)[0].flatten(1).T[index]

    error = 255 * (painted - expected).abs().amax(dim=1)
    assert (error < 1).float().mean() > 0.95

    # On a seam of the UV layout, its one sample and our four may fall in different parts of the texture.
    corner_uv = torch.from_numpy(model.uv).to(device)
    uv = interpolate_face_attributes(fragments.pix_to_face, fragments.bary_coords, corner_uv)
    uv = uv[0, :, :, 0].permute(2, 0, 1)
    spread = functional.max_pool2d(uv, 3, 1, 1) + functional.max_pool2d(-uv, 3, 1, 1)
    off_seams = spread.amax(dim=0).flatten()[index] < 0.05
    assert off_seams.float().mean() > 0.6
    assert error[off_seams].mean() < 0.1
    assert gradient_cosine(painted[off_seams], expected[off_seams], texture) > 0.999


def test_an_attack_rasterises_each_view_once_on_the_scenario_s_device(yolo, device, devices_used):
    def calls(images):
        quick = f"attack={{images:{images},views:2,batch_size:2}}"
        scenario = load_scenario("tact", [quick, "renderer=pytorch3d", f"device={device}"])
        describe_renderer(scenario.renderer, scenario.device)  # Its trial call is not to be counted.
        devices_used.clear()
        optimise_texture(open_backend(scenario.world), yolo, scenario.attack)
        assert set(devices_used) == {device}
        return len(devices_used)

    assert calls(images=2) == calls(images=8)


def test_the_command_runs_tact(data, devices_used):
    quick = ["detector.size=160", "attack={images:16,views:4,batch_size:4}", "evaluate.views=3"]
    weights = f"detector.weights={data('models/yolov5n.pt')}"
    assert main(["run", "tact", weights, *quick, "renderer=pytorch3d", "device=cpu", "out=run"]) == 0
    results = json.loads(Path("run/results.json").read_text())
    assert {"clean", "noise", "attack"} <= {row["condition"] for row in results["rows"] if row["n"] == 3}
    assert results["provenance"]["renderer"].startswith("PyTorch3D")
    assert results["provenance"]["renderer"].endswith("on cpu")
    assert set(devices_used) == {"cpu"}
    assert len(devices_used) > 4 + 3


def test_the_command_defends(data, devices_used):
    command = ["defend", "inscat", f"detector={{weights:'{data('models/yolov5n.pt')}',size:128}}", "out=run"]
    command += [
        f"data={data('pennfudan')}",
        f"backgrounds={data('nuscenes/images_only')}",
        "renderer=pytorch3d",
    ]
    command += ["camera.width_px=128", "attack={images:4,views:2,texture_px:16}", "evaluate.views=2"]
    assert main([*command, "defence={samples:6,batch_size:2,epochs:1}"]) == 0
    provenance = json.loads(Path("run/results.json").read_text())["provenance"]
    assert provenance["renderer"].startswith("PyTorch3D")
    assert provenance["defence"]["sha256"] != provenance["detectors"][0]["sha256"]
    assert len(devices_used) > 64  # Each of the 32 views for validation is drawn, and then baked.


def test_the_command_drives_as_it_does_with_numba(data, devices_used):
    def drive(renderer):
        quick = [
            "camera={width_px:192,height_px:128}",
            "drive={episodes:1,perception_hz:5}",
            "case.headway_s=1.6",
        ]
        detector = f"detector={{weights:'{data('models/yolov5n.pt')}',size:192}}"
        assert (
            main(["drive", "ccrs", detector, *quick, "device=cpu", f"renderer={renderer}", f"out={renderer}"])
            == 0
        )
        return json.loads(Path(renderer, "results.json").read_text())["rows"][0]

    expected = drive("numba")
    assert not devices_used
    row = drive("pytorch3d")
    assert set(devices_used) == {"cpu"}
    assert row["collision_rate"] == 0
    assert row == pytest.approx(expected, abs=0.01)


def test_doctor_finds_it_on_the_gpu_if_there_is_one():
    (finding,) = (each for each in diagnose() if each.subject == "PyTorch3D")
    assert finding.is_ok
    assert finding.detail.endswith("on cuda" if torch.cuda.is_available() else "on cpu")


def test_the_environment_shows_the_same_pictures(device, devices_used):
    def pictures(renderer):
        world = WorldSettings(camera=CameraSettings(192, 128), renderer=renderer, device=device)
        env = PaintActor(DrivingEnv(world), Texture.noise(32, np.random.default_rng(0)))
        return np.stack([env.reset(seed=0)[0]["camera"], env.step(np.zeros(3, np.float32))[0]["camera"]])

    assert np.abs(pictures("pytorch3d").astype(int) - pictures("numba")).mean() < 0.02
    assert set(devices_used) == {device}


def test_a_build_without_cuda_falls_back_to_the_cpu(adapter, monkeypatch):
    def draw(corners_ndc, counts, device):
        raise RuntimeError("Not compiled with GPU support")

    monkeypatch.setattr(adapter, "_draw", draw)
    assert describe_renderer("pytorch3d", "cuda").endswith("on cpu")


@pytest.mark.parametrize("name", ["tpu", "cuda:99"])
def test_a_device_that_is_not_there_is_named(name):
    with pytest.raises(SettingError, match=f"device: .* '{name}'"):
        describe_renderer("pytorch3d", name)


def test_the_benchmark_runs(data):
    files = data("models/yolov5n.pt"), data(f"{ETRON}/pytorch3d_Etron.obj"), data(f"{ETRON}/mask.png")
    quick = "detector.size=64", "attack.batch_size=2", "--rounds=1", "--burst=1"
    printed = subprocess.check_output(
        [sys.executable, BENCHMARKS / "pytorch3d_step.py", *files, *quick], text=True
    )
    assert [float(line.split("|")[-2]) > 0 for line in printed.splitlines()[-4:]] == [True] * 4
