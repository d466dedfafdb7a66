"""Hashes of a job's data and code, under which its results may be kept and reused."""

import functools
import hashlib
import importlib.metadata
import importlib.util
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs

from fpad_sdk.datasets.sample import Sample
from fpad_sdk.registry import Kind, Registry
from fpad_sdk.sensor import Sensor
from fpad_sdk.training.job import Job

_COMPONENTS: tuple[Kind, ...] = ("extractor", "encoder", "generator", "objective")
_LIBRARIES = ("torch", "timm", "numpy", "scipy", "opencv-python-headless", "pillow", "onnxruntime", "nbis-py")
_NEVER_RUN = ("fpad_sdk/cli", "fpad_sdk/hosts", "fpad_sdk/scaffold", "fpad_sdk/testing")


def digest(*facts: Any) -> str:
    """A short hash of JSON and attrs values. A sample counts by its content and labels, so the data may move."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=_facts).encode()).hexdigest()[:20]


def code_of(job: Job, registry: Registry, kinds: Sequence[Kind] = _COMPONENTS) -> str:
    """A hash of the SDK, its libraries' versions, the plugins' packages, and the files that the recipe names."""
    parts = [(kind, part) for kind in kinds if (part := getattr(job.recipe, kind))]
    modules = [__name__, registry.module_of("backend", "onnxruntime")]
    modules += [registry.module_of(kind, part.id) for kind, part in parts]
    named = [job.recipe.pretrained, *(value for _, part in parts for value in part.settings.values())]
    files = [path for name in named if isinstance(name, str) and (path := Path(name).expanduser()).is_file()]
    packages = sorted({module.partition(".")[0] for module in modules if module})
    return digest(_versions(), [*map(_source, packages)], [_contents(path, path.stat().st_mtime_ns) for path in files])


def _facts(value: Any) -> Any:
    if isinstance(value, Sample):
        return [value.digest, value.sensor, value.live, value.material, value.subject, value.finger]
    if isinstance(value, Sensor):  # A subclass may have code of its own.
        return [attrs.asdict(value), _source(type(value).__module__.partition(".")[0])]
    return {**attrs.asdict(value, recurse=False), "description": ""} if attrs.has(type(value)) else repr(value)


@functools.cache
def _source(package: str) -> str:
    """Read once, as Python reads it: an edit during a run must not change the keys of what that run saves."""
    spec = None if package in sys.modules else importlib.util.find_spec(package)
    module = importlib.util.module_from_spec(spec) if spec else sys.modules.get(package)
    files = [Path(file)] if (file := getattr(module, "__file__", None)) else []
    for root in map(Path, getattr(module, "__path__", [])):
        own = [path for path in sorted(root.rglob("*")) if path.suffix in (".py", ".so", ".pyd")]
        files += [path for path in own if not path.relative_to(root.parent).as_posix().startswith(_NEVER_RUN)]
    return digest([_contents(path, path.stat().st_mtime_ns) for path in files if path.is_file()])


@functools.cache
def _contents(path: Path, modified: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def _versions() -> list[str]:
    return [found.version for name in _LIBRARIES for found in importlib.metadata.distributions(name=name)]
