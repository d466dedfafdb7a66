"""Joining models. No reader's scores change, because each keeps its own pipeline."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np
from attrs import fields

from fpad_sdk.errors import ModelError
from fpad_sdk.model.file import ModelPath, load_model, update_model
from fpad_sdk.model.schema import Model, Pipeline, SensorProfile

# The pipelines of earlier releases' starter models. Every file that was onboarded from one holds a copy of them.
_EARLIER_STARTERS = frozenset({"e9f58935c2ddade3", "1cf863c183d3a8ec"})


def merge(models: Sequence[ModelPath], output: ModelPath, *, replace: bool = False) -> Model:
    """Join model files into one.

    A file carries copies of the readers of the model that it was onboarded from. An unchanged copy gives way to a
    calibration or an update of it, and a copy of a starter model's reader to any validated version, whichever file
    comes first.

    Args:
        models: The files. The first one gives the base.
        output: The file to write. If it exists, it counts as the first of the models.
        replace: Where two files have each changed one reader, let the later one win. Otherwise that is an error.

    Returns:
        The model as written.
    """
    models = [models] if isinstance(models, str | os.PathLike) else models
    if not models:
        raise ModelError("There is nothing to merge: name at least one model file.")
    loaded = [load_model(path) for path in models]
    return update_model(output, lambda present: join([present, *loaded] if present else loaded, replace=replace))


def join(models: Sequence[Model], *, replace: bool = False) -> Model:
    """One model with the readers of all, and the first one's base. `replace` is as for `merge`."""
    profiles: dict[str, SensorProfile] = {}
    pipelines = {pipeline.id: pipeline for model in models for pipeline in model.pipelines}
    for model in models:
        for profile in model.readers:
            held = profiles.setdefault(profile.sensor.id, profile)
            if held == profile:
                continue
            # Naming the starter model itself is the way to ask for its readers back.
            if _gives_way(profile, held, pipelines) and not (replace and model == _starter()):
                continue
            if not (replace or _gives_way(held, profile, pipelines)):
                raise ModelError(
                    f"Two of the models score the reader '{profile.sensor.id}' differently: {describe(held)}, and "
                    f"{describe(profile)}. Merge only one of them, or give up the first with --replace."
                )
            profiles[profile.sensor.id] = profile
    return _assembled(models[0].base, profiles.values(), models)


def overlay(base: str, layers: Sequence[Model]) -> Model:
    """One model with each reader as the last of the layers that has it scores it."""
    profiles = {profile.sensor.id: profile for layer in layers for profile in layer.readers}
    return _assembled(base, profiles.values(), layers)


def put_readers(present: Model | None, source: Model, changed: Model, output: ModelPath) -> Model:
    """What an output is to hold once some readers of a model were changed. Call it inside `update_model`.

    Args:
        present: What the output holds now, if anything. Its base and its other readers are kept.
        source: The model that the change started from. Its readers are added where the output lacks them.

    Raises:
        ModelError: The output holds a user's other version of a changed reader, which would be lost.
    """
    present = present or source
    for key in changed.sensors:
        if (held := present.reader(key)) and held != source.reader(key) and not is_from_starter(held):
            raise ModelError(
                f"{output} holds another version of '{key}', which would be lost. "
                f"Start from that file with --model {output}, or name another output."
            )
    # The output comes first to keep its order, and again to keep its own version of the other readers.
    return overlay(present.base, [present, source, present, changed])


def validated_readers_lost(present: Model | None, changed: Model) -> list[str]:
    """The ids of the readers that give decisions in one model, and would give none if the other's replaced them."""
    deciding = {profile.sensor.id for profile in present.readers if profile.validated} if present else set()
    return [profile.sensor.id for profile in changed.readers if profile.sensor.id in deciding and not profile.validated]


def base_model(model: Model) -> Model:
    """The model whose base onboarding starts from. An earlier starter gives way to this release's, which knows more."""
    return _starter() if model.base in _EARLIER_STARTERS else model


def is_from_starter(profile: SensorProfile) -> bool:
    """Whether this is an unchanged copy of a starter model's reader, and so nobody's work."""
    return _is_from_earlier_starter(profile) or profile == _starter().reader(profile.sensor.id)


def updated_against(profile: SensorProfile) -> list[str]:
    """The materials for which `fpad update` gave this reader a gate."""
    return sorted({gate.output.partition(":")[2] for gate in profile.gates if gate.role == "material"})


def describe(profile: SensorProfile) -> str:
    """What tells one version of a reader from another."""
    facts = [f"threshold {profile.threshold:.4g} on pipeline {profile.pipeline}"]
    if profile.calibrated_on:
        facts.append(f"adjusted on {len(profile.calibrated_on):,} captures")
    if materials := updated_against(profile):
        facts.append(f"updated against {' and '.join(materials)}")
    if not profile.validated:
        facts.append("not validated")
    return ", ".join(facts)


def _gives_way(copy: SensorProfile, other: SensorProfile, pipelines: Mapping[str, Pipeline]) -> bool:
    """Whether `copy` is only what `other` started from, or an older starter's version."""
    if copy.validated and not other.validated:
        return False
    if is_from_starter(copy):
        return not _is_from_earlier_starter(other)
    if other.pipeline == copy.pipeline:
        return _is_as_trained(copy) and bool(other.calibrated_on)
    # A threshold that somebody chose for the copy is work of its own, unless the update has it too.
    keeps_threshold = _is_as_trained(copy) or copy.threshold == other.threshold
    return keeps_threshold and _is_update_of(other, copy, pipelines)


def _is_update_of(later: SensorProfile, earlier: SensorProfile, pipelines: Mapping[str, Pipeline]) -> bool:
    """Whether `later` has the network and gates of `earlier`, and gates against further materials."""
    added = later.gates[len(earlier.gates) :]
    if {gate.role for gate in added} != {"material"} or later.gates != (*earlier.gates, *added):
        return False
    # After two updates the pipeline's parent is gone, but the reference logits still tell the network.
    old, new = (np.array(pipelines[one.pipeline].reference) for one in (earlier, later))
    same_network = old.shape[1] < new.shape[1] and np.allclose(old, new[:, : old.shape[1]], rtol=1e-3, atol=1e-3)
    return same_network and all(
        getattr(later, key) == getattr(earlier, key) for key in ("sensor", "output", "calibration")
    )


def _is_from_earlier_starter(profile: SensorProfile) -> bool:
    current = _starter().reader(profile.sensor.id)
    return profile.pipeline in _EARLIER_STARTERS and _is_as_trained(profile) and current not in (None, profile)


def _is_as_trained(profile: SensorProfile) -> bool:
    return not profile.calibrated_on and profile.threshold == fields(SensorProfile).threshold.default


@cache
def _starter() -> Model:
    return load_model()


def _assembled(base: str, profiles: Iterable[SensorProfile], sources: Sequence[Model]) -> Model:
    readers = tuple(profiles)
    used = {base, *(profile.pipeline for profile in readers)}
    pipelines = {pipeline.id: pipeline for model in sources for pipeline in model.pipelines if pipeline.id in used}
    return Model(base=base, pipelines=tuple(pipelines.values()), readers=readers)
