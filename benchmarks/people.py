"""A new person's cost as a ratio to the bare detector's: python benchmarks/people.py yolov5n.pt PHOTOS

Each frame draws a body, an outfit and a pose, stands them in a photo or the street, and is then baked.
"""

import argparse
import itertools
import statistics
from collections.abc import Iterator

import torch
from speed import Work, bare_network, seconds

from camoloop.detectors import load_detector
from camoloop.sim import ActorSettings, Frame, ViewSettings, WorldSettings, bake, load_actor, open_backend
from camoloop.sim.cast import Cast
from camoloop.sim.settings import MOST_VIEWS


def cases(backgrounds: str, seed: int) -> Iterator[tuple[str, Work]]:
    actor = ActorSettings(kind="person")
    people = load_actor(actor)
    for place, folder in (("photos", backgrounds), ("the street", None)):
        for distance_m in ((2, 10), (2, 3)):
            world = WorldSettings(actor=actor, views=ViewSettings(distance_m=distance_m), backgrounds=folder)
            views = map(bake, open_backend(world, people, seed).frames("train", MOST_VIEWS))
            yield f"In {place}, from {distance_m[0]} to {distance_m[1]} m", views.__next__
    world = WorldSettings(actor=actor, views=ViewSettings(distance_m=(2, 10)), backgrounds=backgrounds)
    yield "In photos that are read anew, from 2 to 10 m", map(bake, _first_uses(world, people, seed)).__next__


def _first_uses(world: WorldSettings, people: Cast, first_seed: int) -> Iterator[Frame]:
    """Frames whose photo has yet to be decoded, as all are in a large data set."""
    for seed in itertools.count(first_seed):
        backend = open_backend(world, people, seed)
        yield from backend.frames("test", backend.notes["test photos"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", help="an anchor-based YOLOv5 checkpoint")
    parser.add_argument("backgrounds", help="a nuScenes root or a folder of photos")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--burst", type=int, default=8, help="calls of one kind in a row")
    parser.add_argument("--warm-up", type=int, default=32, help="frames that are not timed")
    arguments = parser.parse_args()
    bare = bare_network(
        load_detector(arguments.weights, 640), (1, 3, 384, 640), torch.float32, backward=False
    )
    print(
        "| Person | Median (ms) | Mean (ms) | Bare detector (ms) | Ratio of medians |\n|---|---|---|---|---|"
    )
    for name, ours in cases(arguments.backgrounds, arguments.seed):
        for _ in range(arguments.warm_up):
            ours()
        ours_ms, bare_ms = [], []
        for _ in range(arguments.rounds):
            for work, times_ms in ((ours, ours_ms), (bare, bare_ms)):
                times_ms += [1000 * seconds(work) for _ in range(arguments.burst)]
        median_ms, mean_ms = statistics.median(ours_ms), statistics.mean(ours_ms)
        detector_ms = statistics.median(bare_ms)
        cells = f"{median_ms:.1f} | {mean_ms:.1f} | {detector_ms:.1f} | {median_ms / detector_ms:.2f}"
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
