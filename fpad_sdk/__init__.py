"""Fingerprint presentation attack detection: tell live fingers from spoofs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fpad_sdk._support import extras
from fpad_sdk.engine import PadEngine
from fpad_sdk.errors import (
    BackendError,
    DatasetError,
    FpadError,
    ImageError,
    MissingExtraError,
    ModelError,
    PluginError,
    SettingError,
    UnknownSensorError,
)
from fpad_sdk.hookspecs import hookimpl
from fpad_sdk.hosts.audit import AuditLog
from fpad_sdk.model.merge import merge
from fpad_sdk.registry import Registry
from fpad_sdk.result import Box, Decision, FingerResult, Hint, Reason, Result
from fpad_sdk.sensor import Sensor

if TYPE_CHECKING:
    from fpad_sdk.evaluation.calibrate import calibrate
    from fpad_sdk.evaluation.evaluate import evaluate
    from fpad_sdk.experiments.experiment import experiment
    from fpad_sdk.hosts.export import export
    from fpad_sdk.training.onboard import onboard
    from fpad_sdk.training.train import train
    from fpad_sdk.training.update import update

__all__ = [
    "AuditLog",
    "BackendError",
    "Box",
    "DatasetError",
    "Decision",
    "FingerResult",
    "FpadError",
    "Hint",
    "ImageError",
    "MissingExtraError",
    "ModelError",
    "PadEngine",
    "PluginError",
    "Reason",
    "Registry",
    "Result",
    "Sensor",
    "SettingError",
    "UnknownSensorError",
    "calibrate",
    "evaluate",
    "experiment",
    "export",
    "hookimpl",
    "merge",
    "onboard",
    "train",
    "update",
]

# Each verb with its package and its extra. They load on first use, so scoring pays nothing for them.
_VERBS = {
    "calibrate": ("evaluation", "eval"),
    "evaluate": ("evaluation", "eval"),
    "experiment": ("experiments", "train"),
    "export": ("hosts", None),
    "onboard": ("training", "train"),
    "train": ("training", "train"),
    "update": ("training", "train"),
}


def _verb(name: str) -> Any:
    package, extra = _VERBS[name]
    if extra and extras.missing_modules(extra):  # Fails when called, so that `import *` and `help` still work.
        return lambda *args, **options: extras.require(extra)
    return getattr(import_module(f"fpad_sdk.{package}.{name}"), name)


if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _VERBS:
            raise AttributeError(f"module 'fpad_sdk' has no attribute '{name}'")
        return _verb(name)
