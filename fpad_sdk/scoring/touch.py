"""One verdict for the frames of one touch. The best frame alone can pass it, and the other frames can only fail it."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from attrs import evolve

from fpad_sdk.capture.image import Capture
from fpad_sdk.capture.read import ImageLike, read_capture
from fpad_sdk.errors import ImageError
from fpad_sdk.fingers.touch import best_of, poses_of, same_print, witnesses
from fpad_sdk.result import Decision, Reason, Result
from fpad_sdk.scoring.batch import is_batch
from fpad_sdk.sensor import Sensor

MAX_FRAMES = 1000
MAX_TOUCH_PIXELS = 1_000_000_000
MAX_JUDGED = 5
# How far under the threshold a clear attack lies, in log-odds. The frames of one live finger differ by less.
CLEAR_MARGIN = 1.0


def judge_touch(frames: Iterable[ImageLike | Capture], sensor: Sensor, score: Callable[[Capture], Result]) -> Result:
    """The result of the touch's best frame, or of another frame that fails the touch."""
    if not is_batch(frames):
        raise ImageError("`score_touch` takes the frames of one touch, such as a list. For one capture, call `score`.")
    poses = poses_of(_captures(frames, sensor), copy=not isinstance(frames, list | tuple | np.ndarray))
    while poses:
        best = best_of(poses)
        result = score(best.best.capture)
        if result.reason is not Reason.NO_FINGER:
            break
        poses.remove(best)
        if not poses:
            return result
    else:
        return score(Capture(np.full((1, 1), 255, np.uint8), sensor.dpi))
    chosen, result = best.best, evolve(result, frame=best.best.index)
    if result.decision is Decision.ATTACK:
        return result
    judged = {chosen}
    for frame in witnesses(poses):
        if frame not in judged:
            judged.add(frame)
            other = score(frame.capture)
            if _is_clear_attack(other):
                return evolve(other, frame=frame.index)
            # Another print gets no benefit of the doubt.
            if result.is_live and other.score is not None and not other.is_live and not same_print(frame, chosen):
                result = evolve(other, frame=frame.index)
        if len(judged) == MAX_JUDGED:
            break
    return result


def _is_clear_attack(result: Result) -> bool:
    if result.decision is not Decision.ATTACK or result.score is None:
        return False
    return result.score * (1 - result.threshold) * math.exp(CLEAR_MARGIN) < result.threshold * (1 - result.score)


def _captures(frames: Iterable[ImageLike | Capture], sensor: Sensor) -> Iterator[Capture]:
    shape = None
    for index, frame in enumerate(frames):
        try:
            capture = frame if isinstance(frame, Capture) else read_capture(frame, sensor)
            shape = shape or capture.pixels.shape
            if capture.pixels.shape != shape or capture.dpi != sensor.dpi:
                raise ImageError(
                    f"It has {capture.pixels.shape[1]} x {capture.pixels.shape[0]} pixels at {capture.dpi:g} dpi, in a "
                    f"touch of {shape[1]} x {shape[0]} at {sensor.dpi:g} dpi. Give one reader's frames, uncropped."
                )
            if index == MAX_FRAMES or (index + 1) * capture.pixels.size > MAX_TOUCH_PIXELS:
                raise ImageError(
                    f"The touch goes on past the limit of {MAX_FRAMES:,} frames or 1,000 megapixels. End it when the "
                    "finger lifts, or after a few seconds."
                )
        except ImageError as cause:
            error = ImageError(f"Frame {index}: {cause}")
            error.index = index
            raise error from cause.__cause__
        yield capture
