"""A task trains and tests one model. Its keys cover the data, the settings and the code that shape its result."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import attrs
import cattrs
from attrs import field, frozen

from fpad_sdk._support.atomic import write_atomically
from fpad_sdk.experiments.study import Samples
from fpad_sdk.sensor import Sensor
from fpad_sdk.training.job import Job
from fpad_sdk.training.keys import digest

# `raw` is the papers' way: the network's own probability, with no calibration and no gate.
Scoring = Literal["raw", "engine"]


@frozen(kw_only=True, slots=False, eq=False)
class ModelTask:
    """One model to make, by fine-tuning that of `base` if there is one, and to test. `name` shapes nothing.

    With `onboard`, `fpad_sdk.onboard` makes it with those settings. `refusable` makes a `DatasetError` a result.
    `shares_generator` reuses a generator that was fitted on the same patches, and measures its translations.
    """

    name: str
    job: Job
    code: str
    sensors: Mapping[str, Sensor]
    base: ModelTask | None = None
    onboard: Mapping[str, Any] | None = None
    refusable: bool = False
    shares_generator: bool = False
    tests: Samples = ()
    scorings: tuple[Scoring, ...] = ("engine",)
    stressed: Samples = ()
    families: tuple[str, ...] = ()

    @functools.cached_property
    def model_key(self) -> str:
        return digest(self.job, self.code, self.base and self.base.model_key, self.onboard, self.shares_generator)

    @functools.cached_property
    def key(self) -> str:
        tested = (self.sensors, self.tests, self.scorings, self.stressed, self.families)
        return digest(self.model_key, self.refusable, *tested)


@frozen(kw_only=True)
class Outcome:
    """What a task gave. `answers` has the score, decision, reason and `gated` of each test capture, by scoring.

    `seconds` is the wall time to train and calibrate, and None after a resume. `estimates` are the ACEs that the model
    stores, with their intervals, and `stress` the shares of errors by family, both by reader.
    """

    answers: dict[str, list[tuple[float | None, str, str | None, bool]]] = field(factory=dict, repr=False)
    stress: dict[str, dict[str, float]] = field(factory=dict, repr=False)
    estimates: dict[str, tuple[float, float, float]] = field(factory=dict, repr=False)
    seconds: float | None = None
    device: str = ""
    budget: str = ""
    translation: dict[str, Any] | None = None
    refused: str | None = None
    failed: str | None = None
    traceback: str | None = None


@frozen
class Folder:
    """An experiment's output folder. Presets that share one share their tasks, models and generators."""

    root: Path
    with_sheets: bool = False

    def result(self, task: ModelTask) -> Path:
        return self.root / "cells" / f"{task.key}.json"

    def model(self, task: ModelTask) -> Path:
        return self.root / "models" / task.model_key / "model.fpad"

    def sheets(self, task: ModelTask) -> Path | None:
        name = "-".join("".join(char if char.isalnum() or char == "+" else " " for char in task.name).split())
        return self.root / "sheets" / f"{name[:150]}-{task.key[:6]}" if self.with_sheets else None


def save_outcome(path: Path, name: str, outcome: Outcome) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as file:
        file.write(json.dumps({"name": name, **attrs.asdict(outcome)}).encode())


def load_outcome(path: Path) -> Outcome | None:
    try:
        return cattrs.structure(json.loads(path.read_bytes()), Outcome)
    except FileNotFoundError, ValueError, cattrs.BaseValidationError:  # A damaged result is made anew.
        return None
