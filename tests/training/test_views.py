import numpy as np
import pytest
import torch
from attrs import evolve

from fpad_plugins.extractors.spread import SpreadExtractor
from fpad_sdk import Sensor, SettingError
from fpad_sdk.capture.finger import find_finger
from fpad_sdk.capture.image import Capture
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.evaluation.stress.processing import blurred, faded
from fpad_sdk.fingers.survey import unchecked_finger
from fpad_sdk.patches import NONE
from fpad_sdk.recipes import load_recipe
from fpad_sdk.recipes.schema import Augmentation
from fpad_sdk.registry import Registry
from fpad_sdk.training.data import casts, views
from fpad_sdk.training.data.augment import augment
from fpad_sdk.training.data.batches import Batches
from fpad_sdk.training.data.corpus import open_corpus
from fpad_sdk.training.job import Job
from fpad_sdk.training.optimisers import make_optimiser
from fpad_sdk.training.run import Run


def correlation(a, b):
    a, b = (blurred(one.astype(np.float32), 1) for one in (a, b))
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


@pytest.fixture
def tile(live):
    return Capture(np.ascontiguousarray(live[80:240, 64:224]), 500)


@pytest.mark.parametrize("kind", casts.CASTS)
def test_a_cast_keeps_the_ridges_and_changes_the_skin(tile, kind):
    made = [casts.imitate(tile, kind, np.random.default_rng(seed)) for seed in range(5)]
    assert np.median([abs(correlation(one, tile.pixels)) for one in made]) > 0.5
    assert all(one.dtype == np.uint8 and np.abs(one.astype(int) - tile.pixels).mean() > 2 for one in made)
    assert casts.imitate(Capture(np.full((50, 50), 255, np.uint8), 500), kind, np.random.default_rng(0)).min() >= 0


@pytest.mark.parametrize("kind", views.DEGRADATIONS)
def test_a_degradation_changes_the_picture(tile, kind):
    made = views.DEGRADATIONS[kind][1](tile.pixels, np.random.default_rng(0))
    assert made.dtype == np.uint8 and (made.shape != tile.pixels.shape or np.mean(made != tile.pixels) > 0.3)


def test_usual_views_stay_close_to_the_capture_and_tiles_on_the_finger(live, tile):
    rng = np.random.default_rng(0)
    assert min(correlation(views.handled(tile.pixels, rng), tile.pixels) for _ in range(40)) > 0.95
    tiles = views.Tiles(Capture(np.pad(live, 300, "edge"), 500), np.array([[444.0, 460.0]]), 48)
    assert all(unchecked_finger(tiles.draw(rng)).mask.mean() > 0.7 for _ in range(20))


def job_of(samples, **settings):
    recipe = load_recipe("default", {"views": 4 * len(samples), **settings})
    return Job(recipe=recipe, samples=samples, readers=["a"], sensors={"a": Sensor("a", 500)})


@pytest.mark.parametrize("with_spoofs", [True, False])
def test_casts_stand_in_for_spoofs_only_where_there_are_none(simulated, with_spoofs):
    samples = [one for one in load_dataset(simulated[0], ["a"])[::5] if one.live or with_spoofs]
    with open_corpus(job_of(samples), SpreadExtractor(), Run()) as corpus:
        imitated = corpus.patches.labels[corpus.patches.labels["imitated"]]
    assert set(imitated["live"]) == ({NONE} if with_spoofs else {NONE, 0}) and imitated["degraded"].all()
    assert set(imitated["capture"]) == {index for index, one in enumerate(samples) if one.live}


def test_a_kind_that_is_left_out_is_never_drawn(simulated, monkeypatch):
    samples = load_dataset(simulated[0], ["a"])[::4]
    monkeypatch.setitem(casts.CASTS, "filled", (1e6, lambda *_: pytest.fail("a cast")))
    monkeypatch.setitem(views.DEGRADATIONS, "median", (1e6, lambda *_: pytest.fail("a degradation")))
    with open_corpus(job_of(samples, leave_out=["filled", "median"]), SpreadExtractor(), Run()) as corpus:
        assert corpus.patches.labels["imitated"].any()
    with pytest.raises(SettingError, match=r"leave_out.*median"):
        job_of(samples, leave_out=["medain"]).check(Registry())


def test_aligned_patches_are_the_same_however_the_finger_lies():
    y, x = np.indices((96, 96))
    ridges = (128 + 100 * np.sin((0.3 * x + y) * 0.65)).astype(np.uint8)
    for pixels in (ridges, ridges.T, ridges[::-1], ridges.T[::-1]):
        capture = Capture(np.ascontiguousarray(pixels), 500)
        patches = SpreadExtractor(aligned=True).extract(capture, unchecked_finger(capture)).pixels.astype(float)
        down, across = np.gradient(patches, axis=(1, 2))
        assert np.allclose((down * across).sum((1, 2)) / (down * down).sum((1, 2)), -0.32, atol=0.05)


def test_a_faint_half_gets_its_share_of_patches(live):
    capture = Capture(np.hstack([live[:, :144], faded(live, 0.18)[:, 144:]]), 500)
    on_the_right = [
        np.mean(SpreadExtractor(faint=faint).extract(capture, find_finger(capture)).centres[:, 0] > 150)
        for faint in (False, True)
    ]
    assert on_the_right[0] == 0 and on_the_right[1] > 0.3


def test_augmentation_without_mirroring_only_turns_by_a_half(tile):
    torch.manual_seed(0)
    patch = torch.tensor(tile.pixels[:48, :48]).float()
    made = augment(patch.repeat(32, 1, 1), Augmentation(mirror=False))
    kept, turned = ((made == one).all(2).all(1) for one in (patch, patch.flip(0, 1)))
    assert kept.any() and turned.any() and (kept | turned).all()
    toned = augment(patch.repeat(32, 1, 1), load_recipe("default").augmentation)
    assert toned.min() >= 0 and toned.max() <= 255 and toned.mean((1, 2)).std() > 10


@pytest.mark.parametrize("name", ["muon", "adamw", "adam", "rmsprop"])
def test_an_optimiser_fits_a_kernel_and_muon_keeps_its_length(name):
    torch.manual_seed(0)
    teacher, student = (torch.nn.Conv2d(2, 4, 3) for _ in range(2))
    optimiser = make_optimiser(student, load_recipe("default", {"optimiser": name}))
    pictures, length, losses = torch.randn(16, 2, 8, 8), student.weight.norm().item(), []
    for _ in range(150):
        loss = (student(pictures) - teacher(pictures).detach()).square().mean()
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
    assert losses[-1] < 0.1 * losses[0]
    assert name != "muon" or student.weight.norm().item() == pytest.approx(length, rel=1e-4)


def test_patches_too_small_for_the_encoder_are_refused_before_training(simulated):
    job = job_of(load_dataset(simulated[0], ["a"]), **{"extractor.settings.size": 16, "encoder.settings.padded": False})
    with pytest.raises(SettingError, match="patches of 16 pixels"):
        job.check(Registry())


def test_a_fine_reader_also_teaches_its_live_head_at_half_its_resolution(simulated):
    job = evolve(job_of(load_dataset(simulated[0], ["a"])[::5]), sensors={"a": Sensor("a", 800)})
    with open_corpus(job, SpreadExtractor(), Run()) as corpus:
        rows = np.arange(len(corpus.patches.labels))
        recipe, outputs = evolve(job.recipe, batch=512), ["live:a", "skin:a", "quality:a"]
        batch = Batches(corpus.patches, rows, recipe, outputs, torch.device("cpu")).draw(np.random.default_rng(0))
    halved = batch.labels["halved"]
    assert set(batch.labels["live"][halved]) == {0, 1}
    assert (batch.weights[halved, :2] == torch.tensor([1, 0])).all() and (batch.targets[halved, 2] < 0.5).all()


@pytest.mark.parametrize("name", ["muon", "adamw", "rmsprop"])
def test_weight_decay_switches_no_channel_off(name):
    norm = torch.nn.BatchNorm2d(4)
    optimiser = make_optimiser(norm, load_recipe("default", {"optimiser": name, "weight_decay": 10}))
    norm.weight.grad = torch.zeros(4)
    optimiser.step()
    assert (norm.weight == 1).all()
