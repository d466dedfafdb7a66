import shutil

import cv2
import numpy as np
import pytest
from attrs import evolve

import fpad_sdk
from fpad_sdk import DatasetError, PadEngine, Reason, SettingError, UnknownSensorError
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.model.file import STARTER, load_model
from fpad_sdk.simulator import simulate
from fpad_sdk.training import onboard as onboarding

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
    done = fpad_sdk.onboard(given, path, sensor="new", dpi=569, live_only=True, settings={"steps": 100, "views": 300})
    assert (done.reader.validated, done.reader.measured.apcer, done.reader.measured.ace) == (False, None, None)
    assert PadEngine(path).score(given[0].path, "new").reason is Reason.SENSOR_NOT_VALIDATED
    engine = PadEngine(path, allow_unvalidated=True)

    def passing(chosen):
        return np.mean([result.is_live for result in engine.score_batch([one.path for one in chosen], "new")])

    assert passing([one for one in samples if not one.live]) < 0.5
    assert passing([one for one in samples if one.live][50:]) > 0.5


def _test_split(real_data):
    return [one for one in load_dataset(real_data, ["biometrika-fx2000"]) if one.split == "test"]


def test_duplicates_and_blank_spoofs_are_set_aside(simulated, tmp_path, job_of):
    folder = shutil.copytree(simulated[1], tmp_path / "data")
    first = next(folder.glob("live/*/*.png"))
    shutil.copy(first, first.with_name("copy.png"))
    cv2.imwrite(str(next(folder.glob("spoof/*/*")) / "blank.png"), np.full((300, 300), 255, np.uint8))
    assert len(job_of(folder).samples) == 40


def test_captures_that_the_base_trained_on_do_not_start_from_it(simulated, site, tmp_path, job_of):
    model = load_model(site[0])
    base = tmp_path / "base.fpad"
    fpad_sdk.model.file.save_model(evolve(model, base=model.reader("first").pipeline), base)
    assert job_of(simulated[1], model=base).parent is None
    assert job_of(simulated[2], model=base).parent.id == model.reader("first").pipeline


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
