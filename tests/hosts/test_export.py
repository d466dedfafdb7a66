"""`fpad export`, and what its file does in a stock ONNX Runtime."""

import hashlib
import json
from functools import cache
from importlib.metadata import version
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from attrs import evolve
from onnx.numpy_helper import from_array, to_array
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument

from command import fpad
from export_support import stock_session
from fpad_sdk import ModelError, PadEngine, Reason, Sensor, SettingError, export
from fpad_sdk.capture.read import read_capture
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.model.file import STARTER, load_model, save_model
from fpad_sdk.model.schema import Component
from fpad_sdk.simulator import HEIGHT, WIDTH, simulate
from junk import junk_frames
from slaps import beside, faded, ground_of, paste, trimmed
from vendors import write_model

GOLDEN = Path(__file__).parents[1] / "golden"
SIZE = WIDTH, HEIGHT
REAL = {"biometrika-fx2000": (312, 372), "biometrika-hiscan-pro": (1000, 1000)}
ROUNDING = 1e-3


class Exported:
    """A reader's export beside the engine that it must agree with."""

    def __init__(self, path, sensor="virtual", size=SIZE, model=None):
        export(path, sensor=sensor, size=size, model=model)
        self.path, self.sensor, self.engine, self.session = path, sensor, PadEngine(model), stock_session(path)
        self.metadata = self.session.get_modelmeta().custom_metadata_map
        self._names = {name: json.loads(self.metadata[f"{name}s"]) for name in ("decision", "reason")}

    def __call__(self, frames):
        """Each frame's is_live, score, and the names of its decision and reason."""
        outputs = self.session.run(["is_live", "score", "decision", "reason"], {"frames": np.asarray(frames)})
        return [
            (is_live, score, self._names["decision"][str(decision)], self._names["reason"][str(reason)])
            for is_live, score, decision, reason in zip(*(output.tolist() for output in outputs), strict=True)
        ]

    def as_score(self, frame):
        result = self.engine.score(frame, self.sensor)
        score = pytest.approx(result.score or 0, abs=ROUNDING)
        return result.is_live, score, result.decision.value, result.reason and result.reason.value

    def lets_in(self, frame):
        return self([frame])[0][0]


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    """Gives the starter model's export for a reader and a size."""
    folder = tmp_path_factory.mktemp("exports")
    return cache(lambda sensor="virtual", size=SIZE: Exported(folder / f"{sensor}{size}.onnx", sensor, size))


@pytest.fixture(scope="module")
def prints():
    return [simulate(seed, live=seed % 2 == 0, finger=seed) for seed in range(100, 112)]


@pytest.fixture(scope="module")
def real_captures(real_data):
    """The pixels of each real reader's test split, with whether each is live."""
    samples = [sample for sample in load_dataset(real_data) if sample.split == "test"]
    return {
        sensor: [(cv2.imread(str(one.path), cv2.IMREAD_GRAYSCALE), one.live) for one in samples if one.sensor == sensor]
        for sensor in REAL
    }


def changed_model(path, reader=(), pipeline=()):
    """The starter's simulated reader, with some fields of its profile or its pipeline replaced."""
    model = load_model()
    profile = evolve(model.reader("virtual"), **dict(reader))
    network = evolve(model.pipeline(profile.pipeline), **dict(pipeline))
    save_model(evolve(model, base=network.id, pipelines=(network,), readers=(profile,)), path)
    return path


def graphs_in(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def tiny_weights(file):
    tensors = [to_array(one) for graph in graphs_in(onnx.load_from_string(file).graph) for one in graph.initializer]
    # A lone number may be a guard against dividing by zero.
    weights = np.concatenate([abs(one).ravel() for one in tensors if one.dtype == np.float32 and one.size > 1])
    return np.count_nonzero((weights > 0) & (weights < 1e-12))


@pytest.mark.parametrize(("sensor", "size"), [("virtual", SIZE), *REAL.items()])
def test_the_file_is_valid_onnx_of_standard_operators(starter, sensor, size):
    file = starter(sensor, size).path.read_bytes()
    model = onnx.load_from_string(file)
    onnx.checker.check_model(model, full_check=True)
    assert [one.domain for one in model.opset_import] == [""]
    assert {node.domain for graph in graphs_in(model.graph) for node in graph.node} == {""}
    assert not model.functions
    assert not tiny_weights(file)
    assert len(file) < 1_000_000


def test_its_input_and_outputs(starter):
    session = starter().session
    assert [(one.name, one.type, one.shape) for one in (*session.get_inputs(), *session.get_outputs())] == [
        ("frames", "tensor(uint8)", ["N", HEIGHT, WIDTH]),
        ("is_live", "tensor(bool)", ["N"]),
        ("score", "tensor(float)", ["N"]),
        ("decision", "tensor(int32)", ["N"]),
        ("reason", "tensor(int32)", ["N"]),
    ]


def test_its_metadata(tmp_path):
    model = write_model(tmp_path / "m.fpad", Sensor("door", 508), terms=("Für Türen.",), threshold=0.625)
    metadata = Exported(tmp_path / "m.onnx", "door", model=model).metadata
    assert json.loads(metadata.pop("terms")) == ["Für Türen."]
    assert json.loads(metadata.pop("decisions")) == {"0": "no_decision", "1": "bona_fide", "2": "attack"}
    reasons = json.loads(metadata.pop("reasons"))
    assert reasons.pop("0") is None
    assert sorted(reasons.values()) == sorted([*(reason.value for reason in Reason), "not_one_finger"])
    assert metadata == {
        "sensor": "door",
        "dpi": "508",
        "model": hashlib.sha256(model.read_bytes()).hexdigest(),
        "threshold": "0.625",
        "sdk_version": version("fpad-sdk"),
    }


@pytest.mark.parametrize(("threshold", "decision"), [(0.7, "bona_fide"), (0.75, "attack")])
def test_the_readers_own_threshold_decides(tmp_path, live, threshold, decision):
    model = write_model(tmp_path / "m.fpad", Sensor("door", 500), offset=1, threshold=threshold)
    verdict = decision == "bona_fide", pytest.approx(0.731, abs=0.01), decision, None
    assert Exported(tmp_path / "m.onnx", "door", model=model)([live]) == [verdict]


def test_it_gives_the_answers_of_score(starter, prints):
    verdicts = starter()(prints)
    assert verdicts == list(map(starter().as_score, prints))
    assert {verdict[2] for verdict in verdicts} >= {"bona_fide", "attack"}


def test_a_frames_verdict_does_not_depend_on_its_batch(starter, prints):
    """The finger check takes a short cut when it can, which a batch takes or leaves as a whole."""
    frames = np.stack([*prints, *(frame for _, frame in list(junk_frames((HEIGHT, WIDTH)))[::8])])
    alone = [starter()([frame])[0] for frame in frames]
    alone = [(is_live, pytest.approx(score, abs=1e-5), *names) for is_live, score, *names in alone]
    order = np.random.default_rng(0).permutation(len(frames))
    for batch in (order, order[:2], [0] * 3, *np.array_split(order, 20)):
        assert starter()(frames[batch]) == [alone[index] for index in batch]


def test_an_empty_batch_is_an_error_that_leaves_the_session_usable(starter, live):
    with pytest.raises(Fail):
        starter()(np.empty((0, HEIGHT, WIDTH), np.uint8))
    assert starter().lets_in(live)


@pytest.mark.parametrize(
    "facts",
    [
        {"inverted": True},
        {"flip_horizontal": True},
        {"flip_vertical": True},
        {"bits": 4},
        {"bits": 4, "inverted": True, "flip_horizontal": True, "flip_vertical": True},
    ],
    ids="+".join,
)
def test_it_undoes_a_readers_polarity_flips_and_depth(tmp_path, prints, facts):
    sensor = Sensor("door", 500, **facts)
    # Without its gates, since 16 grey levels are unfamiliar to the starter.
    model = changed_model(tmp_path / "m.fpad", {"sensor": sensor, "gates": ()})
    # Sides that are no whole number of cells show a flip that starts from the wrong edge.
    frames = np.stack(prints)[:, 3:, 5:]
    exported = Exported(tmp_path / "m.onnx", "door", frames.shape[:0:-1], model)
    frames = ~frames if sensor.inverted else frames
    frames = frames[:, :: 1 - 2 * sensor.flip_vertical, :: 1 - 2 * sensor.flip_horizontal]
    if sensor.bits:  # Some drivers spread the levels over a byte themselves.
        frames = np.concatenate([frames >> 4, (frames >> 4) * 17])
    verdicts = exported(frames)
    assert verdicts == list(map(exported.as_score, frames))
    assert {verdict[2] for verdict in verdicts} >= {"bona_fide", "attack"}


def test_a_deeper_readers_top_8_bits_give_the_answers_of_score(tmp_path, prints):
    model = changed_model(tmp_path / "m.fpad", {"sensor": Sensor("door", 500, bits=12, inverted=True)})
    exported = Exported(tmp_path / "m.onnx", "door", model=model)
    frames = (~np.stack(prints)).astype(np.uint16) * 16 + 9
    assert exported((frames >> 4).astype(np.uint8)) == list(map(exported.as_score, frames))


@pytest.mark.parametrize(("dpi", "flipped"), [(1000, False), (1500, True), (750, False), (690, True)])
def test_it_resamples_as_score_does(tmp_path, prints, dpi, flipped):
    sensor = Sensor("door", dpi, inverted=flipped, flip_horizontal=flipped, flip_vertical=flipped)
    model = changed_model(tmp_path / "m.fpad", {"sensor": sensor, "gates": ()}, {"dpi": 500})
    frames = np.stack(
        [cv2.resize(one, None, fx=dpi / 500, fy=dpi / 500, interpolation=cv2.INTER_CUBIC) for one in prints]
    )
    frames = ~frames[:, ::-1, ::-1] if flipped else frames
    exported = Exported(tmp_path / "m.onnx", "door", frames.shape[:0:-1], model)
    verdicts = exported(frames)
    assert verdicts == list(map(exported.as_score, frames))
    assert {verdict[2] for verdict in verdicts} >= {"bona_fide", "attack"}


@pytest.mark.parametrize(("sensor", "size"), [("virtual", SIZE), *REAL.items()])
def test_junk_is_never_live(starter, sensor, size):
    exported, scale = starter(sensor, size), round(load_model().sensors[sensor].dpi / 500)
    for name, frame in junk_frames((size[1] // scale, size[0] // scale)):
        [(is_live, score, decision, _)] = exported([cv2.resize(frame, size)])
        assert not is_live and decision != "bona_fide" and 0 <= score <= 1, name


def test_junk_is_stopped_even_if_the_network_takes_everything_for_skin(tmp_path, live):
    model = write_model(tmp_path / "m.fpad", Sensor("door", 500), offset=5)
    exported = Exported(tmp_path / "m.onnx", "door", model=model)
    assert exported.lets_in(live)
    passed = [(name, frame) for name, frame in junk_frames(live.shape) if exported.lets_in(frame)]
    assert [name for name, frame in passed if not exported.as_score(frame)[0]] == []
    for level in (0, 128, 255):
        assert exported([np.full_like(live, level)]) == [(False, 0, "no_decision", "no_finger")]


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame[None, 1:],
        lambda frame: frame[None, :, 1:],
        lambda frame: np.pad(frame, 1)[None],
        lambda frame: frame.T[None],
        lambda frame: frame.reshape(1, WIDTH, HEIGHT),
        lambda frame: frame,
        lambda frame: frame.ravel(),
        lambda frame: frame[None, :, :, None],
        lambda frame: frame[None].astype(np.float32),
        lambda frame: frame[None].astype(np.uint16),
    ],
)
def test_a_frame_of_the_wrong_size_or_type_is_an_error(starter, live, change):
    with pytest.raises(InvalidArgument):
        starter()(change(live))


def centred(frame, size, ground):
    """The frame, cut or widened to a size."""
    shift = np.array([[1, 0, (size[0] - frame.shape[1]) // 2], [0, 1, (size[1] - frame.shape[0]) // 2]], float)
    return cv2.warpAffine(frame, shift, size, borderValue=ground)


def with_a_spoof(live, spoof, dpi, size):
    """Named frames of live skin with a spoof: whole or a piece, firm or faint, apart, touching or over it."""
    ground, mm = ground_of(live), dpi / 25.4
    capture, spoof = read_capture(live, Sensor("any", dpi)), trimmed(spoof)
    y, x = np.array(spoof.shape) // 2
    for side, gain, gap, degrees in product((5, 8, 30), (1, 0.3, 0.08), (0, 3), (0, 90, 225)):
        half = round(side * mm / 2)
        piece = faded(spoof, gain, ground)[max(0, y - half) : y + half, max(0, x - half) : x + half]
        frame = beside(capture, piece, gap * mm, degrees, ground)
        yield f"{side} mm at {gain}, {gap} mm away at {degrees}", centred(frame, size, ground)
    for gap, columns in product((-8, -4, -1, 1), (1, 2)):
        frame, _ = paste([trimmed(live), faded(spoof, 1, ground)], gap=round(gap * mm), ground=ground, columns=columns)
        yield f"{gap} mm apart in {columns} columns", centred(frame, size, ground)


def let_in_against_score(exported, frames):
    stopped = [(name, frame) for name, frame in frames if not exported.as_score(frame)[0]]
    assert stopped
    return [name for name, frame in stopped if exported.lets_in(frame)]


@pytest.mark.parametrize("size", [SIZE, (400, 400), (640, 640)])
def test_a_spoof_beside_live_skin_is_stopped_wherever_score_stops_it(starter, prints, size):
    exported = starter("virtual", size)
    for live, spoof in (prints[:2], prints[2:4]):
        assert exported.lets_in(centred(live, size, ground_of(live)))
        assert let_in_against_score(exported, with_a_spoof(live, spoof, 500, size)) == []


def test_two_live_fingers_get_no_decision(starter, prints):
    frame, _ = paste([prints[0], prints[2]], ground=ground_of(prints[0]), shape=(640, 640))
    assert starter("virtual", (640, 640))([frame]) == [(False, 0, "no_decision", "not_one_finger")]


@pytest.mark.parametrize("sensor", REAL)
def test_a_real_spoof_beside_real_skin_is_stopped_wherever_score_stops_it(starter, real_captures, sensor):
    exported, dpi = starter(sensor, REAL[sensor]), load_model().sensors[sensor].dpi
    lives = [frame for frame, live in real_captures[sensor][::17] if live and exported.lets_in(frame)][:3]
    spoofs = [frame for frame, live in real_captures[sensor] if not live][::19][:3]
    for live, spoof in zip(lives, spoofs, strict=True):
        assert let_in_against_score(exported, with_a_spoof(live, spoof, dpi, REAL[sensor])) == []


@pytest.mark.parametrize("sensor", REAL)
def test_real_captures_get_the_verdicts_of_score(starter, real_captures, sensor):
    exported, frames = starter(sensor, REAL[sensor]), [frame for frame, _ in real_captures[sensor]]
    pairs = [(exported([frame])[0], exported.as_score(frame)) for frame in frames]
    # The one way to differ: a ragged print, which `score` finds to be one finger only by segmenting it.
    differing = [ours[3] for ours, theirs in pairs if ours[2] != theirs[2]]
    assert differing in ([], ["not_one_finger"], ["not_one_finger"] * 2)
    assert all(ours == theirs for ours, theirs in pairs if ours[0])
    assert sum(ours[0] for ours, _ in pairs) >= 50


def test_subnormal_weights_are_zeroed_in_what_runs_and_kept_in_what_is_stored(tmp_path, monkeypatch, live):
    model = load_model()
    network = onnx.load_from_string(model.pipeline(model.reader("virtual").pipeline).onnx)
    kernel = max(network.graph.initializer, key=lambda one: len(one.raw_data))
    weights = to_array(kernel).copy()
    weights.flat[np.argsort(abs(weights), None)[:3]] = 1e-40, -1e-20, 9e-13
    kernel.CopyFrom(from_array(weights, kernel.name))
    stored = network.SerializeToString()
    path = changed_model(tmp_path / "m.fpad", pipeline={"onnx": stored})
    before, loaded, real = path.read_bytes(), [], onnxruntime.InferenceSession

    def recording(graph, *arguments, **options):
        loaded.append(graph)
        return real(graph, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(onnxruntime, "InferenceSession", recording)
        assert PadEngine(path, backend="onnxruntime").score(live, "virtual").is_live
    networks = [graph for graph in loaded if kernel.name.encode() in graph]
    assert tiny_weights(stored) >= 3
    assert networks and not any(map(tiny_weights, networks))
    assert not tiny_weights(Exported(tmp_path / "m.onnx", model=path).path.read_bytes())
    assert (path.read_bytes(), load_model(path).pipelines[0].onnx) == (before, stored)


@pytest.mark.parametrize("number", [1, 2])
def test_a_golden_file_exports_with_its_pinned_scores(tmp_path, number):
    exported = Exported(tmp_path / "m.onnx", model=GOLDEN / f"format-{number}.fpad")
    for name, pinned in json.loads((GOLDEN / f"format-{number}.json").read_text()).items():
        [(_, score, decision, _)] = exported([cv2.imread(str(GOLDEN / name), cv2.IMREAD_GRAYSCALE)])
        assert (score, decision) == (pytest.approx(pinned["score"], abs=ROUNDING), pinned["decision"])


def refused(folder, error, match, **arguments):
    with pytest.raises(error, match=match):
        export(folder / "m.onnx", **{"sensor": "virtual", "size": SIZE} | arguments)
    assert not (folder / "m.onnx").exists()


@pytest.mark.parametrize("sensor", ["generic-500dpi", Sensor("new", 500)])
def test_a_reader_that_is_not_onboarded_is_refused(tmp_path, sensor):
    refused(tmp_path, ModelError, "not onboarded.*fpad onboard", sensor=sensor)


def test_a_reader_that_is_not_validated_is_refused(tmp_path):
    refused(tmp_path, ModelError, "not validated", model=changed_model(tmp_path / "m.fpad", {"validated": False}))


def test_an_extractor_with_no_graph_is_refused(tmp_path):
    pytest.importorskip("nbis")
    starter = load_model()
    size = starter.pipeline(starter.reader("virtual").pipeline).patch_size
    minutiae = {"extractor": Component("minutiae", {"size": size}), "extractor_revision": 1}
    model = changed_model(tmp_path / "m.fpad", pipeline=minutiae)
    refused(tmp_path, ModelError, "extractor 'minutiae'.*C library", model=model)


@pytest.mark.parametrize(
    ("sensor", "size", "error", "match"),
    [
        ("virtual", None, SettingError, "declares no size.*--size"),
        ("biometrika-fx2000", (372, 312), SettingError, "312 x 372 pixels, not 372 x 312"),
        ("virtual", (96, 96), ModelError, "small reader"),
        ("virtual", (1000, 40), ModelError, "small reader"),
        ("virtual", (60_000, 60_000), SettingError, "limit"),
        *(("virtual", size, SettingError, "size") for size in ("288x320", 288, (288,), (0, 9), (-1, 9), (288.5, 320))),
    ],
)
def test_a_size_that_cannot_be_exported_is_refused(tmp_path, sensor, size, error, match):
    refused(tmp_path, error, match, sensor=sensor, size=size)


def test_a_graph_that_fails_the_known_answers_is_not_written(tmp_path, monkeypatch):
    model = write_model(tmp_path / "m.fpad", Sensor("door", 500), offset=5)
    wrong = Exported(tmp_path / "wrong.onnx", "door", model=model).path.read_bytes()
    monkeypatch.setattr("fpad_sdk.hosts.export.exported_graph", lambda *_: wrong)
    refused(tmp_path, ModelError, "does not give the answers")


def test_the_command_replaces_an_earlier_export_with_the_same_bytes_as_the_function(tmp_path, starter):
    output = tmp_path / "new" / "m.onnx"
    fpad("export", "--sensor", "biometrika-fx2000", "-o", output)
    assert output.read_bytes() == starter("biometrika-fx2000", (312, 372)).path.read_bytes()
    fpad("export", "--sensor", "virtual", "--size", "288x320", "-o", output)
    assert output.read_bytes() == starter().path.read_bytes()
    for options in (["--sensor", "r307"], ["--sensor", "virtual", "--size", "288"]):
        fpad("export", *options, "-o", output, status=2)
    assert output.read_bytes() == starter().path.read_bytes()


@pytest.mark.parametrize("kind", ["notes", "a model", "another ONNX file"])
def test_it_replaces_no_other_file(tmp_path, kind):
    content = {"notes": b"fpad-sdk", "a model": STARTER.read_bytes()}.get(kind) or load_model().pipelines[0].onnx
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(SettingError, match="left alone"):
        export(tmp_path / "m.onnx", sensor="virtual", size=SIZE)
    assert (tmp_path / "m.onnx").read_bytes() == content
