"""Child processes for the codecs that crash, hang or print on a damaged file: WSQ's, and libtiff."""

import os
import sys
import threading
import time

from fpad_sdk._support.children import Child, Pool, python_command
from fpad_sdk.capture.codecs import child
from fpad_sdk.capture.limits import MAX_BYTES
from fpad_sdk.errors import ImageError

SECONDS, SECONDS_PER_MEGAPIXEL = 10.0, 1.0
_MAX_CHILDREN = min(os.cpu_count() or 1, 8)


class _Child(Child):
    def __init__(self) -> None:
        try:
            # PyInstaller's run-time hook names a command.
            super().__init__(getattr(sys, "fpad_decoder_command", None) or python_command("-B", "-S", child.__file__))
        except OSError as error:
            raise ImageError(
                f"WSQ and compressed TIFF are decoded in a child process, which can't start ({error}). "
                "Allow subprocesses, or convert the file to PNG."
            ) from error

    def decode(self, codec: str, data: bytes, page: int, seconds: float) -> tuple[tuple[int, int], bytearray]:
        deadline = time.monotonic() + seconds
        watchdog = threading.Timer(seconds, self.process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            self.send(child.REQUEST.pack(codec.encode(), page, len(data), seconds))
            self.send(data)
            success, width, height, length = child.REPLY.unpack(self.receive(child.REPLY.size))
            body = self.receive(min(length, MAX_BYTES))
        except (OSError, EOFError) as error:
            late = time.monotonic() >= deadline
            raise ValueError(f"its decoder {f'took over {seconds:.0f} s' if late else 'crashed'}") from error
        finally:
            watchdog.cancel()
        if not success:
            raise ValueError(body.decode(errors="replace"))
        return (width, height), body


def _new_pool() -> tuple[Pool[_Child], threading.BoundedSemaphore]:
    return Pool(_Child), threading.BoundedSemaphore(_MAX_CHILDREN)


_pool, _places = _new_pool()


def decode_apart(codec: str, data: bytes, pixels: int, page: int = 0) -> tuple[tuple[int, int], bytearray]:
    """An image's size and its pixels' bytes, from a child process. `ValueError` says how the codec failed."""
    pool, sound = _pool, False
    with _places:
        one = pool.take(_MAX_CHILDREN) or _Child()  # The pool is closed once Python begins to exit.
        try:
            result = one.decode(codec, data, page, SECONDS + SECONDS_PER_MEGAPIXEL * pixels / 1e6)
            sound = True
        finally:
            # A codec that failed may have spoilt its memory, and an interrupt leaves a reply half read.
            pool.release(one, sound=sound)
    return result


def _start_afresh() -> None:
    global _pool, _places
    _pool.close()
    _pool, _places = _new_pool()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _pool.lock.acquire(), after_in_parent=lambda: _pool.lock.release(), after_in_child=_start_afresh
    )
