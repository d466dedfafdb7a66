"""A tree of folders whose names give the labels: a plain one, or a LivDet release."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import evolve, frozen

from fpad_sdk.capture.read import IMAGE_SUFFIXES
from fpad_sdk.datasets import livdet
from fpad_sdk.datasets.faults import refuse
from fpad_sdk.datasets.names import (
    finger_id,
    label_named,
    material_named,
    person_and_finger,
    person_named,
    split_named,
    squash,
)
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.datasets.walk import walk
from fpad_sdk.errors import DatasetError

# Any other file under a label counts as a capture, so one in a strange format is reported and not dropped.
_NOTES = frozenset({".csv", ".docx", ".html", ".json", ".log", ".md", ".pdf", ".txt", ".xlsx", ".xml", ".zip"})


@frozen
class _Folder:
    """A folder of captures, with the names `above` and `below` its label's folder."""

    above: tuple[str, ...]
    live: bool
    below: tuple[str, ...]
    files: list[Path]


def read_folder(root: Path, sensors: Sequence[str]) -> list[Sample]:
    """Every capture below a folder."""
    folders = _materials_first(_labelled_folders(root))
    by_reader = any(name in sensors for folder in folders for name in folder.above)
    # One folder around the labels is a wrapper. Several are people, as in LivDet's later releases.
    by_person = not by_reader and len({_holder(folder) for folder in folders}) > 1
    parts = [None if by_reader else livdet.find_part(root.resolve().parts, folder.above) for folder in folders]
    by_reader = by_reader or any(parts)
    samples: list[Sample] = []
    for folder, part in zip(folders, parts, strict=True):
        if part:
            samples += _samples(folder, part.sensor, part.person, part)
        elif by_reader:
            # A reader that we don't know keeps its folder's name, and never takes another's id.
            samples += _samples(folder, next((n for n in folder.above if n in sensors), _holder(folder) or root.name))
        elif len(sensors) == 1:
            samples += _samples(folder, sensors[0], _holder(folder) if by_person else "")
        else:
            raise DatasetError(f"The folders in {root} don't say which reader made them. Name one, with --sensor.")
    return samples


def _materials_first(folders: list[_Folder]) -> list[_Folder]:
    """`spoof/alice/` beside `live/alice/` is a person's folder, not a material's."""
    people = {person_named(folder.below[0]) for folder in folders if folder.live and folder.below}
    return [
        evolve(folder, below=("".join(folder.below[1:2]), folder.below[0]))
        if not folder.live and folder.below and person_named(folder.below[0]) in people
        else folder
        for folder in folders
    ]


def _holder(folder: _Folder) -> str:
    """The nearest folder above the label that is not a split."""
    return next((name for name in reversed(folder.above) if not split_named(name)), "")


def _samples(folder: _Folder, sensor: str, person: str = "", part: livdet.Part | None = None) -> Iterator[Sample]:
    split = (part.split if part else None) or next(filter(None, map(split_named, folder.above)), None)
    below = [name for name in folder.below if not split_named(name)]
    split = split or next(filter(None, map(split_named, folder.below)), None)
    material = "" if folder.live or not below else below.pop(0)
    if part and person:
        material = re.sub(r"_\d\d$", "", material)  # Wood_Glue_03 is the third presentation.
    person = person or next(iter(below), "")
    for path in folder.files:
        named, finger = person_and_finger(path.stem)
        subject = owner = person or named
        if part:
            scope = part.scope(split, folder.live, path.stem, bool(subject))
            subject = f"{scope}-{subject}" if subject else ""
            owner = subject or scope
        yield Sample(
            path=path,
            sensor=sensor,
            live=folder.live,
            material=material_named(material),
            subject=subject,
            finger=finger_id(owner, finger),
            split=split,
        )


def _labelled_folders(root: Path) -> list[_Folder]:
    folders, faults = [], []
    for names, files in _captures_by_folder(root):
        marks = [(at, live) for at, name in enumerate(names) if (live := label_named(name)) is not None]
        if len({live for _, live in marks}) > 1:
            faults.append(f"{files[0].parent} is in folders of both labels")
        elif any(
            squash(name) in ("val", "valid", "validation", "dev") for name in names[: marks[0][0] if marks else 0]
        ):
            faults.append(f"{files[0].parent} is in a validation split, which training makes for itself")
        elif marks:
            folders.append(_Folder(names[: marks[0][0]], marks[0][1], names[marks[-1][0] + 1 :], files))
        elif images := [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]:
            faults.append(f"{images[0]}{f' and {len(images) - 1:,} beside it' if len(images) > 1 else ''}: no label")
    refuse(
        f"{root} has images that can't be placed",
        faults,
        "Put each below either live/ or spoof/ (in train/ or test/ if you have splits), or move it out.",
    )
    return folders


def _captures_by_folder(root: Path) -> list[tuple[tuple[str, ...], list[Path]]]:
    """Each folder that has files, by its names below `root`."""
    folders = defaultdict(list)
    for found in walk(root):
        if livdet.is_time_series(found.names):
            continue
        if found.error:
            raise found.error
        if (path := Path(found.path)).suffix.lower() not in _NOTES:
            folders[found.names[:-1]].append(path)
    return sorted(folders.items())
