"""What is particular to the LivDet releases: their readers' folders, and how far their numbering reaches."""

import re
from collections.abc import Sequence

from attrs import frozen

from fpad_sdk.datasets.names import split_named, squash
from fpad_sdk.datasets.sample import Split

_READERS = {
    "biometrika": "biometrika-fx2000",
    "crossmatch": "crossmatch-lscan-guardian",
    "dermalog": "dermalog-lf10",
    "digital": "livdet2011-digital",
    "digitalpersona": "digitalpersona-uareu5160",
    "greenbit": "greenbit-dactyscan84c",
    "hiscan": "biometrika-hiscan-pro",
    "italdata": "italdata-et10",
    "orcanthus": "orcanthus-certis2",
    "orcathus": "orcanthus-certis2",
    "sagem": "livdet2011-sagem",
    "swipe": "livdet2013-swipe",
}
# One folder name stood for different devices in different years.
_READERS_IN = {
    ("2009", "crossmatch"): "livdet2009-crossmatch",
    ("2011", "digitalpersona"): "livdet2011-digital",
    ("2015", "biometrika"): "biometrika-hiscan-pro",
    ("2015", "greenbit"): "greenbit-dactyscan26",
}
_READER_FOLDER = re.compile(
    rf"(?P<before>train|test)?(?P<reader>{'|'.join(_READERS)})(?P<after>train|test)?(?P<way>consensual|screenspoof)?"
)
_RELEASE_FOLDER = re.compile(r"livdet(?P<year>20\d\d)(?P<split>train|test)?.*")
_CLARKSON_NAME = re.compile(r"\d{7}_[lr]\d_\d+", re.IGNORECASE)


@frozen
class Part:
    """One reader's folder in a release. `person` is the folder between it and the label, if there is one."""

    sensor: str
    year: str
    split: Split | None
    person: str

    def scope(self, split: Split | None, live: bool, stem: str, names_a_person: bool) -> str:
        """A prefix for the numbers of people and fingers, which mean nothing outside it."""
        scope = f"{self.year}-{self.sensor}"
        if not names_a_person:  # 2011 numbers its fingers anew in each split and class.
            return f"{scope}-{split}-{'live' if live else 'spoof'}"
        # The official CrossMatch and Swipe sets have people on both sides. That split is the benchmark.
        return f"{scope}-{split}" if _CLARKSON_NAME.fullmatch(stem) else scope


def is_time_series(folders: Sequence[str]) -> bool:
    """LivDet 2015's training download has a folder of frame sequences, which is no part of the benchmark."""
    return any(squash(folder) == "timeseries" for folder in folders)


def find_part(root: Sequence[str], above: Sequence[str]) -> Part | None:
    """The reader's folder that a label's folder lies in, or None outside a LivDet tree."""
    readers = [(at, match) for at, name in enumerate(above) if (match := _READER_FOLDER.fullmatch(squash(name)))]
    if not readers:
        return None
    at, folder = readers[-1]
    person = next((name for name in above[at + 1 :] if not split_named(name)), "")
    # With no year in the path, the shape of the tree tells it.
    year = "2021" if folder["way"] else "2017" if folder["before"] or person else "2013" if folder["after"] else "2015"
    if folder["reader"] == "biometrika" and year == "2015":
        year = "2013"  # 2015 calls its Biometrika reader Hi_Scan.
    split = folder["before"] or folder["after"] or ""
    for name in (*root[-2:], *above):
        if release := _RELEASE_FOLDER.fullmatch(squash(name)):
            year = release["year"]
            split = split or (name in above and release["split"]) or ""
    sensor = _READERS_IN.get((year, folder["reader"]), _READERS[folder["reader"]])
    return Part(sensor, year, split_named(split), person)
