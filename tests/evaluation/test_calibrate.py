import shutil
from pathlib import Path

import pytest
from attrs import evolve

from fpad_sdk import DatasetError, ModelError, PadEngine, Sensor, SettingError, calibrate, evaluate
from fpad_sdk.capture.read import read_capture
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.evaluation.evidence import measure
from fpad_sdk.evaluation.trials import Trial
from fpad_sdk.model.file import load_model, save_model
from fpad_sdk.model.schema import Gate


def passes(model, folder):
    engine = PadEngine(model, allow_unvalidated=True)
    return [engine.score(path, "mine").is_live for path in sorted(folder.rglob("*.bmp"))]


def test_bpcer_sets_the_strictest_threshold_that_the_captures_can_vouch_for(captures, model_file, model):
    captures("test/live", [0])
    data, path = captures("train/live", range(50, 100)), model_file(threshold=0.4)
    calibrate(data, path, path, sensors=["mine"], bpcer="10%")
    # One error in 50 shows 9.1%, and two only 12.1%.
    assert passes(path, data / "train") == [False] + [True] * 49
    mine, other = load_model(path).readers
    assert other == model.readers[1]
    assert (mine.measured.bpcer.errors, mine.measured.bpcer.total, mine.measured.apcer) == (1, 50, None)
    assert "BPCER of at most 10%" in mine.measured.method
    with pytest.raises(DatasetError, match="calibrated on 50"):
        evaluate(data / "train", path, sensors=["mine"])


def test_a_lower_threshold_that_lets_the_spoofs_in_is_refused(captures, model_file):
    captures("spoof", range(30, 45))
    data, path = captures("live", range(10, 90, 2)), model_file()
    with pytest.raises(DatasetError, match="would let in 15 of these 15 spoofs"):
        calibrate(data, path, path, sensors=["mine"], bpcer="10%")
    assert load_model(path).reader("mine").threshold == 0.5


@pytest.mark.parametrize("spoofs", [[], [90], range(9), [None] * 12])
def test_a_threshold_goes_down_only_on_evidence_from_spoofs(captures, model_file, spoofs):
    captures("spoof", spoofs)
    data, path = captures("live", range(20, 70)), model_file()
    before = path.read_bytes()
    with pytest.raises(DatasetError, match="only on evidence from spoofs"):
        calibrate(data, path, path, sensors=["mine"], bpcer="10%")
    assert path.read_bytes() == before
    captures("spoof", range(10))
    assert calibrate(data, path, path, sensors=["mine"], bpcer="10%").reader("mine").threshold < 0.1


def test_the_outputs_own_threshold_is_the_one_that_must_not_go_down(captures, model_file, tmp_path):
    data, out = captures("live", range(60, 100)), tmp_path / "out.fpad"
    strict = calibrate(data, model_file(), out, sensors=["mine"], bpcer=0.3).reader("mine")
    with pytest.raises(DatasetError, match="only on evidence from spoofs"):
        calibrate(data, model_file(), out, sensors=["mine"], bpcer=0.1)
    assert load_model(out).reader("mine") == strict


def earlier_evidence(glue_scores, live_scores=(0.99,) * 20):
    scores = [(True, "", score) for score in live_scores] + [(False, "glue", score) for score in glue_scores]
    return measure(
        [
            Trial.at(Sample(path=Path(str(number)), sensor="mine", live=live, material=material), score)
            for number, (live, material, score) in enumerate(scores)
        ],
        "folds",
    )


def test_a_material_that_the_data_lacks_is_counted_again_at_a_lower_threshold(captures, model_file):
    captures("spoof/latex", range(12))
    data = captures("live", range(30, 80))
    path = model_file(measured=earlier_evidence([0.001] * 18 + [0.4] * 2))
    measured = calibrate(data, path, path, sensors=["mine"], bpcer=0.1).reader("mine").measured
    assert {name: (rate.errors, rate.total) for name, rate in measured.materials.items()} == {
        "glue": (2, 20),
        "latex": (0, 12),
    }
    path = model_file(measured=earlier_evidence([0.001] * 10 + [0.4] * 10))
    with pytest.raises(DatasetError, match=r"earlier evidence.*'glue' is 50.0%"):
        calibrate(data, path, path, sensors=["mine"], bpcer=0.1)


def test_earlier_live_captures_are_counted_again_at_the_new_threshold(captures, model_file):
    data = captures("live", range(60, 90))
    path = model_file(measured=earlier_evidence([0.001] * 20, [0.3] * 3 + [0.55] * 2 + [0.99] * 21))
    for _ in range(2):
        bpcer = calibrate(data, path, path, sensors=["mine"], bpcer=0.1).reader("mine").measured.bpcer
        assert (bpcer.errors, bpcer.total) == (5, 56)


def test_a_threshold_does_not_go_down_to_where_a_rare_material_gets_in(captures, model_file):
    captures("spoof/glue", range(28))
    captures("spoof/latex", range(40, 44))
    data, path = captures("live", range(30, 80)), model_file()
    with pytest.raises(DatasetError, match="most spoofs of 'latex' would get in"):
        calibrate(data, path, path, sensors=["mine"], bpcer=0.1)


def test_easy_spoofs_do_not_lower_the_threshold_for_harder_ones(captures, model_file):
    data, path = captures("spoof/latex", range(30)), model_file(measured=earlier_evidence([0.4] * 20))
    profile = calibrate(data, path, path, sensors=["mine"], apcer=0.1).reader("mine")
    assert 0.4 < profile.threshold < 0.41
    assert (profile.measured.apcer.errors, profile.measured.apcer.total, profile.measured.bpcer.total) == (0, 50, 20)


def test_a_validated_reader_is_not_made_to_turn_away_half_of_its_users(captures, model_file):
    captures("spoof/glue", range(50, 80))
    data, path = captures("live", range(60, 100)), model_file()
    with pytest.raises(DatasetError, match=r"the BPCER is 50.0%.*fpad update"):
        calibrate(data, path, path, sensors=["mine"], apcer=0.1)


def test_the_same_spoofs_count_once_however_often_they_calibrate(captures, model_file):
    captures("spoof", range(6))
    data, path = captures("live", range(60, 74)), model_file(validated=False)
    for _ in range(2):
        profile = calibrate(data, path, path, sensors=["mine"], bpcer=0.2).reader("mine")
    assert (profile.validated, profile.measured.apcer.total) == (False, 6)


def test_a_dry_run_gives_the_errors_before_and_after_and_writes_nothing(captures, model_file):
    captures("spoof", [*range(11), 55])
    data, path, changes = captures("live", range(60, 74)), model_file(), []
    before = path.read_bytes()
    tried = calibrate(data, path, path, sensors=["mine"], bpcer=0.2, dry_run=True, on_change=changes.append)
    assert (changes[0].errors_before.apcer.errors, changes[0].errors_after.apcer.errors) == (1, 0)
    assert path.read_bytes() == before
    assert tried == calibrate(data, path, path, sensors=["mine"], bpcer=0.2) == load_model(path)


def test_many_captures_of_few_people_show_less_than_their_count(captures, model_file):
    for person in range(3):
        data = captures(f"live/p{person}", range(60, 80))
    with pytest.raises(DatasetError, match=r"there are 60, which are worth \d since .* only 3 people"):
        calibrate(data, model_file(), None, sensors=["mine"], bpcer=0.1, dry_run=True)


def test_apcer_holds_for_the_worst_material_and_the_measurement_is_the_engines(captures, model_file, tmp_path):
    captures("spoof/glue", range(40))
    captures("spoof/latex", range(40, 56))
    data, out = captures("live", [None, 45, 60, 70, 95]), tmp_path / "out.fpad"
    source = model_file(gates=(Gate(role="familiarity", output="dark", pooling="mean-logit", floor=-3.5),))
    measured = calibrate(data, source, out, sensors=["mine"], apcer=0.3).reader("mine").measured
    assert (sum(passes(out, data / "spoof/glue")), sum(passes(out, data / "spoof/latex"))) == (0, 1)
    assert passes(out, data / "live") == [False, False, True, True, False]
    assert (measured.apcer.errors, measured.bpcer.errors) == (1, 3)
    assert load_model(source).reader("mine").threshold == 0.5


@pytest.mark.parametrize(
    ("rate", "cause"),
    [
        ({"bpcer": 0.002}, "at least 1,497 different live captures.*there are 20.*0.14 or more"),
        ({"bpcer": 0.1}, "at least 29 different live"),
        ({"apcer": 0.2}, "at least 14 different spoofs of 'latex'.*there are 4"),
    ],
)
def test_a_rate_that_the_count_cannot_show_is_refused(captures, model_file, tmp_path, rate, cause):
    captures("spoof/glue", range(15))
    captures("spoof/latex", range(4))
    data = captures("live", range(60, 80))
    shutil.copytree(data / "live", data / "Real")  # Copies show nothing more.
    with pytest.raises(DatasetError, match=cause):
        calibrate(data, model_file(), tmp_path / "out.fpad", sensors=["mine"], **rate)
    assert not (tmp_path / "out.fpad").exists()


@pytest.mark.parametrize(
    "rates", [{}, {"bpcer": 0.1, "apcer": 0.1}, *({"apcer": r} for r in (0, 5, 0.5, "nan", "few"))]
)
def test_a_rate_that_makes_no_sense_is_refused(tmp_path, rates):
    with pytest.raises(SettingError):
        calibrate(tmp_path, None, tmp_path / "out.fpad", **rates)


def test_trained_captures_and_strange_readers_are_refused(captures, model_file, tmp_path):
    data = captures("live", range(60, 70))
    digest = read_capture(data / "live/n003.bmp", Sensor("mine", 500)).digest()
    with pytest.raises(DatasetError, match=r"(?s)trained on 1 of.*n003.bmp"):
        calibrate(data, model_file([digest]), tmp_path / "out.fpad", sensors=["mine"], bpcer=0.3)
    with pytest.raises(ModelError, match="fpad onboard"):
        calibrate(data, model_file(), tmp_path / "out.fpad", sensors=["generic-500dpi"], bpcer=0.3)


@pytest.mark.parametrize(
    ("spoofs", "validated"),
    [([], False), (range(3), False), ([None] * 12, False), (range(70, 82), False), (range(12), True)],
)
def test_only_enough_stopped_spoofs_validate_a_reader(captures, model_file, spoofs, validated):
    captures("spoof", spoofs)
    data, path = captures("live", range(60, 74)), model_file(validated=False)
    assert calibrate(data, path, path, sensors=["mine"], bpcer=0.2).reader("mine").validated is validated


def test_the_readers_that_the_output_holds_are_kept(captures, model_file, model, tmp_path):
    data, out = captures("live", range(60, 70)), tmp_path / "site.fpad"
    own = evolve(model.pipelines[0], id="site")
    mine, other = (evolve(reader, pipeline="site", threshold=0.7) for reader in model.readers)
    third = evolve(other, sensor=Sensor("third", 500))
    save_model(evolve(model, base="site", pipelines=(own,), readers=(other, third)), out)
    result = calibrate(data, model_file(), out, sensors=["mine"], bpcer=0.3)
    assert result == load_model(out)
    assert (result.base, result.reader("other"), result.reader("third")) == ("site", other, third)
    assert len(result.reader("mine").calibrated_on) == 10

    save_model(evolve(model, base="site", pipelines=(own,), readers=(mine,)), out)
    with pytest.raises(ModelError, match="would be lost"):
        calibrate(data, model_file(), out, sensors=["mine"], bpcer=0.3)
    assert load_model(out).readers == (mine,)
