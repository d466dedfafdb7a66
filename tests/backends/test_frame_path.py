"""Whole frames in batches. The torch back end runs their graph here as on a GPU, but on the CPU."""

import cv2
import numpy as np
import onnx
import pytest
import torch
from attrs import evolve
from torch.utils._python_dispatch import TorchDispatchMode

from backend_support import starter
from fpad_plugins.backends.lanes import LaneBackend, in_precision
from fpad_plugins.backends.torch_graph import TorchGraph
from fpad_sdk import PadEngine
from fpad_sdk.errors import BackendError, ImageError
from fpad_sdk.scoring import frame_path
from fpad_sdk.scoring.route import Route
from fpad_sdk.simulator import HEIGHT, WIDTH, simulate

pytestmark = pytest.mark.filterwarnings("error:The back end can't take whole frames")


@pytest.fixture(autouse=True)
def short_batches(monkeypatch):
    monkeypatch.setattr(frame_path, "_MOST_FRAMES", 8)


def like_a_gpu(**options):
    engine = PadEngine(backend="torch", backend_options={"device": "cpu", **options})
    for _, backend in engine._loaded.values():
        backend.batch_size = 512
    return engine


@pytest.fixture(scope="module")
def gpu():
    with like_a_gpu() as engine:
        yield engine


@pytest.fixture(scope="module")
def reader(engine):
    return evolve(engine.look_up("virtual").sensor, width=WIDTH, height=HEIGHT)


@pytest.fixture(scope="module")
def prints():
    return [simulate(seed, live=seed % 2 == 0, finger=seed) for seed in range(8)]


@pytest.fixture
def prepared(monkeypatch):
    """The captures whose patches the CPU has cut."""
    seen, prepare = [], Route.prepare
    monkeypatch.setattr(
        Route, "prepare", lambda route, image, *args: (seen.append(image), prepare(route, image, *args))[1]
    )
    return seen


def assert_same(results, expected):
    def rounded(result):
        fingers = [evolve(finger, score=None) for finger in result.fingers]
        return evolve(result, score=None, quality=None, fingers=fingers, patches=result._patches[:, :2])

    for one, other in zip(results, expected, strict=True):
        assert rounded(one) == rounded(other)
        assert one.score == pytest.approx(other.score, abs=1e-4)
        assert one.quality == pytest.approx(other.quality, rel=1e-3, abs=1e-3)
        np.testing.assert_allclose(one._patches, other._patches, atol=1e-4)


def test_plain_prints_get_the_results_of_score_with_no_patch_cut_on_the_cpu(engine, gpu, reader, prints, prepared):
    results = gpu.score_batch(iter(prints * 2), reader)
    assert not prepared
    assert {result.decision.value for result in results} == {"bona_fide", "attack"}
    assert_same(results, [engine.score(one, reader) for one in prints * 2])


def test_half_precision_passes_the_known_answers_and_keeps_its_tolerance(engine, prepared):
    frames = [cv2.resize(simulate(seed, live=True), (312, 372)) for seed in range(8)]
    results = like_a_gpu(precision="fp16").score_batch(frames, "biometrika-fx2000")
    assert len(prepared) < 4
    expected = engine.score_batch(frames, "biometrika-fx2000")
    assert [one.score for one in results] == pytest.approx([one.score for one in expected], abs=1e-2)


def test_raw_frames_of_a_mirrored_and_inverted_reader(engine, reader, prints, prepared):
    mirrored = evolve(reader, id="mirrored", inverted=True, flip_horizontal=True, flip_vertical=True)
    raw = [(~one[::-1, ::-1]).tobytes() for one in prints]
    results = like_a_gpu().score_batch(raw, mirrored)
    assert not prepared and {result.reason.value for result in results} == {"sensor_not_onboarded"}
    assert_same(results, engine.score_batch(raw, mirrored))


def test_whatever_is_not_plainly_one_print_takes_the_ordinary_path(engine, gpu, reader, prints, prepared):
    blank, two, piece = (np.full_like(prints[0], 235) for _ in range(3))
    two[40:280, 10:120], two[40:280, 170:280] = prints[0][40:280, 90:200], prints[1][40:280, 90:200]
    piece[120:200, 100:180] = prints[0][120:200, 100:180]
    noise = np.random.default_rng(0).integers(0, 256, blank.shape, np.uint8)
    frames = [blank, prints[0], two, prints[1], piece, noise, prints[2], prints[3]]
    results = gpu.score_batch(frames, reader)
    assert len(prepared) == 4
    assert_same(results, [engine.score(one, reader) for one in frames])


def test_other_sizes_keep_their_place_and_a_bad_image_its_index(engine, gpu, reader, prints, prepared, monkeypatch):
    monkeypatch.setattr(frame_path, "_FEWEST_FRAMES", 2)
    frames = [prints[0][:-8], prints[1], prints[2][:, :-8], prints[4]]
    results = gpu.score_batch(frames, reader)
    assert len(prepared) == 2
    assert_same(results, engine.score_batch(frames, reader))
    with pytest.raises(ImageError, match="index 9"):
        gpu.score_batch([*prints, prints[0], b"no image"], reader)


def test_another_threshold_a_short_batch_and_an_undeclared_size_load_no_graph(reader, prints, monkeypatch):
    monkeypatch.setattr(LaneBackend, "for_frames", None)
    engine = like_a_gpu()
    assert not any(result.is_live for result in engine.score_batch(prints, reader, threshold=1))
    assert engine.score_batch(prints[:7], reader)[0].is_live and engine.score_batch(prints, "virtual")[0].is_live


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(lambda rows: rows[::-1], id="reverses"),
        pytest.param(lambda rows: rows[:-1], id="drops a row"),
        pytest.param(lambda rows: rows * np.nan, id="NaN"),
        pytest.param(lambda rows: np.hstack([rows[:, :-1], rows[:, -1:] * 0.99]), id="one score drifts"),
        pytest.param(lambda rows: rows + (len(rows) == 2), id="at one batch size"),
        pytest.param(lambda rows: np.vstack([rows[:-1], rows[:1]]) if len(rows) == 2 else rows, id="a stale row"),
    ],
)
def test_a_frame_graph_with_wrong_answers_scores_nothing(engine, reader, prints, prepared, monkeypatch, fault):
    run, faulty = LaneBackend.run, like_a_gpu()
    monkeypatch.setattr(
        LaneBackend, "run", lambda self, one: fault(run(self, one)) if type(one) is list else run(self, one)
    )
    with pytest.warns(RuntimeWarning, match="ONNX Runtime's answers") as warnings:
        results = faulty.score_batch(prints * 2, reader)
    assert (len(prepared), len(warnings)) == (16, 1)
    assert_same(results, engine.score_batch(prints * 2, reader))


def test_a_launch_that_does_nothing_later_gives_no_verdict(engine, gpu, reader, prints, prepared, monkeypatch):
    gpu.score_batch(prints, reader)
    for lane in gpu._frame_paths[reader]._runner._lanes._idle:
        monkeypatch.setattr(lane, "launch", lambda count: None)
    results = gpu.score_batch(prints[::-1], reader)
    assert len(prepared) == 8
    assert_same(results, engine.score_batch(prints[::-1], reader))


def test_closing_the_engine_frees_the_frame_graph(reader, prints):
    with like_a_gpu() as engine:
        engine.score_batch(prints, reader)
        runner = engine._frame_paths[reader]._runner
    with pytest.raises(BackendError, match="closed"):
        runner.run(prints)


@pytest.fixture
def graph(engine):
    return frame_path.FramePath(engine._route("biometrika-fx2000"), (372, 312)).graph


def test_only_the_network_runs_in_half_precision(graph):
    def halves(stored):
        inferred = onnx.shape_inference.infer_shapes(onnx.load_from_string(stored)).graph
        return sum(one.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16 for one in inferred.value_info)

    network = in_precision(starter(), "fp16")
    assert halves(graph.around(network)) == halves(network) > 0


def test_a_later_run_reads_nothing_back_so_cuda_can_capture_it(graph):
    class ToMeta(TorchDispatchMode):
        """A tensor on the meta device has no values, and raises when asked for one."""

        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            assert "lift_fresh" not in func.__name__, "This would copy from the CPU."
            args = torch.utils._pytree.tree_map_only(torch.Tensor, lambda one: one.to("meta"), args)
            return func(*args, **(kwargs or {}))

    run, frames = TorchGraph(graph.around(starter().graph), torch.device("cpu")), torch.zeros(2, 372, 312).byte()
    run(frames)
    with ToMeta():
        assert run(frames).shape == (2, graph.outputs)


@pytest.mark.parametrize(
    ("sensor", "folder"), [("biometrika-fx2000", "LivDet2011"), ("biometrika-hiscan-pro", "LivDet2015")]
)
def test_real_captures_get_the_same_verdicts(engine, gpu, real_data, prepared, sensor, folder):
    paths = sorted((real_data / folder / "Testing").rglob("*.*"))
    frames = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths[:: len(paths) // 32][:32]]
    results = gpu.score_batch(frames, sensor)
    assert len(prepared) <= 8
    assert_same(results, engine.score_batch(frames, sensor))
