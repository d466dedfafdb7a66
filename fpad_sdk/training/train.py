"""`fpad train`."""

import logging
import os
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from fpad_sdk.datasets.load import Data, load_dataset
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.errors import DatasetError
from fpad_sdk.model.file import ModelPath, check_writable, holds_model, load_model, save_model, update_model
from fpad_sdk.model.merge import overlay, validated_readers_lost
from fpad_sdk.model.schema import Model
from fpad_sdk.model.validation import objections
from fpad_sdk.recipes import Recipe, RecipeLike, load_recipe
from fpad_sdk.registry import Registry
from fpad_sdk.sensor import Sensor
from fpad_sdk.training.data.inputs import DataChecker, dropped_updates, id_of, refuse_simulated_beside_real
from fpad_sdk.training.final_check import check_exported
from fpad_sdk.training.job import Job
from fpad_sdk.training.learn import discard_checkpoints, learn
from fpad_sdk.training.run import Run

_log = logging.getLogger(__name__)


def train(
    data: Data,
    output: ModelPath,
    *,
    sensors: Sequence[str | Sensor] = (),
    dpi: float | None = None,
    recipe: RecipeLike = "default",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    target: str | None = None,
    domains: Data | None = None,
    terms: Sequence[str] = (),
    sheets: str | os.PathLike[str] | None = None,
    registry: Registry | None = None,
    progress: bool = False,
) -> Model:
    """Train a network from nothing, calibrate it, and write it to a model file as that file's base.

    After an interrupt, the same call resumes.

    Args:
        data: A manifest, a folder or a LivDet tree, or a list of them. Its training split is read.
        output: The file to write. If it exists, the trained readers replace their namesakes, and the others are kept.
        sensors: Picks readers from the data, or names the reader of a plain folder. A `Sensor` also declares it.
        dpi: Declares the readers that have no plugin.
        recipe: The method: a recipe's name, a TOML file or a `Recipe`.
        settings: Changes to keys of the recipe, such as `{"steps": 200}`.
        seed: The same seed reproduces the run.
        target: The reader that a generator adapts to.
        domains: More captures, for generators and objectives alone.
        terms: Terms of use, which are stored and pass to every model that is onboarded from this one.
        sheets: A folder for pictures of a generator's work. They show real prints.
        registry: The plugins. By default, the installed ones.
        progress: Whether to show progress bars.

    Returns:
        The model as written.

    Raises:
        DatasetError: The data can't train a model, or lacks a material that a reader in `output` was updated against.
            Or the result would replace a validated reader with one that is not; the new model is then written
            beside the output.
    """
    registry = registry or Registry()
    method = load_recipe(recipe, settings, registry)
    check_writable(output)
    # A file whose readers can't be kept is refused before the training, and not after it.
    held = load_model(output) if holds_model(output) else None
    sensors = [sensors] if isinstance(sensors, str | Sensor) else sensors
    checker = DataChecker(registry, sensors, progress=progress)
    extra = [] if domains is None else load_dataset(domains)
    # A Sensor whose captures are among the domains is there to declare them, and picks nothing from the data.
    declared = {sample.sensor for sample in extra} & checker.sensors.keys()
    samples = load_dataset(data, [key for key in map(id_of, sensors) if key not in declared])
    checker.declare_unknown([*samples, *extra], dpi)
    samples = checker.training_split(samples)
    readers = sorted({sample.sensor for sample in samples})
    _check_classes(samples, readers, method, target)
    if refusals := " ".join(dropped_updates(held, samples, output)):
        raise DatasetError(refusals)
    # A second copy among the domains would train every fold, the one that holds it out included.
    own = {sample.digest for sample in samples}
    extra = [sample for sample in (extra and checker.training_split(extra)) if sample.digest not in own]
    refuse_simulated_beside_real([*samples, *extra], checker.sensors)
    job = Job(
        recipe=method,
        samples=samples,
        readers=readers,
        sensors=checker.sensors,
        seed=seed,
        domains=extra,
        target=target,
        terms=terms,
    )
    run = Run(seed, job.checkpoints(output), progress, None if sheets is None else Path(sheets))
    model = learn(job, run, registry).model
    for note in check_exported(model, samples, registry, checker.sensors):
        _log.warning(note)
    if run.is_main:
        model = update_model(output, lambda present: _with_other_readers(model, present, Path(output)))
    run.wait_for_everyone()
    discard_checkpoints(run)
    return model


def _with_other_readers(trained: Model, present: Model | None, output: Path) -> Model:
    if lost := validated_readers_lost(present, trained):
        # The training may have taken hours, so neither model is given up.
        names = (output.with_stem(f"{output.stem}.unvalidated{number or ''}") for number in count())
        save_model(trained, spare := next(path for path in names if not os.path.lexists(path)))
        measured = next(profile.measured for profile in trained.readers if profile.sensor.id == lost[0])
        raise DatasetError(
            f"{output} has a validated reader '{lost[0]}', and the new one is not: {'; '.join(objections(measured))}. "
            f"That file is unchanged, and the new model is in {spare}. Train on more captures."
        )
    for key in trained.sensors:
        if present and (earlier := present.reader(key)) and earlier.calibrated_on:
            _log.warning("'%s' has a new network, so what `calibrate` or `update` did to it must be done again.", key)
    return overlay(trained.base, [trained, present or trained, trained])


def _check_classes(samples: Sequence[Sample], readers: Sequence[str], recipe: Recipe, target: str | None) -> None:
    if target is not None and target not in readers:
        raise DatasetError(f"The data has no captures of the target '{target}'. Its readers: {', '.join(readers)}.")
    present = {(sample.sensor, sample.live) for sample in samples}
    for reader in readers:
        if (reader, True) not in present:
            raise DatasetError(f"The reader '{reader}' has no live captures. Add some, or leave it out with --sensor.")
        translated = recipe.generator and target in (None, reader) and any(not live for _, live in present)
        if (reader, False) not in present and not translated:
            raise DatasetError(
                f"The reader '{reader}' has no spoofs, so the network would learn that it means live. Add spoofs, "
                "leave it out with --sensor, pass its captures as --domains, or use `fpad onboard --live-only`."
            )
