from pathlib import Path

import numpy as np
import pytest
from attrs import evolve
from scipy import stats

from fpad_sdk import Sensor
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.model.file import load_model
from fpad_sdk.model.schema import SensorProfile
from fpad_sdk.patches import Patches
from fpad_sdk.recipes import Recipe
from fpad_sdk.scoring.preparation import Prepared
from fpad_sdk.training.gates.floors import floors_within, lower_limit
from fpad_sdk.training.gates.kinds import DISTANCE, PARTIAL, SKIN
from fpad_sdk.training.gates.operating_point import HeldOut, operating_point, platt

PROFILE = SensorProfile(sensor=Sensor("a", 500), pipeline="p", output="live:a")
PREPARED = Prepared(Patches(np.empty((0, 0, 0), np.uint8), np.zeros((1, 2))), None)


@pytest.fixture(scope="module")
def pipeline():
    return evolve(load_model().pipelines[0], outputs=("live:a", "skin:a", "quality:a"), pooling="mean-logit")


def calibrated(pipeline, held, budget):
    recipe = Recipe(synthetic_share=0.2, degraded_share=0.1, live_budget=budget)
    return operating_point(PROFILE, pipeline, held, recipe, (0.02, 0.22))


def held_out(count, seed, shifts=(0, 0, 0, 0)):
    """Live logits lie around 3 and the spoofs' around -3. The gates see the same for both, with noise of their own."""
    rng = np.random.default_rng(seed)
    return [
        HeldOut(
            Sample(path=Path(f"{n}{live}"), sensor="a", live=live),
            n % 4,
            rng.normal([(3 if live else -3) + shifts[n % 4], 0.5, 2], 1, (1, 3)).astype(np.float32),
            PREPARED,
        )
        for n in range(count)
        for live in (True, False)
    ]


@pytest.mark.parametrize("budget", [0.02, 0.1])
def test_the_threshold_and_the_gates_share_one_budget_on_new_captures(pipeline, budget):
    profile, _ = calibrated(pipeline, held_out(2000, 0), budget)
    assert [gate.role for gate in profile.gates] == ["skin", "quality", "partial"]
    turned_away = np.mean([one.trial(profile, pipeline).is_error for one in held_out(3000, 1) if one.sample.live])
    assert 0.6 * budget < turned_away < 1.5 * budget


def test_a_fold_is_judged_at_the_threshold_of_the_others(pipeline):
    held = held_out(80, 0, shifts=(6, 0, 0, 0))
    _, trials = calibrated(pipeline, held, 0.03)
    shifted = {one.sample for one in held if one.fold == 0 and not one.sample.live}
    assert np.mean([trial.let_in for trial in trials if trial.sample in shifted]) > 0.85


@pytest.mark.parametrize(("live", "turned_away"), [(0.0, 0.22), (9.0, 0.02), (1.6, 0.05)])
def test_without_spoofs_the_threshold_is_the_heads_boundary_within_bounds(pipeline, live, turned_away):
    held = [one for one in held_out(600, 0, shifts=[live - 3] * 4) if one.sample.live]
    threshold = -calibrated(pipeline, held, 0.03)[0].calibration.offset
    assert stats.norm.cdf(threshold, live) == pytest.approx(turned_away, rel=0.35)


def test_floors_hold_steady_among_25_captures_of_which_two_are_hard():
    rng, floors = np.random.default_rng(0), []
    for _ in range(40):
        skin = np.concatenate([rng.normal(2.5, 0.8, 23), rng.normal(-1.5, 1, 2)])
        floors.append(floors_within(0.04, {SKIN: skin}, np.ones(25, bool), 5)[SKIN])
    assert np.quantile(floors, 0.1) > -0.5 and max(floors) <= 0.5


def test_a_prior_gives_way_where_it_would_turn_many_live_captures_away():
    skin = np.random.default_rng(0).normal(-1, 1, 25)
    assert np.sum(skin < floors_within(0.04, {SKIN: skin}, np.ones(25, bool), 5)[SKIN]) <= 2


def test_with_many_captures_the_partial_gate_spends_most_of_the_budget_that_the_others_leave():
    rng, floors = np.random.default_rng(0), []
    for _ in range(20):
        live = {SKIN: rng.normal(4, 0.5, 200), PARTIAL: rng.normal(2, 1.2, 200), DISTANCE: rng.normal(4, 0.2, 200)}
        floors.append(floors_within(0.05, live, np.ones(200, bool), 40)[PARTIAL])
        assert np.sum(live[PARTIAL] < floors[-1]) <= 10
    assert min(floors) > -1 and 0.03 < np.mean(stats.norm.cdf(floors, 2, 1.2)) < 0.05


def test_a_floor_from_a_dozen_captures_keeps_its_share():
    samples = np.random.default_rng(0).normal(size=(500, 13 + 50))
    assert 0.02 < np.mean([np.mean(one[13:] < lower_limit(one[:13], 0.03)) for one in samples]) < 0.07


def test_calibration_puts_one_half_between_the_classes_whatever_their_sizes():
    values = np.array([5.0, 7.0] * 40 + [-1.0, 1.0] * 3)
    calibration = platt(values, values > 3)
    assert -calibration.offset / calibration.slope == pytest.approx(3, abs=0.1)


def test_calibration_never_turns_a_network_over():
    values = np.array([-2.0, -1.0, 1.0, 2.0])
    assert platt(values, values < 0).slope == 1
