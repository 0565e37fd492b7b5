import re
import time
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from camoloop.errors import InputFileError
from camoloop.sim import ActorSettings
from camoloop.sim.mesh import unit
from camoloop.sim.people import bvh
from camoloop.sim.people.clips import MOST_CLIPS, Clip, load_clip, load_clips
from camoloop.sim.people.crowd import People
from camoloop.sim.people.gaits import GAIT_CYCLES
from camoloop.sim.people.retargeting import SKELETONS, retarget
from camoloop.sim.people.skeleton import TYPICAL_LEG_M, Bone, Posture
from camoloop.sim.settings import GAITS

CLIPS = "walk", "run", "sneak"


def draw(count, speed_m_s=None, **keys):
    people, rng = People(ActorSettings(kind="person", **keys)), np.random.default_rng(0)
    return [people.draw(rng, speed_m_s) for _ in range(count)]


def cycle_of(person, steps=60):
    """The points (steps + 1, n, 3) over the ground through one cycle, and the length of a step."""
    step_m = person.motion.cycle_legs * person.build.leg_m / steps
    meshes = (person.posed(index * step_m).mesh for index in range(steps + 1))
    return np.array([mesh.corners_m[:, 0] + [at * step_m, 0, 0] for at, mesh in enumerate(meshes)]), step_m


def slips(points_m, step_m):
    """For each step with a sole on the ground, how far its stillest point moves, as a share of the step."""
    is_down = (points_m[1:, :, 2] < 0.012) & (points_m[:-1, :, 2] < 0.012)
    moved_m = np.where(is_down, np.abs(np.diff(points_m[..., 0], axis=0)), np.inf)
    return moved_m.min(axis=1)[is_down.any(axis=1)] / step_m


@pytest.mark.parametrize("gait", GAITS)
def test_a_gait_is_a_smooth_loop_on_planted_feet(gait):
    for person in draw(2, gaits=[gait]):
        points_m, step_m = cycle_of(person)
        assert np.abs(points_m[-1] - points_m[0] - [60 * step_m, 0, 0]).max() < 1e-4
        assert np.linalg.norm(np.diff(points_m, axis=0), axis=2).max() < 4.5 * step_m
        assert slips(points_m, step_m).mean() < 0.06
        lowest_m = points_m[..., 2].min(axis=1)
        assert lowest_m.min() == pytest.approx(0, abs=1e-5)
        assert (0.01 < lowest_m.max() < 0.1) if gait == "run" else lowest_m.max() < 1e-5


@pytest.mark.parametrize("gait", GAITS)
def test_arms_swing_against_the_legs_and_knees_bend_backwards(gait):
    rotations = np.array([GAIT_CYCLES[gait].at(phase).rotations for phase in np.arange(40) / 40])
    forward = -rotations[:, :, 0, 2]
    arms = forward[:, Bone.LEFT_ARM] - forward[:, Bone.RIGHT_ARM]
    assert np.corrcoef(arms, forward[:, Bone.LEFT_THIGH] - forward[:, Bone.RIGHT_THIGH])[0, 1] < -0.6
    assert np.all(forward[:, Bone.LEFT_THIGH] > forward[:, Bone.LEFT_SHIN])


def test_sneaking_crouches_and_crossing_looks_aside():
    for person in draw(4, gaits=["sneak"]):
        assert 0.75 < person.posed().mesh.size_m[2] / person.posed(0, 0).mesh.size_m[2] < 0.92
    gazes_deg = [np.abs([p.motion.bearing.gaze_deg for p in draw(20, gaits=[g])]) for g in ("walk", "cross")]
    assert gazes_deg[0].mean() < 15 < 30 < gazes_deg[1].mean()


def gaits_of(people):
    names = {cycle.speed_m_s: name for name, cycle in GAIT_CYCLES.items()}
    return [names[person.motion.speed_m_s] for person in people]


@pytest.mark.parametrize(
    ("speed_kmh", "allowed", "expected"),
    [
        (None, None, set(GAITS)),
        (1, None, {"walk", "cross"}),
        (5, None, {"walk", "cross"}),
        (8, None, {"run"}),
        (30, None, {"run"}),
        (2, ["sneak", "run"], {"run"}),
        (8, ["sneak"], {"sneak"}),
    ],
)
def test_the_gait_suits_the_speed(speed_kmh, allowed, expected):
    assert set(gaits_of(draw(30, speed_kmh and speed_kmh / 3.6, gaits=allowed))) == expected


@pytest.mark.parametrize(
    ("speed_kmh", "steps_per_minute"), [(3, (80, 110)), (5, (105, 140)), (8, (135, 180))]
)
def test_step_rates_are_those_of_people(speed_kmh, steps_per_minute):
    for person in draw(10, speed_kmh / 3.6):
        rate = 120 * speed_kmh / 3.6 / (person.motion.cycle_legs * person.build.leg_m)
        assert steps_per_minute[0] < rate < steps_per_minute[1]


def test_pace_blends_from_standing_to_the_full_stride():
    person = draw(1, gaits=["run"])[0]
    assert np.array_equal(person.posed(0, 0).mesh.corners_m, person.posed(7, 0).mesh.corners_m)
    corners_m = np.array([person.posed(1, pace).mesh.corners_m for pace in np.linspace(0, 1, 41)])
    assert np.abs(corners_m[-1] - corners_m[0]).max() > 0.3
    assert np.abs(np.diff(corners_m, axis=0)).max() < 0.08


def test_a_blend_of_postures_turns_by_the_share():
    start, end = (Posture(Rotation.from_euler("y", [[a]], degrees=True).as_matrix(), a) for a in (10, 90))
    rotations, lift_legs = start.towards(end, 0.5)
    assert Rotation.from_matrix(rotations).as_rotvec(degrees=True)[0] == pytest.approx([0, 50, 0])
    assert lift_legs == 50


@pytest.fixture
def walk(data):
    return data("meshes/bvh/walk.bvh").read_text()


def saved(content, name="clip.bvh"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def joint_tracks(text):
    """Each joint's position in each frame, by the textbook: a stack of 4x4 matrices."""
    hierarchy, motion = text.split("MOTION")
    frames = np.array([line.split() for line in motion.strip().splitlines()[2:]], float)
    stack, columns, tracks = [np.tile(np.eye(4), (len(frames), 1, 1))], iter(frames.T), {}
    for keyword, *rest in map(str.split, hierarchy.strip().splitlines()):
        if keyword in ("ROOT", "JOINT", "End"):
            name = rest[0]
        elif keyword == "OFFSET":
            step = np.eye(4)
            step[:3, 3] = rest
            stack.append(stack[-1] @ step)
        elif keyword == "CHANNELS":
            for channel in rest[1:]:
                axis, values, step = "XYZ".index(channel[0]), next(columns), stack[0].copy()
                if channel.endswith("position"):
                    step[:, axis, 3] = values
                else:
                    i, j, angles = (axis + 1) % 3, (axis + 2) % 3, np.radians(values)
                    step[:, i, i] = step[:, j, j] = np.cos(angles)
                    step[:, j, i], step[:, i, j] = np.sin(angles), -np.sin(angles)
                stack[-1] = stack[-1] @ step
            tracks[name] = stack[-1][:, :3, 3]
        elif keyword == "}":
            stack.pop()
    return tracks


@pytest.mark.parametrize("name", CLIPS)
def test_retargeted_limbs_point_where_the_recorded_ones_do(data, name):
    path = data(f"meshes/bvh/{name}.bvh")
    tracks, rotations = joint_tracks(path.read_text()), retarget(bvh.read_bvh(path)).rotations
    limbs = {"Arm": "ForeArm", "ForeArm": "Hand", "UpLeg": "Leg", "Leg": "Foot"}
    theirs = [
        unit(tracks[s + end] - tracks[s + start]) for s in ("Left", "Right") for start, end in limbs.items()
    ]
    theirs = np.stack(theirs, axis=1)[..., [2, 0, 1]]
    bones = [Bone[f"{s}_{part}"] for s in ("LEFT", "RIGHT") for part in ("ARM", "FOREARM", "THIGH", "SHIN")]
    for ours, recorded in zip(-rotations[..., 2][:, bones], theirs, strict=True):
        turn, misfit = Rotation.align_vectors(ours, recorded)
        assert misfit < 1e-5
        assert np.abs(turn.as_rotvec()[:2]).max() < 1e-5, "only the heading may differ"
    assert rotations[:, Bone.PELVIS, 0, 0].mean() > 0.8


@pytest.mark.parametrize("name", CLIPS)
def test_a_clip_loops_at_the_speed_of_its_root_on_feet_that_hold(data, name):
    path = data(f"meshes/bvh/{name}.bvh")
    tracks = joint_tracks(path.read_text())
    leg = np.linalg.norm(
        np.diff([tracks[f"Left{j}"][0] for j in ("UpLeg", "Leg", "Foot")], axis=0), axis=1
    ).sum()
    root_legs_s = np.linalg.norm(tracks["Hips"][-1] - tracks["Hips"][0]) / leg * 60 / len(tracks["Hips"])
    person = draw(1, bvh=[str(path)])[0]
    assert person.motion.speed_m_s == pytest.approx(root_legs_s * TYPICAL_LEG_M, rel=0.07)
    assert person.motion.rotations[0] == pytest.approx(person.motion.rotations[-1], abs=1e-6)
    points_m, step_m = cycle_of(person)
    assert np.median(slips(points_m, step_m)) < 0.08
    assert (points_m[..., 2].min(axis=1).max() > 0.025) == (name == "run")


def test_clips_replace_the_gaits_or_join_them_and_suit_the_speed(data):
    folder = [str(data("meshes/bvh"))]
    sneak, walk, run = sorted(clip.speed_m_s for clip in load_clips(folder))
    assert {person.motion.speed_m_s for person in draw(20, bvh=folder)} == {sneak, walk, run}
    assert {person.motion.speed_m_s for person in draw(8, 5 / 3.6, bvh=folder)} == {walk}
    assert {person.motion.speed_m_s for person in draw(8, 8 / 3.6, bvh=folder)} == {run}
    assert {isinstance(each.motion, Clip) for each in draw(20, bvh=folder, gaits=["run"])} == {True, False}


def rewritten(text, order="ZYX", turn=(0, 0, 0), scale=1.0, arms_down_deg=0.0, travel=1.0):
    """The same motion in another channel order, world, unit and rest pose."""
    hierarchy, motion = text.split("MOTION")
    head, rows = motion.strip().splitlines()[:2], np.loadtxt(motion.strip().splitlines()[2:])
    world, rests, lines = Rotation.from_rotvec(turn, degrees=True), [], []
    angles, columns = iter(np.split(rows[:, 3:], rows.shape[1] // 3 - 1, axis=1)), []
    for line in hierarchy.strip().splitlines():
        keyword, *rest = line.split()
        if keyword in ("ROOT", "JOINT", "End"):
            lowering_deg = {"LeftArm": -arms_down_deg, "RightArm": arms_down_deg}.get(rest[0], 0)
            parent = rests[-1] if rests else world
            rests.append(parent * Rotation.from_rotvec([0, 0, lowering_deg], degrees=True))
        elif keyword == "OFFSET":
            line = "OFFSET {} {} {}".format(*scale * parent.apply(np.array(rest, float)))
        elif keyword == "CHANNELS":
            local = parent * Rotation.from_euler("ZYX", next(angles), degrees=True) * rests[-1].inv()
            columns.append(local.as_euler(order, degrees=True))
            line = " ".join([keyword, *rest[:-3], *(f"{axis}rotation" for axis in order)])
        elif keyword == "}":
            rests.pop()
        lines.append(line)
    rows = np.hstack([scale * world.apply(rows[:, :3] * [travel, 1, travel]), *columns])
    return "\n".join([*lines, "MOTION", *head, *(" ".join(map(str, row)) for row in rows)])


def renamed(text, naming):
    names = dict(zip(SKELETONS["CMU, MotionBuilder and Mixamo"].names, naming.names, strict=True))
    return re.sub(r"JOINT (\w+)", lambda joint: f"JOINT {names.get(joint[1], f'other{joint.start()}')}", text)


def with_t_pose(text):
    return re.sub(r"Frames: 120\s+(Frame Time: \S+)", r"Frames: 121\n\1\n0 17 0" + " 0" * 93, text)


def with_empty_positions(text):
    lines = text.replace("CHANNELS 3", "CHANNELS 6 Xposition Yposition Zposition").strip().splitlines()
    rows = np.insert(np.loadtxt(lines[-120:]), np.arange(6, 96, 3).repeat(3), 0, axis=1)
    return "\n".join([*lines[:-120], *(" ".join(map(str, row)) for row in rows)])


SAME_MOTION = {
    "BOM and CRLF": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "tabs and blank lines": lambda text: "\n" + text.replace(" ", "\t").replace("\n", " \n\n"),
    "braces on the line": lambda text: re.sub(r"\s+\{", "{", text),
    "decimal commas": lambda text: text.replace(".", ","),
    "lower case": str.lower,
    "Mixamo": lambda text: re.sub(r"(JOINT|ROOT) ", r"\1 mixamorig:", text),
    "spaces in names": lambda text: re.sub(r"JOINT (Left|Right)?", r"JOINT Bip01 \1 ", text),
    "T pose first": with_t_pose,
    "positions on every joint": with_empty_positions,
    "channel order": lambda text: rewritten(text, order="YXZ"),
    "centimetres": lambda text: rewritten(text, scale=5.6),
    "z up": lambda text: rewritten(text, turn=(90, 0, 0)),
    "facing another way": lambda text: rewritten(text, turn=(0, 130, 0)),
    "A pose": lambda text: rewritten(text, arms_down_deg=45),
    **{name: lambda text, naming=naming: renamed(text, naming) for name, naming in SKELETONS.items()},
}


@pytest.mark.parametrize("variant", SAME_MOTION)
def test_one_motion_reads_the_same_however_it_is_saved(walk, variant):
    expected, clip = load_clip(saved(walk)), load_clip(saved(SAME_MOTION[variant](walk)))
    assert np.abs(clip.rotations - expected.rotations).max() < 1e-4
    assert clip.travelled_legs == pytest.approx(expected.travelled_legs, abs=1e-4)


def test_a_clip_on_the_spot_gets_its_speed_from_the_feet(walk):
    clip = load_clip(saved(rewritten(walk, travel=0)))
    assert clip.speed_m_s == pytest.approx(load_clip(saved(walk)).speed_m_s, rel=0.03)


def test_a_clip_of_standing_still_can_be_played(walk):
    lines = walk.strip().splitlines()
    person = draw(1, 1.4, bvh=[str(saved("\n".join(lines[:-120] + lines[-1:] * 120)))])[0]
    assert np.abs(person.posed(0).mesh.corners_m - person.posed(0.5).mesh.corners_m).max() < 1e-4


FAULTS = {
    "empty": (lambda text: "", "does not start with HIERARCHY"),
    "binary": (lambda text: bytes(range(256)), "export the clip as BVH"),
    "cut in the skeleton": (lambda text: text[: text.index("JOINT Neck")], "skeleton is cut short"),
    "no motion": (lambda text: text.split("MOTION")[0], "MOTION, 'Frames:' and 'Frame Time:' do not follow"),
    "cut in the motion": (lambda text: text[:-500], "cut short of its 120 frames of 96 channels"),
    "too many numbers": (lambda text: text + " 1 2", "has more numbers than"),
    "NaN": (lambda text: text.replace("17.8496", "NaN"), "'NaN' is no usable number"),
    "overflow": (lambda text: text.replace("2.53442", "1e300"), "OFFSET, '1e300' is no usable number"),
    "a word": (lambda text: text.replace("17.8496", "oops"), "'oops' is no usable number"),
    "scale channel": (lambda text: text.replace("Xposition", "Xscale"), "CHANNELS are not"),
    "frame count": (lambda text: text.replace("Frames: 120", "Frames: 99999999"), "2 to 20,000"),
    "frame time": (lambda text: text.replace("0.0166666", "0"), "frame time is 0 s"),
    "too brief": (lambda text: text.replace("0.0166666", "0.001"), "two steps or more"),
    "deep": (lambda text: "HIERARCHY " + "JOINT a { " * 10**6, "more than 500 joints"),
    "huge": (lambda text: text + " " * bvh.MOST_BYTES, "larger than 32 MB"),
    "unknown skeleton": (
        lambda text: text.replace("ForeArm", "Wing"),
        r"unknown.* no LeftForeArm, RightForeArm\. Rename .*Mixamo \(LeftArm, LeftUpLeg.*Unreal",
    ),
    "tangled": (
        lambda text: (
            text.replace("LeftFoot", "@").replace("LeftHand\n", "LeftFoot\n").replace("@", "LeftHand")
        ),
        "not linked as a person's",
    ),
    "no rest pose": (lambda text: re.sub(r"OFFSET.*", "OFFSET 1 0 0", text), "T or an A pose"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_clip_is_refused_quickly_with_the_cause(walk, fault):
    spoil, message = FAULTS[fault]
    path, start_s = saved(spoil(walk)), time.process_time()
    with pytest.raises(InputFileError, match=rf"^actor\.bvh: clip\.bvh: .*{message}"):
        load_clip(path)
    assert time.process_time() - start_s < 1


def test_randomly_damaged_clips_are_refused_or_give_sound_postures(walk):
    rng, words = np.random.default_rng(0), walk.split()
    for _ in range(60):
        damaged = words.copy()
        damaged[rng.integers(words.index("MOTION") + 6)] = rng.choice(
            ["", "0", "-7", "}", "{", "JOINT", "1e8"]
        )
        try:
            rotations = load_clip(saved(" ".join(damaged))).at(0.3).rotations
        except InputFileError:
            continue
        assert np.linalg.det(rotations) == pytest.approx(1)


def test_folders_are_searched_and_counted(walk):
    Path("clips/deeper").mkdir(parents=True)
    with pytest.raises(InputFileError, match=r"actor\.bvh: clips holds no \.bvh file"):
        load_clips(["clips"])
    with pytest.raises(InputFileError, match=r"actor\.bvh: no such file: absent\.bvh"):
        load_clips(["absent.bvh"])
    saved(walk, "clips/deeper/WALK.BVH")
    saved("", "clips/._WALK.BVH")
    assert len(load_clips(["clips"])) == 1
    with pytest.raises(InputFileError, match="501 clips are too many"):
        load_clips(["clips"] * (MOST_CLIPS + 1))
