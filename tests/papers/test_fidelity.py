import numpy as np
import pytest
from attrs import evolve

from fpad_sdk.errors import DatasetError
from fpad_sdk.training.fidelity import measure_translation, orientation_change
from fpad_sdk.training.run import Run
from paper_patches import READERS, drawn_patches, rows_of

PATCHES = drawn_patches(each=8)
ROWS = rows_of(PATCHES, "dim", "bright")


class Scripted:
    """Passes the dim reader's patches through a function, in reverse order, and calls them the bright reader's."""

    def __init__(self, change):
        self.change = change

    def generate(self, patches, rows, target, run):
        rows = rows[patches.labels["sensor"][rows] == 0][::-1]
        labels = patches.labels[rows]
        labels["sensor"] = 1
        yield np.clip(self.change(patches.pixels[rows].astype(float)), 0, 255).astype(np.uint8), labels


def brightened(pixels, grain=0):
    (level, contrast, _), (new_level, new_contrast, _) = READERS["dim"], READERS["bright"]
    noise = np.random.default_rng(0).normal(0, grain, pixels.shape)
    return (pixels - level) / contrast * new_contrast + new_level + noise


def measure(change, rows=ROWS, **settings):
    return measure_translation(PATCHES, rows, Scripted(change), "bright", Run(), steps=60, **settings)


def test_a_true_translation_passes():
    fidelity = measure(lambda pixels: brightened(pixels, grain=9))
    assert fidelity.translates
    assert (fidelity.patches, fidelity.assigned, fidelity.assigned_before) == (16, 1, 0)
    assert fidelity.orientation_degrees < 2


def test_copying_fails():
    fidelity = measure(lambda pixels: pixels)
    assert (fidelity.translates, fidelity.assigned, fidelity.classifier_accuracy) == (False, 0, 1)


def test_losing_the_ridges_fails():
    fidelity = measure(lambda pixels: np.rot90(brightened(pixels, grain=9), axes=(1, 2)))
    assert not fidelity.translates
    assert (fidelity.assigned, fidelity.orientation_degrees > 80) == (1, True)


def test_brightness_alone_does_not_pass_for_texture():
    fidelity = measure(brightened, texture_only=True)
    assert fidelity.assigned < 0.2
    assert fidelity.classifier_accuracy > 0.8


def test_the_classifier_finds_a_faint_pattern_of_any_phase_in_few_captures():
    """Aligning patches mirrors them, so a camera's fixed pattern no longer lies in one place."""
    rng, labels = np.random.default_rng(0), PATCHES.labels[ROWS]
    pixels = drawn_patches(each=16).pixels[: len(ROWS)].astype(float)  # All from the dim reader.
    pattern = (np.indices(pixels.shape[1:]).sum(0) % 2 - 0.5) * 3
    pixels += pattern * (labels["sensor"] * rng.choice([-1, 1], len(ROWS)))[:, None, None]
    patches = evolve(PATCHES, pixels=pixels.astype(np.uint8), labels=labels)
    fidelity = measure_translation(patches, ROWS, Scripted(np.copy), "bright", Run(), steps=100, texture_only=True)
    assert fidelity.classifier_accuracy > 0.9 and fidelity.assigned < 0.2


def test_too_little_data_is_refused():
    with pytest.raises(DatasetError, match="two readers"):
        measure(brightened, rows_of(PATCHES, "dim"))
    with pytest.raises(DatasetError, match="more captures of 'bright'"):
        measure(brightened, ROWS[:72])


@pytest.mark.parametrize(("before", "after", "change"), [(0, 25, 25), (170, 10, 20), (30, 120, 90), (40, 220, 0)])
def test_the_change_in_orientation_is_in_degrees(before, after, change):
    rows, columns = np.indices((48, 48))
    first, second = (
        (128 + 100 * np.cos(0.6 * (columns * np.cos(angle) + rows * np.sin(angle)))).astype(np.uint8)[None]
        for angle in np.radians([before, after])
    )
    assert np.median(orientation_change(first, second)) == pytest.approx(change, abs=2)
    assert set(orientation_change(first, 0 * second)) == {90}
