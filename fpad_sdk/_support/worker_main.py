"""A worker process's program: it calls what the host sends. It runs as a script, and imports nothing of the SDK."""

import faulthandler
import marshal
import os
import pickle
import sys
import threading
import traceback
from queue import SimpleQueue
from types import FunctionType
from typing import Any


def _answer(request: bytes, arrays: list[bytes]) -> bytes:
    try:
        folder, function, arguments = pickle.loads(request, buffers=arrays)
        if isinstance(function, bytes):
            function = FunctionType(marshal.loads(function), {})
        else:
            os.chdir(folder)
        return pickle.dumps((function(*arguments), None))
    except Exception as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        return pickle.dumps((None, error))


def _listen(descriptor: int, requests: SimpleQueue[Any]) -> None:
    with os.fdopen(descriptor, "rb") as host:
        try:
            while True:
                requests.put(pickle.load(host))
        finally:  # The pipe closes when the host ends, however it ends, and a long call must not outlive it.
            os._exit(0)


def _serve() -> None:
    sys.path[:] = sys.argv[1:]
    # Codecs and plugins print, so the pipes move to other descriptors.
    incoming, replies, requests = os.dup(0), os.fdopen(os.dup(1), "wb"), SimpleQueue[Any]()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would store the capture.
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    while True:
        seconds, request, arrays = requests.get()
        if seconds:  # This watchdog needs no GIL, so it ends a hung codec even when the host is gone.
            faulthandler.dump_traceback_later(seconds, exit=True)
        answer = _answer(request, arrays)
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(answer, replies)
        replies.flush()


if __name__ == "__main__":
    _serve()
