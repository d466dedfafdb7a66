from itertools import count
from pathlib import Path

import pytest
from attrs import evolve

from fpad_sdk import Decision
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.evaluation.evidence import measure, with_trials
from fpad_sdk.evaluation.trials import Trial
from fpad_sdk.model.file import load_model
from fpad_sdk.model.validation import is_validated, objections

NUMBERS = count()


def trials(material, right, wrong=0, fingers=10, score=None):
    """Live captures for the material "". Errors score 0.4 or 0.6, and the others 0.9 or 0.1."""
    scores = [0.1] * right + [0.6] * wrong if material else [0.9] * right + [0.4] * wrong
    samples = [
        Sample(path=Path(name), digest=name, sensor="a", live=not material, material=material, finger=str(at % fingers))
        for at, name in enumerate(str(next(NUMBERS)) for _ in scores)
    ]
    return [Trial.at(sample, score or own) for sample, own in zip(samples, scores, strict=True)]


def blank(some):
    return [Trial.at(trial.sample, None) for trial in some]


@pytest.mark.parametrize(
    ("given", "objection"),
    [
        (trials("", 13) + trials("glue", 12), None),
        (trials("", 11, 2) + trials("glue", 11, 1), None),
        (trials("", 7, 3) + trials("glue", 10), None),
        (trials("", 100) + trials("glue", 100) + trials("latex", 0, 4), None),
        (trials("", 100) + trials("glue", 100) + trials("latex", 0, 5), "the APCER of 'latex' is 100.0%"),
        (trials("", 16, 4) + trials("glue", 17, 3), "the ACE is 17.5%"),
        (trials("", 13, 7) + trials("glue", 20), "the BPCER is 35.0%"),
        (trials("", 13) + blank(trials("", 7)) + trials("glue", 20), "the BPCER is 35.0%"),
        (trials("", 25), "no spoofs"),
        (trials("", 5) + trials("glue", 20), "too few live captures"),
        (trials("", 20) + trials("glue", 5) + blank(trials("glue", 20)), "too few spoofs tested it (5)"),
        (trials("", 20) + trials("glue", 5) * 4, "too few spoofs tested it (5)"),
        (trials("", 20) + trials("glue", 20, fingers=2), "too few fingers"),
    ],
)
def test_the_rule(given, objection):
    measured = measure(given, "")
    assert is_validated(measured) == (objection is None)
    assert (objection or "") in "; ".join(objections(measured))


def test_earlier_evidence_counts_and_a_relearnt_material_is_measured_anew():
    earlier = measure(trials("", 50) + trials("gelatine", 49, 1) + trials("glue", 0, 10), "folds")
    new = trials("", 19, 1) + trials("glue", 5)
    assert not is_validated(measure(new, "")) and not is_validated(with_trials(earlier, new, "new"))
    joined = with_trials(earlier, new, "new", relearnt=["glue"])
    assert is_validated(joined) and joined.method.startswith("new; with earlier evidence from folds")
    assert [(rate.errors, rate.total) for rate in (joined.apcer, joined.bpcer)] == [(1, 55), (1, 20)]
    again = with_trials(joined, new, "new", counted=[trial.sample.digest for trial in new], relearnt=["glue"])
    assert (again.apcer.total, again.bpcer.total) == (55, 20)


def test_evidence_follows_the_threshold_and_a_gated_spoof_stays_out():
    gated = [evolve(one, decision=Decision.ATTACK, gated=True) for one in trials("glue", 3, score=0.8)]
    measured = measure(trials("", 18, 2) + trials("glue", 15, 2) + gated, "")
    moved = [with_trials(measured, [], "new", moved=(0.5, threshold)) for threshold in (0.05, 0.7, 0.95)]
    assert [(one.apcer.errors, one.bpcer.errors) for one in moved] == [(17, 0), (0, 2), (0, 20)]


def test_the_evidence_of_a_format_1_file_is_kept_where_it_still_holds():
    earlier = load_model(Path(__file__).parents[1] / "golden/format-1.fpad").readers[0].measured
    joined = with_trials(earlier, trials("", 20) + trials("glue", 5), "new")
    assert (joined.apcer.total, set(joined.materials)) == (earlier.apcer.total + 5, {"glue", "unknown"})
    assert with_trials(earlier, [], "new", moved=(0.5, 0.6)).apcer == earlier.apcer
    assert joined.outdated and not measure(trials("", 20), "new").outdated


EARLIER = measure(trials("", 23, 3) + trials("glue", 18, 2), "folds")
WITHOUT_SCORES = evolve(EARLIER, scores={}, materials={})


@pytest.mark.parametrize(
    ("earlier", "moved", "new", "bpcer", "why"),
    [
        (EARLIER, (0.5, 0.55), trials("", 20), (3, 46), ""),
        (EARLIER, None, trials("", 20), (3, 26), "after a new gate"),
        (EARLIER, None, trials("", 4), (3, 26), "after a new gate"),
        (EARLIER, None, trials("", 0, 1), (4, 27), "after a new gate"),
        (EARLIER, None, trials("", 15, 5), (5, 20), "after a new gate"),
        (WITHOUT_SCORES, (0.5, 0.55), trials("", 20), (3, 26), "without their scores"),
        (WITHOUT_SCORES, (0.5, 0.55), [], (3, 26), "without their scores"),
        (WITHOUT_SCORES, (0.5, 0.55), trials("", 15, 5), (5, 20), "without their scores"),
    ],
)
def test_an_easy_folder_does_not_erase_the_stored_bpcer(earlier, moved, new, bpcer, why):
    joined = with_trials(earlier, new, "new", moved=moved)
    assert (joined.bpcer.errors, joined.bpcer.total) == bpcer
    assert why in joined.method and ("the worse figure stands" in joined.method) == bool(why)


def test_a_lower_threshold_clears_no_error_that_a_later_gate_may_keep():
    gated = with_trials(EARLIER, trials("", 20), "update")
    assert with_trials(gated, [], "new", moved=(0.5, 0.3)).bpcer.errors == 3


@pytest.mark.parametrize(("wrong", "apcer"), [(0, (2, 32)), (3, (3, 12))])
def test_spoofs_without_scores_stand_at_a_lower_threshold_unless_the_new_ones_do_worse(wrong, apcer):
    joined = with_trials(WITHOUT_SCORES, trials("gel", 12 - wrong, wrong), "new", moved=(0.5, 0.4))
    assert (joined.apcer.errors, joined.apcer.total) == apcer
    assert "the earlier 2 of 20 spoofs of 'unknown' let in can't be counted again" in joined.method


@pytest.mark.parametrize("failing", ["gelatine", "unknown"])
def test_a_few_easy_spoofs_do_not_erase_the_failure_of_a_material_that_was_not_relearnt(failing):
    earlier = measure(trials("", 50) + trials(failing, 20, 20), "folds")
    new = trials("", 20) + trials("glue", 10) + trials(failing, 5)
    joined = with_trials(earlier, new, "new", relearnt=["glue", "unknown"])
    assert joined.materials[failing].errors == 20 and not is_validated(joined)


def test_a_lower_threshold_keeps_a_failing_apcer_whose_scores_were_not_stored():
    measured = evolve(measure(trials("", 20) + trials("glue", 10, 10), "folds"), scores={}, materials={})
    assert not is_validated(with_trials(measured, trials("", 20) + trials("gel", 12), "new", moved=(0.5, 0.3)))
