"""Writing a file so that a reader, or a crash, sees the old one or the new one and nothing between."""

import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Give a draft that replaces `path` when the block ends, and is removed if it fails.

    This is for the SDK's own files, such as checkpoints. A path that a user names goes through `outputs.open_output`.
    An `OSError` that names no other file names this one.
    """
    path = path.resolve()
    draft = path.with_name(f".{path.name[:48]}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def write_lock(path: Path) -> Iterator[None]:
    """Keep other writers of this file waiting, whoever they are and however they name it, and leave no file behind."""
    from filelock import FileLock  # Slow to import, and scoring never writes.

    path = path.resolve()
    lock = FileLock(path.with_name(f".{path.name}.lock"), mode=0o666)
    try:
        lock.acquire()
    except PermissionError:  # Another user's lock has their umask for its first moment.
        time.sleep(1)
        lock.acquire()
    try:
        yield
    finally:
        # Only the holder unlinks, and before it lets go. A waiter that then locks the unlinked inode sees that it has
        # no link, and starts again. Windows refuses this, and there `release` removes the file.
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
