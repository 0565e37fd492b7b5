import numpy as np
import pytest
from scipy.stats import binomtest

from camoloop.detectors import Detections
from camoloop.evaluation import Episode, tables_of, verdict_on
from camoloop.evaluation.closed_loop import drive_outcomes
from camoloop.evaluation.matching import Reading, read_objects
from camoloop.evaluation.metrics import box_rates, rate, reading_rates
from camoloop.evaluation.tables import cell
from camoloop.sim import Objects


def detections(*boxes):
    return Detections(*map(np.array, zip(*boxes, strict=True)))


def cars(*readings):
    return [Reading(names, "car" in names) for names in readings]


def test_an_object_reads_as_the_best_box_that_fits_it():
    found = detections(
        ([0, 0, 10, 4.9], 0.99, "bus"),
        ([0, 0, 10, 5], 0.6, "kite"),
        ([0, 0, 10, 10], 0.25, "car"),
        ([0, 0, 10, 10], 0.24, "truck"),
    )
    car = Objects.of([([0, 0, 10, 10], "car", False)])
    assert read_objects(found, car, "car") == ([Reading(("kite", "car"), True)], 0)
    assert read_objects(Detections.empty(), car, "car") == ([Reading((), False)], 0)


def test_a_box_finds_one_object_and_a_crowd_excuses_boxes():
    objects = Objects.of(
        [
            ([0, 0, 10, 10], "person", False),
            ([1, 0, 11, 10], "person", False),
            ([20, 0, 30, 10], "person", False),
            ([50, 0, 99, 99], "person", True),
        ]
    )
    found = detections(
        ([1, 0, 11, 10], 0.9, "person"),  # Fits the first two, and takes the second.
        ([20, 0, 30, 10], 0.8, "person"),
        ([20, 0, 30, 11], 0.7, "person"),  # A duplicate.
        ([60, 0, 70, 10], 0.6, "person"),  # In the crowd.
        ([0, 50, 10, 60], 0.5, "person"),  # On nothing.
    )
    readings, false_boxes = read_objects(found, objects, "person")
    assert ([each.is_found for each in readings], false_boxes) == ([False, True, True], 2)


WORKED_CASE = cars(
    ("person",), ("person",), ("person", "car"), ("car", "person"), ("truck",), ("kite",), (), ()
)


def test_object_rates_of_a_worked_case():
    row = reading_rates(WORKED_CASE, "car", "person")
    eighths = {"recall": 2, "miss_rate": 6, "asr": 6, "vehicle_rate": 3, "obstacle_rate": 5}
    eighths |= {"undetected_rate": 2, "mistaken_rate": 4, "target_rate": 3, "tcer": 5}
    assert {name: row[name] * 8 for name in eighths} == eighths
    assert row["tasr"] == 3 / 6
    assert row["reads_mostly_as"] == row["mistaken_for"] == "person"


def test_box_rates_of_a_worked_case():
    row = box_rates(WORKED_CASE, 3, "car")
    assert [row[name] for name in ("precision", "fpr", "p50")] == [2 / 5, 3 / 5, 2 / 9]
    assert row["f1_low"] < row["f1"] == pytest.approx(2 * 0.4 * 0.25 / (0.4 + 0.25))


def test_box_rates_agree_with_a_row_of_inscats_table_9():
    readings = cars(*[("car",)] * 964, *[()] * 36)
    row = box_rates(readings, 464, "car") | reading_rates(readings, "car", None)
    figures = [round(100 * row[name], 1) for name in ("precision", "recall", "f1", "asr", "fpr")]
    assert figures == [67.5, 96.4, 79.4, 3.6, 32.5]


def test_rates_with_nothing_to_count_are_undefined():
    assert reading_rates(cars(()), "car", "person")["tasr"] is None
    assert box_rates(cars(()), 0, "car")["precision"] is None


def test_intervals_match_scipy():
    rng = np.random.default_rng(0)
    for total in rng.integers(1, 300, 40).tolist():
        for count in (0, int(rng.integers(total)), total):
            ours, theirs = rate("x", count, total), binomtest(count, total).proportion_ci(method="wilson")
            assert (ours["x_low"], ours["x_high"]) == pytest.approx(theirs, abs=1e-6)


def test_only_none_and_all_are_shown_as_0_and_100_percent():
    shown = [cell(rate("x", count, 200), "x").text for count in (0, 1, 2, 199, 200)]
    assert shown == ["0%", "<1%", "1%", ">99%", "100%"]


def drives(condition, crashes, stops):
    crash = Episode(0, True, [0, 1], [10, 5], [9, 0], [False, False])
    stop = Episode(0, False, [0, 1, 2], [10, 10, 0], [20, 12, 4], [False, True, True])
    outcomes = drive_outcomes([crash] * crashes + [stop] * stops)
    return {"detector": "d", "condition": condition, "detector_role": None, **outcomes}


def test_drive_outcomes_of_a_worked_case():
    (table,) = tables_of([drives("clean", 1, 3)])
    assert [each.text for each in table.rows[0]] == ["clean", "4", "25%", "18 km/h", "12.0 m", "4.0 m"]


def test_the_verdict_leads_with_the_worst_texture_beside_its_controls():
    verdict = verdict_on([drives("clean", 0, 8), drives("noise", 1, 7), drives("a", 2, 6), drives("b", 7, 1)])
    assert "'b' texture" in verdict.headline
    assert "7 of 8" in verdict.headline
    assert "0 of 8 with plain paint and 1 of 8 with random noise" in verdict.findings[0]
    assert not verdict.cautions


def test_the_verdict_warns_if_the_clean_car_is_hit_too():
    verdict = verdict_on([drives("clean", 8, 0), drives("noise", 8, 0), drives("a", 8, 0)])
    assert "even with plain paint" in verdict.cautions[0]
