"""The bytes of a capture that is given as a path, a data URL, a buffer or a list of byte values."""

import os
import stat
from typing import Any

from attrs import field, frozen

from fpad_sdk.capture.limits import check_bytes
from fpad_sdk.capture.text import certain_text, is_data_url, text_complaint
from fpad_sdk.errors import ImageError

_MAX_NAME = 300
_MAX_PATH = 32_767  # Windows allows the longest.


@frozen
class Content:
    """A capture's bytes, and the name of the file that they were read from, if any."""

    data: bytes = field(repr=False)
    name: str | None = None


def safe_name(path: str | os.PathLike[str]) -> str | None:
    """The path as a message or a log may show it, or None for text that may be a capture itself."""
    name = os.fsdecode(path)
    if len(name) > _MAX_PATH:
        return None
    text = _encoded(name)
    suspect = len(name) > _MAX_NAME or is_data_url(text) or certain_text(text)
    return None if suspect and not os.path.lexists(name) else name


def from_text(text: str | os.PathLike[str]) -> Content:
    """Read a file, or take a data URL as it is."""
    if isinstance(text, str) and is_data_url(_encoded(text[:_MAX_NAME])):
        check_bytes(len(text))
        return Content(_encoded(text))
    name = safe_name(text)
    if name is None:
        whole = os.fsdecode(text)
        cure = text_complaint(_encoded(whole[:_MAX_PATH])) or "Pass a file's path, its bytes or a data URL."
        raise ImageError(f"No file is named by this text of {len(whole):,} characters. {cure}")
    try:
        return Content(_file_bytes(name), name)
    except ImageError as error:
        raise ImageError(f"{name}: {error}") from error.__cause__


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _file_bytes(path: str) -> bytes:
    try:
        status = os.stat(path)  # noqa: PTH116 - Path("") would be the working folder.
        # Opening a pipe waits for its writer, and a device may never end.
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
            raise ImageError(f"This is {kind}, not an image file. Give one file's path, or its bytes.")
        check_bytes(status.st_size)
        with open(path, "rb") as file:  # noqa: PTH123
            return file.read(status.st_size)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ImageError(f"The file can't be read ({cause}). Check its path and permissions.") from error


def buffer_of(value: Any) -> memoryview | None:
    """A view of an object with the buffer protocol, or None for any other object and for a pointer or a scalar."""
    try:
        view = memoryview(value)
    except TypeError:
        return None
    except (ValueError, BufferError) as error:
        raise ImageError(f"The buffer can't be read ({error}). Keep it open until it is scored.") from error
    return view if view.ndim else None


def from_buffer(view: memoryview) -> Content:
    """Copy a buffer's bytes."""
    check_bytes(view.nbytes)
    return Content(view.tobytes())


def from_byte_values(values: list[Any] | tuple[Any, ...]) -> Content:
    """Pack a flat list of integers into bytes."""
    check_bytes(len(values))
    try:
        return Content(bytes(values))
    except TypeError, ValueError:
        raise ImageError(
            f"An object of type {type(values).__name__} is a capture only as a flat run of byte values, 0 to 255. "
            "Pass rows of pixels or deeper values as a NumPy array, and several captures to `score_batch`."
        ) from None
