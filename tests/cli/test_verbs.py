import inspect
import json
import shutil
from unittest.mock import create_autospec

import pytest

import fpad_sdk
from command import fpad
from fpad_sdk import Sensor
from fpad_sdk._support import extras
from fpad_sdk.model.file import load_model
from fpad_sdk.simulator import write_dataset
from vendors import write_model

CALLS = {
    "train": "a b -o m.fpad -s x -s y --dpi 508 --recipe r.toml --set steps=2 --set a.b=c --seed 3 --target y "
    "--domains d --terms one --terms two --sheets s",
    "onboard": "a -o m.fpad -s x -m base.fpad --dpi 508 --inverted --dry-run --seed 3 --live-only "
    "--source b --adapter umg --arl "
    "--set steps=2 --terms one --report r.html --pictures --sheets s",
    "evaluate": "a -m m.fpad -s x --allow-unvalidated --json e.json --scores s.csv --report r.html --pictures "
    "--threshold 0.7 --attempts 3 --matches m.csv --match-threshold 40 --stress --backend torch "
    "--max-apcer 1% --max-bpcer 0.05",
    "calibrate": "a -m base.fpad -o m.fpad -s x --bpcer 2% --apcer 0.01 --dry-run",
}
ARGUMENTS = {
    "train": {
        "data": ["a", "b"],
        "output": "m.fpad",
        "sensors": ["x", "y"],
        "dpi": 508,
        "recipe": "r.toml",
        "settings": {"steps": 2, "a.b": "c"},
        "seed": 3,
        "target": "y",
        "domains": "d",
        "terms": ["one", "two"],
        "sheets": "s",
    },
    "onboard": {
        "data": "a",
        "output": "m.fpad",
        "sensor": str(Sensor("x", 508, inverted=True)),
        "model": "base.fpad",
        "dry_run": True,
        "seed": 3,
        "live_only": True,
        "source": "b",
        "adapter": "umg",
        "arl": True,
        "settings": {"steps": 2},
        "terms": ["one"],
        "report": "r.html",
        "pictures": True,
        "sheets": "s",
    },
    "evaluate": {
        "data": "a",
        "model": "m.fpad",
        "sensors": ["x"],
        "max_apcer": "1%",
        "max_bpcer": "0.05",
        "threshold": 0.7,
        "attempts": 3,
        "matches": "m.csv",
        "match_threshold": 40,
        "stress": True,
        "backend": "torch",
        "allow_unvalidated": True,
        "workers": "all",
        "json": "e.json",
        "scores": "s.csv",
        "report": "r.html",
        "pictures": True,
    },
    "calibrate": {
        "data": "a",
        "model": "base.fpad",
        "output": "m.fpad",
        "sensors": ["x"],
        "bpcer": "2%",
        "apcer": "0.01",
        "dry_run": True,
        "workers": "all",
    },
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    write_dataset(folder, people=5, per_person=6, seed=77)
    return folder


@pytest.mark.parametrize("verb", CALLS)
def test_every_option_reaches_the_verb_and_ctrl_c_ends_it(monkeypatch, verb):
    real = getattr(fpad_sdk, verb)
    stand_in = create_autospec(real, side_effect=KeyboardInterrupt)
    monkeypatch.setitem(vars(fpad_sdk), verb, stand_in)
    result = fpad(verb, *CALLS[verb].split(), status=130)
    given = inspect.signature(real).bind(*stand_in.call_args.args, **stand_in.call_args.kwargs).arguments
    given.pop("on_change", None)
    assert json.loads(json.dumps(given, default=str)) == {**ARGUMENTS[verb], "progress": True}
    assert ("same command again to resume" in result.stderr) == (verb in ("train", "onboard"))


@pytest.mark.parametrize("verb", CALLS)
def test_a_missing_extra_prints_the_install_line(monkeypatch, verb):
    extra = "train" if verb in ("train", "onboard") else "eval"
    monkeypatch.setitem(extras.EXTRAS, extra, ("no_such_module",))
    assert f'pip install "fpad-sdk[{extra}]"' in fpad(verb, *CALLS[verb].split(), status=2).stderr


def test_evaluate_prints_each_material_with_counts_and_intervals(folder, data, lenient):
    text = fpad("evaluate", data, *lenient, "--json", "e.json").stdout
    rows = {line.split("  ")[1]: line for line in text.splitlines() if line.startswith("  ")}
    assert text.startswith("acme: not fit for use\n")
    assert "0.5 (in use)" in rows
    assert "Reader acme: 30 live and 30 spoof captures of 5 subjects" in text
    assert rows["ACE"].split()[1] == "50.0%"
    materials = json.loads((folder / "e.json").read_text())["readers"]["acme"]["apcer_by_material"]
    assert len(materials) > 1
    for name, rate in materials.items():
        assert rows[name].endswith(f"{rate['low']:.1%} to 100.0%  {rate['total']} of {rate['total']}")
    assert "Wrote e.json" in text


def test_data_that_is_refused_gives_status_1(lenient):
    assert "nowhere" in fpad("evaluate", "nowhere", *lenient, status=1).stderr


def test_calibrate_prints_the_new_threshold_or_what_is_lacking(folder, lenient):
    data = write_dataset(folder / "data", people=14, per_person=1, seed=78)
    shutil.rmtree(data / "spoof")
    call = "calibrate", data, *lenient, "-o", "new.fpad"
    assert "at least 299" in fpad(*call, "--bpcer", "1%", status=1).stderr
    assert "like 0.01 or 1%" in fpad(*call, "--bpcer", "low", status=2).stderr
    assert "either" in fpad(*call, status=2).stderr
    text = fpad(*call, "--bpcer", "20%", "--dry-run").stdout
    assert "live turned away  0.0% (0 of 14)  0.0% (0 of 14)" in text
    assert text.endswith("Dry run: nothing was written.\n") and not (folder / "new.fpad").exists()
    text = fpad(*call, "--bpcer", "20%").stdout
    assert f"threshold {load_model('new.fpad').reader('acme').threshold:.4g}" in text
    assert "of 14 bona fide captures" in text


TINY = [f"--set={setting}" for setting in ("steps=2", "batch=8", "views=0", "folds=2")]


def test_train_prints_what_it_measured(data):
    text = fpad("train", data, "-s", "virtual", "-o", "m.fpad", *TINY).stdout
    measured = load_model("m.fpad").reader("virtual").measured
    assert f"{measured.ace.errors} of {measured.ace.total} captures wrong" in text
    assert text.endswith("Wrote m.fpad\n")


def test_onboard_prints_its_estimate_the_inherited_terms_and_its_notes(folder, data):
    base = write_model(folder / "base.fpad", Sensor("acme", 500), terms=("Research only.",))
    text = fpad("onboard", data, "-s", "virtual", "-m", base, "-o", "m.fpad", "--live-only", *TINY).stdout
    bpcer = load_model("m.fpad").reader("virtual").measured.bpcer
    assert f"{bpcer.errors} of {bpcer.total} bona fide captures turned away" in text
    assert "Terms: Research only." in text
    assert "Note: Without spoofs the APCER is unknown" in text
