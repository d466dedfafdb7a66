import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from fpad_sdk import DatasetError, Decision
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.evaluation.system.errors import check_comparisons, system_errors
from fpad_sdk.evaluation.system.matches import Comparison, read_matches
from fpad_sdk.evaluation.trials import Trial


def system(genuine, attacks, impostors, **options):
    """Each comparison is a match score, a PAD score (negative for a gated capture) and perhaps a material."""
    comparisons, trials = [], []
    for live, mated, pairs in ((True, True, genuine), (False, True, attacks), (True, False, impostors)):
        for match, pad, *material in pairs:
            sample = Sample(path=Path(str(len(trials))), sensor="a", live=live, finger="1", material="".join(material))
            trials.append(Trial(sample, -pad, Decision.ATTACK, gated=True) if pad < 0 else Trial.at(sample, pad))
            comparisons.append(Comparison(sample, "enrolled" if mated else "other", mated, match))
    check_comparisons(comparisons, options.get("match_threshold"))
    return system_errors(comparisons, trials, 0.5, **options)


def values(rates):
    return [rate.value for rate in (rates.iapar, rates.fnmr, rates.fmr, rates.riapar)]


def test_rates_worked_out_on_paper():
    genuine = [(90, 0.9), (40, 0.8), (39, 0.9), (80, 0.4), (-math.inf, 0.9)]
    attacks = [(70, 0.1), (60, 0.6), (20, 0.7), (99, -0.99)]
    found = system(genuine, attacks, [(45, 0.2), (5, 0.9)], match_threshold=40, attempts=2)
    assert values(found.without_pad) == approx([3 / 4, 2 / 5, 1 / 2, 3 / 4 + 2 / 5])
    assert values(found.with_pad) == approx([1 / 4, 3 / 5, 0, 1 / 4 + 3 / 5])
    assert (found.transactions.apcer_pooled.value, found.transactions.rejected.value) == approx((1 / 2, 3 / 10))
    # Lowering the matcher's threshold to 39 would help, but its FMR is above the target already.
    assert (found.best.match_threshold, found.best.pad_threshold) == (80, 0.4)
    assert values(found.best) == approx([0, 3 / 5, 0, 3 / 5])


def test_many_weak_spoofs_do_not_hide_one_material_that_works():
    genuine, attacks = [(90, 0.9)] * 9 + [(90, 0.6)], [(90, 0.1, "glue")] * 98 + [(90, 0.7, "latex")] * 2
    found = system(genuine, attacks, [(5, 0.9)], match_threshold=40)
    assert (found.with_pad.iapar.value, found.with_pad.iapar_pooled.value, found.with_pad.riapar.value) == (1, 0.02, 1)
    assert (found.best.riapar.value, found.best.iapar.value) == approx((0.1, 0))


def test_the_default_match_threshold_is_the_lowest_with_the_target_fmr():
    found = system([(5000, 0.9), (1998.5, 0.9)], [], [(n, 0.9) for n in range(2000)])
    assert (found.without_pad.match_threshold, found.without_pad.fmr.errors) == (1998, 2)
    assert (found.with_pad.iapar, found.with_pad.riapar, found.best) == (None, None, None)


PAIRS = st.lists(st.tuples(st.integers(1, 9), st.integers(-2, 9).map(lambda n: n / 9)), min_size=1, max_size=12)


@given(PAIRS, PAIRS)
def test_no_pair_of_thresholds_beats_the_best(genuine, attacks):
    def riapar(match, pad):
        passed = [sum(m >= match and p >= pad for m, p in pairs) / len(pairs) for pairs in (attacks, genuine)]
        return passed[0] + 1 - passed[1]

    best = system(genuine, attacks, [(0, 0.9)], match_threshold=5).best
    assert best.riapar.value == approx(riapar(best.match_threshold, best.pad_threshold))
    # Letting nobody in has a RIAPAR of 1, and is no answer.
    assert min(1, best.riapar.value) == approx(min(riapar(m, p / 9) for m in range(1, 11) for p in range(1, 11)))
    assert 0 < best.pad_threshold <= 1


def test_distances_and_a_missing_threshold_are_refused():
    with pytest.raises(DatasetError, match="negate distances"):
        system([(0.1, 0.9)], [], [(0.8, 0.9)])
    with pytest.raises(DatasetError, match="--match-threshold"):
        system([(50, 0.9)], [(50, 0.1)], [])


@pytest.fixture
def read(tmp_path):
    names = ("live/a_1", "live/a_2", "live/b_1", "spoof/a_1", "live/nameless")
    samples = [
        Sample(path=tmp_path / "data" / f"{name}.png", sensor="a", live="live" in name, finger=name[-3] * ("_" in name))
        for name in names
    ]

    def read(*lines):
        (tmp_path / "m.csv").write_text("\n".join(lines))
        readers, notes = read_matches(tmp_path / "m.csv", samples, samples[1:], [tmp_path / "data"])
        return [(one.mated, one.score) for one in readers["a"]], notes

    return read


def test_the_data_says_which_comparisons_are_mated_and_which_count(read, tmp_path):
    counted = [
        f"{tmp_path}/data/live/a_2.png,live/a_1.png,50",
        "b_1.png,data/live/a_1.png,",
        r"spoof\a_1.png,a_2.png,7",
    ]
    others = ["live/a_1.png,a_2.png,1", "a_2.png,a_2.png,1", "spoof/a_1.png,b_1.png,1", "a_2.png,spoof/a_1.png,1"]
    found, notes = read("probe,reference,score", *counted, *others, counted[0])
    assert found == [(True, 50), (False, -math.inf), (True, 7)]
    assert [note.startswith("Left out 1 ") for note in notes] == [True] * 5 + [False]


def test_a_spreadsheet_may_mark_the_mated_rows_and_write_decimal_commas(read):
    lines = "Probe;Template ID;Mated;Match score", "a_2.png;7;TRUE;1,250", "nameless.png;7;no;-0,5"
    assert read(*lines)[0] == [(True, 1.25), (False, -0.5)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a_1.png,b_1.png,,1", "row 3: 'a_1.png' may be"),
        ("gone.png,b_1.png,,1", "row 3: 'gone.png' is no capture"),
        ("nameless.png,b_1.png,,1", "row 3: .* add a column 'mated'"),
        ("b_1.png,,perhaps,1", "row 3: .* write yes or no"),
        ("b_1.png,,no,inf", "row 3: .* no plain number"),
        ('b_1.png,,no,"1,234"', "row 3: .* thousands separator"),
        ("a_2.png,b_1.png,,4", "row 3: an earlier row"),
    ],
)
def test_a_doubtful_row_is_named(read, row, message):
    with pytest.raises(DatasetError, match=message):
        read("probe,reference,mated,score", "a_2.png,b_1.png,,3", row)


@pytest.mark.parametrize("row", ["", "a_2.png,b_1.png,", "live/a_1.png,b_1.png,3"])
def test_a_file_without_a_score_that_counts_is_refused(read, row):
    with pytest.raises(DatasetError, match="no score to count"):
        read("probe,reference,score", row)
