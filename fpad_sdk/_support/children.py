"""Child interpreters that the host talks to over their standard input and output.

They are plain subprocesses: `multiprocessing` would import the host's main module again, and a fork is unsafe
beside threads and CUDA. A child ends when its input closes, so it never outlives the host, however that ends.
"""

import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from io import RawIOBase
from typing import TypeVar, cast

C = TypeVar("C", bound="Child")

# A capture that fits its pipe goes over without a switch of processes. A user's pipes share a quota, so no more.
_PIPE_BYTES = 256 << 10


def python_command(*arguments: str) -> list[str]:
    """The command that starts this interpreter again. Raises `OSError` where there is none."""
    # A frozen application's executable is the host itself, which must not be started again.
    if not sys.executable or getattr(sys, "frozen", False):
        raise OSError("this application has no Python interpreter to start")
    return [sys.executable, "-P", *(["-E"] if sys.flags.ignore_environment else []), *arguments]


class Channel:
    """A pair of pipes. They are unbuffered, since a fork would copy a buffer's lock and contents."""

    def __init__(self, incoming: RawIOBase, outgoing: RawIOBase) -> None:
        self._incoming, self._outgoing = incoming, outgoing

    def send(self, data: bytes | memoryview) -> None:
        """Write all of the data."""
        rest = memoryview(data)
        while rest:
            rest = rest[self._outgoing.write(rest) :]

    def receive(self, length: int) -> bytearray:
        """Read exactly so many bytes, or raise `EOFError`."""
        data = bytearray(length)
        rest = memoryview(data)
        while rest:
            if not (count := self._incoming.readinto(rest)):
                raise EOFError("the other process ended")
            rest = rest[count:]
        return data

    def close(self) -> None:
        """Close this process's ends of the pipes."""
        self._outgoing.close()
        self._incoming.close()


class Child(Channel):
    """A running child, and the channel to it."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        self.process = subprocess.Popen(
            [*command, *map(str, sys.path)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the host to handle.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        super().__init__(cast(RawIOBase, self.process.stdout), cast(RawIOBase, self.process.stdin))
        if sys.platform == "linux":
            import fcntl

            with suppress(PermissionError):  # That quota is used up, where `Popen(pipesize=)` would fail.
                for pipe in (self._incoming, self._outgoing):
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def kill(self) -> None:
        """End the child, and wait until it is gone."""
        self.process.kill()
        self.process.wait()

    def disown(self) -> None:
        """After a fork the child is still the parent's, and copies of its pipes would keep it alive."""
        self.close()
        self.process.returncode = 0  # Not ours to wait for.


class Pool[C: "Child"]:
    """Children that are started as they are needed and kept for reuse, until `close`, the pool's collection or exit."""

    def __init__(self, start: Callable[[], C]) -> None:
        self.lock = threading.Lock()
        self.children: set[C] = set()
        self._start, self._owner = start, os.getpid()
        self._idle: list[C] = []
        self._end = weakref.finalize(self, _end, self.children, self._owner)

    def close(self) -> None:
        """End the children, or let go of them if they are inherited."""
        self._end()

    @property
    def inherited(self) -> bool:
        """Whether this is a fork's copy, whose children are the parent's."""
        return self._owner != os.getpid()

    def take(self, most: int) -> C | None:
        """An idle child, or else a new one.

        Args:
            most: None is started while the pool has so many.
        """
        with self.lock:
            while self._idle:
                if (child := self._idle.pop()).process.poll() is None:
                    return child
                self.children.discard(child)
                child.close()
            if len(self.children) >= most or not self._end.alive:
                return None
            self.children.add(child := self._start())
            return child

    def release(self, child: C, *, sound: bool) -> None:
        """Give a child back."""
        if not sound:
            child.kill()
        with self.lock:
            self._idle.append(child)  # `take` clears a dead one away.


def _end(children: Iterable[Child], owner: int) -> None:
    for child in list(children):
        if owner == os.getpid():
            child.kill()
        child.disown()
