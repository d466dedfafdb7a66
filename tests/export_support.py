"""Running an exported file as a host does, for tests and benchmarks."""

import os
from pathlib import Path

import onnxruntime
import pytest

from c_support import need, output_of

EXAMPLES = Path(__file__).parents[1] / "examples"


def stock_session(path):
    """ONNX Runtime as it comes, on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def built_cpp_example(folder):
    need("c++")
    if not os.environ.get("ONNXRUNTIME_ROOT"):
        pytest.skip("ONNXRUNTIME_ROOT is not set to the folder that holds ONNX Runtime's include/ and lib/")
    root = Path(os.environ["ONNXRUNTIME_ROOT"]).resolve()
    headers, library = next(root.glob("include/**/onnxruntime_cxx_api.h")).parent, root / "lib"
    output_of(
        *("c++", "-std=c++17", "-O2", "-Wall", "-Wextra", "-Werror", EXAMPLES / "cpp/verify.cpp", "-isystem", headers),
        *(f"-L{library}", f"-Wl,-rpath,{library}", "-lonnxruntime", "-o", folder / "verify"),
    )
    return folder / "verify"
