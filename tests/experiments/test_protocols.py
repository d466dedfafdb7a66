"""What each preset trains and tests on, and the arithmetic of its tables. A stand-in takes the place of training."""

import importlib
import json
import shutil
from types import SimpleNamespace

import pytest
from attrs import evolve
from typer.testing import CliRunner

from fpad_sdk import DatasetError, FpadError, SettingError
from fpad_sdk.cli.app import app
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.experiments import experiment as module
from fpad_sdk.experiments import runner
from fpad_sdk.experiments.presets import PRESETS
from fpad_sdk.experiments.tasks import Outcome, save_outcome
from fpad_sdk.recipes import load_recipe
from fpad_sdk.simulator import write_dataset
from fpad_sdk.training import keys
from fpad_sdk.training.data.folds import folds_of, folds_to_hold_out
from vendors import install

DPI = {"a": 500, "b": 500, "c": 500}


class Trainer:
    """Scores every capture rightly, unless `score` says otherwise."""

    def __init__(self):
        self.tasks = []
        self.score = lambda task, sample: 0.9 if sample.live else 0.1
        self.outcome = lambda task: None

    def __call__(self, task, folder, registry, progress):
        if task.base and not folder.model(task.base).exists():
            return Outcome(failed="Its base failed.")
        self.tasks.append(task)
        scores = [self.score(task, sample) for sample in task.tests]
        answers = [(s, "no_decision" if s is None else "bona_fide" if s >= 0.5 else "attack", None) for s in scores]
        answers = [(*answer, answer[0] is None) for answer in answers]
        estimates = {sample.sensor: (0.02, 0.0, 0.1) for sample in task.job.samples}
        outcome = self.outcome(task) or Outcome(answers=dict.fromkeys(task.scorings, answers), estimates=estimates)
        save_outcome(folder.result(task), task.name, outcome)
        if not outcome.failed:
            folder.model(task).parent.mkdir(parents=True, exist_ok=True)
            folder.model(task).touch()
        return outcome


@pytest.fixture
def trainer(monkeypatch):
    monkeypatch.setattr(runner, "perform", stand_in := Trainer())
    return stand_in


@pytest.fixture
def run(manifest, tmp_path, trainer, monkeypatch):
    def call(preset, data=manifest, checked=False, **options):
        trainer.tasks.clear()
        with monkeypatch.context() as patch:
            if not checked:
                patch.setattr(module, "check_tasks", lambda *_: None)
            dpi = dict.fromkeys(options.get("sensors", DPI), 500)
            return module.experiment(preset, data, tmp_path / "out", **{"dpi": dpi, **options})

    return call


def rows(table):
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


def digests(samples, reader):
    return {sample.digest for sample in samples if sample.sensor == reader}


def with_unknown_material(manifest):
    return [
        evolve(one, material="rtv") if not one.live and one.subject.endswith("5") else one
        for one in load_dataset(manifest)
    ]


ONBOARDING = {"sensors": ["a", "b"], "captures": ["6+6"], "draws": 2, "methods": ["onboarding"]}


def test_onboarding_shares_a_base_that_never_saw_the_target(run, trainer):
    run("onboarding", **{**ONBOARDING, "captures": ["6+6", "10+10", "6+0"]})
    bases, onboarded = trainer.tasks[:2], trainer.tasks[2:]
    assert [{one.sensor for one in base.job.samples} for base in bases] == [{"a"}, {"b"}]
    assert len(onboarded) == 12
    for task in onboarded:
        assert {one.split for one in task.job.samples} == {"train"}
        assert {one.split for one in task.tests} == {"test"}
        assert task.job.samples[0].sensor != task.base.job.samples[0].sensor
    draws = {task.name.removeprefix("onboarding, a to b, "): digests(task.job.samples, "b") for task in onboarded}
    assert draws["6+0, draw 1"] < draws["6+6, draw 1"] < draws["10+10, draw 1"]
    assert draws["6+6, draw 1"] != draws["6+6, draw 2"]


def test_a_refused_draw_counts_as_chance_and_the_estimate_is_checked(run, trainer):
    trainer.outcome = lambda task: Outcome(refused="Too few.") if task.name.endswith("a to b, 6+6, draw 1") else None
    trainer.score = lambda task, one: 0.9 if one.live or ("b to a" in task.name and one.subject[-1] == "4") else 0.1
    overall, pairs, estimates = map(rows, run("onboarding", **ONBOARDING).tables)
    assert [(row["Runs"], row["ACE"], row["Worst ACE"]) for row in pairs] == [
        ("2, 1 refused", "25.00% ± 35.36", "50.00%"),
        ("2", "25.00% ± 0.00", "25.00%"),
    ]
    assert overall[0]["ACE"] == "25.00% ± 20.41"
    assert (estimates[0]["Interval held it"], estimates[0]["Test was worse"]) == ("1 of 3", 2)


def test_only_what_changed_runs_again(run, trainer, manifest, tmp_path):
    first = run("onboarding", **ONBOARDING)
    moved = shutil.copytree(manifest.parent, tmp_path / "moved")
    assert run("onboarding", moved, **ONBOARDING).tables == first.tables
    assert not trainer.tasks
    run("onboarding", **ONBOARDING, settings={"onboarding.steps": 5})
    assert [bool(task.base) for task in trainer.tasks] == [True] * 4
    for change, tasks in (({"settings": {"base.steps": 5}}, 6), ({"seed": 1}, 6), ({"dpi": {"a": 500, "b": 520}}, 5)):
        run("onboarding", **ONBOARDING, **change)
        assert len(trainer.tasks) == tasks


def test_a_failure_spares_the_other_tasks_and_is_tried_again(run, trainer):
    trainer.outcome = lambda task: Outcome(failed="Out of memory.") if task.name == "base, a" else None
    done = run("onboarding", **ONBOARDING)
    assert sorted(done.failures) == ["base, a", *(f"onboarding, a to b, 6+6, draw {n}" for n in (1, 2))]
    assert [row["ACE"] for row in rows(done.tables[1])] == ["n/a", "0.00% ± 0.00"]
    trainer.outcome = lambda task: None
    assert len(run("onboarding", **ONBOARDING, saved_only=True).failures) == 3
    assert not run("onboarding", **ONBOARDING).failures
    assert len(trainer.tasks) == 3


def test_methods_share_one_encoder_and_the_same_draw(run, trainer, manifest):
    domains = [one for one in load_dataset(manifest, ["c"]) if one.live]
    options = {"sensors": ["a", "b"], "sources": ["a"], "captures": ["8+8"], "draws": 1}
    run("methods", **options, dpi=DPI, domains=domains, settings={"base.extractor.settings.size": 32, "umg.steps": 7})
    jobs = {task.name.partition(",")[0]: task.job for task in trainer.tasks}
    base = jobs["base"].recipe
    for method in ("no-adaptation", "naive", "arl", "naive-arl", "umg", "umg-arl", "stargan-fusion"):
        assert (jobs[method].recipe.extractor, jobs[method].recipe.encoder) == (base.extractor, base.encoder)
    assert len({tuple(job.domains) for name, job in jobs.items() if name != "onboarding"}) == 1
    assert len({frozenset(digests(job.samples, "a")) for name, job in jobs.items() if name != "onboarding"}) == 1
    assert {one.sensor for one in jobs["naive"].domains} == {"c"}
    drawn = digests(jobs["onboarding"].samples, "b")
    for method in ("naive", "naive-arl", "umg", "umg-arl", "stargan-fusion", "onboarding-source", "spoof-buster-naive"):
        assert digests(jobs[method].samples, "b") == drawn
    assert not any(digests(jobs[method].samples, "b") for method in ("no-adaptation", "arl", "spoof-buster"))
    assert jobs["umg"].recipe.generator.settings["steps"] == 7
    assert jobs["spoof-buster"].recipe.encoder.settings["name"] == "mobilenetv1_100"


def test_tables_4_and_5_part_the_materials_and_share_their_models(run, trainer, manifest):
    def score(task, one):
        if one.live:
            return None if one.path.stem.endswith("4_0_0") else 0.9
        return 0.95 if one.material == "rtv" and one.sensor == "a" else 0.1

    trainer.score, data = score, with_unknown_material(manifest)
    options = {"sensors": list("abc"), "methods": ["naive"], "captures": ["4+4"]}
    (known,) = rows(run("umg-arl-table-4", data, **options).tables[0])
    assert len(trainer.tasks) == 3
    done = run("umg-arl-table-5", data, **options)
    (unknown,) = rows(done.tables[0])
    assert not trainer.tasks
    assert [known[f"Target {reader}"] for reader in "abc"] == ["100.00%"] * 3
    assert [unknown[f"Target {reader}"] for reader in "abc"] == ["0.00%", "100.00%", "100.00%"]
    assert unknown["Target mean"] == "66.67% ± 57.74"
    assert unknown["Source mean"] == known["Source mean"] == "83.33% ± 14.43"
    assert {(one.rates["bpcer"], one.unscored) for one in done.records} == {(0, 1), (0, 2)}


def test_one_source_trains_once_for_all_its_targets(run, trainer):
    trainer.score = lambda task, one: 0.9 if one.live or (one.sensor == "c" and not task.job.recipe.generator) else 0.1
    done = run("one-source", sources=["a"], captures=["5+0"])
    (adapted,) = [task.job for task in trainer.tasks if task.job.recipe.generator]
    assert [(one.sensor, one.live) for one in adapted.samples[32:]] == [("b", True)] * 5 + [("c", True)] * 5
    assert [row["Mean accuracy"] for row in rows(done.tables[0])] == ["75.00% ± 35.36", "100.00% ± 0.00"]


def test_the_material_left_out_is_the_only_one_tested(run, trainer):
    run("leave-one-material-out", sensors=["a"], methods=["umg-arl"])
    assert len(trainer.tasks) > 1
    for task in trainer.tasks:
        (material,) = {one.material for one in task.tests if not one.live}
        assert material not in {one.material for one in task.job.samples}
        assert task.job.recipe.generator.settings["mode"] == "materials"
        assert task.job.recipe.objective.settings["hidden"] == "material"


def test_cross_validation_holds_out_each_training_subject_once(run, trainer):
    run("cross-validation", sensors=["a"], folds=2)
    held = [{one.subject for one in task.tests} for task in trainer.tasks]
    assert sorted(subject for fold in held for subject in fold) == ["000", "001", "002", "003"]
    assert [{one.subject for one in task.job.samples} for task in trainer.tasks] == held[::-1]


def test_a_fold_without_spoofs_still_counts_in_the_pooled_ace(run, trainer, manifest):
    data = [one for one in load_dataset(manifest) if one.live or one.subject != "000"]
    trainer.score = lambda task, one: 0.9 if one.live and one.subject != "000" else 0.1
    (row,) = rows(run("cross-validation", data, sensors=["a"], folds=4).tables[0])
    assert (row["Runs"], row["ACE"], row["Pooled ACE"]) == ("4, 1 missing", "0.00% ± 0.00", "12.50%")


def test_data_without_splits_is_divided_by_subject(run, trainer, manifest):
    done = run("onboarding", [evolve(one, split=None) for one in load_dataset(manifest)], **ONBOARDING)
    trained = {one.subject for task in trainer.tasks for one in task.job.samples}
    tested = {one.subject for task in trainer.tasks for one in task.tests}
    assert (len(trained), len(tested), trained & tested) == (8, 4, set())
    assert any("by subject" in note for note in done.notes)


METHODS = {"sensors": ["a", "b"], "sources": ["a"], "methods": ["onboarding-source", "onboarding-arl"]}


def test_every_row_runs_on_live_captures_alone_and_no_spoof_implies_the_source(run, trainer):
    methods = ["naive", "naive-arl", "stargan-fusion", "onboarding-source"]
    done = run("methods", **{**METHODS, "methods": methods}, captures=["6+0"], draws=1, checked=True)
    assert [row["Runs"] for row in rows(done.tables[0])] == ["1"] * 4
    jobs = {task.name.partition(",")[0]: task.job for task in trainer.tasks}
    assert len({frozenset(digests(jobs[method].captures, "b")) for method in methods}) == 1
    for job in (jobs[method] for method in methods[:3]):
        assert {one.sensor for one, seen in zip(job.captures, job.labelled, strict=True) if seen} == {"a"}


def test_validation_holds_each_training_capture_out_once_with_its_person(run, trainer, manifest):
    same_people = [evolve(one, subject=one.subject[-1]) for one in load_dataset(manifest)]
    done = run("methods", same_people, **METHODS, captures=["4+4"], validate=True, stress=2)
    assert [table.title for table in done.tables] == ["Cross-validation: a to b", "a to b"]
    folds = [one for one in done.records if (one.tested_on, one.method) == ("validation", "onboarding-arl")]
    training = [one.path for one in load_dataset(manifest, ["b"]) if one.split == "train"]
    assert sorted(sample.path for one in folds for sample in one.tests) == sorted(training)
    for one in folds:
        trained = (*one.task.job.captures, *one.task.base.job.captures)
        assert not {sample.subject for sample in one.tests} & {sample.subject for sample in trained}
        assert len(one.task.stressed) == 4 and set(one.task.stressed) <= set(one.tests)


def test_the_gain_is_paired_by_draw_and_the_interval_widens_with_the_draws(run, trainer):
    def score(task, one):  # The control lets in one person's spoofs, and in its second draw both people's.
        fooled = "source" in task.name and (one.subject[-1] == "4" or "draw 2" in task.name)
        return 0.9 if one.live or fooled else 0.1

    trainer.score = score
    control, arl = rows(run("methods", **METHODS, captures=["4+4"]).tables[0])
    assert (control["ACE"], control["Gain"], arl["Gain"]) == ("33.33% ± 14.43", "n/a", "+33.3 ± 35.9")
    assert float(control["95% interval"].split()[-1][:-1]) > 33.3 + 35.9
    assert arl["95% interval"].startswith("0.0% to")


def test_more_sizes_of_the_same_draws_do_not_narrow_a_margin(run, trainer):
    trainer.score = lambda task, one: 0.9 if one.live or ("source" in task.name and "draw 2" in task.name) else 0.1
    by_size, pooled = map(rows, run("methods", **METHODS, captures=["3+3", "4+4", "6+6"]).tables)
    assert {row["Gain"] for row in (*by_size, *pooled)} == {"n/a", "+16.7 ± 71.7"}
    assert by_size[0]["95% interval"] == pooled[0]["95% interval"]


@pytest.mark.parametrize("size", ["2+2", "5+5"])
@pytest.mark.parametrize("method", ["naive", "stargan-fusion", "spoof-buster-naive"])
def test_a_small_draw_leaves_a_fold_to_calibrate_on(run, trainer, method, size):
    run("methods", **METHODS | {"methods": [method]}, captures=[size])
    for job in (task.job for task in trainer.tasks):
        assert len(folds_to_hold_out(job, folds_of(job), SimpleNamespace(reasons=[None] * len(job.captures)))) == 1


def test_validation_says_when_it_cannot_hold_people_apart(run, trainer):
    for draws, warned in ((4, False), (5, True)):
        notes = run("methods", **METHODS, captures=["4+4"], validate=True, draws=draws).notes
        assert any("'b' has too few people" in note for note in notes) is warned


def test_changed_spoofs_have_a_gain_of_their_own_and_the_sizes_are_pooled(run, trainer):
    def outcome(task):
        answers = [(0.9, "bona_fide", None, False)] * len(task.tests)
        shares = {"blur": 0.1, "median": 0.5 if "source" in task.name else 0.1, "unchanged": 0.9, "live rejected": 1.0}
        return Outcome(answers={"engine": answers}, stress={"b": shares})

    trainer.outcome = outcome
    pooled = run("methods", **METHODS | {"stress": 1}, captures=["4+4", "6+6"]).tables[1]
    assert pooled.title == "All pairs and sizes"
    assert [(row["Runs"], row["Let in under stress"], row["Stress gain"]) for row in rows(pooled)] == [
        ("6", "30.00%", "n/a"),
        ("6", "10.00%", "+20.0 ± 0.0"),
    ]


def test_unseen_spoofs_are_reported_and_never_train(run, trainer, tmp_path):
    unseen = write_dataset(tmp_path / "unseen", people=1, per_person=3, seed=77, look=1)
    unseen = [evolve(one, subject="stranger") for one in load_dataset(unseen, ["b"])]
    trainer.score = lambda task, one: 0.9 if one.live or (one.subject == "stranger" and "arl" in task.name) else 0.1
    done = run("methods", **METHODS, captures=["4+4"], draws=1, unseen={"b": unseen})
    assert [(row["Spoofs"], row["Let in"]) for row in rows(done.tables[-1])] == [(3, "0.00%"), (3, "100.00%")]
    assert [row["ACE"] for row in rows(done.tables[0])] == ["0.00%"] * 2
    assert not any(one.subject == "stranger" for task in trainer.tasks for one in task.job.captures)


def test_a_change_to_a_plugins_code_runs_the_tasks_that_use_it(run, trainer, tmp_path, monkeypatch):
    source = """
        from fpad_sdk.hookspecs import lazy

        @hookimpl
        def fpad_generators():
            return {"acme": lazy("acme_networks:Generator")}
    """
    networks = install(tmp_path, monkeypatch, "acme-pad", source).with_name("acme_networks.py")
    options = {**METHODS, "methods": ["onboarding-source", "onboarding-acme"], "captures": ["4+4"], "draws": 1}
    for width, expected in ((8, 3), (8, 0), (16, 1)):
        networks.write_text(f"WIDTH = {width}")
        importlib.invalidate_caches()
        keys._source.cache_clear()  # As in a new process.
        run("methods", **options)
        assert len(trainer.tasks) == expected


def test_the_key_covers_the_finger_check_and_the_built_in_encoder(run, monkeypatch):
    contents, read = keys._contents, set()
    monkeypatch.setattr(keys, "_contents", lambda path, time: read.add(path.name) or contents(path, time))
    keys._source.cache_clear()
    run("onboarding", **ONBOARDING)
    assert {"finger.py", "ridgenet.py", "spread.py", "loop.py", "perform.py"} <= read


SMALL = {"sensors": ["a", "b"], "captures": ["4+4"]}


@pytest.mark.parametrize(
    ("preset", "options", "message"),
    [
        ("table-1", {}, "no preset"),
        ("umg-arl-table-7", {}, "lumidigm-venus302"),
        ("umg-arl-table-5", SMALL, "unknown materials"),
        ("onboarding", {"sensors": ["a"]}, "another as the target"),
        ("onboarding", {}, "needs 25 live captures"),
        ("onboarding", {"captures": ["25"]}, r"LIVE\+SPOOF"),
        ("onboarding", {"dpi": {}}, "--dpi a=N"),
        ("onboarding", {"draws": 0}, "draws"),
        ("onboarding", {"settings": {"umg.steps": 1}}, "sets nothing"),
        ("onboarding", {**SMALL, "settings": {"onboarding.stepz": 1}}, "recipe is invalid"),
        ("methods", {"families": ["magic"]}, "no family"),
        ("methods", {"unseen": {"z": "spoofs"}}, "--unseen names 'z'"),
        ("one-source", {"validate": True}, "--validate"),
        ("methods", {"methods": ["magic"]}, "no method"),
        ("methods", {**SMALL, "methods": ["naive", "arl"]}, "two sensors"),
        ("methods", {**SMALL, "methods": ["umg"], "settings": {"umg.pretrained": "absent.pth"}}, "absent.pth"),
        ("methods", {**SMALL, "methods": ["onboarding-umg"], "settings": {"umg.pretrained": "no.pth"}}, "no.pth"),
        ("one-source", {**SMALL, "settings": {"pretrained": "absent.pth", "stargan.width": 4}}, "absent.pth"),
    ],
)
def test_what_is_missing_is_named_before_any_training(run, trainer, preset, options, message):
    with pytest.raises(FpadError, match=message):
        run(preset, checked=True, **options)
    assert not trainer.tasks


def test_a_test_capture_cannot_train_as_a_domain(run, manifest):
    leaked = [evolve(one, sensor="c", subject="", split=None) for one in load_dataset(manifest, ["a"])]
    with pytest.raises(DatasetError, match="same image"):
        run("methods", **SMALL, dpi=DPI, domains=leaked)


def test_an_experiment_refuses_torchrun(run, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(SettingError, match="--jobs"):
        run("onboarding")


def test_the_command_prints_its_tables_and_fails_with_a_task(trainer, manifest, tmp_path):
    trainer.outcome = lambda task: Outcome(failed="Out of memory.") if "fold 2" in task.name else None
    call = ["experiment", "cross-validation", str(manifest), "-o", str(tmp_path), "-s", "a", "--dpi", "a=500"]
    result = CliRunner().invoke(app, [*call, "--folds", "2"])
    assert result.exit_code == 1
    assert "2, 1 missing" in result.stdout
    assert json.loads((tmp_path / "cross-validation.json").read_text())["failures"] == {
        "default, fold 2": "Out of memory."
    }
    assert "Out of memory." in (tmp_path / "cross-validation.html").read_text()


def test_the_manual_names_every_preset_and_method(request):
    manual = (request.config.rootpath / "docs" / "experiments.md").read_text(encoding="utf-8")
    for name, preset in PRESETS.items():
        assert all(f"`{word}`" in manual for word in (name, *preset.methods))


def test_naive_differs_from_its_parent_by_the_data_alone():
    for naive, parent in (("naive", "spoof-buster"), ("naive-arl", "arl")):
        assert evolve(load_recipe(naive), description="") == evolve(load_recipe(parent), description="")
    assert load_recipe("umg-arl").objective == load_recipe("arl").objective
