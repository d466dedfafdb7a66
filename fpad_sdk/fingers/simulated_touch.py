"""The frames that a reader might stream for a still capture. They prove plumbing, never accuracy."""

import cv2
import numpy as np

from fpad_sdk._support.checks import whole_number
from fpad_sdk.capture.image import Grey

_EMPTY_SHARE, _LANDING_SHARE = 0.1, 0.2  # Of the frames, at each end.
_FURTHEST = 64  # Pixels.


def simulate_touch(still: Grey, frames: int = 30, *, seed: int = 0, shift: float = 3, noise: float = 1) -> list[Grey]:
    """A touch: empty frames, a landing with growing area and contrast, the press, a lift, and empty frames again.

    Args:
        still: The finger at full pressure, with dark ridges on a light ground, as `simulate` gives it.
        frames: How many. The middle 40% are at full pressure.
        seed: Fixes the movement and the noise.
        shift: About how far the finger moves while it lands and lifts, in pixels. It trembles while it presses.
        noise: The standard deviation of the noise in each frame, in grey levels.
    """
    rng = np.random.default_rng(seed)
    height, width = still.shape
    platen, padded = np.full_like(still, np.percentile(still[::4, ::4], 95)), np.pad(still, _FURTHEST, "edge")
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    radius = np.hypot(x, y).astype(np.float32)
    grain = np.round(noise * rng.standard_normal((height + 64, width + 64), np.float32)).astype(np.int16)
    times = (np.arange(whole_number("frames", frames)) + 0.5) / frames
    pressures = np.clip((np.minimum(times, 1 - times) - _EMPTY_SHARE) / _LANDING_SHARE, 0, 1)
    way, touch = rng.normal(0, shift, 2), []
    for pressure in pressures.tolist():
        # Whole pixels, because interpolation would blur the frame.
        offset = np.round(way * (1 - pressure) + rng.normal(0, shift / 6, 2))
        dx, dy = offset.astype(int).clip(-_FURTHEST, _FURTHEST) + _FURTHEST
        frame = padded[dy : dy + height, dx : dx + width] if pressure else platen
        if 0 < pressure < 1:
            contact = np.clip((1.2 * pressure + 0.4 * pressure**8 - radius) * 8, 0, 1) * (0.3 + 0.7 * pressure)
            frame = np.asarray(cv2.blendLinear(frame, platen, contact, 1 - contact), np.uint8)
        top, left = rng.integers(0, 64, 2)
        touch.append(
            np.asarray(cv2.add(frame, grain[top : top + height, left : left + width], dtype=cv2.CV_8U), np.uint8)
        )
    return touch
