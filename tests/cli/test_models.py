import hashlib
import re

import pytest
from attrs import evolve

from command import fpad, score_rows
from fpad_sdk import Sensor
from fpad_sdk.model.file import STARTER, load_model, save_model
from fpad_sdk.model.measurement import Measurement, Rate
from fpad_sdk.model.merge import join
from fpad_sdk.model.schema import FUSION, Gate
from vendors import write_model


def test_info_shows_errors_with_intervals_counts_and_terms(folder):
    measured = Measurement(
        method="5 folds by subject",
        ace=Rate(0.06, 0.01, 0.2, 3, 50),
        apcer=Rate(0.04, 0.0004, 0.21, 1, 25),
        bpcer=Rate(0.08, 0.01, 0.26, 2, 25),
        subjects=7,
    )
    path = write_model(folder / "m.fpad", Sensor("acme", 700), terms=("[research] only\x1b[2J",), measured=measured)
    text = fpad("info", path).stdout
    for expected in (
        hashlib.sha256(path.read_bytes()).hexdigest(),
        "Reader acme\n  700 dpi, threshold 0.5,",
        "5 folds by subject (subjects: 7)",
        "ACE      6.0%  (95% interval 1.0% to 20.0%; 3 of 50 captures wrong)",
        "APCER    4.0%  (95% interval 0.04% to 21.0%; 1 of 25 attacks let in)",
        "BPCER    8.0%  (95% interval 1.0% to 26.0%; 2 of 25 bona fide captures turned away)",
        r"Terms: [research] only\x1b[2J",
    ):
        assert expected in text


def test_info_says_what_is_unknown(folder):
    measured = Measurement(method="live only", ace=None, apcer=None, bpcer=Rate(0, 0, 0.1, 0, 25), subjects=3)
    text = fpad("info", write_model(folder / "m.fpad", Sensor("acme", 500), validated=False, measured=measured)).stdout
    assert "Not validated" in text
    assert "APCER  not measured" in text
    assert "errors were not measured" in fpad("info", write_model(folder / "n.fpad", Sensor("acme", 500))).stdout


def test_info_names_the_readers_that_lack_the_live_skin_gate(folder):
    path = write_model(folder / "old.fpad", Sensor("acme", 500), gates=())
    assert re.search("lacks the live-skin gate.*fpad onboard DATA --sensor acme", fpad("info", path).stdout)
    skin = Gate(role="skin", output=FUSION, pooling="mean", floor=0.0)
    assert "live-skin" not in fpad("info", write_model(folder / "new.fpad", Sensor("acme", 500), gates=(skin,))).stdout


def test_info_defaults_to_the_starter():
    assert "Reader virtual (simulated" in fpad("info").stdout


def test_info_names_a_damaged_file(folder, lenient):
    (folder / "cut.fpad").write_bytes(lenient[-1].read_bytes()[:5000])
    assert "cut.fpad is truncated" in fpad("info", "cut.fpad", status=2).stderr


def test_merge_keeps_each_readers_scores(folder):
    models = {key: write_model(folder / f"{key}.fpad", Sensor(key, 500), 2 - 3 * n) for n, key in enumerate("ab")}
    assert "readers: a, b" in fpad("merge", *models.values(), "-o", "both.fpad").stdout
    for key, path in models.items():
        [merged], [alone] = (score_rows("print.png", "-s", key, "-m", model) for model in ("both.fpad", path))
        assert (merged["score"], merged["decision"]) == (alone["score"], alone["decision"])


def test_merge_replaces_a_reader_only_on_request(folder, lenient, strict):
    call = "merge", lenient[-1], strict[-1], "-o", "both.fpad"
    assert "--replace" in fpad(*call, status=2).stderr
    assert not (folder / "both.fpad").exists()
    fpad(*call, "--replace")
    assert load_model("both.fpad").readers == load_model(strict[-1]).readers


def test_info_shows_the_worst_material_the_materials_and_the_date(folder):
    rates = {"gelatine": Rate(0, 0, 0.2, 0, 20), "latex": Rate(0.2, 0.01, 0.7, 1, 5)}
    pooled = Rate(0.04, 0.001, 0.2, 1, 25)
    measured = Measurement(
        method="m", ace=None, apcer=pooled, bpcer=None, subjects=3, materials=rates, date="2026-02-03"
    )
    text = fpad("info", write_model(folder / "m.fpad", Sensor("acme", 500), measured=measured)).stdout
    assert "Measured on 2026-02-03" in text
    assert "Worst material: latex\n    APCER   20.0%" in text
    assert "Materials: gelatine (0 of 20 let in), latex (1 of 5 let in)" in text
    assert "before the patches moved" not in text and "most spoofs" not in text
    measured = evolve(measured, materials={"latex": Rate(1, 0.4, 1, 4, 4)}, outdated=True)
    text = fpad("info", write_model(folder / "m.fpad", Sensor("acme", 500), measured=measured)).stdout
    assert "before the patches moved" in text and "most spoofs of 'latex' got in" in text


@pytest.mark.parametrize("options", [(), ("--replace",)])
@pytest.mark.parametrize("order", [1, -1])
def test_an_onboarded_files_copy_of_the_starter_gives_way_to_a_calibration(folder, order, options):
    starter = load_model()
    calibrated = evolve(starter.readers[0], threshold=0.8, calibrated_on=("digest",))
    save_model(evolve(starter, readers=(calibrated, *starter.readers[1:])), "site.fpad")
    save_model(join([starter, load_model(write_model(folder / "new.fpad", Sensor("new", 500)))]), "onboarded.fpad")
    fpad("merge", *["site.fpad", "onboarded.fpad"][::order], "-o", "both.fpad", *options)
    both = load_model("both.fpad")
    assert both.reader(calibrated.sensor.id) == calibrated and both.reader("new")
    assert "adjusted on 1 captures) by: threshold 0.5" in fpad("merge", STARTER, "-o", "both.fpad", "--replace").stdout
