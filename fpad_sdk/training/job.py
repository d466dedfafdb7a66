"""The description of one training run, and the check that it can start."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from attrs import field, frozen

from fpad_sdk._support.checks import whole_number
from fpad_sdk.capture.read import read_capture
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.errors import SettingError
from fpad_sdk.model.file import ModelPath
from fpad_sdk.model.schema import Gate, Pipeline, SensorProfile
from fpad_sdk.patches import LABELS, NONE, PatchSet
from fpad_sdk.recipes import Recipe
from fpad_sdk.registry import Kind, Registry
from fpad_sdk.scoring.preparation import prepare
from fpad_sdk.sensor import Sensor
from fpad_sdk.training.data.casts import CASTS
from fpad_sdk.training.data.inputs import refuse_simulated_beside_real
from fpad_sdk.training.data.views import DEGRADATIONS
from fpad_sdk.training.gates.kinds import MATERIAL


@frozen(kw_only=True)
class Job:
    """What to learn, and from what. The samples must be verified, and all of them may be trained on.

    The model gets the `readers`, whose captures are held out in turn to calibrate them; other readers in
    `samples` only help to train. `domains` feed generators, objectives and the skin gate, never the
    live-or-spoof loss. With a `parent`, the network starts from its weights. `kin` is a reader of the parent of
    which the job's one reader is another unit, and whose heads it starts from.
    """

    recipe: Recipe
    samples: Sequence[Sample]
    readers: Sequence[str]
    sensors: Mapping[str, Sensor]
    seed: int = field(default=0)
    domains: Sequence[Sample] = ()
    target: str | None = None
    parent: Pipeline | None = None
    kin: SensorProfile | None = None
    terms: Sequence[str] = ()

    @seed.validator
    def _check_seed(self, _: object, seed: int) -> None:
        whole_number("seed", seed, 0)

    def checkpoints(self, output: ModelPath) -> Path:
        """A folder beside the output that belongs to exactly this job, so no other job resumes from it."""
        captures = [(one.digest, one.sensor, one.live, one.material, one.subject, one.finger) for one in self.captures]
        sensors = sorted(map(repr, self.sensors.values()))
        facts = (self.recipe, captures, len(self.samples), list(self.readers), sensors, self.seed, self.target)
        key = repr((*facts, self.parent and self.parent.id, self.kin, os.environ.get("WORLD_SIZE")))
        return Path(f"{os.fspath(output)}.{hashlib.sha256(key.encode()).hexdigest()[:12]}.checkpoint")

    @property
    def captures(self) -> list[Sample]:
        """The samples, and then the domains."""
        return [*self.samples, *self.domains]

    @property
    def labelled(self) -> list[bool]:
        """For each of `captures`, whether the live-or-spoof loss sees it."""
        return labelled(self.samples, self.domains, imitated=bool(self.recipe.synthetic_share))

    @property
    def kept_gates(self) -> tuple[Gate, ...]:
        """What `fpad update` taught the kin. It holds as long as the features stay."""
        gates = self.kin.gates if self.kin and self.recipe.is_frozen else ()
        return tuple(gate for gate in gates if gate.role == MATERIAL.role)

    def create(self, kind: Kind, registry: Registry) -> Any:
        """A new instance of one of the recipe's components, or None if it has none of that kind."""
        component = getattr(self.recipe, kind)
        made = component and registry.create(kind, component.id, **component.settings)
        if kind == "encoder" and self.recipe.pretrained:
            if not hasattr(made, "load_pretrained"):
                raise SettingError(f"The encoder '{component.id}' has no pretrained weights. Set pretrained=''.")
            made.load_pretrained(self.recipe.pretrained)
        return made

    def check(self, registry: Registry) -> None:
        """Raise an `FpadError` for whatever the job lacks, such as a plugin, weights or a reader. Trains nothing."""
        refuse_simulated_beside_real(self.captures, self.sensors)
        recipe = self.recipe
        if recipe.is_frozen and not (self.parent and recipe.heads == "per-reader"):
            raise SettingError("`steps` must be at least 1, except to fit onboarding's heads to a base's features.")
        if not recipe.synthetic_share and self.parent and all(sample.live for sample in self.samples):
            raise SettingError("Without spoofs, `synthetic_share` must be above 0: imitated casts stand for them.")
        if recipe.is_frozen and (recipe.generator or recipe.objective or len(self.outline(1).sensors) > 1):
            raise SettingError("Other readers' captures, a generator or an objective need `steps` of at least 1.")
        left_out = set(self.recipe.leave_out)
        if (
            left_out - {*CASTS, *DEGRADATIONS}
            or min(len(CASTS.keys() - left_out), len(DEGRADATIONS.keys() - left_out)) < 4
        ):
            kinds = ", ".join([*CASTS, *DEGRADATIONS])
            raise SettingError(f"`leave_out` must keep 4 casts and 4 degradations, and name only these: {kinds}.")
        extractor, first = self.create("extractor", registry), self.samples[0]
        prepare(read_capture(first.path, self.sensors[first.sensor]), self.recipe.dpi, extractor, even_if_stopped=True)
        with torch.random.fork_rng(devices=[]):
            if not self.parent:
                encoder = self.create("encoder", registry).eval()
                try:
                    encoder(torch.zeros(1, 1, extractor.size, extractor.size))
                except RuntimeError as error:
                    raise SettingError(f"The encoder can't take patches of {extractor.size} pixels: {error}") from error
            for plugin in (self.create("objective", registry), self.create("generator", registry)):
                if hasattr(plugin, "check"):
                    plugin.check(self.outline(extractor.size), self.target)

    def outline(self, size: int) -> PatchSet:
        """One blank patch for each of `captures`, with the labels that its patches get."""
        captures = self.captures
        readers = tuple(sorted({one.sensor for one in captures}))
        materials = tuple(sorted({one.material or "unknown" for one in captures if not one.live}))
        labels = np.zeros(len(captures), LABELS)
        labels["capture"] = np.arange(len(captures))
        labels["sensor"] = [readers.index(one.sensor) for one in captures]
        labels["live"] = np.where(self.labelled, [one.live for one in captures], NONE)
        labels["material"] = [NONE if one.live else materials.index(one.material or "unknown") for one in captures]
        return PatchSet(np.broadcast_to(np.uint8(0), (len(captures), size, size)), labels, readers, materials)


def labelled(samples: Sequence[Sample], domains: Sequence[Sample] = (), *, imitated: bool = False) -> list[bool]:
    """Whether each of `samples`, and then each of `domains`, is trained on with its label.

    A reader's live captures with no spoofs to set against them would teach "this reader means live".
    """
    with_spoofs = {sample.sensor for sample in samples if not sample.live}
    return [imitated or sample.sensor in with_spoofs for sample in samples] + [False] * len(domains)
