"""A manifest: a CSV with one capture a row."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from fpad_sdk.datasets.names import (
    finger_id,
    is_usual_material,
    label_named,
    material_named,
    person_and_finger,
    split_named,
)
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.datasets.table import CsvTable, heading_key, read_table
from fpad_sdk.errors import DatasetError

_PERSON = "subject|subj|person|people|user|participant|donor|individual|identity|volunteer|client|owner|employee"
_NUMBER = "s?(?:ids?|name|no|nr|num|number|code)?"
_COLUMNS = {
    "path": "(?:image|img|capture|file|imagefile|relative|full)?(?:path|file|filename)s?|images?|img",
    "sensor": f"(?:sensor|reader|scanner){_NUMBER}",
    "label": "labels|class|classlabel|groundtruth|liveness",
    "material": "(?:spoof|fake|attack|pai)?(?:material|species)s?(?:name|type)?|(?:spoof|fake|attack|pai)type|pai",
    "subject": f"(?:{_PERSON}){_NUMBER}|claimedid",
    "split": "(?:data)?(?:split|subset|partition)s?(?:name)?|sets?|train(?:or)?test",
    "finger": f"finger(?:{_NUMBER}|position)",
}
# Without these columns the checks that rest on them are off, so a column that may be one must not be ignored.
_HINTS = {
    "subject": f"{_PERSON}|patient|proband|customer|member|enrol|^(?:who|name|fullname|[psu]id)$",
    "split": "split|partition|subset",
    "material": "material|species|substance",
}
_FORMAT = "A manifest is a CSV with the columns path,sensor,label,material,subject,split; the last three are optional."


def read_manifest(path: Path, sensors: Sequence[str]) -> list[Sample]:
    """A sample for every row."""
    table = read_table(path, _COLUMNS, ("path", "label"), _FORMAT)
    default = sensors[0] if len(sensors) == 1 else ""
    if "sensor" not in table.columns and not default:
        raise DatasetError(f"{path} has no 'sensor' column. Add it, or name the one reader with --sensor.")
    _refuse_misnamed_columns(table)
    return table.parsed(lambda row, origin: _sample({"sensor": default, **row}, path, origin))


def _refuse_misnamed_columns(table: CsvTable) -> None:
    for heading, values in table.others.items():
        key = heading_key(heading)
        holds = {"split": all(map(split_named, values)), "material": any(map(is_usual_material, values))}
        for column, hint in _HINTS.items():
            alike = re.search(hint, key) or get_close_matches(key, [column], cutoff=0.75) or holds.get(column)
            if values and alike and column not in table.columns:
                raise DatasetError(
                    f"{table.path} has no '{column}' column, but its column '{heading}' looks like one. If it is, "
                    f"name it '{column}'. If not, add a column '{column}', which may be empty."
                )


def _sample(row: dict[str, str], manifest: Path, origin: str) -> Sample:
    name, sensor, label, material, subject, split, finger = (row.get(column, "") for column in _COLUMNS)
    if empty := [column for column in ("path", "sensor", "label") if not row.get(column)]:
        raise ValueError(f"it has no {' or '.join(empty)}")
    live = label_named(label)
    if live is None:
        raise ValueError(f"the label '{label}' is unknown; write live or spoof")
    if split and not split_named(split):
        raise ValueError(f"the split '{split}' is unknown; write train or test")
    path = manifest.parent / name.replace("\\", "/")
    person, named_finger = person_and_finger(path.stem)
    owner = subject or person
    return Sample(
        path=path,
        sensor=sensor,
        live=live,
        material="" if live else material_named(material),
        subject=subject,
        # "Left index" is a different finger for each person, so it means nothing without one.
        finger=finger_id(owner, finger if owner and finger else named_finger),
        split=split_named(split),
        origin=origin,
    )
