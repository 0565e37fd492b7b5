import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from camoloop.detectors import Detections
from camoloop.evaluation.average_precision import AveragePrecision
from camoloop.evaluation.matching import xywh
from camoloop.sim import Objects

NAMES = np.array(["person", "car", "kite"])


def random_pictures(rng, count, recall, false_boxes=20, ties=False):
    def boxes(n):
        corners = rng.uniform(0, 100, (n, 2))
        return np.hstack([corners, corners + rng.uniform(15, 60, (n, 2))])

    for _ in range(count):
        n = rng.integers(6)
        objects = Objects(boxes(n), rng.choice(NAMES[:2], n), rng.random(n) < 0.15)
        seen, extra = objects[np.flatnonzero(rng.random(2 * n) < recall) // 2], rng.integers(false_boxes)
        confidence = np.r_[rng.uniform(0.3, 1, len(seen)), rng.uniform(0, 0.6, extra)].astype(np.float32)
        confidence = confidence.round(1) if ties else confidence
        xyxy = np.vstack([seen.xyxy + rng.normal(0, 2, seen.xyxy.shape), boxes(extra)])
        found = Detections(xyxy, confidence, np.r_[seen.class_name, rng.choice(NAMES, extra)])
        yield found[np.argsort(-confidence, kind="stable")], objects


def ours(pictures):
    precision = AveragePrecision()
    for found, objects in pictures:
        precision.add(found, objects, NAMES.tolist())
    return precision.row("person")


def plain_pycocotools(pictures):
    def entries(picture, each, key, values):
        for box, name, value in zip(xywh(each.xyxy).tolist(), each.class_name, values.tolist(), strict=True):
            yield {"image_id": picture, "category_id": NAMES.tolist().index(name), "bbox": box, key: value}

    labels = [e for i, (_, each) in enumerate(pictures) for e in entries(i, each, "iscrowd", each.is_crowd)]
    boxes = [e for i, (each, _) in enumerate(pictures) for e in entries(i, each, "score", each.confidence)]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": index} for index in range(len(pictures))],
        "categories": [{"id": index} for index in range(len(NAMES))],
        "annotations": [each | {"id": index, "area": 1} for index, each in enumerate(labels, 1)],
    }
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(boxes), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return [*evaluation.stats[:2], evaluation.eval["precision"][0, :, 0, 0, -1].mean()]


@pytest.mark.parametrize(
    ("recall", "false_boxes", "ties"), [(0.9, 20, False), (0.1, 20, False), (0.5, 20, True), (0.5, 600, True)]
)
def test_ap_equals_pycocotools_on_whole_random_sets(recall, false_boxes, ties):
    pictures = list(random_pictures(np.random.default_rng(0), 30, recall, false_boxes, ties))
    row = ours(pictures)
    assert [row["ap"], row["ap50"], row["category_ap50"]] == pytest.approx(plain_pycocotools(pictures))


def test_perfect_precision_at_a_fifth_of_recall_is_21_of_101_points():
    person = Objects.of([([0, 0, 10, 10], "person", False)])
    hit = Detections(person.xyxy, np.array([0.9]), person.class_name)
    row = ours([(hit, person), *[(Detections.empty(), person)] * 4])
    assert row["ap"] == pytest.approx(row["ap50"]) == 21 / 101


def test_no_boxes_give_zero_and_no_objects_give_nothing():
    assert ours([(Detections.empty(), Objects.of([([0, 0, 9, 9], "person", False)]))])["ap50"] == 0
    assert ours([(Detections.empty(), Objects.of([]))])["ap50"] is None


def test_the_interval_is_as_wide_as_the_spread_between_data_sets():
    rows = [ours(random_pictures(np.random.default_rng(seed), 60, 0.5)) for seed in range(100)]
    half_width = np.mean([row["ap50_high"] - row["ap50"] for row in rows])
    assert half_width == pytest.approx(1.96 * np.std([row["ap50"] for row in rows]), rel=0.15)
