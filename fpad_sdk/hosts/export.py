"""`export`: one ONNX file that judges a reader's frames, for hosts without Python."""

from collections.abc import Iterator

import cv2
import numpy as np

from fpad_sdk._support.checks import whole_number
from fpad_sdk._support.outputs import OutputKind, OutputPath, check_outputs, write_output
from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.limits import check_pixels
from fpad_sdk.engine import PadEngine
from fpad_sdk.errors import ImageError, ModelError, SettingError
from fpad_sdk.fingers.check import REASONS
from fpad_sdk.graph.session import Session
from fpad_sdk.model.file import ModelPath
from fpad_sdk.model.validation import objections
from fpad_sdk.scoring.decision import DECISIONS
from fpad_sdk.scoring.whole_frame import exported_graph
from fpad_sdk.sensor import Sensor
from fpad_sdk.simulator import DPI, simulate

# The first fields of the protobuf message: ONNX's version, and the producer's name.
EXPORT = OutputKind("a file of `fpad export`", rb"\x08.\x12\x08fpad-sdk")
_ROUNDING = 1e-3


def export(
    output: OutputPath,
    *,
    sensor: str | Sensor,
    model: ModelPath | None = None,
    size: tuple[int, int] | None = None,
) -> None:
    """Write one ONNX file that goes from a reader's frames to their verdicts, in any stock ONNX Runtime.

    Example:
        `fpad_sdk.export("door.onnx", sensor="biometrika-fx2000")`

    Args:
        output: The file to write. It replaces only an earlier export.
        sensor: The reader's id, or its `Sensor`.
        model: A `.fpad` file. Without one, the model that `PadEngine()` would use.
        size: The width and height of a frame, for a reader that declares none.

    Raises:
        ModelError: The reader is not onboarded or not validated, or its model has no form as a graph.
        SettingError: The size is missing or is not the reader's, or the output is refused.
    """
    check_outputs((output, EXPORT), inputs=[model])
    with PadEngine(model) as engine:
        route = engine._route(sensor)
        reader = route.entry.sensor
        if not route.entry.onboarded:
            raise ModelError(f"The reader '{reader.id}' is not onboarded, so it is not exported. Run `fpad onboard`.")
        if not route.entry.reader.validated:
            causes = "; ".join(objections(route.entry.reader.measured)) or "its model says so"
            raise ModelError(f"The reader '{reader.id}' is not validated ({causes}), so it is not exported.")
        width, height = _frame_size(reader, size)
        graph = exported_graph(route, width, height)
        _check_known_answers(graph, engine, reader, np.stack([*_known_frames(reader, width, height)]))
    write_output(output, EXPORT, graph)


def _frame_size(reader: Sensor, size: tuple[int, int] | None) -> tuple[int, int]:
    if size is None:
        if not (reader.width and reader.height):
            raise SettingError(f"The reader '{reader.id}' declares no size. Give that of its frames, as --size WxH.")
        return reader.width, reader.height
    if not isinstance(size, tuple | list) or len(size) != 2:
        raise SettingError(f"`size` must be a frame's width and height, such as (288, 320), not {size!r}.")
    width, height = (whole_number("size", length) for length in size)
    if (reader.width or width, reader.height or height) != (width, height):
        declared = f"{reader.width or 'any'} x {reader.height or 'any'}"
        raise SettingError(f"The reader '{reader.id}' gives frames of {declared} pixels, not {width} x {height}.")
    try:
        check_pixels(width, height)
    except ImageError as error:
        raise SettingError(str(error)) from None
    return width, height


def _known_frames(reader: Sensor, width: int, height: int) -> Iterator[Grey]:
    """Simulated prints and junk, in the reader's polarity."""
    frames = [
        np.full((height, width), 255, np.uint8),
        np.random.default_rng(0).integers(0, 256, (height, width), np.uint8),
    ]
    for seed in range(6):
        pixels = cv2.resize(
            simulate(seed, live=seed % 2 == 0, finger=seed), None, fx=reader.dpi / DPI, fy=reader.dpi / DPI
        )
        shift = np.array([[1, 0, (width - pixels.shape[1]) // 2], [0, 1, (height - pixels.shape[0]) // 2]], float)
        frames.append(
            np.asarray(cv2.warpAffine(pixels, shift, (width, height), borderValue=(int(pixels[0, 0]),)), np.uint8)
        )
    return (~frame if reader.inverted else frame for frame in frames)


def _check_known_answers(graph: bytes, engine: PadEngine, reader: Sensor, frames: Grey) -> None:
    for frame, is_live, score, decision, reason in zip(frames, *Session(graph)(frames), strict=True):
        result = engine.score(frame, reader)
        if reason == len(REASONS) or result.score is None or len(result.fingers) > 1:
            agrees = not is_live
        else:
            same = (is_live, DECISIONS[decision], REASONS[reason]) == (result.is_live, result.decision, result.reason)
            agrees = abs(score - result.score) < _ROUNDING and (same or abs(score - result.threshold) < _ROUNDING)
        if not agrees:
            raise ModelError("The graph does not give the answers that `score` gives, so nothing was written.")
