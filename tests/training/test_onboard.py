import re
import shutil

import cv2
import numpy as np
import pytest
from attrs import evolve

import fpad_sdk
from command import fpad
from fpad_sdk import DatasetError, PadEngine, Reason, Sensor, SettingError, UnknownSensorError
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.model.file import STARTER, load_model
from fpad_sdk.simulator import simulate, write_dataset
from fpad_sdk.training import onboard as onboarding
from fpad_sdk.training.onboarding_recipe import working_dpi

SMALL = {"steps": 60, "batch": 32, "views": 160, "folds": 2}


@pytest.fixture(scope="module")
def site(simulated, tmp_path_factory):
    """The reader `first` is onboarded in place, and `second` lands in the same file meanwhile."""
    path = tmp_path_factory.mktemp("site") / "site.fpad"
    shutil.copy(STARTER, path)
    learn = onboarding.learn

    def overlapped(*arguments):
        patch.undo()
        fpad_sdk.onboard(simulated[2], path, sensor="second", dpi=500, settings=SMALL)
        return learn(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(onboarding, "learn", overlapped)
        report = path.with_suffix(".html")
        done = fpad_sdk.onboard(simulated[1], path, sensor="first", dpi=500, model=path, settings=SMALL, report=report)
    return path, done


@pytest.fixture
def job_of(monkeypatch, tmp_path):
    """What onboarding would learn from, without the training."""

    def stop(job, *_):
        raise InterruptedError(job)

    def job(data, **options):
        with pytest.raises(InterruptedError) as caught:
            fpad_sdk.onboard(data, tmp_path / "m.fpad", **{"sensor": "new", "dpi": 500, **options})
        return caught.value.args[0]

    monkeypatch.setattr(onboarding, "learn", stop)
    return job


def test_both_overlapping_readers_decide_with_no_plugin(site):
    engine = PadEngine(site[0])
    for look, sensor in ((1, "first"), (2, "second")):
        right = [
            engine.score(simulate(seed, live=live, finger=600 + seed, look=look), sensor).is_live == live
            for seed in range(10)
            for live in (True, False)
        ]
        assert sum(right) >= 18


def test_other_readers_scores_stay_bit_for_bit(site, engine, live):
    after = PadEngine(site[0])
    for sensor in ("virtual", "biometrika-fx2000", "generic-500dpi"):
        assert evolve(after.score(live, sensor), model="") == evolve(engine.score(live, sensor), model="")


def test_the_estimate_and_the_terms_are_stored(site):
    path, done = site
    model = load_model(path)
    reader, base = model.reader("first"), model.pipeline(model.base)
    provenance = model.pipeline(reader.pipeline).provenance
    assert reader == done.reader
    assert reader.measured.method.startswith("2-fold cross-validation by subject, with the folds' networks")
    assert reader.measured.ace.total == 40
    assert (provenance.parent, provenance.terms) == (base.id, base.provenance.terms) and provenance.terms
    assert set(base.provenance.captures) < set(provenance.captures)
    assert "cross-validation by subject" in path.with_suffix(".html").read_text()


def test_labels_that_mean_nothing_are_refused_and_nothing_is_written(simulated, tmp_path):
    samples = [one for one in load_dataset(simulated[1], ["new"]) if one.live]
    samples += [one for one in load_dataset(simulated[2], ["new"]) if one.live]
    coin = np.random.default_rng(0).permutation(len(samples)) % 2
    shuffled = [evolve(one, live=bool(side)) for one, side in zip(samples, coin, strict=True)]
    with pytest.raises(DatasetError, match=r"above the limit of 15%.*fpad onboard"):
        fpad_sdk.onboard(shuffled, tmp_path / "m.fpad", sensor="new", dpi=500, settings=SMALL)
    assert list(tmp_path.iterdir()) == []


def test_live_only_does_not_call_every_capture_live(real_data, tmp_path):
    """Green Bit is new to the starter, but has two live captures. FX2000's test split is at least new people."""
    samples = [evolve(one, sensor="new", split=None) for one in _test_split(real_data)]
    given = [one for one in samples if one.live][:50:2]
    path = tmp_path / "m.fpad"
    done = fpad_sdk.onboard(given, path, sensor="new", dpi=569, live_only=True)
    assert (done.reader.validated, done.reader.measured.apcer, done.reader.measured.ace) == (False, None, None)
    assert PadEngine(path).score(given[0].path, "new").reason is Reason.SENSOR_NOT_VALIDATED
    engine = PadEngine(path, allow_unvalidated=True)

    def passing(chosen):
        return np.mean([result.is_live for result in engine.score_batch([one.path for one in chosen], "new")])

    assert passing([one for one in samples if not one.live]) <= 0.15
    assert passing([one for one in samples if one.live][50:]) > 0.8


def _test_split(real_data):
    return [one for one in load_dataset(real_data, ["biometrika-fx2000"]) if one.split == "test"]


def test_duplicates_and_blank_spoofs_are_set_aside(simulated, tmp_path, job_of):
    folder = shutil.copytree(simulated[1], tmp_path / "data")
    first = next(folder.glob("live/*/*.png"))
    shutil.copy(first, first.with_name("copy.png"))
    cv2.imwrite(str(next(folder.glob("spoof/*/*")) / "blank.png"), np.full((300, 300), 255, np.uint8))
    assert len(job_of(folder).samples) == 40


def alone(model, key):
    reader = model.reader(key)
    return evolve(model, base=reader.pipeline, pipelines=(model.pipeline(reader.pipeline),), readers=(reader,))


def test_captures_that_the_base_trained_on_do_not_start_from_it(simulated, site, tmp_path, job_of):
    model = load_model(site[0])
    base = tmp_path / "base.fpad"
    fpad_sdk.model.file.save_model(alone(model, "first"), base)
    assert job_of(simulated[1], model=base).parent is None
    fresh = write_dataset(tmp_path / "fresh", people=5, per_person=3, seed=7, look=1)
    assert job_of(fresh, model=base).parent.id == model.reader("first").pipeline


def test_a_network_that_starts_from_nothing_carries_only_its_own_terms(simulated, site, tmp_path):
    model, report = load_model(site[0]), tmp_path / "report.html"
    fpad_sdk.model.file.save_model(alone(model, "first"), base := tmp_path / "base.fpad")
    live = [one for index in (1, 2) for one in load_dataset(simulated[index], ["new"]) if one.live]
    options = {"dpi": 500, "live_only": True, "settings": {**SMALL, "steps": 5}, "terms": ["Ours."], "report": report}
    done = fpad_sdk.onboard(live, base, sensor="new", **options)
    provenance = done.model.pipeline(done.reader.pipeline).provenance
    assert (provenance.parent, provenance.terms) == (None, ("Ours.",))
    assert "Ours." in report.read_text() and "LivDet" not in report.read_text()


def other_unit(pixels):
    return cv2.convertScaleAbs(pixels, alpha=0.85, beta=20)


def test_another_unit_starts_from_its_reader_and_keeps_what_that_knows_of_spoofs(tmp_path):
    folder, path = write_dataset(tmp_path / "data", people=5, per_person=5, seed=8), tmp_path / "m.fpad"
    for file in folder.rglob("*.png"):
        cv2.imwrite(str(file), other_unit(cv2.imread(str(file), 0)))
    done = fpad_sdk.onboard(folder, path, sensor=Sensor("unit-2", 500, simulated=True), live_only=True)
    assert done.model.pipeline(done.reader.pipeline).provenance.parent == load_model().reader("virtual").pipeline
    assert any("another unit of 'virtual'" in note for note in done.notes) and not done.reader.validated
    engine = PadEngine(path, allow_unvalidated=True)
    live, spoofs = (
        sum(engine.score(other_unit(simulate(n, live=kind, finger=800 + n)), "unit-2").is_live for n in range(20))
        for kind in (True, False)
    )
    assert live >= 16 and spoofs == 0


@pytest.mark.parametrize(("dpi", "known", "working"), [(1000, 569, 500), (1000, 1000, 1000), (700, 1000, 500)])
def test_onboarding_works_at_a_resolution_that_the_base_knows(dpi, known, working):
    assert working_dpi(1000, Sensor("new", dpi), [Sensor("old", known)]) == working


def test_the_closed_form_steps_in_where_fine_tuning_fails_and_says_so(simulated, tmp_path):
    settings = {**SMALL, "steps": 3, "learning_rate": 3, "views": 80}
    done = fpad_sdk.onboard(simulated[1], tmp_path / "m.fpad", sensor="new", dpi=500, settings=settings)
    assert done.reader.validated and "no fine-tuning" in done.reader.measured.method
    assert any("better of two" in note for note in done.notes)


def test_a_dry_run_says_what_it_found_and_what_to_collect_and_writes_nothing(simulated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = fpad("onboard", simulated[1], "-s", "new", "--dpi", 500, "--dry-run", "--report", "r.html").stdout
    assert re.search(r"person +finger +live +spoof/", text) and re.search(r"all +20 ", text)
    assert "Live captures: 5 more" in text and "of 20 spoofs let in" in text and "refused" not in text
    assert list(tmp_path.iterdir()) == []


def test_a_dry_run_names_every_refusal(simulated, tmp_path):
    folder = shutil.copytree(min(simulated[1].glob("live/*")), tmp_path / "data/live/ann").parents[1]
    shutil.copytree(max(simulated[1].glob("live/*")), folder / "live/bob")
    text = fpad("onboard", folder, "-s", "new", "--dpi", 1000, "--dry-run", "-o", tmp_path / "m.fpad", status=1).stdout
    assert re.search(r"(?s)ann.*bob.*refused: At 1000 dpi.*refused: There are no spoofs.*3 more people", text)
    assert list(tmp_path.iterdir()) == [folder]


def test_light_ridges_are_noticed_and_their_declaration_is_stored(simulated, tmp_path):
    folder, path = shutil.copytree(simulated[1], tmp_path / "data"), tmp_path / "m.fpad"
    for file in folder.rglob("*.png"):
        cv2.imwrite(str(file), 255 - cv2.imread(str(file), 0))
    call = ("-s", "new", "--dpi", 500, "-o", path, "--set", "steps=0", "--set", "views=80")
    assert "--inverted" in fpad("onboard", folder, *call, status=1).stderr
    assert "without --inverted" in fpad("onboard", simulated[1], *call, "--inverted", status=1).stderr
    fpad("onboard", folder, *call, "--inverted", "--flip-vertical", "--size", "300", "--bits", 8)
    assert load_model(path).sensors["new"] == Sensor("new", 500, inverted=True, flip_vertical=True, width=300, bits=8)


def test_25_captures_are_enough_to_try(simulated, job_of):
    samples = load_dataset(simulated[1], ["new"])
    live, spoofs = ([one for one in samples if one.live is kind] for kind in (True, False))
    assert len(job_of(live[:13] + spoofs[:12]).samples) == 25


@pytest.mark.parametrize(("people", "folds"), [(3, 5), (4, 4), (5, 5), (10, 5)])
def test_four_people_get_a_fold_each(simulated, job_of, people, folds):
    samples = load_dataset(simulated[1], ["new"])
    renamed = [evolve(one, subject=f"p{number % people}") for number, one in enumerate(samples)]
    assert job_of(renamed).recipe.folds == folds


def test_source_captures_train_but_are_never_the_new_readers(simulated, job_of):
    source = load_dataset(simulated[0], ["generic-500dpi"]) + load_dataset(simulated[2], ["new"])
    job = job_of(simulated[1], source=source, adapter="stargan", arl=True)
    assert sorted(one.sensor for one in job.samples) == ["generic-500dpi"] * 40 + ["new"] * 40
    assert (job.readers, job.target, job.recipe.generator.id, job.recipe.objective.id) == (
        ["new"],
        "new",
        "stargan",
        "arl",
    )


@pytest.mark.parametrize("adapter", [None, "stargan"])
def test_a_generator_leaves_live_captures_alone_their_labels(simulated, job_of, adapter):
    live = [one for index in (1, 2) for one in load_dataset(simulated[index], ["new"]) if one.live]
    job = job_of(live, source=load_dataset(simulated[0], ["generic-500dpi"]), adapter=adapter, live_only=True)
    assert all(job.labelled)


@pytest.mark.parametrize(
    ("change", "options", "error", "message"),
    [
        (lambda samples: [one for one in samples if one.live], {}, DatasetError, "no spoofs.*--live-only"),
        (lambda samples: samples[::4], {}, DatasetError, "Too few captures.*Collect at least"),
        (lambda samples: [evolve(one, subject="p", finger="1") for one in samples], {}, DatasetError, "few fingers"),
        (list, {"dpi": 1000}, DatasetError, r"look like [45]\d0 dpi"),
        (list, {"dpi": 250}, DatasetError, r"look like [45]\d0 dpi"),
        (list, {"dpi": None}, UnknownSensorError, "--dpi"),
        (list, {"arl": True}, SettingError, "--source"),
        (list, {"settings": {"dpi": 300}}, SettingError, "base model fixes"),
    ],
)
def test_what_cannot_work_is_refused_before_training(simulated, tmp_path, change, options, error, message):
    samples = change(load_dataset(simulated[1], ["new"]))
    with pytest.raises(error, match=message):
        fpad_sdk.onboard(samples, tmp_path / "m.fpad", **{"sensor": "new", "dpi": 500, **options})
    assert list(tmp_path.iterdir()) == []
