import numpy as np
import pytest

from fpad_adapters.domain.routes import across_sensors
from fpad_sdk.capture.image import Capture
from fpad_sdk.patches import LABELS, PatchSet
from fpad_sdk.registry import Registry
from fpad_sdk.simulator import simulate
from fpad_sdk.toolkit.ridges import ridge_period, rows_at_scale
from fpad_sdk.training.generators.rescaling import rescaled_patches
from fpad_sdk.training.run import Run
from paper_patches import TINY, drawn_patches

EXTRACTOR = Registry().create("extractor", "spread")


def period_of(pixels):
    return ridge_period(pixels, np.arange(len(pixels)))


def cut(seed, dpi):
    """A simulated print's patches at a resolution."""
    return dict(rescaled_patches([Capture(simulate(seed, live=True), 500)], 1, [dpi], EXTRACTOR))[dpi]


def two_readers(true_dpi):
    """A 500 dpi source, cut again for a target that is said to have 800 dpi."""
    capture = Capture(simulate(0, live=True), 500)
    parts = [(0, 0, cut(0, 500)), (1, 0, cut(0, true_dpi))]
    parts += [(0, dpi, pixels) for dpi, pixels in rescaled_patches([capture], 500, [800], EXTRACTOR)]
    facts = np.array([(reader, dpi) for reader, dpi, pixels in parts for _ in pixels])
    labels = np.zeros(len(facts), LABELS)
    labels["live"], labels["material"], labels["degraded"] = 1, -1, facts[:, 1] > 0
    labels["sensor"], labels["capture"], labels["rescaled"] = facts[:, 0], facts[:, 0], facts[:, 1]
    return PatchSet(np.concatenate([pixels for *_, pixels in parts]), labels, ("source", "target"), ())


def test_the_period_of_drawn_ridges():
    patches = drawn_patches(48)
    assert period_of(patches.pixels[patches.labels["live"] == 1]) == pytest.approx(2 * np.pi / 0.9, rel=0.05)


def test_a_resolution_that_a_capture_has_is_not_cut_again():
    found = dict(rescaled_patches([Capture(simulate(0, live=True), 500)], 500, [500, 508], EXTRACTOR))
    assert list(found) == pytest.approx([500 / 1.3, 650])


@pytest.mark.parametrize(("true_dpi", "chosen"), [(500, 0), (800, 800), (1050, 1040)])
def test_the_ridge_period_decides_the_scale(true_dpi, chosen):
    patches = two_readers(true_dpi)
    rows = np.arange(len(patches.labels))
    assert set(patches.labels["rescaled"][rows_at_scale(patches, rows, 1)]) == {0, chosen}
    (route,) = across_sensors(patches, rows, "target")
    assert set(patches.labels["rescaled"][route.content]) == {chosen}


def test_translations_have_the_targets_period_and_plain_labels():
    patches = two_readers(800)
    rows, generator = (
        np.arange(len(patches.labels)),
        Registry().create("generator", "stargan", **TINY["stargan"], residual=True),
    )
    generator.fit(patches, rows, "target", Run())
    ((pixels, labels),) = generator.generate(patches, rows, "target", Run())
    assert period_of(pixels) == pytest.approx(period_of(cut(0, 800)), rel=0.1)
    assert not labels["degraded"].any() and not labels["rescaled"].any()


def test_augmented_views_are_left_out():
    patches = drawn_patches()
    patches.labels["view"][::2] = True
    rows = np.arange(len(patches.labels))
    np.testing.assert_array_equal(rows_at_scale(patches, rows, 1), rows[1::2])
