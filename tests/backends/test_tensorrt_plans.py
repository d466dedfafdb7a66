"""Real TensorRT-RTX builds, which need no GPU. No engine is run here."""

import os
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import onnx
import pytest
import typer
from attrs import evolve
from typer.testing import CliRunner

from backend_support import (
    PAPERS,
    create,
    paper_pipeline,
    run_python,
    starter,
    why_no_gpu,
)
from fpad_plugins.backends.lanes import patch_graph
from fpad_plugins.backends.plan_cache import CachedPlan, default_folder
from fpad_plugins.backends.tensorrt_plan import PlanSpec, load_library
from fpad_sdk import PadEngine
from fpad_sdk.cli.compile import compile_plans
from fpad_sdk.errors import BackendError, PluginError, SettingError
from fpad_sdk.model.file import load_model

posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no POSIX permissions")
every_network = pytest.mark.parametrize("name", ["starter", *PAPERS])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FPAD_CACHE_DIR", str(tmp_path / "plans"))
    return tmp_path / "plans"


@pytest.fixture
def builds(monkeypatch):
    """The builds that TensorRT-RTX has made."""
    pytest.importorskip("tensorrt_rtx", reason="TensorRT-RTX is not installed")
    made, build = [], PlanSpec.build
    monkeypatch.setattr(PlanSpec, "build", lambda spec: (made.append(spec), build(spec))[1])
    return made


def pipeline_of(name):
    return starter() if name == "starter" else paper_pipeline(name)


def compiled(pipeline=None, **options):
    return create("tensorrt", pipeline or starter(), flavour="tensorrt-rtx", compile_only=True, **options).plan_path


@every_network
def test_both_precisions_build_once_and_again_when_damaged(builds, name):
    pipeline = pipeline_of(name)
    half, full = compiled(pipeline), compiled(pipeline, precision="fp32")
    assert 0 < half.stat().st_size < full.stat().st_size
    assert (compiled(pipeline, precision="fp16"), compiled(pipeline, precision="fp32"), len(builds)) == (half, full, 2)
    size = half.stat().st_size
    os.truncate(half, size // 2)
    assert (compiled(pipeline), len(builds)) == (half, 3)
    assert half.stat().st_size > size * 0.9


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def swap_in_another_plan(path):
    other = compiled(precision="fp32")
    for suffix in (".plan", ".checksum"):
        other.with_suffix(suffix).replace(path.with_suffix(suffix))


@pytest.mark.parametrize(
    "spoil",
    [
        flip_a_byte,
        swap_in_another_plan,
        Path.unlink,
        pytest.param(lambda path: path.write_bytes(b""), id="emptied"),
        pytest.param(lambda path: path.with_suffix(".checksum").unlink(), id="no checksum"),
        pytest.param(lambda path: path.chmod(0o666), id="writable by all", marks=posix),
    ],
)
def test_a_spoilt_plan_is_built_again(builds, spoil):
    spoil(compiled())
    builds.clear()
    assert compiled() == compiled()
    assert len(builds) == 1


def test_whatever_a_plan_depends_on_gives_it_another_path(builds, monkeypatch):
    from fpad_plugins.backends.cuda_memory import Gpu
    from fpad_plugins.backends.tensorrt_plan import Library

    rtx, pipeline = load_library("tensorrt-rtx"), starter()
    plain = Library("tensorrt", rtx.module)
    ampere, ada = Gpu("A", (8, 6), 84), Gpu("L", (8, 9), 58)
    spec = PlanSpec(rtx, pipeline, patch_graph(pipeline), "fp16", None)
    changes = [
        {},
        {"precision": "fp32"},
        {"graph": evolve(spec.graph, batches=(1, 64))},
        {"graph": evolve(spec.graph, around=lambda network: network + b"frames")},
        {
            "pipeline": evolve(
                pipeline, onnx=load_model(Path(__file__).parents[1] / "golden/format-1.fpad").pipelines[0].onnx
            )
        },
        {"library": plain, "gpu": ampere},
        {"library": plain, "gpu": ada},
    ]
    paths = [CachedPlan(evolve(spec, **change).key()).path for change in changes]
    assert CachedPlan(evolve(spec, gpu=ada).key()).path == paths[0], "A plan made without a GPU must be found on one."
    monkeypatch.setattr(rtx.module, "__version__", "99.0")
    assert len({*paths, CachedPlan(spec.key()).path}) == len(changes) + 1


def test_rtx_takes_the_gpus_that_it_builds_for_and_names_the_right_package_for_others(builds):
    from fpad_plugins.backends.cuda_memory import Gpu

    rtx = load_library("tensorrt-rtx")
    spec = PlanSpec(rtx, starter(), patch_graph(starter()), "fp16", None)
    targets = {divmod(int(name[2:]), 10) for name in rtx.module.ComputeCapability.__members__ if name[:2] == "SM"}
    for capability in targets - {(7, 5)}:
        assert evolve(spec, gpu=Gpu("G", capability, 1)).key() == spec.key()
    for capability in (7, 5), (9, 0), (10, 0), (10, 3):
        with pytest.raises(BackendError, match=r"install .*\[tensorrt\]"):
            evolve(spec, gpu=Gpu("G", capability, 1))
    with pytest.raises(BackendError, match="JetPack"):
        evolve(spec, gpu=Gpu("Orin", (8, 7), 1))


def test_a_plan_that_fails_to_load_is_built_again_once(builds, monkeypatch):
    from fpad_plugins.backends import cuda_memory, tensorrt_lane

    def refuse(library, plan, **options):
        raise BackendError("made for another driver")

    compiled()
    monkeypatch.setattr(cuda_memory, "find_gpu", lambda device: cuda_memory.Gpu("A", (8, 6), 84))
    monkeypatch.setattr(cuda_memory, "on_device", nullcontext)
    monkeypatch.setattr(tensorrt_lane, "Engine", refuse)
    with pytest.raises(BackendError, match="another driver"):
        create("tensorrt", starter(), flavour="tensorrt-rtx")
    assert len(builds) == 2


def test_of_processes_that_start_together_one_builds(builds, folder):
    code = """
import time
from fpad_plugins.backends.tensorrt_backend import PlanSpec, TensorRtBackend
from fpad_sdk.model.file import load_model
build = PlanSpec.build
PlanSpec.build = lambda spec: (print("built"), time.sleep(1), build(spec))[2]
print(TensorRtBackend(load_model().pipelines[0], None, flavour="tensorrt-rtx", compile_only=True).plan_path)
"""
    with ThreadPoolExecutor(3) as threads:
        lines = "".join(threads.map(run_python, [code] * 3)).splitlines()
    assert sorted(lines) == sorted(["built", *map(str, list(folder.glob("*.plan")) * 3)])
    assert not list(folder.glob(".*"))


@posix
def test_the_cache_is_private_whatever_the_umask(builds, folder):
    umask = os.umask(0)
    try:
        path = compiled()
    finally:
        os.umask(umask)
    modes = [stat.S_IMODE(one.stat().st_mode) for one in (folder, path, path.with_suffix(".checksum"))]
    assert modes == [0o700, 0o600, 0o600]
    folder.chmod(0o777)
    with pytest.raises(BackendError, match=r"Other users.*FPAD_CACHE_DIR"):
        compiled()


def test_a_cache_that_cannot_be_made_is_an_error(folder):
    folder.touch()
    with pytest.raises(BackendError, match="FPAD_CACHE_DIR"):
        CachedPlan({}).get(lambda: b"plan")


@posix
def test_the_default_folder(monkeypatch):
    monkeypatch.delenv("FPAD_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", "/cache")
    assert default_folder() == Path("/cache/fpad-sdk")
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert default_folder() == Path(f"/var/tmp/fpad-sdk-{os.geteuid()}")


def test_a_graph_that_tensorrt_refuses_gives_its_reason_and_no_plan(builds, folder, capfd):
    model = onnx.load_from_string(starter().onnx)
    model.graph.node[-1].op_type = "Unheard"
    with pytest.raises(BackendError, match=r"(?s)could not read.*Unheard"):
        compiled(evolve(starter(), onnx=model.SerializeToString()))
    assert not list(folder.glob("*.plan"))
    assert capfd.readouterr() == ("", "")


def test_a_back_end_that_only_compiled_scores_nothing(builds):
    with pytest.raises(BackendError, match="compile_only"):
        create("tensorrt", starter(), flavour="tensorrt-rtx", compile_only=True).run(np.zeros((1, 8, 8), np.uint8))


def test_without_a_gpu_scoring_is_an_error_and_builds_nothing(builds):
    if not why_no_gpu():
        pytest.skip("this machine has a GPU")
    with pytest.raises(BackendError, match="no usable NVIDIA GPU"):
        PadEngine(backend="tensorrt")
    assert not builds


def test_without_tensorrt_the_error_has_both_install_lines(monkeypatch):
    for module in ("tensorrt", "tensorrt_rtx"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(BackendError, match=r"\[tensorrt\].*\[tensorrt-rtx\].*Jetson"):
        PadEngine(backend="tensorrt")


@pytest.mark.parametrize("options", [{"precision": "int8"}, {"device": "cpu"}, {"flavour": "lean"}, {"lanes": 0}])
def test_a_wrong_option_is_named(options):
    with pytest.raises(SettingError, match=f"`{next(iter(options))}` must be"):
        PadEngine(backend="tensorrt", backend_options=options)


def fpad_compile(*args):
    app = typer.Typer()
    app.command()(compile_plans)
    return CliRunner().invoke(app, args, catch_exceptions=False, env={"COLUMNS": "20"}).stdout.splitlines()


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_the_command_builds_each_network_and_each_readers_whole_frames(builds, precision):
    model = load_model()
    lines = fpad_compile("--backend", "tensorrt", "--precision", precision)
    expected = [compiled(one, precision=precision) for one in model.pipelines]
    assert lines[: len(expected)] == list(map(str, expected))
    assert [spec.graph.shape for spec in builds[len(expected) :]][:2] == [(372, 312), (1000, 1000)]
    assert len(set(lines)) == len(builds) and all(Path(line).stat().st_size > 10_000 for line in lines)


@pytest.mark.parametrize("backend", ["onnxruntime", "torch"])
def test_the_command_refuses_a_back_end_without_plans(backend):
    with pytest.raises(SettingError, match="Use --backend tensorrt"):
        fpad_compile("--backend", backend)
    with pytest.raises(PluginError, match="nonesuch"):
        fpad_compile("--backend", "nonesuch")
