"""A worker process: it gets one pickled context, such as an engine, and then calls functions with it."""

import os
import pickle
import struct
from collections.abc import Callable
from io import FileIO
from typing import Any

from fpad_sdk._support.children import Channel, Child, python_command

# The replies move to another descriptor before any import, in case a plugin prints.
_PROGRAM = (
    "import os, sys; replies = os.dup(1); os.dup2(2, 1); sys.path[:] = sys.argv[1:]; "
    f"from {__name__} import serve; serve(replies)"
)
# Each worker has one core, so the libraries' own thread pools would only compete.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1")
_COUNT = struct.Struct("H")
_OUT_OF_BAND_BYTES = 16_384


class WorkerError(Exception):
    """The worker's answer when loading its context, or a call, raised an error."""


class Worker(Child):
    """Starts a worker process, without waiting for it."""

    def __init__(self) -> None:
        super().__init__(python_command("-c", _PROGRAM), {**os.environ, **_ONE_THREAD})
        self._loaded = False

    def load(self, context: object) -> None:
        """Give the worker its context, unless it has one, and wait until it is ready."""
        if not self._loaded:
            self._ask(context)
            self._loaded = True

    def call(self, work: Callable[[Any, Any], Any], argument: object) -> Any:
        """What `work(context, argument)` returns in the worker, in the host's working folder."""
        return self._ask((os.getcwd(), work, argument))  # noqa: PTH109

    def _ask(self, request: object) -> Any:
        _send(self, request)
        success, answer = _loads(_receive(self))
        if not success:
            raise WorkerError(answer)
        return answer


def _send(channel: Channel, value: object) -> None:
    """Large arrays go from their own memory to the pipe, so the host copies no pixels while it holds the GIL."""
    arrays: list[memoryview] = []

    def in_band(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _OUT_OF_BAND_BYTES:
            return True
        arrays.append(buffer.raw())
        return False

    body = pickle.dumps(value, 5, buffer_callback=in_band)
    lengths = [len(body), *map(len, arrays)]
    channel.send(_COUNT.pack(len(lengths)) + struct.pack(f"{len(lengths)}Q", *lengths))
    channel.send(body)
    for array in arrays:
        channel.send(array)


def _receive(channel: Channel) -> list[bytearray]:
    (count,) = _COUNT.unpack(channel.receive(_COUNT.size))
    return [channel.receive(length) for length in struct.unpack(f"{count}Q", channel.receive(8 * count))]


def _loads(parts: list[bytearray]) -> Any:
    return pickle.loads(parts[0], buffers=parts[1:])


def serve(replies: int) -> None:
    """The worker's program. It ends with an `EOFError` when the host closes its input."""
    host, contexts = Channel(FileIO(0), FileIO(replies, "w")), list[object]()
    while True:
        request = _receive(host)
        try:
            if contexts:
                folder, work, argument = _loads(request)
                os.chdir(folder)
                _send(host, (True, work(contexts[0], argument)))
            else:
                contexts.append(_loads(request))
                _send(host, (True, None))
        except Exception as error:
            _send(host, (False, f"{type(error).__name__}: {error}"))
