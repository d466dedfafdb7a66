"""Which captures each fold holds out, and which its network may train on."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fpad_sdk.datasets.names import person_named
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.datasets.splits import Unit, assign_folds, finger_of, fold_unit, group_of
from fpad_sdk.errors import DatasetError
from fpad_sdk.training.data.corpus import Corpus
from fpad_sdk.training.job import Job

# With at most this many captures of a class, of at most this many people, one person is often all there is of a kind.
_FEW_SPOOFS, _FEW_LIVE, _FEW_PEOPLE = 40, 19, 5


def folds_of(job: Job) -> NDArray[np.int_]:
    """Each capture's fold, or -1 for one that is never held out."""
    folds, scarce, fingers = _by_person(job), scarce_classes(job), defaultdict(list)
    for index, one in enumerate(job.samples):
        if one.sensor in job.readers and one.live in scarce:
            fingers[one.live, one.material, group_of(one), finger_of(one) if one.finger else one.digest].append(index)
    # Dealt out in order, so that each person's captures of each material lie in as many folds as they can.
    for place, key in enumerate(sorted(fingers)):
        folds[fingers[key]] = place % job.recipe.folds
    return folds


def scarce_classes(job: Job) -> set[bool]:
    """The classes, as values of `live`, of which an onboarding has so few that they are held out by finger.

    A fold that lost a person together with the only casts of a kind, or the only dry skin, would measure a network
    that has never seen that kind, and the final one has. Intervals still count people. Most people with spoofs must
    have live captures too, or knowing the person would give the label away.
    """
    own = [one for one in job.samples if one.sensor in job.readers]
    counts = Counter(one.live for one in own)
    living, spoofed = ({group_of(one) for one in own if one.live is live} for live in (True, False))
    few = counts[False] <= _FEW_SPOOFS and len(spoofed) <= _FEW_PEOPLE and 2 * len(spoofed & living) > len(spoofed)
    if not (job.parent and few and held_out_unit(job, job.readers[0]) == "subject"):
        return set()
    return {False, counts[True] <= _FEW_LIVE and len(living) <= _FEW_PEOPLE}


def _by_person(job: Job) -> NDArray[np.int_]:
    """Folds that keep each person whole wherever the reader has enough of them.

    A person who is all that one reader has of a class must be divided there, and so is in every fold's training.
    A reader that otherwise holds people apart leaves that person out of its estimate.
    """
    captures = job.captures
    own = [index for index, sample in enumerate(job.samples) if sample.sensor in job.readers]
    folds = np.full(len(captures), -1)
    folds[own] = assign_folds([captures[index] for index in own], job.recipe.folds, job.seed)
    divided = _divided_people(captures, folds)
    for reader in job.readers:
        members = [index for index in own if captures[index].sensor == reader]
        if members and fold_unit([captures[index] for index in members], job.recipe.folds) == "subject":
            rest = {index for index in members if person_named(captures[index].subject) not in divided}
            places = Counter(live for live, _ in {(captures[index].live, folds[index]) for index in rest})
            if all(places[captures[index].live] >= 2 for index in members):
                folds[[index for index in members if index not in rest]] = -1
    return folds


def held_out_unit(job: Job, reader: str) -> Unit:
    """What the folds really keep out of the training of the network that scores this reader's captures."""
    captures, folds = job.captures, _by_person(job)
    held = [sample for sample, fold in zip(captures, folds, strict=True) if sample.sensor == reader and fold >= 0]
    if {person_named(sample.subject) for sample in held}.isdisjoint({"", *_divided_people(captures, folds)}):
        return "subject"
    unit = fold_unit([sample for sample in job.samples if sample.sensor == reader], job.recipe.folds)
    return "finger" if unit == "subject" else unit


def training_part(fold: int, folds: NDArray[np.int_], captures: Sequence[Sample]) -> NDArray[np.bool_]:
    """What a fold's network may train on. Its people's captures from other readers are held out with them."""
    people = {person_named(captures[index].subject) for index in np.flatnonzero(folds == fold).tolist()} - {""}
    theirs = np.array([person_named(sample.subject) in people for sample in captures])
    outside: NDArray[np.bool_] = (folds != fold) & ~(theirs & (folds < 0))
    return outside


def folds_by_class(job: Job, folds: NDArray[np.int_], usable: Sequence[bool]) -> dict[tuple[str, bool], set[int]]:
    """For each reader and class, the folds that hold a usable capture of it."""
    needed = {(sample.sensor, sample.live) for sample in job.samples if sample.sensor in job.readers}
    found: dict[tuple[str, bool], set[int]] = {key: set() for key in sorted(needed)}
    for sample, fold, counts in zip(job.captures, folds, usable, strict=True):
        if fold >= 0 and counts:
            found[sample.sensor, sample.live].add(int(fold))
    return found


def folds_to_hold_out(job: Job, folds: NDArray[np.int_], corpus: Corpus) -> list[int]:
    """Every fold, or else the first that has, like the rest, usable captures of each reader and class."""
    found = folds_by_class(job, folds, [not reason for reason in corpus.reasons])
    for (sensor, live), places in found.items():
        if len(places) < 2:
            raise DatasetError(
                f"The reader '{sensor}' has too few usable {'live' if live else 'spoof'} captures to train on some "
                "and calibrate on others. Check its dpi, or add captures from more people."
            )
    if job.recipe.cross_validate:
        return sorted(set.union(*found.values()))
    if not (complete := set.intersection(*found.values())):
        raise DatasetError("No validation fold holds both classes of every reader. Lower the recipe's `folds`.")
    return [min(complete)]


def _divided_people(captures: Sequence[Sample], folds: NDArray[np.int_]) -> set[str]:
    places = {(person_named(sample.subject), fold) for sample, fold in zip(captures, folds, strict=True) if fold >= 0}
    return {person for person, count in Counter(person for person, _ in places).items() if person and count > 1}
