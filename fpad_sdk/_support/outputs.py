"""The guard on every output file: it replaces only an earlier output of its own kind, and never in part."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from attrs import frozen

from fpad_sdk._support.atomic import write_atomically
from fpad_sdk.errors import SettingError

OutputPath = str | os.PathLike[str]
_HEAD_BYTES = 65_536


@frozen
class OutputKind:
    """A kind of file that the SDK writes. `signature` is a regular expression for the start of its first 64 KB."""

    name: str
    signature: bytes

    def describes(self, path: Path) -> bool:
        """Whether the file's content is of this kind."""
        with path.open("rb") as file:
            return re.match(self.signature, file.read(_HEAD_BYTES), re.DOTALL) is not None


MODEL = OutputKind("a model file", rb"PK\x03\x04.{26}fpad\.json")
_PAGE = rb"\s*<!DOCTYPE html>.{0,500}content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\""
_OF_MONITOR = rb".{0,200}<title>Readers in the field</title>"
REPORT = OutputKind("an HTML report of a model's errors", _PAGE + rb"(?!%b)" % _OF_MONITOR)
MONITOR_REPORT = OutputKind("an HTML report of `fpad monitor`", _PAGE + _OF_MONITOR)
METRICS = OutputKind("the JSON of `fpad evaluate`", rb'\{\n.{0,4000}?  "readers": \{\n.*"model": "[0-9a-f]{64}"')
EXPERIMENT = OutputKind("the JSON of `fpad experiment`", rb'\{\n  "preset": "[^\n]*\n.{0,4000}?  "seed": \d')
SCORES = OutputKind("the scores of `fpad evaluate`", rb"claimed_id,test_label,is_bonafide,attack_type,score\r?\n")
# The last line may be cut where the first 64 KB end.
LIVDET_SCORES = OutputKind("the scores of `fpad livdet`", rb"(?:(?:-1000|100|[1-9]?\d)\r?\n)++[-\d\r]{0,6}\Z")


def check_outputs(*outputs: tuple[OutputPath | None, OutputKind], inputs: Iterable[OutputPath | None] = ()) -> None:
    """Refuse an output path before the work starts, so that neither the work nor a user's file is lost to it.

    Args:
        *outputs: Each path with the kind of file that it is to hold. A path of None is skipped.
        inputs: The files that the run reads, which are never replaced, whatever they hold.

    Raises:
        SettingError: A path can't be written, is named twice, or holds anything but an output of its kind.
    """
    named = [(Path(path), kind) for path, kind in outputs if path is not None]
    for path, kind in named:
        with _naming(path):
            _check_path(path, kind)
    files = [path.resolve() for path, _ in named if not _is_stream(path)]
    if twice := [path for path in files if files.count(path) > 1]:
        raise SettingError(f"Two outputs are both named {twice[0]}. Give each a name of its own.")
    present = [path for path in files if path.exists()]
    for read in (read for read in inputs if present and read is not None and os.path.exists(read)):  # noqa: PTH110
        if clash := next((path for path in present if path.samefile(read)), None):
            raise SettingError(f"{clash} is one of the inputs, so it is left alone. Name another file.")


@contextmanager
def open_output(path: OutputPath, kind: OutputKind) -> Iterator[BinaryIO]:
    """Check the path, and give a file that takes its place only once the block has ended without an error.

    Args:
        path: Where to write. Missing folders are made, and a pipe or a terminal is written to directly.

    Raises:
        SettingError: The path is refused, or writing failed, as on a full disk. The earlier file is intact.
    """
    path = Path(path)
    with _naming(path):
        _check_path(path, kind)
        if _is_stream(path):
            with path.open("wb") as stream:
                yield stream
            return
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(path) as file:
            yield file


def write_output(path: OutputPath, kind: OutputKind, content: str | bytes) -> None:
    """Write a whole file through `open_output`. Text is written as UTF-8."""
    with open_output(path, kind) as file:
        # A file's name in the text need not be valid Unicode.
        file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)


def _check_path(path: Path, kind: OutputKind) -> None:
    if _is_stream(path) and kind is not MODEL:
        return
    real = path.resolve()
    folder = next((parent for parent in real.parents if os.path.lexists(parent)), real)
    if not folder.is_dir() or not os.access(folder, os.W_OK) or (path.exists() and not path.is_file()):
        raise SettingError(f"Can't write to {path}. Name a file in a folder that you may write to.")
    # An empty file is one that a host made to reserve the name.
    if path.exists() and path.stat().st_size and not kind.describes(path):
        raise SettingError(f"{path} exists and is not {kind.name}, so it is left alone. Name another file.")


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SettingError(f"Can't write to {path}: {error.strerror or error}. No file was changed.") from error
