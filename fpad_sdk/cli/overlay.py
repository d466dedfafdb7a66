"""A picture of a capture with its fingers and patches drawn on it. It shows a real fingerprint: keep it private."""

from contextlib import suppress
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from fpad_sdk._support.outputs import OutputKind, write_output
from fpad_sdk.capture.image import Capture
from fpad_sdk.datasets.names import OVERLAY_SUFFIX
from fpad_sdk.model.schema import Pipeline
from fpad_sdk.result import Decision, FingerResult, Result

Colour = tuple[int, int, int]
# Blue and vermilion, which colour-blind people can tell apart too. OpenCV's order is blue, green, red.
_COLOURS: dict[Decision, Colour] = {
    Decision.BONA_FIDE: (178, 114, 0),
    Decision.ATTACK: (0, 80, 213),
    Decision.NO_DECISION: (80, 80, 80),
}
_WHITE = (255, 255, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_SIDE, _SLAP_SIDE, _MIN_WIDTH, _CAPTION = 800, 1600, 520, 36
_MAX_STEM_BYTES = 200
_OVERLAY = OutputKind("an overlay", rb"\x89PNG")


def draw_overlay(capture: Capture, result: Result, pipeline: Pipeline) -> bytes:
    """A PNG of the capture as it was scored: dark ridges, and the reader's flips undone.

    A patch is blue at or above the threshold, and orange below it. Each finger has a frame in the colour of its
    verdict, and its number in `result.fingers`, from 1.
    """
    height, width = capture.pixels.shape
    zoom = (_SIDE if len(result.fingers) <= 1 else _SLAP_SIDE) / max(height, width)
    size = (max(1, round(width * zoom)), max(1, round(height * zoom)))
    grey = cv2.resize(capture.pixels, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    canvas = np.full((_CAPTION + size[1], max(size[0], _MIN_WIDTH), 3), 255, np.uint8)
    picture = canvas[_CAPTION:]
    picture[:, : size[0]] = grey[..., None]

    half = pipeline.patch_size * capture.dpi / capture.near(pipeline.dpi).dpi * zoom / 2
    labels = []
    # The worst come last, so they stay on top where patches overlap.
    for patch in sorted(result.patches, key=lambda patch: -patch.score):
        x, y = capture.from_caller(np.array([patch.x, patch.y])) * zoom
        colour = _COLOURS[Decision.BONA_FIDE if patch.score >= result.threshold else Decision.ATTACK]
        cv2.rectangle(picture, (round(x - half), round(y - half)), (round(x + half), round(y + half)), colour, 2)
        labels.append((f"{patch.score:.2f}", round(x), round(y), colour))
    for label in labels:
        _label(picture, *label)
    for number, finger in enumerate(result.fingers, 1):
        _draw_finger(picture, capture, zoom, number, finger)

    canvas[:_CAPTION] = _COLOURS[result.decision]
    cv2.putText(canvas, _caption(result), (10, 24), _FONT, 0.6, _WHITE, 1, cv2.LINE_AA)
    return cv2.imencode(".png", canvas)[1].tobytes()


def _draw_finger(picture: NDArray[np.uint8], capture: Capture, zoom: float, number: int, finger: FingerResult) -> None:
    x, y, width, height = finger.box
    corners = capture.from_caller(np.array([(x, y), (x + width, y + height)], np.float64)) * zoom
    (left, top), (right, bottom) = np.sort(corners, axis=0).round().astype(int).tolist()
    colour = _COLOURS[finger.decision]
    cv2.rectangle(picture, (left, top), (right, bottom), colour, 3)
    score = "" if finger.score is None else f"  {finger.score:.2f}"
    text = f"{number}  {_words(finger.reason or finger.decision)}{score}"
    _label(picture, text, (left + right) // 2, max(top, 10), colour)


def _words(name: str) -> str:
    return name.replace("_", " ")


def _label(picture: NDArray[np.uint8], text: str, x: int, y: int, colour: Colour) -> None:
    (width, height), _ = cv2.getTextSize(text, _FONT, 0.55, 1)
    left, bottom = x - width // 2, y + height // 2
    cv2.rectangle(picture, (left - 3, bottom - height - 2), (left + width + 3, bottom + 4), colour, cv2.FILLED)
    cv2.putText(picture, text, (left, bottom), _FONT, 0.55, _WHITE, 1, cv2.LINE_AA)


def _caption(result: Result) -> str:
    verdict = f"{result.decision}: {result.reason}" if result.reason else result.decision.value
    figures = "" if result.score is None else f"   score {result.score:.3f}"
    threshold = "" if result.reason else f"   threshold {result.threshold:.3f}"
    hints = f"   {', '.join(result.hints)}" if result.hints else ""
    return _words(verdict + figures + threshold + hints)


def save_overlay(picture: bytes, folder: Path, name: str) -> Path:
    """Write `folder/name.overlay.png`, and return its path. No file is replaced: a name in use gets a number."""
    wanted = folder / name  # The name may have folders of its own.
    wanted.parent.mkdir(parents=True, exist_ok=True)
    stem = wanted.name.encode(errors="replace")[:_MAX_STEM_BYTES].decode(errors="ignore")
    for number in count(1):
        path = wanted.with_name(f"{stem}{f'-{number}' if number > 1 else ''}{OVERLAY_SUFFIX}")
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    try:
        write_output(path, _OVERLAY, picture)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return path
