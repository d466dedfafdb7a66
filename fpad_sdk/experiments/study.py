"""An experiment's captures: verified once, divided once, and drawn from reproducibly."""

import random
import re
from collections.abc import Mapping, Sequence

from attrs import evolve, frozen

from fpad_sdk.datasets.load import Data, load_dataset
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.datasets.splits import assign_folds, fold_unit, group_of, select
from fpad_sdk.datasets.verify import verify
from fpad_sdk.errors import DatasetError, SettingError, UnknownSensorError
from fpad_sdk.sensor import Sensor
from fpad_sdk.training.data.inputs import DataChecker

Samples = tuple[Sample, ...]
# Data without splits gives one of this many folds to the test.
_SPLIT_FOLDS = 3
_CLASSES = {True: "live", False: "spoof"}


def counts_of(size: str) -> tuple[int, int]:
    """The live captures and the spoofs in a draw such as "13+12"."""
    if not (match := re.fullmatch(r"\s*([1-9]\d{0,6})\s*\+\s*(\d{1,7})\s*", str(size))):
        raise SettingError(f"Captures are counted as LIVE+SPOOF, such as 25+25 or 25+0, not '{size}'.")
    return int(match[1]), int(match[2])


@frozen
class Study:
    """`domains` never meet the live-or-spoof loss, and `unseen` spoofs are only ever tested.

    With `folds`, each draw of a reader leaves one fold of its training split out, to validate on.
    """

    samples: Samples
    domains: Samples
    unseen: Samples
    sensors: Mapping[str, Sensor]
    seed: int
    notes: Sequence[str]
    folds: int = 0

    @property
    def readers(self) -> list[str]:
        return sorted({sample.sensor for sample in self.samples})

    def training(self, *readers: str, without: Samples = ()) -> Samples:
        """The training split, less the people who are in `without`."""
        people = set(map(group_of, without))
        return tuple(sample for sample in self._split("train", readers) if group_of(sample) not in people)

    def test(self, *readers: str) -> Samples:
        return self._split("test", readers)

    def validation(self, reader: str, draw: int) -> Samples:
        own = self.training(reader) if self.folds else ()
        folds = assign_folds(own, self.folds, self.seed) if own else []
        return tuple(sample for sample, fold in zip(own, folds, strict=True) if fold == draw)

    def draw(self, reader: str, size: str, number: int) -> Samples:
        """Distinct captures of the training split. A smaller draw is a part of a larger one with the same number."""
        drawn: list[Sample] = []
        held = set(self.validation(reader, number))
        pool = [s for s in self.samples if (s.sensor, s.split) == (reader, "train") and s not in held]
        for live, count in zip(_CLASSES, counts_of(size), strict=True):
            own = {sample.digest: sample for sample in pool if sample.live == live}
            if len(own) < count:
                raise DatasetError(
                    f"A draw of {size} needs {count} {_CLASSES[live]} captures of '{reader}', and its training split "
                    f"has {len(own)} to draw from. Add captures, or ask for fewer with --captures LIVE+SPOOF."
                )
            order = sorted(own)
            random.Random(repr((self.seed, reader, number, live))).shuffle(order)
            drawn += [own[digest] for digest in order[:count]]
        return tuple(drawn)

    def _split(self, split: str, readers: Sequence[str]) -> Samples:
        chosen = tuple(sample for sample in self.samples if sample.sensor in readers and sample.split == split)
        if absent := {(key, live) for key in readers for live in _CLASSES} - {(s.sensor, s.live) for s in chosen}:
            reader, live = min(absent)
            raise DatasetError(
                f"The {split} split has no {_CLASSES[live]} captures of '{reader}'. Add some, or pick other readers "
                "with --sensor."
            )
        return chosen


def open_study(
    samples: Sequence[Sample],
    domains: Data | None,
    unseen: Mapping[str, Data],
    checker: DataChecker,
    dpi: Mapping[str, float | Sensor],
    seed: int,
    progress: bool,
) -> Study:
    extra = [] if domains is None else [evolve(one, split="train") for one in select(load_dataset(domains), "train")]
    readers, others = ({sample.sensor for sample in part} for part in (samples, extra))
    if both := sorted(readers & others):
        raise DatasetError(f"The reader '{both[0]}' is in the data and in --domains. Give the domain an id of its own.")
    for option, named, known in (("--dpi", dpi, readers | others), ("--unseen", unseen, readers)):
        if absent := sorted(set(named) - known):
            raise SettingError(f"{option} names '{absent[0]}', but the readers are: {', '.join(sorted(known))}.")
    for key in sorted(readers | others):
        if isinstance(given := dpi.get(key), Sensor):
            checker.sensors[key], given = given, None
        try:
            checker.declare(key, given)
        except UnknownSensorError as error:
            raise UnknownSensorError(f"{error} Here that is --dpi {key}=N.") from None
    spoofs = [evolve(s, split="test") for key, data in unseen.items() for s in load_dataset(data, [key]) if not s.live]
    if absent := sorted(set(unseen) - {sample.sensor for sample in spoofs}):
        raise DatasetError(f"--unseen holds no spoofs of '{absent[0]}'. File them as spoof/<material>/.")
    samples, notes = _divided(verify(samples, checker.sensors, progress), seed)
    # Checked together, so that no test capture and no test subject trains as a domain.
    checked = tuple(verify([*samples, *extra, *spoofs], checker.sensors)) if extra or spoofs else tuple(samples)
    simulated = [key for key in sorted(readers) if checker.sensors[key].simulated]
    notes += [f"'{key}' is simulated: its figures say nothing about real fingers." for key in simulated]
    first, second = len(samples), len(samples) + len(extra)
    return Study(checked[:first], checked[first:second], checked[second:], checker.sensors, seed, notes)


def _divided(samples: Sequence[Sample], seed: int) -> tuple[list[Sample], list[str]]:
    loose = [sample for sample in samples if sample.split is None]
    folds = assign_folds(loose, _SPLIT_FOLDS, seed)
    placed = [evolve(sample, split="train" if fold else "test") for sample, fold in zip(loose, folds, strict=True)]
    notes = [
        f"'{key}' has no splits, so about a third of it was set aside for the test, by "
        f"{fold_unit([sample for sample in loose if sample.sensor == key], _SPLIT_FOLDS)}."
        for key in sorted({sample.sensor for sample in loose})
    ]
    return [*(sample for sample in samples if sample.split), *placed], notes
