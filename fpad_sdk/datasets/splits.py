"""The training and test splits, and folds that keep a person's captures together."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Literal

from fpad_sdk._support.checks import whole_number
from fpad_sdk.datasets.names import person_named
from fpad_sdk.datasets.sample import Sample, Split
from fpad_sdk.errors import DatasetError

Unit = Literal["subject", "finger", "capture"]
_UNITS: tuple[Unit, ...] = ("subject", "finger", "capture")
_Stratum = tuple[str, bool]
_Key = tuple[Unit, str]


def select(samples: Sequence[Sample], split: Split) -> list[Sample]:
    """That split where the data has splits, and everything where it has none."""
    chosen = [sample for sample in samples if sample.split in (split, None)]
    if not chosen:
        raise DatasetError(
            f"The data has no captures in its {split} split. Mark some as '{split}', or give data without splits."
        )
    return chosen


def group_of(sample: Sample) -> str:
    """The unit of independence: the person, else the finger, else the capture."""
    return ":".join(_group(sample, "subject"))


def finger_of(sample: Sample) -> str:
    """The key by which two captures of one reader show one finger. The sample's `finger` must be known."""
    return f"{sample.sensor}/{person_named(sample.subject)}/{person_named(sample.finger)}"


def unit_of(samples: Sequence[Sample]) -> Unit:
    """What `group_of` stands for in these samples. Where it varies, the finest."""
    return _finest(samples, "subject")


def fold_unit(samples: Sequence[Sample], count: int) -> Unit:
    """What `assign_folds` keeps together in one reader's samples alone. Where it varies, the finest."""
    return _finest(samples, _coarsest_usable(samples, count))


def assign_folds(samples: Sequence[Sample], count: int, seed: int) -> list[int]:
    """A fold in `range(count)` for each sample, balanced by reader and class.

    A person's captures share a fold, on every reader. A reader with fewer people than folds, or with one person alone
    in a class, is divided by finger, and failing that by capture. Even so it keeps whole the people that it shares
    with other readers, unless a class would then lie in one fold. Copies of one image always share a fold.
    """
    groups = _groups(samples, whole_number("folds", count, 2))
    random.Random(int(seed)).shuffle(groups)
    contents = [Counter((samples[index].sensor, samples[index].live) for index in group) for group in groups]
    totals = Counter((sample.sensor, sample.live) for sample in samples)
    spread = Counter(stratum for content in contents for stratum in content)
    loads: list[Counter[_Stratum]] = [Counter() for _ in range(count)]
    placed: Counter[_Stratum] = Counter()

    def cost(content: Counter[_Stratum], load: Counter[_Stratum]) -> tuple[int, float, int]:
        # A fold that holds all of a class leaves none of it to train on, which outweighs any imbalance.
        confined = sum(0 < load[stratum] == placed[stratum] for stratum in content)
        return confined, sum(n * load[stratum] / totals[stratum] ** 2 for stratum, n in content.items()), load.total()

    folds = [0] * len(samples)
    # Scarce classes and large groups have the fewest good places, so they choose first.
    pairs = zip(groups, contents, strict=True)
    for group, content in sorted(pairs, key=lambda pair: (min(spread[s] for s in pair[1]), -len(pair[0]).bit_length())):
        fold = min((cost(content, load), fold) for fold, load in enumerate(loads))[1]
        loads[fold].update(content)
        placed.update(content)
        for index in group:
            folds[index] = fold
    return folds


def _group(sample: Sample, unit: Unit) -> _Key:
    if unit == "subject" and sample.subject:
        return "subject", person_named(sample.subject)
    if unit != "capture" and sample.finger:
        return "finger", finger_of(sample)
    return "capture", sample.digest or str(sample.path)


def _finest(samples: Sequence[Sample], unit: Unit) -> Unit:
    return max({unit, *(_group(sample, unit)[0] for sample in samples)}, key=_UNITS.index)


def _coarsest_usable(samples: Sequence[Sample], count: int) -> Unit:
    for unit in _UNITS[:2]:
        keys = [_group(sample, unit) for sample in samples]
        if len(set(keys)) >= count and _divides_each_class(samples, keys):
            return unit
    return "capture"


def _divides_each_class(samples: Sequence[Sample], keys: Sequence[_Key]) -> bool:
    members = {(key, sample.live) for key, sample in zip(keys, samples, strict=True)}
    return min(Counter(live for _, live in members).values()) >= 2


def _keys(own: Sequence[Sample], count: int, shared: Collection[str]) -> list[_Key]:
    """What each of one reader's samples stays with. `shared` are the people who are on other readers too."""
    unit = _coarsest_usable(own, count)
    whole = [_group(sample, "subject" if person_named(sample.subject) in shared else unit) for sample in own]
    return whole if _divides_each_class(own, whole) else [_group(sample, unit) for sample in own]


def _groups(samples: Sequence[Sample], count: int) -> list[list[int]]:
    """The positions of the samples that must stay together."""
    by_reader, readers_of = defaultdict(list), defaultdict(set)
    for sample in samples:
        by_reader[sample.sensor].append(sample)
        readers_of[person_named(sample.subject)].add(sample.sensor)
    shared = {person for person, readers in readers_of.items() if person and len(readers) > 1}
    parents: dict[_Key, _Key] = {}

    def root(key: _Key) -> _Key:
        while (parent := parents.get(key, key)) != key:
            key = parent
        return key

    for own in by_reader.values():
        for sample, key in zip(own, _keys(own, count, shared), strict=True):
            parents[root(_group(sample, "capture"))] = root(key)  # An image that is filed under two people joins them.
    groups = defaultdict(list)
    for index, sample in enumerate(samples):
        groups[root(_group(sample, "capture"))].append(index)
    return list(groups.values())
