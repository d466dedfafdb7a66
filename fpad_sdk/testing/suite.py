"""What the suites share: finding the plugin under test, and made-up training patches."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pytest
from numpy.typing import NDArray

from fpad_sdk.errors import MissingExtraError
from fpad_sdk.model.reference import reference_patches
from fpad_sdk.patches import LABELS, NONE, PatchSet
from fpad_sdk.registry import Kind, Registry

_CAPTURES, _PER_CAPTURE = 20, 2


class FactorySuite:
    """`id` is the one that the plugin registers. `settings` go to its factory: keep them small."""

    kind: ClassVar[Kind]
    id: ClassVar[str]
    settings: ClassVar[Mapping[str, Any]] = {}

    def make(self) -> Any:
        """A new instance, made as the SDK makes it. Skips the test if that needs an extra that is missing."""
        try:
            return Registry().create(self.kind, self.id, **self.settings)
        except MissingExtraError as error:
            pytest.skip(str(error))


def training_patches(size: int) -> tuple[PatchSet, NDArray[np.intp]]:
    """Read-only patches of the readers `source` and `target`, and the rows that are not held out.

    Each reader has bona fide captures and attacks of two materials, on both sides.
    """
    labels = np.zeros(_CAPTURES * _PER_CAPTURE, LABELS)
    capture = labels["capture"] = np.arange(len(labels)) // _PER_CAPTURE
    labels["sensor"] = capture % 2
    labels["live"] = capture // 2 % 2
    labels["material"] = np.where(labels["live"], NONE, capture // 4 % 2)
    noise = np.random.default_rng(0).integers(0, 24, (len(labels), size, size), np.uint8)
    pixels = np.resize(reference_patches(size), noise.shape) // 2 + noise
    pixels[labels["sensor"] == 1] += 80
    pixels.flags.writeable = labels.flags.writeable = False
    # The held-out rows come first, which shows up code that takes positions in `rows` for rows.
    digests = tuple(f"{number:064x}" for number in range(_CAPTURES))
    patches = PatchSet(pixels, labels, ("source", "target"), ("gelatine", "latex"), (500.0, 500.0), digests)
    return patches, np.flatnonzero(capture >= 4)
