"""Scoring paints in still pictures: rendered or repainted views, and labelled photos."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from ..allocator import keep_freed_memory
from ..attack.bystanders import Bystanders
from ..checks import suggestion
from ..detectors.activation import activation_map
from ..detectors.base import Detector, listed
from ..detectors.classes import canonical_name
from ..detectors.white_box import WhiteBox
from ..errors import SettingError
from ..progress_bars import Progress, silent
from ..sim.backend import FrameSource
from ..sim.datasets.photos import PhotoSet
from .conditions import Condition
from .false_alarms import CANVAS_PX, texture_false_positives
from .metrics import Row
from .samples import Sample, photo_samples, view_samples
from .scoring import Scorer
from .settings import RENDERED_VIEWS, EvaluateSettings, PhotoSettings
from .shots import PICTURED_CONDITIONS, Shot, resized

_EXAMPLES = 4
_MOST_BACKGROUNDS = 20


@dataclass(frozen=True)
class OpenLoopResult:
    rows: list[Row]  # One for each detector and condition.
    breakdowns: list[Row]  # The same, split by circumstance and by the levels of each sweep.
    latency: list[Row]  # One for each detector.
    examples: dict[str, list[Shot]]  # The first few pictures, by condition, with the first detector's boxes.
    activation_maps: dict[str, list[Shot]]  # Of the first detector, by condition.


def evaluate_views(
    source: FrameSource,
    detectors: Detector | Sequence[Detector],
    conditions: Sequence[Condition],
    settings: EvaluateSettings | None = None,
    progress: Progress = silent,
) -> OpenLoopResult:
    """Score each condition on the same frames of the test split, as 8-bit pictures and in float32.

    Where a background is not annotated, the first detector finds the real people in it, who are ignored.
    """
    settings = settings or EvaluateSettings()
    scorer = _scorer(detectors, conditions, settings)
    count = source.count("test", settings.views or RENDERED_VIEWS)
    samples = view_samples(source, conditions, count, Bystanders(scorer.detectors[0]))
    return _score(scorer, progress(samples, "Scoring unseen views", count), settings, "views")


def evaluate_photos(
    sets: Sequence[PhotoSet],
    detectors: Detector | Sequence[Detector],
    conditions: Sequence[Condition],
    settings: EvaluateSettings | None = None,
    photos: PhotoSettings | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> OpenLoopResult:
    """Score each condition on the same labelled photos, pasted on every object of one class."""
    settings, photos = settings or EvaluateSettings(), photos or PhotoSettings()
    backgrounds: list[np.ndarray] = []
    scorer = _scorer(detectors, conditions, settings)
    category, count = category_of(sets, scorer.detectors, photos), sum(each.count for each in sets)
    count = min(count, settings.views or count)

    def samples() -> Iterator[Sample]:
        for sample in islice(photo_samples(sets, category, photos.patch_size), count):
            is_empty = (
                category in (sample.labelled_classes or ()) and category not in sample.objects.class_name
            )
            if is_empty and len(backgrounds) < _MOST_BACKGROUNDS:
                backgrounds.append(resized(sample.picture(Condition("clean")), CANVAS_PX))
            yield sample

    result = _score(scorer, progress(samples(), "Scoring photos", count), settings, "photos")
    if photos.negatives and not all(condition.is_control for condition in conditions):
        alarms = texture_false_positives(scorer, backgrounds, photos.negatives, seed, progress)
        return replace(result, rows=[row | alarms[row["detector"], row["condition"]] for row in result.rows])
    return result


def category_of(sets: Sequence[PhotoSet], detectors: Sequence[Detector], photos: PhotoSettings) -> str:
    """The class that wears the textures. The data must label it, and every detector must have it."""
    names = list(dict.fromkeys(canonical_name(name) for each in sets for name in each.class_names))
    shared = [name for name in names if all(name in detector.class_names for detector in detectors)] or names
    default = "person" if "person" in shared or not shared else shared[0]
    category = canonical_name(photos.category or default)
    if category not in names:
        raise SettingError(
            f"photos.category: the data has no class '{category}'; {suggestion(category, names)}"
        )
    for detector in detectors:
        detector.class_index(category, "photos.category")
    return category


def _scorer(
    detectors: Detector | Sequence[Detector], conditions: Sequence[Condition], settings: EvaluateSettings
) -> Scorer:
    return Scorer(listed(detectors), conditions, settings.target)


def _score(
    scorer: Scorer, samples: Iterable[Sample], settings: EvaluateSettings, kind: str
) -> OpenLoopResult:
    examples: dict[str, list[Shot]] = defaultdict(list)
    maps: dict[str, list[Shot]] = defaultdict(list)
    with_subjects = 0
    keep_freed_memory()
    for sample in samples:
        with_subjects += bool(sample.facets)
        rank = with_subjects if sample.facets else np.inf
        for name, shot in scorer.add(sample, keep_shots=rank <= _EXAMPLES).items():
            examples[name].append(shot)
        for sweep, level in settings.sweeps if rank <= settings.sweep_views else ():
            scorer.add_corrupted(sample, sweep, level)
        for condition in scorer.conditions[:PICTURED_CONDITIONS] if rank <= settings.activation_maps else ():
            maps[condition.name] += _activation_shots(scorer, sample, condition)
    rows = [{**row, "pictures": kind} for row in scorer.rows()]
    return OpenLoopResult(
        rows, scorer.breakdowns(), scorer.latencies(), dict(examples), {k: v for k, v in maps.items() if v}
    )


def _activation_shots(scorer: Scorer, sample: Sample, condition: Condition) -> Iterator[Shot]:
    """For the object's own class and for the target, on the largest object."""
    detector, boxes = scorer.detectors[0], sample.subjects_xyxy
    if isinstance(detector, WhiteBox):
        rgb, largest = sample.picture(condition), boxes[np.prod(boxes[:, 2:] - boxes[:, :2], axis=1).argmax()]
        for name in (sample.category, scorer.target_of(condition)):
            if name in detector.class_names:
                yield Shot.of_heat(rgb, activation_map(detector, rgb, largest, name), name)
