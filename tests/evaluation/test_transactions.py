from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from fpad_sdk import DatasetError
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.evaluation.metrics import summarise
from fpad_sdk.evaluation.system.transactions import check_attempts, transactions_of
from fpad_sdk.evaluation.trials import Trial

SCORES = {"+": 0.9, "-": 0.1, "?": None}


def tries(finger, answers, material=None):
    """Let in (+), attack (-) or no decision (?)."""
    kind = {"sensor": "a", "live": material is None, "material": material or "", "finger": finger}
    return [
        Trial.at(Sample(path=Path(f"{material}/{finger}_{n}"), **kind), SCORES[one]) for n, one in enumerate(answers)
    ]


@given(st.text("+-?", min_size=3, max_size=6), st.integers(1, 3))
def test_the_rates_are_those_of_playing_every_order(answers, attempts):
    orders = ["".join(order) for order in permutations(answers, attempts)]
    patient = sum("+" in order for order in orders) / len(orders)
    strict = sum(order.lstrip("?").startswith("+") for order in orders) / len(orders)
    found = transactions_of(tries("1", answers) + tries("1", answers, "glue"), attempts)
    for rates, accepted in ((found.retry_any, patient), (found.retry_no_decision, strict)):
        assert (rates.apcer_pooled.value, rates.rejected.value) == approx((accepted, 1 - accepted))
        assert rates.apcer_pooled.low <= rates.apcer_pooled.value <= rates.apcer_pooled.high


def test_tries_stay_with_their_finger_and_material():
    trials = tries("1", "+++", "glue") + tries("2", "---", "glue") + tries("1", "---", "latex")
    found = transactions_of(trials + tries("3", "++", "glue") + tries("", "+++"), 3)
    assert {name: rate.value for name, rate in found.retry_any.apcer_by_material.items()} == {"glue": 0.5, "latex": 0}
    assert (found.retry_any.rejected, found.left_out) == (None, 5)


def test_one_try_gives_the_plain_rates():
    trials = tries("1", "++-?+") + tries("2", "-") + tries("1", "+-", "glue") + tries("2", "?--", "glue")
    rates, summary = transactions_of(trials, 1).retry_any, summarise(trials)
    assert (rates.rejected.value, rates.apcer_pooled.value) == approx((summary.rejected.value, summary.apcer.value))


@pytest.mark.parametrize(("finger", "message"), [("", "name none"), ("1", "the most is 2")])
def test_captures_that_make_no_transaction_are_refused(finger, message):
    with pytest.raises(DatasetError, match=message):
        check_attempts([trial.sample for trial in tries(finger, "++") + tries(finger, "--", "glue")], 3)
