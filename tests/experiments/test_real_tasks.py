"""Tasks that really train, for a few steps on simulated captures. They prove the plumbing and no accuracy."""

import json
from collections import Counter
from types import SimpleNamespace

from fpad_sdk import PadEngine, Sensor, hookimpl
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.experiments import perform
from fpad_sdk.experiments.experiment import experiment
from fpad_sdk.registry import Registry

READERS = [Sensor("a", 500), Sensor("b", 500)]
TINY = {"steps": 10, "batch": 16, "views": 0, "folds": 2, "cross_validate": False}


def test_onboarding_in_other_processes_gives_the_engines_own_answers(manifest, tmp_path):
    options = {"sensors": READERS, "sources": ["a"], "captures": ["4+4"], "draws": 1, "settings": TINY}
    methods, lines = ["no-adaptation", "onboarding"], []
    done = experiment("onboarding", manifest, tmp_path, methods=methods, jobs=2, announce=lines.append, **options)
    plain, refused = done.records
    assert not done.failures
    assert "Too few captures" in refused.outcome.refused
    assert refused.rates["ace"] == 0.5
    assert len(lines) == 3
    tests = [one for one in load_dataset(manifest, ["b"]) if one.split == "test"]
    with PadEngine(tmp_path / "models" / plain.task.model_key / "model.fpad", allow_unvalidated=True) as engine:
        wrong = [engine.score(one.path, READERS[1]).is_live != one.live for one in tests]
    assert plain.rates["ace"] == sum(wrong) / len(tests)


def test_a_generator_is_fitted_once_for_two_rows_and_checked(manifest, tmp_path, monkeypatch):
    from fpad_sdk.training.run import Run

    steps, names = Run.steps, []
    monkeypatch.setattr(
        Run, "steps", lambda run, name, *rest: (names.append(name) or one for one in steps(run, name, *rest))
    )
    (again := tmp_path / "again.toml").write_text('extends = "stargan-fusion"\nobjective = { id = "arl" }')
    (registry := Registry()).register(SimpleNamespace(fpad_recipes=hookimpl(lambda: {"again": again})))
    done = experiment(
        "methods",
        manifest,
        tmp_path,
        sensors=READERS,
        sources=["a"],
        domains=[one for one in load_dataset(manifest, ["c"]) if one.live],
        dpi={"c": Sensor("c", 500)},
        methods=["stargan-fusion", "again"],
        registry=registry,
        stress=1,
        families=["handling", "blur"],
        captures=["16+0"],
        draws=1,
        settings={**TINY, "extractor.settings.size": 32, "stargan.steps": 2, "stargan.count": 64},
        sheets=True,
    )
    assert not done.failures
    assert Counter(names) == {"stargan": 2, "training": 20}
    run, _ = json.loads(done.json.read_text())["runs"]
    assert run["translation"]["patches"] > 0
    assert {"ace", "engine_ace", "tdr"} <= set(run["rates"])
    assert run["budget"] == "10 steps of 16, stargan 2 steps"
    assert set(run["stress"]) == {"handling", "blur", "live rejected"}
    assert [table.title for table in done.tables] == ["a to b", "Do the generators translate?", "Stress test"]
    assert list((tmp_path / "sheets").glob("*/*.png"))


def test_fine_tuning_runs_on_five_of_each_and_a_new_test_trains_nothing(manifest, tmp_path, monkeypatch):
    options = {"sensors": READERS, "sources": ["a"], "captures": ["5+5"], "draws": 1, "settings": TINY}
    options["methods"] = ["onboarding-arl"]
    (first,) = experiment("methods", manifest, tmp_path, stress=0, **options).records
    assert (first.outcome.refused, first.outcome.failed, first.stress) == (None, None, {})
    monkeypatch.setattr(perform, "learn", None)
    (second,) = experiment("methods", manifest, tmp_path, stress=1, families=["blur"], **options).records
    assert second.rates == first.rates | {"stressed_apcer": second.stress["blur"]}


def test_a_failed_task_keeps_its_traceback(manifest, tmp_path, monkeypatch):
    def out_of_memory(*_):
        raise MemoryError("Too large.")

    monkeypatch.setattr(perform, "learn", out_of_memory)
    options = {"sensors": READERS, "sources": ["a"], "captures": ["5+5"], "draws": 1, "methods": ["onboarding"]}
    done = experiment("methods", manifest, tmp_path, **options)
    assert list(done.failures.values()) == ["Its base failed (base, a).", "MemoryError('Too large.')"]
    assert "in out_of_memory" in json.loads(done.json.read_text())["tracebacks"]["base, a"]
    assert sum("in out_of_memory" in path.read_text() for path in tmp_path.glob("cells/*.json")) == 1


def test_the_figure_shows_the_features_of_a_minutiae_model(manifest, tmp_path):
    settings = {**TINY, "encoder.id": "ridgenet", "extractor.settings.count": 4}
    options = {"sensors": READERS, "targets": ["b"], "methods": ["naive-arl"], "captures": ["12+12"]}
    done = experiment("umg-arl-figure-3", manifest, tmp_path, settings=settings, **options)
    assert not done.failures
    assert [one.tested_on for one in done.records] == ["source", "all materials"]
    assert 'alt="naive-arl on b"' in done.report.read_text()
    assert not (tmp_path / "sheets").exists()
