"""The Python side of libfpad: C arguments in, a call of `PadEngine`, an `fpad_result` out."""

import itertools
import os
from typing import Any

import numpy as np

from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.limits import check_bytes, check_pixels
from fpad_sdk.engine import PadEngine
from fpad_sdk.errors import FpadError, ImageError, SettingError
from fpad_sdk.result import Decision, FingerResult, Hint, Reason, Result

_NOT_SCORED = -1.0


class Calls:
    """The functions that fpad.c declares. One that raises returns 0, and leaves its error for the thread."""

    def __init__(self, ffi: Any, lib: Any) -> None:
        self._ffi, self._lib = ffi, lib
        self._engines: dict[int, PadEngine] = {}
        self._handles = itertools.count(1)
        self._codes = {
            member: getattr(lib, f"FPAD_{kind.__name__.upper()}_{member.name}")
            for kind in (Decision, Reason, Hint)
            for member in kind
        }
        for call in (self.open_engine, self.score_pixels, self.score_encoded, self.score_touch, self.close_engine):
            ffi.def_extern(name=call.__name__, onerror=self._report)(call)

    def open_engine(self, model: Any) -> int:
        engine = PadEngine(os.fsdecode(self._ffi.string(model)) if model else None)
        handle = next(self._handles)
        self._engines[handle] = engine
        return handle

    def score_pixels(
        self, handle: int, pixels: Any, width: int, height: int, stride: int, sensor: Any, details: Any
    ) -> int:
        frame = self._frame("pixels", pixels, width, height, stride)
        return self._write(self._engine(handle).score(frame, self._reader(sensor)), details)

    def score_encoded(self, handle: int, data: Any, length: int, sensor: Any, details: Any) -> int:
        file = bytes(self._memory("bytes", data, length))
        return self._write(self._engine(handle).score(file, self._reader(sensor)), details)

    def score_touch(
        self, handle: int, frames: Any, count: int, width: int, height: int, stride: int, sensor: Any, details: Any
    ) -> int:
        if not frames or count < 1:
            raise ImageError("`frames` is NULL, or `count` is below 1. Pass the frames of one touch.")
        touch = (self._frame(f"frames[{index}]", frames[index], width, height, stride) for index in range(count))
        result = self._engine(handle).score_touch(touch, self._reader(sensor))
        details.frame = -1 if result.frame is None else result.frame
        return self._write(result, details)

    def close_engine(self, handle: int) -> None:
        if engine := self._engines.pop(handle, None):
            engine.close()

    def _memory(self, name: str, pointer: Any, length: int) -> memoryview:
        if not pointer:
            raise ImageError(f"`{name}` is NULL. Pass the capture.")
        check_bytes(length)
        return memoryview(self._ffi.buffer(pointer, length)).toreadonly()

    def _frame(self, name: str, pixels: Any, width: int, height: int, stride: int) -> Grey:
        check_pixels(width, height)
        if stride < width:
            raise ImageError(f"`stride` is {stride}, below the width of {width}. Pass the bytes from row to row.")
        # The last row's padding need not exist.
        memory = self._memory(name, pixels, stride * (height - 1) + width)
        return np.ndarray((height, width), np.uint8, memory, strides=(stride, 1))

    def _engine(self, handle: int) -> PadEngine:
        if (engine := self._engines.get(handle)) is None:
            raise SettingError("`engine` is NULL or closed. Pass what a successful fpad_open returned.")
        return engine

    def _reader(self, sensor: Any) -> str:
        if not sensor:
            raise SettingError("`sensor` is NULL. Pass a reader's id: `fpad sensors` lists them.")
        return str(self._ffi.string(sensor), errors="replace")

    def _write(self, result: Result, details: Any) -> int:
        self._write_verdict(result, details)
        details.threshold = result.threshold
        details.hints = sum(self._codes[hint] for hint in set(result.hints))
        details.model = result.model.encode()
        details.finger_count = len(result.fingers)
        for index, finger in enumerate(result.fingers):
            entry = details.fingers[index]
            self._write_verdict(finger, entry)
            entry.x, entry.y, entry.width, entry.height = finger.box
        return 1

    def _write_verdict(self, verdict: Result | FingerResult, struct: Any) -> None:
        struct.decision = self._codes[verdict.decision]
        struct.reason = self._lib.FPAD_REASON_NONE if verdict.reason is None else self._codes[verdict.reason]
        struct.score = _NOT_SCORED if verdict.score is None else verdict.score

    def _report(self, _kind: type[BaseException], error: BaseException, _traceback: object) -> None:
        text = str(error) if isinstance(error, FpadError) else repr(error)
        self._lib.set_error(text.encode(errors="backslashreplace"))
