import pytest

import fpad_sdk
from fpad_sdk import DatasetError, PadEngine
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.evaluation.stress.runner import stress_test
from fpad_sdk.model.file import STARTER
from junk import junk_frames

REAL = ["biometrika-fx2000", "biometrika-hiscan-pro"]


def test_it_is_small_states_its_terms_and_keeps_the_simulator_apart(engine):
    model = engine.model
    base = model.pipeline(model.base).provenance
    assert STARTER.stat().st_size <= 5_000_000
    assert sorted(model.sensors) == [*REAL, "virtual"]
    assert "LivDet" in base.terms[0] and "virtual" not in base.data
    assert model.reader("virtual").pipeline != model.base


def test_its_errors_on_the_test_split_are_those_in_the_model_card(real_data):
    readers = fpad_sdk.evaluate(real_data).readers
    assert [(readers[key].live, readers[key].attacks) for key in REAL] == [(100, 100), (120, 60)]
    assert [readers[key].ace.errors for key in REAL] == [1, 2]


@pytest.mark.parametrize("key", REAL)
def test_it_stops_filtered_spoofs_and_asks_a_blurred_finger_again(engine, real_data, key):
    samples = [one for one in load_dataset(real_data, [key]) if one.split == "test"][::6]
    rows = stress_test(engine, samples, families=["median", "morphology", "blur"])[key]
    assert engine.model.reader(key).knows_live_skin
    assert sum(row.spoofs_in for row in rows) <= 0.03 * sum(row.spoofs for row in rows)
    blurred = next(row for row in rows if row.change == "sigma 1.6")
    assert (blurred.live_out, blurred.live_attacks) == (blurred.live, 0)


def test_it_is_not_evaluated_on_what_it_trained_on(real_data):
    folder = load_dataset(real_data, REAL[:1])[-1].path.parents[1]
    assert "Train" in folder.name
    with pytest.raises(DatasetError, match="trained on"):
        fpad_sdk.evaluate(folder, sensors=REAL[:1])


@pytest.mark.parametrize(
    ("shape", "readers"), [((372, 312), [REAL[0], "virtual", "generic-500dpi"]), ((700, 700), REAL[1:])]
)
def test_no_junk_is_bona_fide_for_any_reader(shape, readers):
    engine = PadEngine(allow_unvalidated=True)
    frames = junk_frames(shape, seed=41)
    assert [(name, key) for name, frame in frames for key in readers if engine.score(frame, key).is_live] == []
