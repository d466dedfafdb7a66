from datetime import UTC, datetime
from pathlib import Path

import pytest
from attrs import evolve

from fpad_sdk import Sensor
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.evaluation.report.verdict import verdict_of
from fpad_sdk.evaluation.trials import Trial

HASH = "0123456789abcdef" * 4


LIMITS = {"max_apcer": 0.1, "max_bpcer": 0.1}
MINIMUM = "fit for use by the minimum rule alone"
CLEAN = [("", 60, 0), ("glue", 60, 0)]


def trials(material, right, wrong, people=1000):
    live = not material
    samples = (
        Sample(path=Path(f"{material}/{n}"), sensor="a", live=live, material=material, subject=f"p{n % people}")
        for n in range(right + wrong)
    )
    return [Trial.at(sample, (n < right) == live) for n, sample in enumerate(samples)]


def verdict_for(classes, **options):
    return verdict_of([one for kind in classes for one in trials(*kind)], Sensor("a", 500), HASH, **options)


@pytest.mark.parametrize(
    ("classes", "options", "headline", "next_step"),
    [
        (CLEAN, {}, MINIMUM, "--max-apcer"),
        ([("", 500, 0), ("glue", 400, 100)], {}, MINIMUM, "--max-apcer"),
        ([("", 10, 1), ("glue", 10, 1)], {}, f"{MINIMUM}, on little evidence", "enough people"),
        ([*CLEAN, ("latex", 2, 2)], {}, f"{MINIMUM}, and weak against 'latex'", "--max-apcer"),
        (CLEAN, {"estimated": True}, MINIMUM, "fpad evaluate"),
        (CLEAN, {"validated": False}, "not fit for use", "fpad onboard"),
        ([*CLEAN, ("latex", 0, 4)], {}, "not fit for use", "latex with `fpad update`"),
        ([*CLEAN, ("latex", 0, 1)], {}, "not fit for use", "latex with `fpad update`"),
        ([("", 30, 30), ("glue", 60, 0)], {}, "not fit for use", "live captures"),
        ([("", 60, 0)], {}, "not shown to be fit for use", "12 spoofs"),
        ([("", 3, 0), ("glue", 3, 0)], {}, "not shown to be fit for use", "Evaluate again"),
        (CLEAN, LIMITS, "fit for use within your limits", "Deploy"),
        ([*CLEAN, ("unknown", 60, 0)], LIMITS, "fit for use within your limits, as far as the labels show", "File"),
        (CLEAN, {"max_bpcer": 0.1}, "fit for use by the minimum rule and your one limit", "--max-apcer"),
        ([*CLEAN, ("latex", 4, 0)], LIMITS, "not shown to be fit for use within your limits", "more people"),
        ([*CLEAN, ("latex", 8, 2)], LIMITS, "not fit for use: beyond your limits", "fpad calibrate"),
    ],
)
def test_the_verdict_follows_the_rule_and_names_the_next_step(classes, options, headline, next_step):
    verdict = verdict_for(classes, **options)
    assert ("Deploy" in verdict.next_step) == (verdict.fit and not verdict.qualified) == (next_step == "Deploy")
    assert (verdict.fit, verdict.lines()[0]) == (headline.startswith("fit"), f"a: {headline}")
    assert next_step in verdict.next_step
    assert f"Model {HASH[:12]}. Measured on {datetime.now(UTC):%Y-}" in verdict.lines()[-1]


def test_the_worst_material_is_named_however_few_its_captures():
    assert "The worst material is 'latex': 1 of 4 got in" in verdict_for([*CLEAN, ("latex", 3, 1)]).grounds


@pytest.mark.parametrize(
    ("classes", "limits", "within"),
    [
        (CLEAN, {}, None),
        # No error in 60 leaves a rate of up to 1 - 0.025 ** (1 / 60), which is 5.96%.
        (CLEAN, {"max_apcer": 0.06, "max_bpcer": 0.06}, True),
        (CLEAN, {"max_apcer": 0.059}, False),
        (CLEAN, {"max_bpcer": 0.059}, False),
        ([("", 60, 0, 3), ("glue", 60, 0, 3)], LIMITS, False),
        ([("", 60, 0)], {"max_apcer": 0.9}, False),
        ([("glue", 60, 0)], {"max_bpcer": 0.9}, False),
    ],
)
def test_the_limits_hold_the_upper_end_of_each_interval(classes, limits, within):
    assert verdict_for(classes, **limits).within_limits is within


@pytest.mark.parametrize("material", ["", "latex"])
def test_blank_frames_show_no_limit(material):
    given = trials("", 60, 0) + trials("glue", 60, 0)
    blank = [Trial.at(evolve(one.sample, path=one.sample.path / "blank"), None) for one in trials(material, 60, 0)]
    assert verdict_of(given + blank, Sensor("a", 500), HASH, **LIMITS).within_limits is False


def test_limits_that_nameless_or_simulated_captures_meet_advise_no_deployment():
    given = trials("", 60, 0) + trials("glue", 60, 0)
    nameless = [evolve(one, sample=evolve(one.sample, subject="")) for one in given]
    for some, sensor in ((nameless, Sensor("a", 500)), (given, Sensor("a", 500, simulated=True))):
        verdict = verdict_of(some, sensor, HASH, **LIMITS)
        assert verdict.within_limits and verdict.qualified and "Deploy" not in verdict.next_step


def test_a_refused_onboarding_says_why_and_that_nothing_was_written():
    verdict = verdict_of(trials("", 13, 0) + trials("glue", 6, 6), Sensor("a", 500), None, estimated=True)
    assert verdict.grounds.startswith("The ACE is 25.0%, above the limit of 15%")
    assert verdict.stamp.startswith("No model was written")
