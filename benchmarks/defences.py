"""Defences side by side: python benchmarks/defences.py FOLDER COCO_PHOTOS METHODS key=value ...

Each method gets the budget and the data of the inscat_cpu scenario, and is scored on the files of `texture`.
METHODS are separated by commas, and "none" is the undefended detector. Weights and locators are kept in
FOLDER/METHOD, and are used again if they are there. No fresh attack is made: `camoloop defend` does that.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from camoloop.defence.purifiers import load_purifier, purified
from camoloop.detectors import Detector, load_detector
from camoloop.evaluation import (
    EvaluateSettings,
    PhotoSettings,
    evaluate_features,
    evaluate_photos,
    evaluate_views,
    with_controls,
    with_patch_controls,
)
from camoloop.progress_bars import silent
from camoloop.scenarios import Scenario, load_scenario
from camoloop.scenarios.defending import defend
from camoloop.scenarios.inputs import Inputs, open_inputs
from camoloop.sim import open_photos

COLUMNS = (
    "Photos: clean",
    "patches",
    "Renders: clean",
    "textures",
    "Texture FPR",
    "COCO AP",
    "person AP50",
    "Gap",
    "ms",
)


def defended(method: str, folder: Path, scenario: Scenario, inputs: Inputs) -> Detector:
    weights, locator = folder / "weights.safetensors", folder / "locator.safetensors"
    if method == "none":
        return inputs.detectors[0]
    if weights.exists():
        return load_detector(weights, device=scenario.device)
    if locator.exists():
        return purified(inputs.detectors[0], load_purifier(method, locator, scenario.device))
    folder.mkdir(parents=True, exist_ok=True)
    result = defend(scenario, replace(scenario.defence, method=method), inputs, folder, silent)
    for path in (weights, locator):
        if path.name in result.files:
            path.write_bytes(result.files[path.name])
    result.remove_checkpoint()
    return result.detector


def figures(detector: Detector, scenario: Scenario, inputs: Inputs, coco: str, negatives: int) -> list[float]:
    """Photos are the held-out ones of the last data set."""
    most, every = (
        EvaluateSettings(scenario.evaluate.views, activation_maps=0),
        EvaluateSettings(activation_maps=0),
    )
    clean, _, _, *patches = with_patch_controls(inputs.textures)
    photos = evaluate_photos(
        inputs.photos[-1:], detector, [clean, *patches], most, PhotoSettings(negatives=negatives)
    )
    clean, _, *worn = with_controls(inputs.textures)
    # The original comes first, since it finds the real people who are ignored.
    detectors = list(dict.fromkeys([inputs.detectors[0], detector]))
    views = evaluate_views(inputs.source, detectors, [clean, *worn], most).rows[-1 - len(worn) :]
    (on_coco,) = evaluate_photos(open_photos(coco), detector, [clean], every).rows
    features = evaluate_features(inputs.source, [detector], list(inputs.textures.values()), 24)
    shares = [
        *(each for first, *rest in (photos.rows, views) for each in (first["category_ap50"], mean(rest))),
        mean(photos.rows[1:], "texture_fpr"),
        on_coco["ap"],
        on_coco["category_ap50"],
    ]
    time_s = sum(photos.latency[0][f"{part}_s"] for part in ("preprocessing", "inference", "postprocessing"))
    return [
        *(round(100 * share, 1) for share in shares),
        round(features.rows[-1]["gap"], 2),
        round(1000 * time_s),
    ]


def mean(rows: list[dict], key: str = "category_ap50") -> float:
    return fmean(row[key] for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("coco", help="labelled photos of all classes, which training does not see")
    parser.add_argument("methods")
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--negatives", type=int, default=20, help="pictures of each texture alone")
    arguments = parser.parse_args()
    scenario = load_scenario("inscat_cpu", arguments.overrides)
    inputs = open_inputs(scenario)
    print("| Method |", " | ".join(COLUMNS), "|\n|---" + "|---" * len(COLUMNS) + "|")
    for method in arguments.methods.split(","):
        detector = defended(method, arguments.folder / method, scenario, inputs)
        row = figures(detector, scenario, inputs, arguments.coco, arguments.negatives)
        print(f"| `{method}` |", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main()
