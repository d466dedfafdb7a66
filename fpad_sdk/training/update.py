"""`fpad update`: teach a reader to stop a new material, without weakening what it stops already."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from attrs import evolve, frozen
from numpy.typing import NDArray

from fpad_sdk.datasets.load import Data, load_dataset
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.datasets.splits import assign_folds, finger_of, group_of
from fpad_sdk.errors import DatasetError, ModelError
from fpad_sdk.evaluation.evidence import measure, with_trials
from fpad_sdk.evaluation.trials import UNKNOWN_MATERIAL, Trial
from fpad_sdk.model.file import ModelPath, check_writable, holds_model, load_model, update_model
from fpad_sdk.model.measurement import Measurement
from fpad_sdk.model.merge import put_readers
from fpad_sdk.model.schema import Gate, Model, Pipeline, SensorProfile
from fpad_sdk.model.validation import MIN_OF_CLASS, MIN_OF_MATERIAL, excess_errors, is_validated, objections
from fpad_sdk.network import PadNetwork, gate_output, load_network
from fpad_sdk.recipes import Recipe
from fpad_sdk.registry import Registry
from fpad_sdk.scoring.preparation import extractor_of
from fpad_sdk.sensor import Sensor
from fpad_sdk.training.data.corpus import Corpus, open_corpus
from fpad_sdk.training.data.inputs import DataChecker, id_of
from fpad_sdk.training.export import export_pipeline
from fpad_sdk.training.final_check import check_exported
from fpad_sdk.training.gates.floors import lower_limit
from fpad_sdk.training.gates.kinds import MATERIAL
from fpad_sdk.training.gates.linear import Linear, discriminant
from fpad_sdk.training.gates.operating_point import HeldOut
from fpad_sdk.training.job import Job
from fpad_sdk.training.loop import features_of
from fpad_sdk.training.run import Run

MIN_LIVE = 20
_VIEWS, _FOLDS = 800, 5
# A floor lies this far from the material towards live skin, since other casts of it will differ from these few. It is
# lowered if it would turn away more than this share of live captures.
_TOWARDS_LIVE, _LIVE_BUDGET = 0.6, 0.02
# The share of live captures that an update may newly turn away.
_MOST_ADDED_BPCER = 0.1


@frozen
class UpdateResult:
    """What `update` did.

    Attributes:
        model: The model as written.
        reader: The reader's new profile, whose `measured` errors include its earlier evidence.
        before: The errors of the reader as it was, on the given captures.
        after: Its errors on them now, each capture judged by gates that did not train on it.
        notes: What was set aside, and what the estimate does not cover.
    """

    model: Model
    reader: SensorProfile
    before: Measurement
    after: Measurement
    notes: tuple[str, ...]


def update(
    data: Data,
    output: ModelPath,
    *,
    sensor: str | Sensor,
    model: ModelPath | None = None,
    seed: int = 0,
    registry: Registry | None = None,
    progress: bool = False,
) -> UpdateResult:
    """Add a gate for each material in `data` that gets in. The reader's network and earlier gates stay as they are.

    Args:
        data: Five or more spoofs of the new material, and 20 or more live captures. Its training split is read.
        output: The file to write, which may be `model`. Its other readers are kept.
        sensor: The reader's id, or its `Sensor`. The model must have been trained or onboarded for it.
        model: The file to start from. By default `output` if that exists, and else the starter model.
        seed: The same seed reproduces the run.
        registry: The plugins. By default, the installed ones.
        progress: Whether to show progress bars.

    Raises:
        DatasetError: The captures are too few, or the reader would not get better. Nothing is written.
    """
    check_writable(output)
    registry = registry or Registry()
    source = load_model(output if model is None and holds_model(output) else model)
    checker = DataChecker(registry, [sensor], source.sensors, progress)
    device = checker.declare(id_of(sensor), None)
    profile = _profile_of(source, device)
    pipeline = source.pipeline(profile.pipeline)
    samples = list({one.digest: one for one in checker.training_split(load_dataset(data, [device.id]))}.values())
    recipe = Recipe(dpi=pipeline.dpi, extractor=pipeline.extractor, encoder=pipeline.encoder, views=_VIEWS)
    job = Job(recipe=recipe, samples=samples, readers=[device.id], sensors=checker.sensors, seed=seed)
    network = load_network(pipeline, registry)
    with open_corpus(job, extractor_of(pipeline, registry), Run(seed, None, progress)) as corpus:
        heads = _MaterialHeads(samples, corpus, network, seed)
        before = [one.trial(profile, pipeline) for one in heads.held]
        materials, notes = _materials_to_learn(before)
        for material in materials:
            notes += heads.divide(material)
        fold_profiles = dict.fromkeys(heads.folds.tolist(), profile)
        changed = profile
        for material in materials:
            name = gate_output(f"{MATERIAL.role}-{len(network.outputs)}", material)
            head = heads.learn(material)
            network.add_outputs([name], head.weight, head.bias)
            changed = _with_gate(changed, heads.gate(name, material, profile.threshold, None))
            for fold, one in fold_profiles.items():
                fold_profiles[fold] = _with_gate(one, heads.gate(name, material, profile.threshold, fold))
        after = [one.trial(fold_profiles[one.fold], evolve(pipeline, outputs=network.outputs)) for one in heads.held]
        method = f"{_FOLDS}-fold cross-validation of the gate against {', '.join(materials)}"
        errors = measure(before, "before the update"), measure(after, method)
        changed = _with_evidence(changed, pipeline, before, after, materials, method, notes)
        _refuse_unless_better(*errors, profile, changed)
        pipeline = _exported(network, pipeline, samples, corpus, registry)
    changed = evolve(changed, pipeline=pipeline.id)
    alone = Model(base=pipeline.id, pipelines=(pipeline,), readers=(changed,))
    notes += check_exported(
        evolve(alone, readers=(evolve(changed, measured=errors[1]),)), samples, registry, checker.sensors
    )
    written = update_model(output, lambda present: put_readers(present, source, alone, output))
    return UpdateResult(written, changed, *errors, tuple(notes))


class _MaterialHeads:
    """Fits a discriminant for each material on every layer's features, and appends its held-out logits to `held`."""

    def __init__(self, samples: Sequence[Sample], corpus: Corpus, network: PadNetwork, seed: int) -> None:
        self._plain, self._capture = corpus.plain, corpus.patches.labels["capture"]
        self._materials = np.array(["" if one.live else one.material or UNKNOWN_MATERIAL for one in samples])
        self._features = features_of(network, corpus.patches.pixels, every_layer=True)
        self.folds = np.array(assign_folds(samples, _FOLDS, seed))
        with torch.inference_mode():
            logits = network.classify(torch.from_numpy(self._features[:, -network.heads.in_features :])).numpy()
        captures = zip(samples, self.folds.tolist(), corpus.plain, corpus.prepared, strict=True)
        self.held = [HeldOut(sample, fold, logits[rows], prepared) for sample, fold, rows, prepared in captures]

    def divide(self, material: str) -> list[str]:
        """Spread a material over the folds if one holds all of it, and give a note if it is of one person."""
        own = {n: one for n, one in enumerate(self.held) if self._materials[n] == material and len(one.logits)}
        if len({one.fold for one in own.values()}) == 1:
            people = [group_of(one.sample) for one in own.values()]
            fingers = [finger_of(one.sample) for one in own.values()]
            keys = next(keys for keys in (people, fingers, list(map(str, own))) if len(set(keys)) > 1)
            for (index, one), place in zip(own.items(), np.unique(keys, return_inverse=True)[1].tolist(), strict=True):
                self.folds[index] = fold = (one.fold + place) % _FOLDS
                self.held[index] = evolve(one, fold=fold)
        if len({group_of(one.sample) for one in own.values()}) > 1:
            return []
        return [f"The spoofs of '{material}' all copy one person, so the estimate is not for casts of other people."]

    def learn(self, material: str) -> Linear:
        taught = np.isin(self._materials, ["", material])
        final = self._fit(taught)
        for fold in np.unique(self.folds):
            head = self._fit(taught & (self.folds != fold), material)
            for index in np.flatnonzero(self.folds == fold).tolist():
                one, logits = self.held[index], head(self._features[self._plain[index]])
                self.held[index] = evolve(one, logits=np.column_stack([one.logits, logits]))
        return final

    def gate(self, output: str, material: str, threshold: float, without_fold: int | None) -> Gate:
        """The gate for the head that was learnt last."""
        live, spoofs = (
            np.array(
                [
                    one.pooled(one.logits.shape[1] - 1, MATERIAL.pooling)
                    for one, name in zip(self.held, self._materials, strict=True)
                    if name == wanted and one.fold != without_fold and len(one.logits)
                ]
            )
            for wanted in ("", material)
        )
        between = np.median(spoofs) + _TOWARDS_LIVE * (np.median(live) - np.median(spoofs))
        return MATERIAL.gate([output], min(float(between), lower_limit(live, _LIVE_BUDGET)), live, threshold)

    def _fit(self, chosen: NDArray[np.bool_], material: str = "") -> Linear:
        rows = chosen[self._capture]
        live = self._materials[self._capture[rows]] == ""
        if live.all() or not live.any():
            raise DatasetError(
                f"The {f'spoofs of {material!r}' if live.all() else 'live captures'} all come from one person or "
                "finger, so none can be held out. Add some of another."
            )
        return discriminant(self._features[rows][live], self._features[rows][~live])


def _profile_of(model: Model, device: Sensor) -> SensorProfile:
    profile = model.reader(device.id)
    if profile is None:
        raise ModelError(f"The model is not onboarded for '{device.id}', so there is nothing to update. Onboard it.")
    if differences := device.differences(profile.sensor):
        raise ModelError(f"The reader '{device.id}' disagrees with the model's ({'; '.join(differences)}).")
    return profile


def _materials_to_learn(trials: Sequence[Trial]) -> tuple[list[str], list[str]]:
    """The materials that get in and have enough captures, and a note on each other one."""
    usable = Counter(trial.material for trial in trials if trial.score is not None)
    live = usable.pop("", 0)
    if live < MIN_LIVE or max(usable.values(), default=0) < MIN_OF_MATERIAL:
        raise DatasetError(
            f"An update needs {MIN_LIVE} live captures and {MIN_OF_MATERIAL} spoofs of one material that differ and "
            f"show a finger. There are {live}, and {max(usable.values(), default=0)}."
        )
    getting_in = sorted({trial.material for trial in trials if trial.let_in} - {""})
    materials = [name for name in getting_in if usable[name] >= MIN_OF_MATERIAL]
    notes = [
        f"'{name}' gets in, and was not learnt: it has {usable[name]} usable spoofs, and needs {MIN_OF_MATERIAL}."
        for name in getting_in
        if name not in materials
    ]
    if not materials:
        raise DatasetError(
            " ".join(notes or ["The reader stops all of these spoofs already."]) + " Nothing was written."
        )
    return materials, notes


def _with_gate(profile: SensorProfile, gate: Gate) -> SensorProfile:
    return evolve(profile, gates=(*profile.gates, gate))


def _with_evidence(
    profile: SensorProfile,
    pipeline: Pipeline,
    before: Sequence[Trial],
    after: Sequence[Trial],
    materials: Sequence[str],
    method: str,
    notes: list[str],
) -> SensorProfile:
    known = {*pipeline.provenance.captures, *profile.calibrated_on}
    if seen := sum(trial.sample.digest in known for trial in after):
        notes.append(f"The model had seen {seen} of these captures, so only new errors on them are stored.")
    fresh = [trial for trial in after if trial.sample.digest not in known]
    # A capture that the model has seen shows nothing by being right, and its earlier error is in the evidence already.
    pairs = zip(before, after, strict=True)
    lost = [new for old, new in pairs if new.sample.digest in known and new.is_error and not old.is_error]
    too_few = sum(trial.sample.live for trial in fresh) < MIN_OF_CLASS
    measured = profile.measured
    if telling := fresh + lost if too_few else fresh:
        measured = with_trials(measured, telling, method, relearnt=materials, errors_alone=too_few)
    if measured and is_validated(measured) and not profile.validated:
        tested = ", ".join(measured.materials)
        notes.append(f"The reader gave no decisions, and now does. Only these materials have tested it: {tested}.")
    digests = tuple(sorted({*profile.calibrated_on, *(trial.sample.digest for trial in after)}))
    return evolve(profile, measured=measured, validated=is_validated(measured), calibrated_on=digests)


def _refuse_unless_better(before: Measurement, after: Measurement, old: SensorProfile, new: SensorProfile) -> None:
    assert before.ace and before.bpcer and after.ace and after.bpcer
    faults = excess_errors(after)
    if after.apcer and before.apcer and after.apcer.errors >= before.apcer.errors:
        faults.append("it would stop no more of these spoofs")
    elif after.ace.value >= before.ace.value or after.bpcer.value - before.bpcer.value > _MOST_ADDED_BPCER + 1e-9:
        faults.append("it would turn away too many live captures for the spoofs that it stops")
    if old.validated and not new.validated and not faults:
        faults += objections(new.measured)
    if faults:
        rows = {"live turned away": (before.bpcer, after.bpcer)}
        rows |= {f"{name} let in": (before.materials[name], rate) for name, rate in after.materials.items()}
        table = [f"  {name}: {a.errors} of {a.total} before, {b.errors} after" for name, (a, b) in rows.items()]
        advice = "Check the labels and add captures of both classes, or onboard the reader again with every material."
        raise DatasetError("\n".join([f"Nothing was written: {'; '.join(faults)}.", *table, advice]))


def _exported(
    network: PadNetwork, parent: Pipeline, samples: Sequence[Sample], corpus: Corpus, registry: Registry
) -> Pipeline:
    earlier, live = parent.provenance, sum(sample.live for sample in samples)
    provenance = evolve(
        earlier,
        data=f"{earlier.data}; an update of {samples[0].sensor}: {live} live, {len(samples) - live} spoof",
        captures=tuple(sorted({*earlier.captures, *(sample.digest for sample in samples)})),
        parent=parent.id,
    )
    return export_pipeline(
        network,
        dpi=parent.dpi,
        extractor=parent.extractor,
        encoder=parent.encoder,
        pooling=parent.pooling,
        provenance=provenance,
        registry=registry,
        check_on=corpus.patches.pixels[:16],
    )
