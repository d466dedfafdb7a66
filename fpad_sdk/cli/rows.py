"""The rows of `fpad score`: an image's audit record, printed as a table, as CSV or as JSON lines."""

import csv
import io
import json
import sys
from collections.abc import Callable
from typing import Any, Literal

from fpad_sdk._support.text import as_text
from fpad_sdk.cli.output import say
from fpad_sdk.result import Result

Row = dict[str, Any]
Style = Literal["table", "jsonl", "csv"]
_FIRST_FIELDS = ("path", "sensor", "decision", "score", "threshold", "reason", "error")


def row_of(path: str, result: Result, finger: int | None = None, error: str | None = None) -> Row:
    """The audit record of one image, with where it came from."""
    row = {**dict.fromkeys(_FIRST_FIELDS), **result.to_dict(), "path": path, "error": error}
    return row if finger is None else {**row, "finger": finger}


def row_printer(style: Style, *, overlays: bool, touches: bool = False) -> Callable[[Row], None]:
    """Print the header, and return what prints a row. Rows go out as they come, so none is kept."""
    if style == "jsonl":
        return lambda row: say(json.dumps(row))
    if style == "table":
        say(f"{'decision':<11}  {'score':<5}  {'reason':<20}  path")
        return _say_table_row
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="", line_buffering=True)
    columns = [*_FIRST_FIELDS, "finger", *(["overlay"] if overlays else []), "fingers", "hints"]
    columns += ["frame", "frame_path"] if touches else []
    table = csv.DictWriter(sys.stdout, columns, extrasaction="ignore")
    table.writeheader()

    def write(row: Row) -> None:
        cells = {**row, "fingers": _fingers(row), "hints": "; ".join(row["hints"])}
        table.writerow({key: as_text(cell) if isinstance(cell, str) else cell for key, cell in cells.items()})

    return write


def _figure(score: float | None) -> str:
    return "-" if score is None else f"{score:.3f}"


def _fingers(row: Row) -> str:
    """A finger that passes is not called bona_fide, or a script that searches for that word would let its slap in."""
    return "; ".join(
        f"{'pass' if one['is_live'] else one['reason'] or one['decision']} {_figure(one['score'])}"
        for one in row["fingers"]
    )


def _say_table_row(row: Row) -> None:
    reason = "error" if row["error"] else row["reason"] or "-"
    notes = [
        f" (finger {row['finger']})" if "finger" in row else "",
        "" if row["frame"] is None else f" (frame {row['frame']})",
        ": " + row["error"].removeprefix(f"{row['path']}: ") if row["error"] else "",
        f"  [fingers: {_fingers(row)}]" if len(row["fingers"]) > 1 else "",
        f"  [hints: {'; '.join(row['hints'])}]" if row["hints"] else "",
    ]
    say(f"{row['decision']:<11}  {_figure(row['score']):<5}  {reason:<20}  {row['path']}{''.join(notes)}")
