"""The audit log that the library, the command and the service share: one `Result.to_dict()` a line."""

import errno
import json
import os
import shutil
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

from fpad_sdk._support.outputs import OutputKind
from fpad_sdk.errors import SettingError
from fpad_sdk.result import Decision, Result

MAX_DEVICE_LENGTH = 128
_MAX_CAUSE_LENGTH = 500
_ROOM_FOR_A_RECORD = 4096
_AUDIT_LOG = OutputKind("an audit log", rb'\{(?=")[^\n]*"sensor": ')


class AuditLog:
    """Appends results to a file of JSON lines, which `fpad monitor` reads.

    Each record is one write to a file opened for that record. So threads and processes may share a log on a
    local POSIX file system, the log may be rotated at any time, and there is nothing to close.

    Args:
        path: The log. It is made if missing, with its folder, and is unreadable to other users.

    Raises:
        SettingError: The file can't be written, or holds something other than audit records.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        try:
            # Appending needs no right to the folder, so the guard's check of the contents is all that applies.
            if self.path.is_file() and self.path.stat().st_size and not _AUDIT_LOG.describes(self.path):
                raise SettingError(f"{path} exists and is not {_AUDIT_LOG.name}, so it is left alone. Name another.")
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._open().close()
        except OSError as error:
            raise SettingError(
                f"Can't write the audit log {path}: {error.strerror}. Name a file in a folder that you may write to."
            ) from error

    def write(self, result: Result | Mapping[str, Any], device: str | None = None) -> None:
        """Append one record.

        Args:
            result: A result, or its `to_dict()` with any keys that the host adds.
            device: The host's name for the physical reader, of at most 128 characters.

        Raises:
            OSError: The record was not stored, as on a full disk.
        """
        record = result.to_dict() if isinstance(result, Result) else result
        line = json.dumps({**record, "device": check_device(device) or record.get("device")}).encode() + b"\n"
        with self._open() as file:
            # A record that joined the remains of a failed write has ended that line, and is written again.
            # Looking first would see other processes' unfinished writes too.
            self._append(file, line)
            if file.seekable() and file.tell() > len(line):
                file.seek(-len(line) - 1, os.SEEK_CUR)
                if file.read(1) != b"\n":
                    self._append(file, line)

    def write_error(self, error: Exception | str, sensor: str, device: str | None = None, **keys: Any) -> None:
        """Append the record of a capture that gave no result, so that a broken reader shows in the log.

        Args:
            error: The cause, such as the `ImageError` that scoring raised.
            sensor: The reader's id.
            device: As for `write`.
            keys: Any that the host adds.
        """
        record = {"sensor": sensor, "decision": Decision.NO_DECISION, "is_live": False, "score": None, "reason": None}
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        self.write({**record, "error": str(error)[:_MAX_CAUSE_LENGTH] or "Unknown.", "time": time, **keys}, device)

    def check(self) -> None:
        """Raise `OSError` if the log can't be opened for writing now, or its disk is full."""
        with self._open() as file:
            file.write(b"")  # A device has no free space to ask for, but may refuse this.
        if self.path.is_file() and shutil.disk_usage(self.path).free < _ROOM_FOR_A_RECORD:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _append(self, file: BinaryIO, line: bytes) -> None:
        if file.write(line) != len(line):
            raise OSError(f"The audit log {self.path} took only a part of the record. Free some disk space.")

    def _open(self) -> BinaryIO:
        return open(self.path, "a+b", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o640))


def check_device(device: str | None) -> str | None:
    """The device id, or `SettingError` if it is not one.

    Args:
        device: Text of 1 to 128 characters, or None.
    """
    if device is None or (isinstance(device, str) and 0 < len(device) <= MAX_DEVICE_LENGTH):
        return device
    raise SettingError(f"A device id must be text of 1 to {MAX_DEVICE_LENGTH} characters.")
