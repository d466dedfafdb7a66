"""TensorRT plans on disk. Loading a plan runs native code, so only the user's own files are trusted."""

import hashlib
import json
import os
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from filelock import FileLock

from fpad_sdk.errors import BackendError
from fpad_sdk.toolkit import write_atomically

_CURE = "Set FPAD_CACHE_DIR to a folder that only you can write to."


def default_folder() -> Path:
    if chosen := os.environ.get("FPAD_CACHE_DIR"):
        return Path(chosen)
    if chosen := os.environ.get("XDG_CACHE_HOME"):
        return Path(chosen, "fpad-sdk")
    if sys.platform == "win32":
        return Path(tempfile.gettempdir(), "fpad-sdk")
    # A service often has no home folder, and /var/tmp outlives a restart.
    return Path(f"/var/tmp/fpad-sdk-{os.geteuid()}")


def _is_private(status: os.stat_result) -> bool:
    return sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)


class CachedPlan:
    """The place of one plan, or of its compiled kernels. `key` holds all they depend on, so none is found stale."""

    def __init__(
        self, key: Mapping[str, object], folder: str | os.PathLike[str] | None = None, suffix: str = ".plan"
    ) -> None:
        self._key = json.dumps(key, sort_keys=True).encode()
        name = hashlib.sha256(self._key).hexdigest()[:32]
        self.path = Path(folder or default_folder()).expanduser().absolute() / f"{name}{suffix}"
        self._checksum_path = self.path.with_suffix(".checksum")

    def get(self, build: Callable[[], bytes], rejected: bytes | None = None) -> bytes:
        """The plan, built if it is missing, damaged or the `rejected` one. Of several processes, one builds."""
        folder = self.path.parent
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not _is_private(folder.stat()):
                raise BackendError(f"Other users can write to the plan cache {folder}, and a plan is code. {_CURE}")
            # The first look takes no lock, so that a filled cache may be read-only.
            if (plan := self.read()) and plan != rejected:
                return plan
            with FileLock(self.path.with_suffix(".lock"), mode=0o600):
                if (plan := self.read()) and plan != rejected:
                    return plan
                plan = build()
                _write_private(self.path, plan)
                _write_private(self._checksum_path, self._checksum(plan))
                return plan
        except OSError as error:
            raise BackendError(f"Can't use the plan cache {folder}: {error.strerror}. {_CURE}") from error

    def read(self) -> bytes | None:
        """The file's content, if it is there, intact and the user's own."""
        plan = _read_private(self.path)
        return plan if plan and _read_private(self._checksum_path) == self._checksum(plan) else None

    def _checksum(self, plan: bytes) -> bytes:
        # With the key in it, a sound plan that was copied over another's fails too.
        return hashlib.sha256(self._key + plan).hexdigest().encode()


def _read_private(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return file.read() if _is_private(os.fstat(file.fileno())) else None
    except FileNotFoundError, PermissionError:
        return None


def _write_private(path: Path, data: bytes) -> None:
    with write_atomically(path) as file:
        Path(file.name).chmod(0o600)
        file.write(data)
