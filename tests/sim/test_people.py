import logging
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from torchvision.ops import box_iou

from camoloop.errors import MissingExtraError
from camoloop.extras import import_extra
from camoloop.sim import ActorSettings, ViewSettings, WorldSettings, bake, open_backend, paint_rgb
from camoloop.sim.mesh import area_vectors, unit
from camoloop.sim.people import cache
from camoloop.sim.people.body import Bodies
from camoloop.sim.people.crowd import People
from camoloop.sim.people.decimation import decimate
from camoloop.sim.people.makehuman import MakeHuman, Phenotype
from camoloop.sim.people.parts import Dye, Hull
from camoloop.sim.people.skeleton import Bone
from camoloop.sim.people.skinning import point_normals, skin_points
from camoloop.sim.people.tailoring import Fit, tailor
from camoloop.sim.people.template import BODY_TRAITS, SEXES


def people(**keys):
    return People(ActorSettings(kind="person", **keys))


def crowd(count, speed_m_s=None, **keys):
    cast, rng = people(**keys), np.random.default_rng(0)
    return [cast.draw(rng, speed_m_s) for _ in range(count)]


@pytest.fixture(scope="module")
def template():
    return cache.load_template(cache.cache_path())


@pytest.fixture(scope="module")
def source():
    return MakeHuman()


def dyed(template, dye):
    """The faces that are wholly of one dye."""
    return np.flatnonzero(template.dressed.dyes[:, dye] == 1)


def test_a_seed_gives_one_person_and_no_two_draws_are_alike():
    first, again = ([person.posed() for person in crowd(20)] for _ in range(2))
    for model, twin in zip(first, again, strict=True):
        assert np.array_equal(model.mesh.corners_m, twin.mesh.corners_m)
        assert np.array_equal(model.mesh.finish, twin.mesh.finish)
    for values in (lambda m: m.mesh.corners_m[0], lambda m: m.mesh.finish[0], lambda m: m.uv[0]):
        assert len({values(model).tobytes() for model in first}) == 20


def test_people_vary_in_build_skin_and_hair():
    looks = [person.build.looks for person in crowd(200)]
    assert 70 < sum(each.sex for each in looks) < 130
    assert len({each.hair_style for each in looks}) == 7
    skins = [each.finishes[Dye.SKIN, 1] for each in looks]
    assert max(skins) > 6 * min(skins)
    waists_m = []
    for person in crowd(40, 0, height_m=(1.7, 1.7)):
        model = person.posed()
        points_m = model.mesh.corners_m[model.paintable].reshape(-1, 3)
        waists_m.append(np.ptp(points_m[np.abs(points_m[:, 2] - 1.03) < 0.02, 0]))
    assert 0.18 < min(waists_m) < max(waists_m) - 0.05 < 0.36


def test_every_body_is_an_adults_by_annys_calibration():
    folder = import_extra("anny.paths").get_anny_root_dir() / "data" / "shape_calibration"
    anchors = torch.load(folder / "girls.pth", weights_only=True)["morphological_age_mapping"]
    youngest, oldest = SEXES[0].age, BODY_TRAITS["old"]["age"]
    ages = [youngest + person.build.looks.traits["old"] * (oldest - youngest) for person in crowd(100)]
    years = np.interp([youngest, *ages], anchors["anny_age_anchors"], anchors["morphological_age_anchors"])
    assert years.min() == years[0] > 21


@pytest.mark.parametrize("height_m", [1.45, 1.75, 2.1])
def test_a_person_stands_on_the_origin_as_tall_as_asked_and_faces_forward(template, height_m):
    for person in crowd(8, 0, height_m=(height_m, height_m)):
        model = person.posed(3.0)
        corners_m = model.mesh.corners_m
        assert person.size_m == pytest.approx([0.6, 0.5, height_m])
        assert corners_m[..., 2].min() == pytest.approx(0, abs=1e-6)
        assert corners_m[dyed(template, Dye.SKIN), :, 2].max() == pytest.approx(height_m, abs=0.025)
        assert np.abs(corners_m[dyed(template, Dye.TROUSERS)].mean(axis=(0, 1))[:2]).max() < 0.04
        assert model.mesh.normals[dyed(template, Dye.IRIS)].mean(axis=(0, 1))[0] > 0.7
        assert model.contacts_m.shape == (2, 4, 2)
        assert np.ptp(model.contacts_m[..., 0], axis=1) == pytest.approx(0.16 * height_m, rel=0.2)


def test_the_print_covers_a_person_from_neck_to_wrists_and_ankles(template):
    for person in crowd(10, 0):
        model, height_m = person.posed(), person.size_m[2]
        assert (model.category, model.layout_id, model.tile_m) == ("person", People.layout_id, 0.45)
        assert not model.bodywork.any()
        cloth = np.union1d(dyed(template, Dye.SHIRT), dyed(template, Dye.TROUSERS))
        assert np.array_equal(np.flatnonzero(model.paintable), cloth)
        cloth_z = model.mesh.corners_m[cloth, :, 2] / height_m
        assert cloth_z.min() < 0.06
        assert cloth_z.max() > 0.84
        _, y, z = model.mesh.corners_m[dyed(template, Dye.SKIN)].reshape(-1, 3).T / height_m
        assert np.all((z > 0.8) | ((np.abs(y) > 0.07) & (z > 0.35) & (z < 0.56)))


@pytest.mark.parametrize("phenotype", [Phenotype(gender=0, muscle=1), Phenotype(gender=1, weight=1)])
def test_clothes_stand_off_the_body_that_they_are_cut_for(source, phenotype):
    body = Bodies(source).make(phenotype)
    skin = trimesh.Trimesh(body.points_m, trimesh.geometry.triangulate_quads(source.quads), process=False)
    medians_m = []
    for fit in (Fit(0, 0), Fit(1, 1)):
        cloth_m = tailor(body, fit).cloth.points_m
        cloth_m = cloth_m[np.abs(cloth_m[:, 1]) > 0.001]  # The halves of the seat meet inside it.
        nearest = KDTree(body.points_m).query(cloth_m)[1]
        gaps_m = ((cloth_m - body.points_m[nearest]) * skin.vertex_normals[nearest]).sum(axis=1)
        assert np.mean(gaps_m > 0) > 0.94  # The rest is hidden: in the armpits, and under the shirt.
        medians_m.append(np.median(gaps_m))
    assert 0.006 < medians_m[0] < medians_m[1] - 0.008 < 0.03


def stretches(model):
    """For the cloth's faces: areas, signed areas on the print, and the ratio of greatest to least stretch."""
    corners_m, flat_m = (
        each[model.paintable].astype(float) for each in (model.mesh.corners_m, model.pattern_m)
    )
    edges_m, flat_edges_m = corners_m[:, 1:] - corners_m[:, :1], flat_m[:, 1:] - flat_m[:, :1]
    greatest, least = np.linalg.svd(np.linalg.solve(flat_edges_m, edges_m), compute_uv=False).T
    return np.linalg.norm(area_vectors(corners_m), axis=1), -np.linalg.det(flat_edges_m) / 2, greatest / least


@pytest.mark.parametrize(("height_m", "tile_m"), [(1.45, 0.45), (2.1, 0.2)])
@pytest.mark.parametrize(("pace", "least_share"), [(0, 0.9), (1, 0.65)])
def test_a_print_has_its_size_in_metres_on_any_body(height_m, tile_m, pace, least_share):
    for person in crowd(6, height_m=(height_m, height_m), tile_m=tile_m):
        areas_m2, flat_m2, distortion = stretches(person.posed(0, pace))
        assert flat_m2.sum() == pytest.approx(areas_m2.sum(), rel=0.04)
        is_true = (np.abs(flat_m2 / areas_m2 - 1) < 0.2) & (distortion < 1.3)
        assert np.average(is_true, weights=areas_m2) > least_share
        assert np.average(flat_m2 < 0, weights=areas_m2) < 0.001


@pytest.mark.parametrize("facing", [1, -1])
def test_a_picture_is_upright_unmirrored_and_centred_on_chest_and_back(template, facing):
    for person in crowd(6, 0):
        model, height_m = person.posed(), person.size_m[2]
        for dye, y_m, z in ((Dye.SHIRT, 0.0, 0.68), (Dye.TROUSERS, 0.11, 0.3)):
            faces = dyed(template, dye)
            points_m, uv = model.mesh.corners_m[faces].mean(axis=1), model.uv[faces].mean(axis=1)
            seen = (model.mesh.normals[faces, 0, 0] * facing > 0.7) & (np.abs(points_m[:, 1] - y_m) < 0.07)
            seen &= np.abs(points_m[:, 2] - z * height_m) < 0.08
            right_and_down_m = (points_m[seen, 1:] - [y_m, z * height_m]) * [facing, -1]
            fit = np.linalg.lstsq(np.insert(right_and_down_m, 2, 1, axis=1), uv[seen], rcond=None)[0]
            assert fit[:2] * 0.45 == pytest.approx(np.eye(2), abs=0.3)
            if dye == Dye.SHIRT:
                assert fit[2] == pytest.approx([0.5, 0.5], abs=0.09)


def test_cloth_wrinkles_and_more_so_at_a_bent_knee():
    def knee_roughness(model):
        faces = np.flatnonzero(model.paintable)[near_knee]
        return np.linalg.norm(model.mesh.normals[faces] - smooth.mesh.normals[faces], axis=2).mean()

    wrinkled, ironed = (crowd(1, gaits=["sneak"])[0] for _ in range(2))
    ironed.build._folds_m[:] = 0
    standing = ironed.posed(0, 0)
    knee_z_m = ironed.build.joints_m[Bone.LEFT_SHIN, 2]
    near_knee = np.abs(standing.mesh.corners_m[standing.paintable, 0, 2] - knee_z_m) < 0.08
    roughness = []
    for pace in (0, 1):
        smooth = ironed.posed(0, pace)
        roughness.append(knee_roughness(wrinkled.posed(0, pace)))
    assert 0.1 < roughness[0] < roughness[1] / 1.3


def test_meshes_are_small_sound_and_in_compact_clusters():
    for person in crowd(20):
        mesh = person.posed().mesh
        assert len(mesh) < 13_000
        assert np.linalg.norm(mesh.normals, axis=2) == pytest.approx(1, abs=0.02)
        assert np.median(mesh.cluster_spheres_m[:, 3]) < 0.1
        areas = area_vectors(mesh.corners_m)
        assert np.mean((unit(areas) * mesh.normals.mean(axis=1)).sum(axis=1) > 0) > 0.98
        # By the divergence theorem, which gives a negative volume for faces that look inwards.
        assert 0.04 < (areas * (mesh.corners_m[:, 0] - [0, 0, 1])).sum() / 3 < 0.2


def test_skinning_and_normals_agree_with_plain_references():
    rng, ball = np.random.default_rng(0), trimesh.creation.icosphere(2)
    rest_m, count = np.float32(ball.vertices), len(ball.vertices)
    bones, weights = rng.integers(5, size=(count, 4), dtype=np.uint8), rng.dirichlet(np.ones(4), count)
    turns, shifts_m = Rotation.from_rotvec(rng.normal(size=(5, 3))), rng.normal(size=(5, 3))
    posed_m, normals = np.empty_like(rest_m), np.empty_like(rest_m)
    transforms = np.float32(np.dstack([turns.as_matrix(), shifts_m]))
    skin_points(rest_m, bones, np.float32(weights), transforms, posed_m)
    moved_m = np.stack([turns[bone].apply(rest_m) + shifts_m[bone] for bone in range(5)], axis=1)
    expected_m = (np.take_along_axis(moved_m, bones[..., None], axis=1) * weights[..., None]).sum(axis=1)
    assert posed_m == pytest.approx(expected_m, abs=1e-5)
    point_normals(rest_m, np.uint16(ball.faces), normals)
    assert normals == pytest.approx(rest_m, abs=0.03)


def test_decimation_keeps_a_surface_closed_and_its_detail_where_that_matters():
    ball = trimesh.creation.icosphere(3, radius=0.1)
    faces = decimate(ball.vertices, ball.faces, np.where(ball.vertices[:, 2] > 0, 100.0, 1.0), 400)
    fewer = trimesh.Trimesh(ball.vertices, faces)
    assert len(faces) == 400
    assert fewer.is_volume
    assert fewer.volume == pytest.approx(ball.volume, rel=0.12)
    assert np.mean(fewer.triangles_center[:, 2] > 0) > 0.7


def test_a_hull_bridges_a_hollow():
    notched_square = np.array([[1, 1], [0.2, 0], [1, -1], [-1, -1], [-1, 1]])
    reach_m = Hull(notched_square).reach_m(np.array([0.0, 0.5]), np.array([[1, 0], [0, -1], [0.6, 0.8]]))
    assert reach_m[:, 0] == pytest.approx([1, 1.5, 0.625])


def test_a_detector_finds_people_and_paint_changes_only_their_clothes(yolo):
    views = ViewSettings(distance_m=(1.5, 5), elevation_deg=(3, 15))
    backend = open_backend(WorldSettings(actor=ActorSettings(kind="person"), views=views))
    confidences = []
    for frame in backend.frames("train", 12):
        view, found = bake(frame), yolo.detect([frame.rgb])[0]
        overlaps = box_iou(torch.as_tensor(found.xyxy).float(), view.box_xyxy[None])[:, 0].numpy()
        confidences.append(found.confidence[(overlaps > 0.5) & (found.class_name == "person")].max(initial=0))
        black, white = (paint_rgb(view, torch.full((3, 8, 8), level)) for level in (0.0, 1.0))
        changed, on_person = (black != white).any(axis=2), frame.instance_ids == 1
        assert not changed[~on_person].any()
        assert 0.7 < changed[on_person].mean() < 0.99
    assert min(confidences) > 0.4
    assert np.median(confidences) > 0.75


def test_a_missing_anny_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "anny", None)
    import_extra.cache_clear()
    with pytest.raises(MissingExtraError, match=r"actor.kind=person needs anny .*pip install '.\[people\]'"):
        people()


@pytest.fixture
def builds(template, monkeypatch):
    """Counts the builds of the template, and spares their time."""
    calls = []
    monkeypatch.setattr(cache, "build_template", lambda: calls.append(1) or template)
    return calls


def flipped_in_the_middle(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:-999], flipped_in_the_middle])
def test_the_cache_is_built_once_and_again_if_it_is_damaged(template, builds, tmp_path, damage):
    load, path = cache.load_template.__wrapped__, tmp_path / "new" / "people.npz"
    load(path)
    assert np.array_equal(load(path).hair[-1].shapes_m, template.hair[-1].shapes_m)
    assert len(builds) == 1
    path.write_bytes(damage(path.read_bytes()))
    load(path)
    assert np.array_equal(load(path).cloth.patterns_m, template.cloth.patterns_m)
    assert len(builds) == 2
    assert list(path.parent.iterdir()) == [path]


def test_a_cache_that_cannot_be_written_is_a_warning(template, builds, tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    monkeypatch.setattr(logging.getLogger("camoloop"), "propagate", True)
    assert len(people().draw(np.random.default_rng(0)).posed().mesh) > 10_000
    assert "set XDG_CACHE_HOME" in caplog.text


@pytest.mark.slow
def test_processes_that_start_together_build_the_same_people_in_silence(template, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    code = "import sys; from camoloop.sim import *; load_actor(ActorSettings(kind='person'))"
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    for process in [subprocess.Popen([sys.executable, "-c", code], **output) for _ in range(2)]:
        assert (process.communicate()[0], process.returncode) == (b"", 0)
    assert list((tmp_path / "camoloop").iterdir()) == [cache.cache_path()]
    fresh = cache.load_template(cache.cache_path())
    assert np.allclose(fresh.dressed.shapes_m, template.dressed.shapes_m, atol=1e-5), "raise cache.FORMAT"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'anny' not in sys.modules"], check=True)


@pytest.mark.slow
def test_our_reading_of_annys_data_gives_annys_own_bodies(source, monkeypatch):
    monkeypatch.setattr(import_extra("anny.models.model_data"), "get_anny_cache_path", lambda: None)
    model = import_extra("anny").Anny(
        phenotypes="all", phenotype_blendshapes="original", skinning_method="lbs"
    )
    rng = np.random.default_rng(0)
    for _ in range(5):
        african, asian, caucasian = rng.dirichlet(np.ones(3))
        phenotype = Phenotype(rng.uniform(), rng.uniform(0.78, 1), *rng.uniform(size=4), african, asian)
        keys = {key: float(value) for key, value in asdict(phenotype).items() if key != "details"}
        theirs_m = model(phenotype_kwargs={**keys, "caucasian": caucasian})["rest_vertices"][0].numpy()
        ours_m = source.shape(phenotype)[model.base_mesh_vertex_indices.numpy()]
        assert np.abs(ours_m - theirs_m[:, [1, 0, 2]] * [-1, 1, 1]).max() < 1e-5
