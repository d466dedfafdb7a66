import numpy as np

from fpad_sdk.capture.image import Capture
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.evaluation.stress.changes import covered
from fpad_sdk.evaluation.stress.runner import FAMILIES, stress_test
from fpad_sdk.simulator import write_dataset


def test_every_family_counts_both_classes(engine, tmp_path):
    samples = load_dataset(write_dataset(tmp_path, people=1, per_person=2, seed=7), ["virtual"])
    rows = stress_test(engine, samples)["virtual"]
    assert tuple(dict.fromkeys(row.family for row in rows)) == FAMILIES[:-2]
    assert all(row.spoofs == row.live >= 2 and row.live_attacks <= row.live_out <= row.live for row in rows)
    assert (rows[0].spoofs_in, rows[0].live_out) == (0, 0)
    assert next(row for row in rows if row.change == "inverted").live_out == 2


def test_a_cover_takes_its_share_of_the_finger(live, spoof):
    for side in range(4):
        frame = covered(Capture(live, 500), Capture(spoof, 500), 0.7, 0.5, side)
        assert 0.6 < np.mean(frame[live < 128] != live[live < 128]) < 0.8


def test_a_threshold_reaches_every_change(engine, tmp_path):
    samples = load_dataset(write_dataset(tmp_path, people=1, per_person=1, seed=7), ["virtual"])
    rows = stress_test(engine, samples, families=["handling", "partial"], threshold=1.0)["virtual"]
    assert rows and all(row.live_out == row.live == 1 for row in rows)
