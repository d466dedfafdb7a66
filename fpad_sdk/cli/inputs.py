"""The captures that a list of files and folders stands for."""

# A row must repeat a path as it was typed, which `Path` would tidy; and `Path.is_dir` raises for an unusual one.
# ruff: noqa: PTH112, PTH119, PTH120, PTH122

import os
import re
import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from attrs import frozen

from fpad_sdk.capture.limits import MAX_BYTES
from fpad_sdk.capture.read import IMAGE_SUFFIXES
from fpad_sdk.capture.source import Content, from_text, safe_name
from fpad_sdk.datasets.walk import walk
from fpad_sdk.errors import ImageError, SettingError

STANDARD_INPUT = "-"
_DESCRIPTORS = ("/dev/stdin", "/dev/fd/", "/proc/self/")  # In a worker process these name other files.
_LOOKAHEAD = 4096  # Enough files to tell that every core is worth starting.


@frozen
class Input:
    """A capture to score, or an `error` that says why there is none.

    `path` is what its rows show, `name` the part of it below the folder that was named, and `source` what to read.
    A folder that is one touch has its files as `frames` instead.
    """

    path: str
    name: str
    source: str | Content = ""
    error: str | None = None
    frames: tuple[Input, ...] = ()


class Inputs:
    """Named files as they are, the images below named folders in name order, and standard input for "-".

    `passed_over` counts the other files in those folders, hidden ones and overlays aside.
    """

    def __init__(self, paths: Sequence[str], *, touches: bool = False) -> None:
        if paths.count(STANDARD_INPUT) > 1:
            raise SettingError("Standard input holds one capture, so name - only once.")
        self.passed_over, self._touches = 0, touches
        self._rest = (item for path in paths for item in self._named(path))
        self._ahead: deque[Input] = deque()

    def __length_hint__(self) -> int:
        self._ahead.extend(islice(self._rest, _LOOKAHEAD - len(self._ahead)))
        return len(self._ahead)

    def __iter__(self) -> Iterator[Input]:
        while self._ahead:
            yield self._ahead.popleft()
        yield from self._rest

    def _named(self, path: str) -> Iterator[Input]:
        if path == STANDARD_INPUT:
            yield _standard_input()
        elif safe_name(path) is None:  # It may be a data URL, which no row or log may hold.
            yield Input("<text>", "text", path)
        elif path.startswith(_DESCRIPTORS) and not os.path.isdir(path):
            yield _read_here(path)
        elif not os.path.isdir(path):
            yield Input(path, os.path.basename(path), path)
        else:
            yield from _by_folder(self._below(path)) if self._touches else self._below(path)

    def _below(self, folder: str) -> Iterator[Input]:
        empty = True
        for found in walk(folder):
            if found.error or os.path.splitext(found.path)[1].lower() in IMAGE_SUFFIXES:
                empty = False
                error = f"Can't list this folder: {found.error.strerror}." if found.error else None
                yield Input(found.path, "/".join(found.names), found.path, error)
            else:
                self.passed_over += 1
        if empty:
            suffixes = " ".join(sorted(IMAGE_SUFFIXES))
            yield Input(folder, "", error=f"This folder holds no images ({suffixes}). Name other files one by one.")


def _by_folder(files: Iterable[Input]) -> Iterator[Input]:
    folders: dict[str, list[Input]] = defaultdict(list)
    for file in sorted(files, key=_natural_order):
        if file.error:
            yield file
        else:
            folders[os.path.dirname(file.path)].append(file)
    for folder, frames in folders.items():
        yield Input(folder, os.path.dirname(frames[0].name) or "touch", frames=tuple(frames))


def _natural_order(file: Input) -> list[tuple[str, int]]:
    """So that frame2 comes before frame10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", file.name.casefold())]


def _read_here(path: str) -> Input:
    try:
        return Input(path, os.path.basename(path), from_text(path))
    except ImageError as error:
        return Input(path, os.path.basename(path), error=str(error))


def _standard_input() -> Input:
    if sys.stdin is None or sys.stdin.isatty():
        error = "Nothing is piped to standard input. Pipe a capture in, as in: fpad score - --sensor ID < FILE"
    elif len(data := sys.stdin.buffer.read(MAX_BYTES + 1)) > MAX_BYTES:
        error = "Standard input goes on past the limit of 128 MB. Pipe in one capture."
    else:
        return Input(STANDARD_INPUT, "stdin", Content(data))
    return Input(STANDARD_INPUT, "stdin", error=error)
