"""The host matcher's scores: a CSV with one comparison a row."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

from attrs import evolve, frozen

from fpad_sdk.datasets.faults import refuse
from fpad_sdk.datasets.names import folded, squash
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.datasets.splits import finger_of
from fpad_sdk.datasets.table import read_table
from fpad_sdk.errors import DatasetError

_COLUMNS = {
    "probe": "(probe|query)(path|file|image)?|path",
    "score": "(match|matcher|matching|comparison|similarity)score|similarity",
    "reference": "(reference|ref|gallery|enroll?ment|template)(path|file|image|id)?",
    "mated": "(is)?(mated|genuine)|samefinger",
}
_FORMAT = "Matches are a CSV with the columns probe and score, and with reference, mated or both."
_MATED = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0", "mated", "genuine"), True),
    **dict.fromkeys(("no", "n", "false", "0", "0.0", "nonmated", "impostor", "imposter"), False),
}
_NO_SCORE = ("", "nan", "na", "n/a", "none", "null")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
# 1,234 is a little over one, or over a thousand.
_MAYBE_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@frozen
class Comparison:
    """One score of the matcher. Higher is more alike, and minus infinity where it gave none, so that it never matches.

    `reference` is empty if the file doesn't say. It is `mated` if it is the probe's own finger or, for a spoof, the
    finger that it copies.
    """

    probe: Sample
    reference: str
    mated: bool
    score: float


@frozen
class _Row:
    origin: str
    probe: Sample | None
    reference: str
    mated: bool
    score: str
    why_left_out: str


def read_matches(
    path: Path, samples: Sequence[Sample], tested: Collection[Sample], folders: Sequence[Path]
) -> tuple[dict[str, list[Comparison]], list[str]]:
    """Each reader's comparisons, and notes on the rows that don't count. A path may also start in one of `folders`."""
    find = cache(_Finder(samples, [path.parent, *folders, Path()]).find)
    probes = {sample.path: sample for sample in tested}

    def parse(cells: dict[str, str], origin: str) -> _Row:
        name, other, mark, score = (cells.get(column, "") for column in ("probe", "reference", "mated", "score"))
        if not name or not (other or mark):
            raise ValueError("it has no probe" if not name else "it has neither a reference nor 'mated'")
        found = find(name, True)
        if found is None or found.path not in probes:
            return _Row(origin, None, other, False, score, "their probe is not among the evaluated captures")
        reference = find(other, not mark) if other else None
        mated = _marked(mark) if mark else _same_finger(found, reference, other)
        key = str(reference.path) if reference else other
        return _Row(origin, probes[found.path], key, mated, score, _why_left_out(found, reference, mated))

    try:
        table = read_table(path, _COLUMNS, ("probe", "score"), _FORMAT)
    except OSError as error:
        raise DatasetError(f"Can't read {path}: {error.strerror}. {_FORMAT}") from error
    if not {"reference", "mated"} & set(table.columns):
        raise DatasetError(f"{path} doesn't say which comparisons are of the same finger. {_FORMAT}")
    return _comparisons(path, table.parsed(parse))


class _Finder:
    """Finds a capture by its path, or by the end of it, since a matcher often ran in another folder."""

    def __init__(self, samples: Sequence[Sample], folders: Sequence[Path]) -> None:
        self._folders = folders
        self._by_path = {os.path.realpath(sample.path): sample for sample in samples}
        self._by_name = defaultdict(list)
        for sample in self._by_path.values():
            self._by_name[folded(sample.path.name)].append(sample)

    def find(self, name: str, must_exist: bool) -> Sample | None:
        """None for a file outside the data set and, unless it `must_exist`, for a name that is no file."""
        given = Path(name.replace("\\", "/"))
        places = [os.path.realpath(folder / given) for folder in self._folders]
        if sample := next((self._by_path[place] for place in places if place in self._by_path), None):
            return sample
        if any(map(os.path.isfile, places)):
            return None
        end = folded(f"/{given.as_posix()}")
        alike = [
            one for one in self._by_name[folded(given.name)] if folded(one.path.absolute().as_posix()).endswith(end)
        ]
        if len(alike) != 1 and must_exist:
            fault = f"may be {alike[0].path} or {alike[1].path}" if alike else "is no capture of the data"
            raise ValueError(f"'{name}' {fault}; write its path as the manifest does, or from the data's folder")
        return alike[0] if len(alike) == 1 else None


def _marked(mark: str) -> bool:
    if squash(mark) not in _MATED:
        raise ValueError(f"'{mark}' is no answer to 'mated'; write yes or no")
    return _MATED[squash(mark)]


def _same_finger(probe: Sample, reference: Sample | None, name: str) -> bool:
    if reference is None or not probe.finger or not reference.finger:
        unknown = name if probe.finger else probe.path
        raise ValueError(f"the data doesn't say which finger '{unknown}' shows; add a column 'mated' with yes or no")
    # A finger that was enrolled on another reader is still the same finger.
    return finger_of(probe) == finger_of(evolve(reference, sensor=probe.sensor))


def _why_left_out(probe: Sample, reference: Sample | None, mated: bool) -> str:
    if reference and reference.path == probe.path:
        return "they compare a capture with itself"
    if reference and not reference.live:
        return "their reference is a spoof"
    return "" if probe.live or mated else "they compare a spoof with a finger that it doesn't copy"


def _comparisons(path: Path, rows: Sequence[_Row]) -> tuple[dict[str, list[Comparison]], list[str]]:
    left_out = Counter(row.why_left_out for row in rows if row.why_left_out)
    decimal_comma = any("," in row.score and not _MAYBE_GROUPED.fullmatch(row.score) for row in rows)
    readers: dict[str, list[Comparison]] = defaultdict(list)
    seen: dict[tuple[Path, str], Comparison] = {}
    faults = []
    for row in rows:
        if row.probe is None or row.why_left_out:
            continue
        try:
            one = Comparison(row.probe, row.reference, row.mated, _score(row.score, decimal_comma))
        except ValueError as fault:
            faults.append(f"{row.origin}: {fault}")
            continue
        earlier = seen.setdefault((one.probe.path, one.reference), one) if one.reference else one
        if earlier is one:
            readers[one.probe.sensor].append(one)
        elif earlier == one:
            left_out["they repeat an earlier row"] += 1
        else:
            faults.append(f"{row.origin}: an earlier row gives this probe and reference another result")
    refuse(f"{path} has rows that can't be used", faults, "Correct or delete them.")
    notes = [f"Left out {count:,} of the matches: {why}." for why, count in left_out.items()]
    scores = [one.score for own in readers.values() for one in own]
    if (failed := scores.count(-math.inf)) == len(scores):
        raise DatasetError(" ".join([f"{path} has no score to count.", *notes, "Match the test split's captures."]))
    if failed:
        notes.append(f"Matches without a score count as no match: {failed:,}.")
    return dict(readers), notes


def _score(text: str, decimal_comma: bool) -> float:
    plain = folded(text).replace("\N{MINUS SIGN}", "-")
    if plain in _NO_SCORE:
        return -math.inf
    if not _NUMBER.fullmatch(plain) or not math.isfinite(score := float(plain.replace(",", "."))):
        raise ValueError(f"the score '{text}' is no plain number; write it like 1234.5")
    if ("." if decimal_comma else ",") in plain:
        raise ValueError(f"the score '{text}' may have a thousands separator; write all scores like 1234.5")
    return score
