"""A generator that is fitted once for all the jobs that give it the same patches."""

import hashlib
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from attrs import asdict
from numpy.typing import NDArray

from fpad_sdk._support.atomic import write_atomically, write_lock
from fpad_sdk.errors import DatasetError
from fpad_sdk.interfaces import Generator
from fpad_sdk.patches import PatchSet
from fpad_sdk.registry import Registry
from fpad_sdk.training.fidelity import measure_translation
from fpad_sdk.training.job import Job
from fpad_sdk.training.keys import code_of, digest
from fpad_sdk.training.run import Run


class SharedGenerator:
    """A job's generator, whose last checkpoint is kept under a hash of its inputs, so a second `fit` takes no step.

    After `fit`, `translation` has the generator's `Fidelity`, and `seconds_owed` brings the job's wall time to that of
    a run which fitted the generator itself and measured nothing.
    """

    def __init__(self, job: Job, registry: Registry, root: Path) -> None:
        self._generator: Generator = job.create("generator", registry)
        self._job, self._code, self._root = job, code_of(job, registry, ("generator",)), root
        self.translation: dict[str, Any] | None = None
        self.seconds_owed = 0.0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._generator, name)

    def fit(self, patches: PatchSet, rows: NDArray[np.intp], target: str | None, run: Run) -> None:
        started, contents = time.monotonic(), hashlib.sha256(patches.labels[rows].tobytes())
        for part in np.array_split(rows, len(rows) // 1024 + 1):
            contents.update(patches.pixels[part].tobytes())
        facts = (self._job.recipe.generator, self._code, patches.sensors, patches.dpi, target, run.seed, run.stage)
        note = self._root / digest(*facts, contents.hexdigest()) / "fit.json"
        note.parent.mkdir(parents=True, exist_ok=True)
        own = Run(run.seed, note.parent, run.progress, run.sheets)
        own.stage = run.stage
        with write_lock(note):
            self._generator.fit(patches, rows, target, own)
            if not note.exists():
                found = [time.monotonic() - started, self._measure(patches, rows, target, run)]
                with write_atomically(note) as file:
                    file.write(json.dumps(found).encode())
        run.seed_torch(run.stage, "generate")  # What follows must not depend on whether this job took the steps.
        seconds, self.translation = json.loads(note.read_bytes())
        self.seconds_owed += seconds - (time.monotonic() - started)

    def _measure(self, patches: PatchSet, rows: NDArray[np.intp], target: str | None, run: Run) -> Any:
        if run.stage.startswith("fold"):  # The final network's generator follows.
            return None
        rows = rows[patches.labels["capture"][rows] < len(self._job.samples)]
        try:
            plain = measure_translation(patches, rows, self._generator, target, run)
            texture = measure_translation(patches, rows, self._generator, target, run, texture_only=True)
        except DatasetError:  # Too few captures to measure on, or a generator that stays within one reader.
            return None
        return asdict(plain) | {
            "assigned_by_texture": texture.assigned,
            "classifier_accuracy": min(plain.classifier_accuracy, texture.classifier_accuracy),
            "passed": plain.translates and texture.translates,
        }
