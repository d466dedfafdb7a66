"""What scoring returns."""

import json
from datetime import UTC, datetime
from enum import StrEnum
from functools import cache
from importlib.metadata import version
from time import time as now
from typing import Any, NamedTuple, NoReturn

import numpy as np
from attrs import cmp_using, field, frozen
from numpy.typing import NDArray


class Decision(StrEnum):
    """The verdict on a capture, or on one finger in it."""

    BONA_FIDE = "bona_fide"
    ATTACK = "attack"
    NO_DECISION = "no_decision"

    def __bool__(self) -> NoReturn:
        raise TypeError("A decision has no truth value: test `result.is_live`.")


class Reason(StrEnum):
    """Why there is no decision."""

    NO_FINGER = "no_finger"
    POOR_CAPTURE = "poor_capture"
    UNFAMILIAR_CAPTURE = "unfamiliar_capture"
    SENSOR_NOT_ONBOARDED = "sensor_not_onboarded"
    SENSOR_NOT_VALIDATED = "sensor_not_validated"


class Hint(StrEnum):
    """What the person can change. A hint rests on image quality alone, and says nothing about liveness."""

    BLURRED = "blurred"
    TOO_FAINT = "too_faint"
    TOO_DARK = "too_dark"
    TOO_LITTLE_AREA = "too_little_area"
    OFF_THE_EDGE = "off_the_edge"


class Box(NamedTuple):
    """A rectangle in the caller's pixels: its top left corner (y down) and its size."""

    x: int
    y: int
    width: int
    height: int


class Quality(NamedTuple):
    """Three coarse measures of the picture, by which a reader can be watched. They don't depend on the model.

    `ground` is the grey level of the bare platen. `contrast` is the standard deviation of the grey levels in
    the middle of the print, and `sharpness` their mean spatial frequency, in radians a pixel at 500 dpi.
    """

    ground: int
    contrast: float
    sharpness: float


@frozen
class PatchScore:
    """One patch: its centre in the caller's pixels (origin top left, y down), and its score in 0..1."""

    x: float
    y: float
    score: float


@frozen(kw_only=True)
class FingerResult:
    """The verdict on one finger of a frame. `score` is None if nothing of it was scored."""

    box: Box
    decision: Decision
    score: float | None
    reason: Reason | None

    @property
    def is_live(self) -> bool:
        """True for `Decision.BONA_FIDE` alone."""
        return self.decision is Decision.BONA_FIDE

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as `Result.to_dict` lists them. The box is `[x, y, width, height]`."""
        return {
            "box": list(self.box),
            "decision": self.decision.value,
            "is_live": self.is_live,
            "score": self.score,
            "reason": None if self.reason is None else self.reason.value,
        }

    def __bool__(self) -> NoReturn:
        raise TypeError("A finger's result has no truth value, so that a spoof can't pass an `if`: test `is_live`.")


@frozen(kw_only=True)
class Result:
    """The answer for one capture. Let a person in on `is_live`, and on nothing else.

    `score` is in 0..1, higher is more live, and None if nothing was scored. `model` is the hash of the
    model that scored it. `fingers` has the verdict on each finger in the frame, left to right: the capture is
    bona fide only if each is, and has the lowest of their scores. `hints` names what the person can change.
    `quality` is that of the leftmost finger. `failed` names the gates that any finger failed. `frame` is the index of
    the frame that `score_touch` judged, and None for a still image or a touch without a finger.
    """

    decision: Decision
    score: float | None
    threshold: float
    reason: Reason | None
    sensor: str
    model: str
    fingers: tuple[FingerResult, ...] = ()
    hints: tuple[Hint, ...] = ()
    quality: Quality | None = None
    failed: tuple[str, ...] = ()
    frame: int | None = None
    # Rows of x, y and score. Most callers never read them, so the objects are made on demand.
    _patches: NDArray[np.float64] = field(
        factory=lambda: np.empty((0, 3)), repr=False, eq=cmp_using(np.array_equal), hash=False
    )
    _timestamp: float = field(factory=now, repr=False, eq=False)

    @property
    def is_live(self) -> bool:
        """True for `Decision.BONA_FIDE` alone."""
        return self.decision is Decision.BONA_FIDE

    @property
    def patches(self) -> tuple[PatchScore, ...]:
        """The scored patches of all the fingers."""
        return tuple(PatchScore(*row) for row in self._patches.tolist())

    @property
    def time(self) -> datetime:
        """When the capture was scored, in UTC. Results that differ in this alone are equal."""
        return datetime.fromtimestamp(self._timestamp, UTC)

    def to_dict(self) -> dict[str, Any]:
        """The audit record, in plain values. A box says where a finger lay; nothing describes its ridges."""
        return {
            "sensor": self.sensor,
            "decision": self.decision.value,
            "is_live": self.is_live,
            "score": self.score,
            "threshold": self.threshold,
            "reason": None if self.reason is None else self.reason.value,
            "failed": list(self.failed),
            "frame": self.frame,
            "model": self.model,
            "time": self.time.isoformat(timespec="milliseconds"),
            "sdk_version": _sdk_version(),
            "hints": [hint.value for hint in self.hints],
            "quality": self.quality and {name: round(value, 3) for name, value in self.quality._asdict().items()},
            "fingers": [finger.to_dict() for finger in self.fingers],
        }

    def to_json(self) -> str:
        """The audit record as one line of JSON."""
        return json.dumps(self.to_dict())

    def __bool__(self) -> NoReturn:
        raise TypeError("A result has no truth value, so that a spoof can't pass an `if`: test `result.is_live`.")


@cache
def _sdk_version() -> str:
    return version("fpad-sdk")
