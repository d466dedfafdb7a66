"""The check on every generator's output. A classifier would train on collapsed patches without complaint."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpad_sdk.capture.image import Grey
from fpad_sdk.errors import ModelError, PluginError
from fpad_sdk.patches import LABELS, PatchSet
from fpad_sdk.toolkit.ridges import Rows, ridge_flow

# A patch is faulty below half of what the real ones reach at this percentile.
_PERCENTILE, _MARGIN = 10, 0.5
_MAX_FAULTY_SHARE = 0.25
_SAMPLE_PIXELS = 1 << 20
_FAULTS = ("are blank", "show no ridges", "are copies of each other")


def checked_output(
    chunks: Iterable[tuple[Grey, NDArray[Any]]], patches: PatchSet, rows: Rows, name: str
) -> Iterator[tuple[Grey, NDArray[Any]]]:
    """Pass a generator's chunks on, and raise after the last if they are unfit to train on.

    Raises:
        PluginError: The pixels or labels break the `Generator` protocol.
        ModelError: Nothing was made, or over a quarter of one class of one reader is blank, ridgeless or repeated.
    """
    given = patches.labels[rows]
    floors: dict[int, NDArray[np.float64]] = {}
    totals: Counter[tuple[int, int]] = Counter()
    faulty: dict[tuple[int, int], NDArray[np.intp]] = {}
    for pixels, labels in chunks:
        _check_protocol(pixels, labels, patches, given, name)
        for key in sorted(set(labels[["sensor", "live"]].tolist())):
            reader, live = key
            if reader not in floors:
                floors[reader] = _floors(patches, rows, reader)
            group = pixels[(labels["sensor"] == reader) & (labels["live"] == live)]
            totals[key] += len(group)
            faulty[key] = faulty.get(key, 0) + (_measures(group) < floors[reader][:, None]).sum(1)
        yield pixels, labels
    if not totals:
        raise ModelError(f"The generator '{name}' made no patches. Check its settings, or train without it.")
    for key, total in totals.items():
        for fault, count in zip(_FAULTS, faulty[key], strict=True):
            if count > _MAX_FAULTY_SHARE * total:
                raise ModelError(
                    f"The generator '{name}' has failed: {count:,} of its {total:,} {'live' if key[1] else 'spoof'} "
                    f"patches for '{patches.sensors[key[0]]}' {fault}. Train it with more `steps`, a lower "
                    "`learning_rate` or another seed, and delete its `weights` file if it has one."
                )


def _check_protocol(pixels: Grey, labels: NDArray[Any], patches: PatchSet, given: NDArray[Any], name: str) -> None:
    if labels.dtype != LABELS or pixels.dtype != np.uint8 or pixels.shape != (len(labels), *patches.pixels.shape[1:]):
        problem = f"must give uint8 patches of {patches.pixels.shape[1:]}, each with a row of `LABELS`"
    elif not labels["generated"].all():
        problem = "must set `generated` in its labels"
    elif not (np.isin(labels["capture"], given["capture"]) & np.isin(labels["sensor"], given["sensor"])).all():
        problem = "names a capture or a reader that it was not given"
    elif np.isin(labels["capture"][labels["live"] == 1], given["capture"][given["live"] == 0]).any():
        problem = "labels a patch of an attack as bona fide"
    else:
        return
    raise PluginError(f"The generator '{name}' {problem}.")


def _floors(patches: PatchSet, rows: Rows, reader: int) -> NDArray[np.float64]:
    """The least of each measure that a patch for this reader needs."""
    labels = patches.labels[rows]
    own = rows[(labels["sensor"] == reader) & ~labels["degraded"]]
    sample = np.random.default_rng(0).permutation(own)[: max(16, _SAMPLE_PIXELS // patches.pixels[0].size)]
    floors: NDArray[np.float64] = _MARGIN * np.percentile(_measures(patches.pixels[sample]), _PERCENTILE, axis=1)
    return floors


def _measures(pixels: Grey) -> NDArray[np.float64]:
    """Rows of contrast, ridge coherence and distance from other patches, in the order of `_FAULTS`."""
    values = pixels.reshape(len(pixels), -1).astype(np.float32)
    contrast = values.std(1)
    values = (values - values.mean(1, keepdims=True)) / (contrast[:, None] + 1e-3)
    # Several outputs in a row may come from one source patch, so a distant one is compared as well.
    distances = [(values - np.roll(values, shift, 0)).std(1) for shift in (1, len(values) // 2)]
    variety = np.maximum(*distances) if len(values) > 3 else np.full(len(values), 2.0)
    return np.stack([contrast, np.abs(ridge_flow(pixels)).mean((1, 2)), variety])
