"""The files below a folder. Data sets and `fpad score` both list them here."""

import os
from collections.abc import Iterator

from attrs import frozen

from fpad_sdk.datasets.names import OVERLAY_SUFFIX

_CLUTTER = frozenset({"__macosx", "thumbs.db", "desktop.ini", "@eadir", "icon\r", "node_modules", "readme", "license"})


@frozen
class Found:
    """A file, or a folder with the `error` that kept it from being listed. `names` lead to it from the root."""

    path: str
    names: tuple[str, ...]
    error: OSError | None = None


def walk(root: str | os.PathLike[str]) -> Iterator[Found]:
    """Every file below a folder, depth first in name order, with one folder's listing in memory for each level.

    Hidden files, overlays and what operating systems leave behind are skipped. Links are followed, but not in a circle.
    """
    return _below(os.fspath(root), (), frozenset())


def _below(folder: str, names: tuple[str, ...], ancestors: frozenset[str]) -> Iterator[Found]:
    real = os.path.realpath(folder)
    if real in ancestors:
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        yield Found(folder, names, error)
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in _CLUTTER or entry.name.endswith(OVERLAY_SUFFIX):
            continue
        if os.path.isdir(entry.path):  # noqa: PTH112 - The other ways to ask raise for a link that can't be followed.
            yield from _below(entry.path, (*names, entry.name), ancestors | {real})
        else:
            yield Found(entry.path, (*names, entry.name))
