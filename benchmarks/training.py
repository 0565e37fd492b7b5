"""What rendering costs InsCAT, as in its table 4: python benchmarks/training.py DATA [key=value ...]

ROPO and FreshRender train for the same steps, with the settings of the inscat scenario. Validation is left
out. The buffer fills as it is drawn from, so without untimed steps that counts against ROPO.
"""

import argparse
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any
from unittest import mock

from camoloop.defence import harden, inscat, triplets
from camoloop.defence.examples import Scenes
from camoloop.defence.guard import Scores
from camoloop.detectors import load_detector
from camoloop.scenarios import load_scenario
from camoloop.sim import open_backend, split_photos


class Clock:
    """Times the steps after the first few, and within them all that makes a render: labelling it too."""

    def __init__(self, untimed_steps: int) -> None:
        self._untimed_steps, self.rendering_s, self.training_s = untimed_steps, 0.0, 0.0

    def rendering(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any) -> Any:
            start_s = time.perf_counter()
            result = function(*arguments)
            self.rendering_s += time.perf_counter() - start_s
            return result

        return timed

    def progress(self, steps: Iterable[int], label: str, total: int) -> Iterator[int]:
        for step in steps:
            if step == self._untimed_steps:
                self.rendering_s, start_s = 0.0, time.perf_counter()
            yield step
        self.training_s = time.perf_counter() - start_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="labelled photos")
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--steps", type=int, default=40, help="timed steps; a multiple of the refreshes'")
    parser.add_argument("--untimed", type=int, default=0, help="steps before those")
    arguments = parser.parse_args()
    scenario = load_scenario("inscat", arguments.overrides)
    settings, detector = scenario.defence, load_detector(scenario.detector.weights, scenario.detector.size)
    pictures = settings.batch_size + inscat.buffered_count(settings.ropo.share, settings.batch_size)
    settings = replace(settings, epochs=1, samples=(arguments.untimed + arguments.steps) * pictures)
    photos, source = split_photos(arguments.data, settings.held_out)[0], open_backend(scenario.world)
    print("| Method | Time (s) | Pictures a second | Rendering | Ratio to ROPO |\n|---|---|---|---|---|")
    times_s = []
    for method in ("inscat", "fresh_render"):
        clock = Clock(arguments.untimed)
        with (
            mock.patch.object(Scenes, "_render", clock.rendering(Scenes._render)),
            mock.patch.object(inscat, "paint_rgb", clock.rendering(inscat.paint_rgb)),
            mock.patch.object(triplets, "paint_rgb", clock.rendering(triplets.paint_rgb)),
            mock.patch("camoloop.defence.validation.Validation.scores", return_value=Scores(1, 1)),
        ):
            harden(
                detector, [photos], source, None, replace(settings, method=method), progress=clock.progress
            )
        times_s.append(time_s := clock.training_s)
        rate, share = arguments.steps * pictures / time_s, clock.rendering_s / time_s
        print(
            f"| {method} | {time_s:.0f} | {rate:.1f} | {share:.1%} | {time_s / times_s[0]:.2f} |", flush=True
        )


if __name__ == "__main__":
    main()
