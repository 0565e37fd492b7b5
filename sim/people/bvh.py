"""Reading Biovision Hierarchy files."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..vehicles.references import read_text

ROLE = "actor.bvh"
MOST_BYTES = 32_000_000
MOST_JOINTS = 500
MOST_FRAMES = 20_000
FRAME_RANGE_S = 0.001, 0.2
_MOST_HIERARCHY_CHARACTERS = 1_000_000
_LARGEST_NUMBER = 1e9
_CHANNELS = {f"{axis}{kind}" for axis in "xyz" for kind in ("position", "rotation")}
_EXPORT_AGAIN = "export the clip again"


class BvhError(ValueError):
    """What is wrong with a clip, and what to do about it."""


@dataclass
class Joint:
    name: str
    parent: int  # -1 for a root.
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    columns: dict[str, int] = field(default_factory=dict)  # Of each channel, in the file's order.


@dataclass(frozen=True)
class Recording:
    """A clip in its file's own axes and units."""

    joints: list[Joint]  # Parents come before their children.
    values: np.ndarray  # (frames, channels)
    frame_s: float

    def lineage(self, joint: int) -> list[int]:
        """The joints from the root down to this one."""
        line = [joint]
        while self.joints[line[-1]].parent >= 0:
            line.append(self.joints[line[-1]].parent)
        return line[::-1]

    def rest_position(self, joint: int) -> np.ndarray:
        return np.sum([self.joints[each].offset for each in self.lineage(joint)], axis=0)

    def track(self, wanted: list[int], pelvis: int) -> tuple[np.ndarray, np.ndarray]:
        """Positions (frames, wanted, 3) and rotations (frames, wanted, 3, 3) in the file's world.

        Below the pelvis, bones keep their lengths: exporters disagree on what their position channels mean.
        """
        frames, travelling = len(self.values), self.lineage(pelvis)
        positions, rotations = {-1: np.zeros((frames, 3))}, {-1: np.tile(np.eye(3), (frames, 1, 1))}
        for index in sorted({each for joint in wanted for each in self.lineage(joint)}):
            joint = self.joints[index]
            offsets, turns = np.tile(joint.offset, (frames, 1)), rotations[joint.parent]
            for channel, column in joint.columns.items():
                values = self.values[:, column]
                if channel.endswith("rotation"):
                    turns = turns @ Rotation.from_euler(channel[0], values[:, None], degrees=True).as_matrix()
                elif index in travelling:
                    offsets[:, "xyz".index(channel[0])] = values
            positions[index] = (
                positions[joint.parent] + (rotations[joint.parent] @ offsets[..., None])[..., 0]
            )
            rotations[index] = turns
        return np.stack([positions[j] for j in wanted], 1), np.stack([rotations[j] for j in wanted], 1)


def read_bvh(path: Path) -> Recording:
    if path.stat().st_size > MOST_BYTES:
        raise BvhError(f"it is larger than {MOST_BYTES // 10**6} MB; cut it down to a few steps")
    text = read_text(path, ROLE)
    if not re.match(r"\s*hierarchy\b", text, re.IGNORECASE):
        raise BvhError("it does not start with HIERARCHY, as a BVH file does; export the clip as BVH")
    header = re.compile(r"\bmotion\s+frames *: *(\S+)\s+frame +time *: *(\S+)", re.IGNORECASE)
    motion = header.search(text, endpos=_MOST_HIERARCHY_CHARACTERS)
    joints = _read_joints(text[: motion.start() if motion else _MOST_HIERARCHY_CHARACTERS])
    if motion is None:
        raise BvhError(f"MOTION, 'Frames:' and 'Frame Time:' do not follow the skeleton; {_EXPORT_AGAIN}")
    frames, frame_s = _numbers(list(motion.groups()), "the count and the time of the frames")
    if not 2 <= frames <= MOST_FRAMES or frames % 1:
        raise BvhError(f"it has {frames:g} frames; use a clip of a few steps, with 2 to {MOST_FRAMES:,}")
    if not FRAME_RANGE_S[0] <= frame_s <= FRAME_RANGE_S[1]:
        raise BvhError(f"its frame time is {frame_s:g} s; export it at 5 to 1,000 frames a second")
    shape = int(frames), sum(len(joint.columns) for joint in joints)
    words = text[motion.end() :].split(maxsplit=math.prod(shape))
    if len(words) != math.prod(shape):
        fault = "is cut short of" if len(words) < math.prod(shape) else "has more numbers than"
        raise BvhError(f"it {fault} its {shape[0]} frames of {shape[1]} channels; {_EXPORT_AGAIN}")
    return Recording(joints, _numbers(words, "the motion").reshape(shape), float(frame_s))


def _read_joints(hierarchy: str) -> list[Joint]:
    words = iter(hierarchy.replace("{", " { ").replace("}", " } ").split()[1:])
    joints: list[Joint] = []
    open_joints, columns = [-1], 0
    for word in words:
        keyword, is_inside = word.lower(), len(open_joints) > 1
        if keyword in ("root", "joint", "end"):
            name = " ".join(iter(lambda: next(words, "{"), "{"))
            joints.append(Joint(name, open_joints[-1]))
            open_joints.append(len(joints) - 1)
            if len(joints) > MOST_JOINTS:
                raise BvhError(f"it has more than {MOST_JOINTS} joints; export the body's skeleton alone")
        elif keyword == "offset" and is_inside:
            joints[open_joints[-1]].offset = _numbers(_take(words, 3), "an OFFSET")
        elif keyword == "channels" and is_inside:
            count = _take(words, 1)[0]
            names = [name.lower() for name in _take(words, int(count))] if count in set("0123456") else ["?"]
            if not _CHANNELS.issuperset(names) or len(set(names)) < len(names):
                raise BvhError(f"a joint's CHANNELS are not positions and rotations; {_EXPORT_AGAIN}")
            joints[open_joints[-1]].columns = {name: columns + at for at, name in enumerate(names)}
            columns += len(names)
        elif keyword == "}" and is_inside:
            open_joints.pop()
        elif keyword == "motion":
            break
        else:
            raise BvhError(f"its skeleton has an unexpected '{word[:40]}'; {_EXPORT_AGAIN}")
    if len(open_joints) > 1:
        raise BvhError(f"its skeleton is cut short; {_EXPORT_AGAIN}")
    return joints


def _take(words: Iterator[str], count: int) -> list[str]:
    taken = [next(words, "") for _ in range(count)]
    if "" in taken:
        raise BvhError(f"its skeleton is cut short; {_EXPORT_AGAIN}")
    return taken


def _numbers(words: list[str], place: str) -> np.ndarray:
    numbers = np.fromiter(map(_number, words), float, len(words))
    if not (is_sound := np.abs(numbers) < _LARGEST_NUMBER).all():
        raise BvhError(f"in {place}, '{words[is_sound.argmin()][:40]}' is no usable number; {_EXPORT_AGAIN}")
    return numbers


def _number(word: str) -> float:
    try:
        return float(word.replace(",", "."))
    except ValueError:
        return math.nan
