"""Whatever a caller names as data, as a list of samples."""

import os
from collections.abc import Sequence
from pathlib import Path

from fpad_sdk.datasets.faults import describe, refuse
from fpad_sdk.datasets.folders import read_folder
from fpad_sdk.datasets.manifest import read_manifest
from fpad_sdk.datasets.names import folded
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.errors import DatasetError

type Data = str | os.PathLike[str] | Sequence[str | os.PathLike[str] | Sample]

_KINDS = "a manifest CSV, a folder with live/ and spoof/, or a LivDet tree"


def load_dataset(data: Data, sensors: Sequence[str] = ()) -> list[Sample]:
    """The samples of manifests, folders and LivDet trees, in a fixed order. No image is opened.

    Args:
        data: A path, or a list of paths and samples.
        sensors: Picks readers, or names the one reader of a plain folder.
    """
    sensors = [sensors] if isinstance(sensors, str) else list(dict.fromkeys(sensors))
    samples: list[Sample] = []
    for item in _items(data):
        samples += [item] if isinstance(item, Sample) else _read(item, sensors)
    present = sorted({sample.sensor for sample in samples})
    if not present:
        raise DatasetError(f"No data was given. Give {_KINDS}.")
    spellings: dict[str, str] = {}
    for sensor in present:
        # Picking one of the two would drop the other's captures without a word.
        if (other := spellings.setdefault(folded(sensor).rstrip("."), sensor)) != sensor:
            where = " and ".join(describe(next(one for one in samples if one.sensor == key)) for key in (other, sensor))
            raise DatasetError(f"The data spells one reader as '{other}' and as '{sensor}': see {where}. Use one id.")
    if absent := [sensor for sensor in sensors if sensor not in present]:
        raise DatasetError(f"The data has no captures of '{absent[0]}'. Pick from its readers: {', '.join(present)}.")
    return [sample for sample in samples if not sensors or sample.sensor in sensors]


def sources(data: Data) -> list[Path]:
    """The manifests and folders that `load_dataset` reads."""
    return [item for item in _items(data) if isinstance(item, Path)]


def _items(data: Data) -> list[Path | Sample]:
    items = data if isinstance(data, Sequence) and not isinstance(data, str) else [data]
    if any(not isinstance(item, str | os.PathLike | Sample) or item == "" for item in items):
        raise DatasetError(f"The data must be the path of {_KINDS}, or a list of such paths.")
    return [item if isinstance(item, Sample) else _source(Path(item)) for item in items]


def _source(path: Path) -> Path:
    """A folder that holds a manifest means that manifest."""
    return next(iter(sorted(path.glob("[Mm]anifest.csv"))), path)


def _read(path: Path, sensors: Sequence[str]) -> list[Sample]:
    try:
        samples = read_folder(path, sensors) if path.is_dir() else read_manifest(path, sensors)
    except OSError as error:
        raise DatasetError(f"Can't read {error.filename or path}: {error.strerror}. Give {_KINDS}.") from error
    if not samples:
        raise DatasetError(f"{path} holds no captures. Give {_KINDS}.")
    divided = {sample.sensor for sample in samples if sample.split}
    refuse(
        "Some of a reader's captures are in a split, and these are in none",
        [describe(sample) for sample in samples if not sample.split and sample.sensor in divided],
        "Put each in train or test.",
    )
    return samples
