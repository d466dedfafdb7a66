import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from attrs import evolve

from fpad_adapters.domain.pairing import Pairing
from fpad_adapters.domain.routes import across_materials, across_sensors
from fpad_adapters.domain.stargan.generator import gradient_penalty
from fpad_adapters.domain.texture import clipped, fixed_pattern, with_pattern
from fpad_adapters.domain.umg.networks import LEVELS, Backbone, adain, match_histogram, moments
from fpad_sdk.errors import DatasetError, ModelError, SettingError
from fpad_sdk.patches import NONE
from fpad_sdk.registry import Registry
from fpad_sdk.toolkit.pretrained import load_pretrained
from fpad_sdk.training.fidelity import orientation_change
from fpad_sdk.training.generators.check import checked_output
from fpad_sdk.training.run import Run
from paper_patches import TINY, drawn_patches, rows_of

PATCHES = drawn_patches()
ALL = rows_of(PATCHES)
both = pytest.mark.parametrize("name", TINY)


@pytest.fixture(scope="module")
def backbone_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("backbone") / "resnet18.safetensors"
    torch.manual_seed(0)
    safetensors.torch.save_file(timm.create_model("resnet18", channels=(64, 128, 8, 8)).state_dict(), path)
    return str(path)


@pytest.fixture
def make(backbone_file):
    def make(name, **settings):
        own = {"pretrained": backbone_file} if name == "umg" else {}
        return Registry().create("generator", name, **{**TINY[name], **own, **settings})

    return make


def output(generator, patches=PATCHES, rows=ALL, target="bright", run=None):
    run = run or Run()
    generator.fit(patches, rows, target, run)
    return tuple(map(np.concatenate, zip(*generator.generate(patches, rows, target, run), strict=True)))


@both
@pytest.mark.parametrize("target", ["bright", None])
def test_translations_keep_their_sources_labels(make, name, target):
    pixels, labels = output(make(name), target=target)
    assert (pixels.dtype, pixels.shape) == (np.uint8, (16 if target else 64, 32, 32))
    sources = PATCHES.labels[2 * labels["capture"]]
    for key in ("live", "material"):
        np.testing.assert_array_equal(labels[key], sources[key])
    assert set(labels["live"]) == {0, 1}
    assert set(labels["sensor"]) == ({1} if target else {0, 1, 2})
    assert (labels["sensor"] != sources["sensor"]).all()
    assert labels["generated"].all()
    assert not PATCHES.labels["generated"].any()


@both
@pytest.mark.parametrize(("size", "residual"), [(48, False), (64, True), (96, False), (256, True)])
def test_any_size_and_a_bounded_count(make, name, size, residual):
    patches = drawn_patches(size, captures=2)
    deepest = {"levels": 3} if name == "umg" else {"critic_layers": 6, "width": 2}
    generator = make(name, count=3, steps=1, batch=2, residual=residual, grain=residual, **deepest)
    assert output(generator, patches, rows_of(patches))[0].shape == (3, size, size)


@both
def test_only_the_seed_and_the_given_real_rows_matter(make, name):
    labels = PATCHES.labels.copy()
    labels["degraded"][::5] = True
    rows = ALL[ALL % 7 > 0]
    unused = labels["degraded"] | (ALL % 7 == 0)
    first = evolve(PATCHES, labels=labels)
    second = evolve(first, pixels=np.where(unused[:, None, None], 0, PATCHES.pixels))
    expected = output(make(name), first, rows)[0]
    np.testing.assert_array_equal(output(make(name), second, rows)[0], expected)
    assert not np.array_equal(output(make(name), first, rows, run=Run(seed=1))[0], expected)


@both
def test_a_stopped_run_resumes_to_the_same_output(make, name, tmp_path, monkeypatch):
    monkeypatch.setattr("fpad_sdk.training.run._CHECKPOINT_SECONDS", -1)

    class Stopped(Run):
        def steps(self, *arguments):
            for step, rng in super().steps(*arguments):
                if step == 2:
                    raise KeyboardInterrupt
                yield step, rng

    with pytest.raises(KeyboardInterrupt):
        output(make(name, steps=4), run=Stopped(folder=tmp_path))
    assert list(tmp_path.glob("*.pt"))
    resumed = output(make(name, steps=4), run=Run(folder=tmp_path))[0]
    assert np.abs(resumed.astype(int) - output(make(name, steps=4))[0]).max() <= torch.cuda.is_available()


@both
def test_saved_weights_are_reused_if_they_fit(make, name, tmp_path, monkeypatch):
    path = tmp_path / "new" / "generator.safetensors"
    expected = output(make(name, weights=str(path), residual=True))[0]
    monkeypatch.setattr(Run, "steps", lambda *_: pytest.fail("it trained again"))
    no_backbone = {"pretrained": "gone.safetensors"} if name == "umg" else {}
    np.testing.assert_array_equal(output(make(name, weights=str(path), residual=True, **no_backbone))[0], expected)
    with pytest.raises(ModelError, match="width = 4, not 8"):
        output(make(name, weights=str(path), residual=True, width=8))
    with pytest.raises(ModelError, match=r"readers = .*unlabelled"):
        output(make(name, weights=str(path), residual=True), rows=rows_of(PATCHES, "dim", "bright"))
    with pytest.raises(SettingError, match="Can't write"):
        output(make(name, weights=str(path / "below-a-file")))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ModelError, match="damaged"):
        output(make(name, weights=str(path), residual=True))


@both
def test_saved_weights_never_carry_captures_that_are_held_out_or_unknown(make, name, tmp_path):
    path, part = tmp_path / "generator.safetensors", ALL[PATCHES.labels["capture"] % 8 > 1]
    output(make(name, weights=str(path)))
    saved = path.read_bytes()
    np.testing.assert_array_equal(output(make(name, weights=str(path)), rows=part)[0], output(make(name), rows=part)[0])
    assert path.read_bytes() == saved
    with pytest.raises(ModelError, match="24 captures that this run lacks"):
        output(make(name, weights=str(path)), drawn_patches(seed=1))


@both
def test_a_users_file_is_never_replaced(make, name, tmp_path):
    for _ in range(2):
        output(make(name), run=Run(sheets=tmp_path))
    (own := tmp_path / f"{name}.png").write_bytes(picture := cv2.imencode(".png", PATCHES.pixels[0])[1].tobytes())
    with pytest.raises(SettingError, match="left alone"):
        output(make(name), run=Run(sheets=tmp_path))
    with pytest.raises(ModelError, match="not a saved generator"):
        output(make(name, weights=str(own)))
    assert own.read_bytes() == picture


@both
def test_the_sheet_shows_source_style_and_output(make, name, tmp_path):
    output(make(name), run=Run(sheets=tmp_path / "sheets"))
    sheet = cv2.imread(str(tmp_path / "sheets" / f"{name}.png"), cv2.IMREAD_GRAYSCALE)
    for row, reader in enumerate(["dim", "bright"]):
        tile = sheet[34 * row + 1 : 34 * row + 33, 1:33]
        assert (PATCHES.pixels[rows_of(PATCHES, reader)] == tile).all((1, 2)).any()
    assert sheet[69:101].any()


@both
def test_what_is_missing_is_named_before_training(make, name, monkeypatch):
    monkeypatch.setattr(Run, "steps", lambda *_: pytest.fail("it began to train"))
    for readers in (["bright"], ["bright", "unlabelled"]):
        with pytest.raises(DatasetError, match="source reader"):
            output(make(name), rows=rows_of(PATCHES, *readers))
    with pytest.raises(DatasetError, match="'bright' needs captures"):
        output(make(name), rows=rows_of(PATCHES, "dim"))
    with pytest.raises(SettingError, match="not 40"):
        output(make(name), drawn_patches(40))
    with pytest.raises(SettingError, match="steps"):
        make(name, steps=0)
    with pytest.raises(SettingError, match="`fit`"):
        make(name).generate(PATCHES, ALL, None, Run())
    with pytest.raises(ModelError, match=r"no file gone\.safetensors"):
        output(make("umg", pretrained="gone.safetensors"))
    with pytest.raises(DatasetError, match="two materials"):
        output(make("umg", mode="materials"), rows=ALL[PATCHES.labels["material"] < 1])
    with pytest.raises(DatasetError, match="'dim' has none"):
        output(make("stargan"), rows=ALL[(PATCHES.labels["live"] == 0) | (PATCHES.labels["sensor"] > 0)])


@both
def test_a_diverged_generator_is_not_saved(make, name, tmp_path):
    with pytest.raises(ModelError, match="diverged"):
        output(make(name, learning_rate=1e30, steps=4, weights=str(tmp_path / "generator")))
    assert not list(tmp_path.iterdir())


def test_materials_mix_within_a_reader_and_live_goes_through_too(make):
    content, style = (
        PATCHES.labels[rows]
        for rows in Pairing(PATCHES, across_materials(PATCHES, ALL, None)).every(99, np.random.default_rng(0))
    )
    np.testing.assert_array_equal(content[["sensor", "live"]], style[["sensor", "live"]])
    np.testing.assert_array_equal(content["material"] != style["material"], content["live"] == 0)
    generator = make("umg", mode="materials")
    assert generator.interpolation == 0.5
    assert sorted(output(generator, target=None)[1]["capture"]) == sorted(PATCHES.labels["capture"][:32])


def test_a_style_has_its_contents_class_and_direction():
    patches = drawn_patches(each=16)
    routes = across_sensors(patches, rows_of(patches), "bright")
    content, style = Pairing(patches, routes, candidates=16).draw(64, np.random.default_rng(0))
    np.testing.assert_array_equal(patches.labels["live"][content], patches.labels["live"][style])
    assert np.median(orientation_change(patches.pixels[content], patches.pixels[style])) < 10


def test_stargan_learns_from_a_few_live_captures_of_each_reader(make):
    labels = PATCHES.labels[make("stargan", captures=3)._live_rows(PATCHES, ALL, Run())]
    assert [len(set(labels["capture"][labels["sensor"] == reader])) for reader in range(3)] == [3, 3, 3]
    assert set(labels["live"]) == {1, NONE}


@pytest.mark.parametrize(("focus", "share"), [(0, 1 / 9), (0.9, 0.45 + 0.1 / 9)])
def test_stargan_gives_the_wanted_pair_its_share(make, focus, share):
    generator = make("stargan", focus=focus, batch=200)
    pairs = generator._pairs(PATCHES, ALL, across_sensors(PATCHES, ALL, "bright"))
    _, source, target = generator._batch(PATCHES, pairs, 3, np.random.default_rng(0), Run())
    bright, dim = 0, 1  # StarGAN counts the readers in the order of their ids.
    assert (source[:, dim] * target[:, bright]).mean().item() == pytest.approx(share, abs=0.006)


def test_with_live_targets_alone_training_sees_no_spoof():
    rows = ALL[(PATCHES.labels["sensor"] == 0) | (PATCHES.labels["live"] == 1)]
    pairing, rng = Pairing(PATCHES, across_sensors(PATCHES, rows, "bright")), np.random.default_rng(0)
    assert set(PATCHES.labels["live"][pairing.draw(50, rng)[0]]) == {1}
    assert set(PATCHES.labels["live"][pairing.every(50, rng)[0]]) == {0, 1}


def test_a_saturated_image_still_gets_the_gradient_that_leads_back():
    images = torch.tensor([3.0, 3.0, -3.0, -3.0, 0.5], requires_grad=True)
    clipped(images).backward(torch.tensor([1.0, -1, 1, -1, -1]))
    assert images.grad.tolist() == [1, 0, 0, -1, -1]


def test_umg_recovers_from_pure_white(make):
    class Saturated(Run):
        def steps(self, name, total, state):
            state["network"].last.last.bias.data.fill_(12)
            return super().steps(name, total, state)

    def white_share(steps):
        generator = make("umg", residual=True, levels=1, steps=steps, learning_rate=0.05, style_weight=0.1)
        return np.mean(output(generator, run=Saturated())[0] == 255)

    assert white_share(1) > 0.95
    assert white_share(60) < 0.5


@both
def test_the_check_stops_an_untrained_generator_and_passes_a_residual_one(make, name):
    def checked(generator):
        return list(checked_output([output(generator)], PATCHES, ALL, name))

    assert checked(make(name, residual=True))
    with pytest.raises(ModelError, match="has failed"):
        checked(make(name))


def test_a_fixed_pattern_moves_from_one_image_to_another():
    images = torch.tensor(PATCHES.pixels[:4, None] / 127.5 - 1, dtype=torch.float32)
    pattern = torch.tensor([[1.05, 0.95], [1.0, 1.0]]).expand(4, 1, 2, 2)
    torch.testing.assert_close(fixed_pattern(with_pattern(images, pattern)), pattern, atol=1e-3, rtol=0)


def test_adain_moves_the_moments():
    content, style = torch.randn(2, 3, 8, 8), 3 * torch.randn(2, 3, 8, 8) + 5
    torch.testing.assert_close(moments(adain(content, style, 1)), moments(style), atol=1e-3, rtol=0)
    torch.testing.assert_close(adain(content, style, 0.5), (content + adain(content, style, 1)) / 2)


def test_histogram_matching_keeps_order_and_ties():
    content, style = torch.tensor([[[[9.0, 1, 9, 2, 9]]], [[[50, 40, 30, 20, 10]]]]).split(1)
    assert match_histogram(content, style).flatten().tolist() == [40, 10, 40, 20, 40]


def test_the_penalty_is_the_squared_excess_slope():
    penalty = gradient_penalty(lambda images: 0.75 * images, torch.rand(2, 1, 4, 4), torch.rand(2, 1, 4, 4))
    assert penalty.item() == pytest.approx((0.75 * 4 - 1) ** 2)


def test_the_default_backbone_is_vgg_19_up_to_relu4_1(make, tmp_path):
    with torch.device("meta"):
        layers = timm.create_model("vgg19").features[:21]
    layers.to_empty(device="cpu").apply(lambda layer: getattr(layer, "reset_parameters", lambda: None)())
    path = str(tmp_path / "vgg19.pth")
    torch.save(layers.state_dict(prefix="features."), path)
    backbone = Backbone("vgg19", LEVELS["vgg19"])
    load_pretrained(backbone.body, "vgg19", path)
    features = backbone(torch.rand(1, 1, 32, 32))
    assert [tuple(level.shape[1:3]) for level in features] == [(64, 32), (128, 16), (256, 8), (512, 4)]
    assert all(level.min() == 0 for level in features)
    umg = Registry().create("generator", "umg", pretrained=path, steps=1, batch=1, width=4, count=1)
    assert output(umg)[0].shape == (1, 32, 32)


WORKER = """
import sys, numpy as np, torch
from paper_patches import TINY, drawn_patches, rows_of
from fpad_sdk.registry import Registry
from fpad_sdk.training.run import Run

run, patches, results = Run(), drawn_patches(), {}
rows, rank = rows_of(patches), run.accelerator.process_index
assert run.accelerator.num_processes == 2
for name, own in (("umg", {"pretrained": sys.argv[2]}), ("stargan", {})):
    generator = Registry().create("generator", name, **TINY[name], **own, learning_rate=0.01)
    generator.fit(patches, rows, None, run)
    results[name] = np.concatenate([pixels for pixels, _ in generator.generate(patches, rows, None, run)])
arl = Registry().create("objective", "arl")
adversary = arl.prepare(4, patches, rows, run)
for step, _ in run.steps("arl", 3, arl.state()):
    labels = patches.labels.copy()
    labels["degraded"] = step == rank
    arl.loss(torch.randn(len(rows), 4), labels)
np.savez(f"{sys.argv[1]}/{rank}.npz", adversary=adversary.weight.detach().numpy(), **results)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs the gloo back end")
def test_two_processes_agree(tmp_path, backbone_file):
    (tmp_path / "worker.py").write_text(WORKER)
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    environment = {"PYTHONPATH": str(Path(__file__).parents[1]), "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    command = [*launch, "--nproc-per-node=2", tmp_path / "worker.py", tmp_path, backbone_file]
    subprocess.run(command, env=os.environ | environment, check=True, timeout=300)
    first, second = (np.load(tmp_path / f"{rank}.npz") for rank in range(2))
    for key in ("umg", "stargan", "adversary"):
        assert first[key].any()
        np.testing.assert_array_equal(first[key], second[key])
