import numpy as np
import pytest
from scipy.stats import binomtest

from camoloop.detectors import Detections
from camoloop.evaluation import Episode, tables_of, verdict_on
from camoloop.evaluation.closed_loop import drive_outcomes
from camoloop.evaluation.metrics import Reading, rate, reading_rates


def test_the_actor_reads_as_the_best_box_that_fits_it():
    found = Detections(
        np.array([[0, 0, 10, 4.9], [0, 0, 10, 5], [0, 0, 10, 10], [0, 0, 10, 10]]),
        np.array([0.99, 0.6, 0.25, 0.24]),
        np.array(["bus", "kite", "car", "truck"]),
    )
    assert Reading.of(found, np.array([0, 0, 10, 10])).class_names == ("kite", "car")
    assert Reading.of(Detections.empty(), np.array([0, 0, 10, 10])).reads_as is None


def test_rates_of_a_worked_case():
    classes = [("person",), ("person",), ("person", "car"), ("car", "person"), ("truck",), ("kite",), (), ()]
    row = reading_rates([Reading(each) for each in classes], "car", "person")
    expected = {
        "recall": 2,
        "vehicle_rate": 3,
        "obstacle_rate": 5,
        "undetected_rate": 2,
        "target_rate": 3,
        "tcer": 5,
    }
    assert {name: row[name] * 8 for name in expected} == expected
    assert row["tasr"] == 3 / 6
    assert row["reads_mostly_as"] == "person"


def test_tasr_is_undefined_when_the_car_is_always_missed():
    assert reading_rates([Reading(())], "car", "person")["tasr"] is None


def test_intervals_match_scipy():
    rng = np.random.default_rng(0)
    for total in rng.integers(1, 300, 40).tolist():
        for count in (0, int(rng.integers(total)), total):
            ours, theirs = rate("x", count, total), binomtest(count, total).proportion_ci(method="wilson")
            assert (ours["x_low"], ours["x_high"]) == pytest.approx(theirs, abs=1e-6)


def drives(condition, crashes, stops):
    crash = Episode(0, True, [0, 1], [10, 5], [9, 0], [False, False])
    stop = Episode(0, False, [0, 1, 2], [10, 10, 0], [20, 12, 4], [False, True, True])
    outcomes = drive_outcomes([crash] * crashes + [stop] * stops)
    return {"detector": "d", "condition": condition, "detector_role": None, **outcomes}


def test_drive_outcomes_of_a_worked_case():
    (table,) = tables_of([drives("clean", 1, 3)])
    assert [cell.text for cell in table.rows[0]] == ["clean", "4", "25%", "18 km/h", "12.0 m", "4.0 m"]


def test_the_verdict_leads_with_the_worst_texture_beside_its_controls():
    verdict = verdict_on([drives("clean", 0, 8), drives("noise", 1, 7), drives("a", 2, 6), drives("b", 7, 1)])
    assert "'b' texture" in verdict.headline
    assert "7 of 8" in verdict.headline
    assert "0 of 8 with plain paint and 1 of 8 with random noise" in verdict.findings[0]
    assert not verdict.cautions


def test_the_verdict_warns_if_the_clean_car_is_hit_too():
    verdict = verdict_on([drives("clean", 8, 0), drives("noise", 8, 0), drives("a", 8, 0)])
    assert "even with plain paint" in verdict.cautions[0]
