"""The optional dependencies, and the install line for those that are missing."""

import re
import shlex
import sys
from importlib.metadata import distributions, requires
from importlib.util import find_spec

from fpad_sdk.errors import MissingExtraError

_EVAL = ("sklearn", "scipy", "jinja2")
EXTRAS = {
    "eval": _EVAL,
    "serve": ("fastapi", "uvicorn", "prometheus_client"),
    "train": (*_EVAL, "torch", "timm", "onnxscript", "safetensors", "accelerate"),
    "embed": ("cffi",),
    "minutiae": ("nbis",),
    "tensorrt": ("tensorrt", "cuda"),
    "tensorrt-rtx": ("tensorrt_rtx", "cuda"),
}

# Packages that write the same files, so that one overwrites another. The SDK depends on the first of each,
# and a later one offers more.
BUILDS = {
    "OpenCV": ("opencv-python-headless", "opencv-python", "opencv-contrib-python-headless", "opencv-contrib-python"),
    "ONNX Runtime": (
        "onnxruntime",
        "onnxruntime-openvino",
        "onnxruntime-directml",
        "onnxruntime-rocm",
        "onnxruntime-migraphx",
        "onnxruntime-training",
        "onnxruntime-gpu",
    ),
}


def missing_modules(extra: str) -> list[str]:
    """The modules of an extra that are not installed. Imports none of them."""
    return [module for module in EXTRAS[extra] if find_spec(module) is None]


def installed_builds(library: str) -> dict[str, str]:
    """The version of each installed build of a library in `BUILDS`, in that table's order."""
    return {name: found.version for name in BUILDS[library] for found in distributions(name=name)}


def pip_command(arguments: str) -> str:
    """A pip command for this very environment: another's pip would look for fpad-sdk on the index."""
    python = sys.executable if sys.platform == "win32" else shlex.quote(sys.executable)
    if find_spec("pip"):
        return f"{python} -m pip {arguments}"
    return f"uv pip {arguments.replace('uninstall -y ', 'uninstall ')} --python {python}"  # uv installs no pip.


def install_line(extra: str) -> str:
    """The command that adds an extra to this installation, whether it came from a wheel, a git URL or a clone."""
    # Asking for fpad-sdk would also bring back its builds of OpenCV and ONNX Runtime, on top of the host's.
    host_builds = any(builds[0] not in installed_builds(library) for library, builds in BUILDS.items())
    wanted = _requirements(extra) if host_builds or not find_spec("pip") else [f"fpad-sdk[{extra}]"]
    return pip_command("install " + " ".join(f'"{requirement}"' for requirement in wanted))


def _requirements(extra: str) -> list[str]:
    marker = re.compile(rf"""(;| and) extra == ['"]{extra}['"]$""")
    return [marker.sub("", line).replace('"', "'") for line in requires("fpad-sdk") or () if marker.search(line)]


def require(extra: str) -> None:
    """Raise `MissingExtraError` unless the extra is installed."""
    if missing := missing_modules(extra):
        raise MissingExtraError(
            f"This needs the '{extra}' extra (missing: {', '.join(missing)}). Run: {install_line(extra)}"
        )
