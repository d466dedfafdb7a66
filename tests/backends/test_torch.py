import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
from attrs import evolve
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from backend_support import PAPERS, create, largest_difference, paper_pipeline, random_network, starter, varied_patches
from fpad_plugins.backends.torch_graph import TorchGraph
from fpad_sdk import PadEngine
from fpad_sdk.errors import BackendError, SettingError
from fpad_sdk.graph.session import Session
from fpad_sdk.model.file import load_model, save_model
from fpad_sdk.registry import Registry
from fpad_sdk.scoring.known_answers import check_known_answers, steepest_slope
from fpad_sdk.training.export import to_onnx


class Awkward(nn.Module):
    """A batch norm that can't be folded, a shared convolution, named padding and a linear layer."""

    features = 8

    def __init__(self):
        super().__init__()
        self.first, self.shared = nn.Conv2d(1, 8, 3, 2), nn.Conv2d(8, 8, 3, padding=1)
        self.named = nn.Conv2d(8, 8, 3, padding="same")
        self.norms = nn.ModuleList(nn.BatchNorm2d(8) for _ in range(4))
        self.linear = nn.Linear(8, 8)

    def forward(self, values):
        values = self.first(values)
        values = torch.cat([self.norms[0](values)[:, :4], values[:, 4:]], 1)
        values = self.norms[1](self.shared(values)).relu()
        values = nn.functional.relu(self.norms[2](self.shared(values)), inplace=True)
        values = self.norms[3](self.shared(values))
        values = values + nn.functional.relu(values)
        return self.linear(self.named(values).mean((2, 3)))


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.seen.append((func.__name__, args))
        return func(*args, **(kwargs or {}))

    def arguments_of(self, word):
        return [args for name, args in self.seen if word in name]


class Exotic(nn.Module):
    """Operators that the table lacks, and a subnormal weight."""

    features = 8

    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(1, 8, 3, 2, padding=1, padding_mode="reflect")
        self.norm = nn.GroupNorm(2, 8)
        with torch.no_grad():
            self.first.weight[0, 0, 0, 0] = 1e-40

    def forward(self, values):
        return nn.functional.elu(self.norm(self.first(values))).softmax(1).mean((2, 3))


def observed(pipeline, **options):
    """How far torch lies from ONNX Runtime, and what it does in a run that is not the first."""
    patches, backend = varied_patches(pipeline.patch_size, 2), create("torch", pipeline, device="cpu", **options)
    backend.run(patches)
    with Operations() as operations:
        logits = backend.run(patches)
    return largest_difference(logits, create("onnxruntime", pipeline).run(patches)), operations


def vendors_pipeline(encoder, monkeypatch):
    network, create_other = random_network(encoder, 32), Registry.create
    monkeypatch.setattr(
        Registry,
        "create",
        lambda self, kind, *a, **k: encoder() if kind == "encoder" else create_other(self, kind, *a, **k),
    )
    weights = safetensors.torch.save(network.state_dict())
    return evolve(starter(), patch_size=32, outputs=network.outputs, onnx=to_onnx(network, 32), weights=weights)


@pytest.mark.parametrize("name", PAPERS)
def test_the_papers_encoders_run_from_their_graph_without_tf32(name):
    difference, operations = observed(evolve(paper_pipeline(name), weights=b""))
    assert difference < 1e-4
    assert not operations.arguments_of("batch_norm")
    assert {args[12] for args in operations.arguments_of("convolution")} == {False}


@pytest.mark.parametrize("encoder", [Awkward, Exotic])
def test_a_vendors_encoder_runs_whatever_its_operators(encoder, monkeypatch):
    pipeline = vendors_pipeline(encoder, monkeypatch)
    difference, operations = observed(pipeline)
    assert difference < 1e-5 and observed(pipeline, precision="fp16")[0] < 1e-2
    for args in operations.arguments_of("convolution"):
        assert not args[12] and args[1][args[1] != 0].abs().min() >= 1e-12


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[1].glob("golden/*.fpad")), ids=lambda path: path.name)
def test_stored_files_run_without_tiny_weights(path):
    for pipeline in load_model(path).pipelines:
        difference, operations = observed(pipeline)
        weights = torch.cat([args[1].flatten() for args in operations.arguments_of("convolution")])
        assert difference < 1e-4 and weights[weights != 0].abs().min() >= 1e-12


@pytest.mark.parametrize(
    "body",
    [
        "y = AveragePool<kernel_shape = [3, 2], pads = [1, 0, 2, 1]>(x)",
        "y = AveragePool<kernel_shape = [4, 3], pads = [1, 1, 2, 1], count_include_pad = 1, strides = [2, 1]>(x)",
        "y = MaxPool<kernel_shape = [3, 3], pads = [1, 0, 1, 2]>(x)",
        "y = Gather<axis = -1>(x, places)",
        "y = Unsqueeze(x, places)",
        "y = ReduceL2<keepdims = 0>(x, places)",
        "y = ReduceMax(x)",
        "r = Round(x) y = Hardmax<axis = 2>(r)",
        "i = Cast<to = 6>(x) two = Cast<to = 6>(k) d = Div(i, two) y = Cast<to = 1>(d)",
        "y, unused = TopK<largest = 0>(x, k)",
        "s = Shape<start = 3>(x) y = Slice(x, k, s, k, k)",
    ],
)
def test_operators_follow_onnx_at_their_edges(body):
    graph = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 18]>
        one (float[2, 1, 5, 6] x) => (float[] y) <int64[2] places = {{-1, -2}}, int64[1] k = {{2}}> {{ {body} }}
    """).SerializeToString()
    values = np.random.default_rng(0).normal(-2, 3, (2, 1, 5, 6)).astype(np.float32)
    found = TorchGraph(graph, torch.device("cpu"))(torch.from_numpy(values)).numpy()
    np.testing.assert_allclose(found, Session(graph)(values)[0], atol=1e-5, strict=True)


def test_half_precision_leaves_the_normalisation_and_the_fusion_alone():
    difference, operations = observed(starter(), precision="fp16")
    assert 0 < difference < 1e-2
    assert {args[0].dtype for args in operations.arguments_of("convolution")} == {torch.float16}
    assert {args[0].dtype for word in ("div", "log") for args in operations.arguments_of(word)} == {torch.float32}


def test_half_precision_gives_the_known_answers():
    model = load_model()
    for pipeline in model.pipelines:
        backend = create("torch", pipeline, device="cpu", precision="fp16")
        check_known_answers(backend, pipeline, "torch", steepest_slope(model, pipeline))


def test_the_hosts_autocast_and_random_numbers_are_left_out_of_it():
    pipeline = starter()
    patches = varied_patches(pipeline.patch_size, 8)
    state = torch.get_rng_state()
    with torch.autocast("cpu"), closing(create("torch", pipeline, device="cpu")) as backend:
        logits = backend.run(patches)
    assert largest_difference(logits, create("onnxruntime", pipeline).run(patches)) < 1e-4
    assert torch.equal(state, torch.get_rng_state())


def test_without_a_gpu_auto_is_the_cpu_and_cuda_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    backend = create("torch", starter())
    assert (backend.device, backend.precision, backend.tolerance) == ("cpu", "fp32", 1e-4)
    with pytest.raises(BackendError, match="device='cpu'"):
        PadEngine(backend="torch", backend_options={"device": "cuda"})


@pytest.mark.parametrize("options", [{"precision": "int8"}, {"device": "gpu"}, {"device": "cuda:x"}, {"lanes": 0}])
def test_a_wrong_option_is_named(options):
    with pytest.raises(SettingError, match=f"`{next(iter(options))}` must be"):
        PadEngine(backend="torch", backend_options=options)


def test_without_torch_the_error_has_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(BackendError, match=r"pip install .*\[train\]"):
        PadEngine(backend="torch")


def test_wrong_answers_stop_the_engine_from_loading(tmp_path):
    model, pipeline = load_model(), starter()
    wrong = evolve(pipeline, reference=tuple(tuple(value + 1 for value in row) for row in pipeline.reference))
    pipelines = tuple(wrong if other.id == wrong.id else other for other in model.pipelines)
    save_model(evolve(model, pipelines=pipelines), tmp_path / "wrong.fpad")
    with pytest.raises(BackendError, match="reference outputs"):
        PadEngine(tmp_path / "wrong.fpad", backend="torch")
