"""A CSV as people and spreadsheets save it: any usual separator, a title above the header, other names for columns."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from attrs import frozen

from fpad_sdk.datasets.faults import refuse
from fpad_sdk.datasets.names import folded
from fpad_sdk.errors import DatasetError

MAX_BYTES = 128_000_000
_HEADER_WITHIN = 10


@frozen
class CsvTable:
    """`rows` are the cells of the known `columns` by name, each row with its origin for messages.

    `others` has the different values of each column that was not understood, under its heading.
    """

    path: Path
    columns: tuple[str, ...]
    rows: list[tuple[str, dict[str, str] | None]]
    others: dict[str, set[str]]

    def parsed[T](self, parse: Callable[[dict[str, str], str], T]) -> list[T]:
        """A value for each row. All faulty rows are refused together.

        Args:
            parse: Takes a row and its origin. A `ValueError` says what is wrong with the row.
        """
        values, faults = [], []
        for origin, row in self.rows:
            try:
                if row is None:
                    raise ValueError("it has more cells than the header; put quotes around text with a separator")
                if any("\n" in cell or "\0" in cell for cell in row.values()):
                    raise ValueError("a cell holds a line break or a null; look for a quote that is never closed")
                values.append(parse(row, origin))
            except ValueError as fault:
                faults.append(f"{origin}: {fault}")
        refuse(f"{self.path} has rows that can't be used", faults, "Correct or delete them.")
        return values


def read_table(path: Path, columns: Mapping[str, str], required: Collection[str], expected: str) -> CsvTable:
    """Read a CSV file's rows, without blank ones and repeats of the header.

    Args:
        columns: Each column's name, with a regular expression for its other names as `heading_key` gives them. A
            column under its own name wins over one under another.
    """
    try:
        headings, found, lines = _find_header(path, columns, required, expected)
        rows: list[tuple[str, dict[str, str] | None]] = []
        others: dict[int, set[str]] = {at: set() for at in range(len(headings)) if at not in found.values()}
        repeated = list(map(folded, headings))
        for number, line in lines:
            cells = [cell.strip() for cell in line] + [""] * (len(headings) - len(line))
            if not any(cells) or (folded(cells[0]) == repeated[0] and list(map(folded, cells)) == repeated):
                continue
            row = None if any(cells[len(headings) :]) else {name: cells[at] for name, at in found.items()}
            rows.append((f"{path.name}, row {number}", row))
            for at, values in others.items():
                values.add(cells[at])
    except csv.Error as error:
        raise DatasetError(f"{path} is not a valid CSV ({error}). Look for a quote that is never closed.") from error
    return CsvTable(path, tuple(found), rows, {headings[at]: values - {""} for at, values in others.items()})


def heading_key(heading: str) -> str:
    """A heading's letters and digits, folded: `Subject ID` gives `subjectid`."""
    return re.sub(r"[\W_]+", "", folded(heading))


def _find_header(
    path: Path, columns: Mapping[str, str], required: Collection[str], expected: str
) -> tuple[list[str], dict[str, int], Iterator[tuple[int, list[str]]]]:
    """The headings, each known column's position, and the rows below with the numbers that a spreadsheet shows."""
    if path.stat().st_size > MAX_BYTES:
        raise DatasetError(f"{path} is past the limit of 128 MB for a CSV. Divide it into several.")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise DatasetError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'. {expected}") from error
    for delimiter in ",;\t|":
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for above, cells in enumerate(islice(rows, _HEADER_WITHIN), 1):
            headings = [cell.strip() for cell in cells]
            places = {name: found for name, others in columns.items() if (found := _places(headings, name, others))}
            if not set(required) <= set(places):
                continue
            for name, found in places.items():
                if len(found) > 1:
                    both = " and ".join(f"'{headings[at]}'" for at in found)
                    raise DatasetError(f"{path} has the column '{name}' twice, as {both}. Keep one, named '{name}'.")
            # Unless it is strict, a quote that is never closed swallows the rows after it.
            rows = csv.reader(io.StringIO(text), rows.dialect, strict=True)
            return headings, {name: at for name, (at,) in places.items()}, islice(enumerate(rows, 1), above, None)
    first = text.lstrip().partition("\n")[0][:120]
    names = " and ".join(f"'{name}'" for name in required)
    raise DatasetError(f"{path} has no header with {names}: it starts with {first!r}. {expected}")


def _places(headings: Sequence[str], name: str, other_names: str) -> list[int]:
    keys = list(map(heading_key, headings))
    own = [at for at, key in enumerate(keys) if key == heading_key(name)]
    return own or [at for at, key in enumerate(keys) if key and re.fullmatch(other_names, key)]
