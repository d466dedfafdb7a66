"""Patches: of one capture for scoring, and of a whole data set for training."""

from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from fpad_sdk.capture.image import Grey, Points

NONE = -1


@frozen(eq=False)
class Patches:
    """`pixels` is N x size x size. `centres` is N rows of x and y, in the pixels of the `Capture`."""

    pixels: Grey
    centres: Points


# One row for each training patch.
LABELS = np.dtype(
    [
        ("live", np.int8),  # 1 bona fide, 0 attack, NONE where the live-or-spoof loss must not see it
        ("sensor", np.int16),  # index into PatchSet.sensors
        ("material", np.int16),  # index into PatchSet.materials; NONE for bona fide
        ("capture", np.int32),  # which capture it was cut from, or made from
        ("view", np.bool_),  # cut from a turned, toned or compressed view, and not from the capture as it is
        ("degraded", np.bool_),  # degraded on purpose, so that it no longer looks like its reader
        ("imitated", np.bool_),  # a live patch made to look like a cast; these count as degraded too
        ("halved", np.bool_),  # a fine reader's view at half its resolution; these count as degraded too
        ("generated", np.bool_),  # made by a Generator
        (
            "rescaled",
            np.float32,
        ),  # 0, or another reader's dpi at which it was cut for a Generator; these count as degraded too
    ]
)


@frozen(eq=False)
class PatchSet:
    """Training patches with their `LABELS`.

    `pixels` may be mapped from a file far larger than memory: read it by rows, `pixels[rows]`. `dpi` is the
    resolution of each reader's patches, and `digests` the hash of each capture that `labels["capture"]` counts.
    """

    pixels: Grey
    labels: NDArray[Any]
    sensors: tuple[str, ...]
    materials: tuple[str, ...]
    dpi: tuple[float, ...] = ()
    digests: tuple[str, ...] = ()
