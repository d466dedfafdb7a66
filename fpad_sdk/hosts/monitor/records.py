"""Reading audit logs into one history for each reader and device."""

import codecs
import gzip
import io
import json
import math
import sys
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from fpad_sdk.errors import DatasetError
from fpad_sdk.hosts.monitor.clock import true_order
from fpad_sdk.result import Decision, Hint, Reason

# The hints that a failing reader causes. The others are about where the finger lay.
READER_HINTS = (Hint.BLURRED, Hint.TOO_FAINT, Hint.TOO_DARK)
QUALITY = ("ground", "contrast", "sharpness")
_COLUMNS = ("file", "time", "model", "attack", "no_decision", "unreadable", "withheld", "far", "score", "threshold")
_ROW = np.dtype([(str(name), np.float64) for name in (*_COLUMNS, *READER_HINTS, *QUALITY)])
_WITHHELD = (Reason.SENSOR_NOT_ONBOARDED, Reason.SENSOR_NOT_VALIDATED)
_MAX_LINE = 1_000_000
_DECODER = json.JSONDecoder()


@frozen(eq=False)
class History:
    """One device's captures, oldest first.

    `rows` has a float column for each name in `_ROW`: flags are 0 or 1, and what a record lacks is NaN. `time` is in
    seconds since 1970. `unreadable` marks a capture that gave an error, `withheld` no decision for want of onboarding,
    and `far` a failed distance gate. The column `model` indexes `models`.
    """

    sensor: str
    device: str | None
    rows: NDArray[np.void]
    models: tuple[str | None, ...]


@frozen
class Logs:
    """`skipped` counts the lines that were not records."""

    histories: tuple[History, ...]
    skipped: int


def read_logs(paths: Iterable[Path]) -> Logs:
    """Read JSON lines from the library, the command or the service.

    Args:
        paths: Plain or gzipped logs; `-` is standard input. Records without a time keep the order given.

    Raises:
        DatasetError: A file can't be read, or has lines but no record.
    """
    columns: dict[tuple[str, str | None], array[float]] = defaultdict(lambda: array("d"))
    models: dict[str | None, int] = {}
    skipped, written = 0, []
    for file, path in enumerate({path.resolve(): path for path in paths}.values()):
        good, bad = 0, 0
        for line in _lines(path):
            try:
                record = _DECODER.raw_decode(line, line.index("{"))[0]  # A host's logger may add a prefix.
                key, model, time, values = _parse(record)
            except ValueError, TypeError, LookupError, OverflowError, RecursionError:
                bad += not line.isspace()
                continue
            good += 1
            columns[key].extend((file, time, models.setdefault(model, len(models)), *values))
        if bad and not good:
            raise DatasetError(
                f"{path} holds no audit record. Give a log of `fpad serve --audit-log`, of `AuditLog` or of "
                "`fpad score --format jsonl`."
            )
        skipped += bad
        written.append(path.stat().st_mtime if path.is_file() else math.inf)
    histories = []
    for key in sorted(columns, key=lambda key: (key[0], key[1] or "")):
        rows = np.frombuffer(columns.pop(key), _ROW)
        histories.append(History(*key, rows[true_order(rows["time"], rows["file"], written)], tuple(models)))
    return Logs(tuple(histories), skipped)


def _lines(path: Path) -> Iterator[str]:
    try:
        with ExitStack() as stack:
            source = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            file = io.BufferedReader(cast(io.RawIOBase, source))
            start = file.peek(2)[:2]
            # Windows PowerShell redirects a command's output as UTF-16.
            encoding = "utf-16" if start == codecs.BOM_UTF16_LE else "utf-8"
            text = io.TextIOWrapper(gzip.GzipFile(fileobj=file) if start == b"\x1f\x8b" else file, encoding, "replace")
            yield from iter(lambda: text.readline(_MAX_LINE), "")
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise DatasetError(f"Can't read the log {path}: {cause}. Check its path, and that it is whole.") from error


def _parse(record: dict[str, Any]) -> tuple[tuple[str, str | None], str | None, float, list[float]]:
    sensor, decision, model = record["sensor"], Decision(record["decision"]), record.get("model")
    device, hints, quality = record.get("device"), record.get("hints") or (), dict(record.get("quality") or {})
    if not isinstance(sensor, str) or not isinstance(model, str | None):
        raise TypeError
    unreadable = decision is Decision.NO_DECISION and bool(record.get("error"))
    values = [
        decision is Decision.ATTACK,
        decision is Decision.NO_DECISION and not unreadable,
        unreadable,
        record.get("reason") in _WITHHELD,
        "distance" in (record.get("failed") or ()),
        _number(record.get("score"), 1),
        _number(record.get("threshold"), 1),
        *(hint in hints for hint in READER_HINTS),
        *(_number(quality.get(name), 255) for name in QUALITY),
    ]
    return (sensor, None if device is None else str(device)), model, _seconds(record.get("time")), values


def _number(value: Any, most: float) -> float:
    if value is None:
        return math.nan
    if not 0 <= value <= most:
        raise ValueError
    return float(value)


def _seconds(time: object) -> float:
    """Hosts added their own `time` to released records, so one in another form counts as none."""
    try:
        moment = datetime.fromisoformat(cast(str, time))
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).timestamp()
    except TypeError, ValueError, OverflowError:
        return math.nan
