import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, balanced_accuracy_score, roc_curve

from fpad_sdk import DatasetError, Decision, Reason, SettingError
from fpad_sdk._support.text import percent
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.evaluation import metrics
from fpad_sdk.evaluation.intervals import captures_needed, rate_of, upper_bound
from fpad_sdk.evaluation.report.tables import caveats, reader_table
from fpad_sdk.evaluation.trials import Trial

LIVE = [0.2, 0.45, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99]
ATTACK = [0.01, 0.05, 0.1, 0.15, 0.25, 0.3, 0.4, 0.55, 0.12, 0.75]
MATERIALS = ["glue"] * 8 + ["latex"] * 2


def sample(name, live, material=""):
    return Sample(path=Path(f"{live}/{name}"), sensor="a", live=live, material=material)


def worked_trials():
    return [Trial.at(sample(n, True), score) for n, score in enumerate(LIVE)] + [
        Trial.at(sample(n, False, MATERIALS[n]), score) for n, score in enumerate(ATTACK)
    ]


@pytest.mark.parametrize("materials", [MATERIALS[:8], [*MATERIALS, "glue"], [], "ten chars!"])
def test_each_attack_needs_its_material(materials):
    for call in (
        lambda: metrics.det_curve(LIVE, ATTACK, materials),
        lambda: metrics.bpcer_at_apcer(LIVE, ATTACK, 0.1, materials),
        lambda: metrics.apcer_by_material(ATTACK, materials),
    ):
        with pytest.raises(DatasetError, match="each of the 10 attack scores"):
            call()
    assert metrics.bpcer_at_apcer(LIVE, ATTACK, 0.1, np.array(MATERIALS)) == 0.5


@pytest.mark.parametrize("rate", [np.nan, -0.1, 5, np.inf])
@pytest.mark.parametrize("metric", [metrics.tdr_at_fdr, metrics.bpcer_at_apcer])
def test_a_rate_that_is_no_fraction_is_refused(metric, rate):
    with pytest.raises(SettingError, match="fraction"):
        metric(LIVE, ATTACK, rate)


def test_a_nan_threshold_gives_no_perfect_figure():
    for metric, scores in ((metrics.apcer, [ATTACK]), (metrics.bpcer, [LIVE]), (metrics.accuracy, [LIVE, ATTACK])):
        with pytest.raises(SettingError, match="NaN"):
            metric(*scores, np.nan)


def test_values_worked_out_on_paper():
    assert metrics.bpcer(LIVE) == 0.2  # A score at the threshold is bona fide.
    assert metrics.apcer(ATTACK) == 0.2
    assert metrics.apcer_by_material(ATTACK, MATERIALS) == {"glue": 1 / 8, "latex": 1 / 2}
    assert metrics.ace(LIVE, ATTACK, 0.6) == approx((0.1 + 0.3) / 2)
    assert metrics.accuracy(LIVE, ATTACK[:5]) == approx(13 / 15)
    assert metrics.d_eer(LIVE, ATTACK) == approx(0.2)
    assert metrics.tdr_at_fdr(LIVE, ATTACK) == approx(0.5)  # Five attacks lie below the lowest live score.
    assert metrics.tdr_at_fdr(LIVE, ATTACK, 0.1) == approx(0.8)
    assert metrics.bpcer_at_apcer(LIVE, ATTACK, 0.1) == approx(0.3)  # Just above 0.55.
    assert metrics.bpcer_at_apcer(LIVE, ATTACK, 0.1, MATERIALS) == approx(0.5)  # Just above latex's 0.75.


SCORES = st.lists(st.integers(0, 20).map(lambda n: n / 20), min_size=1, max_size=40)


@given(SCORES, SCORES, st.sampled_from([0.002, 0.05, 0.1, 0.3]))
def test_the_metrics_agree_with_scikit_learn(live, attack, rate):
    truth, scores = [1] * len(live) + [0] * len(attack), np.array(live + attack)
    passed, accepted, _ = roc_curve(truth, scores, drop_intermediate=False)
    refused = 1 - accepted
    assert metrics.ace(live, attack) == approx(1 - balanced_accuracy_score(truth, scores >= 0.5))
    assert metrics.accuracy(live, attack) == approx(accuracy_score(truth, scores >= 0.5))
    assert metrics.tdr_at_fdr(live, attack, rate) == approx(1 - passed[refused <= rate + 1e-9].min())
    assert metrics.bpcer_at_apcer(live, attack, rate) == approx(refused[passed <= rate + 1e-9].min())
    gap = np.abs(passed - refused)
    assert np.isclose(metrics.d_eer(live, attack), ((passed + refused) / 2)[gap <= gap.min() + 1e-9]).any()


@pytest.mark.parametrize("scores", [[], [float("nan")]])
def test_scores_must_exist_and_be_finite(scores):
    with pytest.raises(DatasetError):
        metrics.d_eer(scores, [0.1])


def test_a_summary_counts_no_decision_apart_and_in_the_headline():
    blank = [Trial(sample(f"x{n}", n < 2, "glue"), None, Decision.NO_DECISION, Reason.NO_FINGER) for n in range(4)]
    summary = metrics.summarise(worked_trials() + blank)
    counted = {
        name: getattr(summary, name) for name in ("bpcer", "bpnrr", "rejected", "apcer_pooled", "apnrr", "apcer")
    }
    assert [(rate.errors, rate.total) for rate in counted.values()] == [
        (2, 12),
        (2, 12),
        (4, 12),
        (2, 12),
        (2, 12),
        (1, 2),
    ]
    assert (summary.ace.value, summary.accuracy.value) == approx((0.25, 0.75))
    assert (summary.d_eer.value, summary.tdr.value, summary.bpcer_at_apcer[0.1].value) == approx((0.2, 0.5, 0.5))
    assert (summary.worst_material, summary.unscored, summary.reasons) == ("latex", 4, {"no_finger": 4})
    assert all(rate.low < rate.value < rate.high for rate in (summary.ace, summary.tdr, summary.d_eer))
    assert {name: rate.errors for name, rate in summary.apnrr_by_material.items()} == {"glue": 2, "latex": 0}
    assert json.loads(json.dumps(summary.to_dict())) == metrics.summarise(worked_trials() + blank).to_dict()


@pytest.mark.parametrize("live", [True, False])
def test_one_class_alone_gives_its_own_rates(live):
    summary = metrics.summarise([trial for trial in worked_trials() if trial.sample.live is live])
    assert (summary.ace, summary.d_eer, summary.apcer_pooled if live else summary.bpcer) == (None, None, None)
    assert (summary.bpcer if live else summary.apcer_pooled).value == 0.2
    assert any("There are no" in note for note in caveats(summary))


def test_a_reader_without_decisions_shows_only_what_its_scores_can():
    undecided = [Trial(t.sample, t.score, Decision.NO_DECISION, Reason.SENSOR_NOT_ONBOARDED) for t in worked_trials()]
    summary = metrics.summarise(undecided)
    shown = {row[0]: row[1] for row in reader_table(summary).rows}
    assert shown["D-EER"] == "20.0%"
    assert "APCER, pooled" not in shown  # It would be a flattering 0%.
    assert "not onboarded" in caveats(summary)[0]


@pytest.mark.parametrize("wrong", [0, 3, 50])
def test_independent_captures_get_the_exact_interval(wrong):
    rate = rate_of(np.arange(50) < wrong, np.arange(50))
    assert (rate.low, rate.high) == approx(tuple(binomtest(wrong, 50).proportion_ci()))


def test_intervals_widen_with_fewer_subjects_and_with_errors_that_cluster():
    highs = [rate_of(np.zeros(120), np.arange(120) % subjects).high for subjects in (120, 20, 3, 1)]
    assert 0 < highs[0] < highs[1] < highs[2] < highs[3]
    errors = np.arange(200) < 20
    assert rate_of(errors, np.arange(200) // 20).high > 1.5 * rate_of(errors, np.arange(200) % 10).high


@pytest.mark.parametrize("subjects", [5, 30])
def test_intervals_cover_the_true_rate_when_people_differ(subjects):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(200):
        errors = rng.random((subjects, 20)) < rng.beta(1, 9, (subjects, 1))
        rate = rate_of(errors.ravel(), np.repeat(np.arange(subjects), 20))
        covered += rate.low <= 0.1 <= rate.high
    assert covered >= 0.93 * 200


def test_what_a_count_can_show():
    assert (upper_bound(0, 25), upper_bound(0, 100)) == approx((0.113, 0.030), abs=5e-4)
    assert [captures_needed(rate) for rate in (0.05, 0.01, 0.002)] == [59, 299, 1497]


def test_a_rare_error_never_reads_as_none():
    assert [percent(value) for value in (0, 0.00004, 0.25, 0.99996, 1)] == [
        "0.0%",
        "0.004%",
        "25.0%",
        "99.996%",
        "100.0%",
    ]
