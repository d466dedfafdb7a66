"""The conformance suite for a `PatchExtractor`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from attrs import evolve

from fpad_sdk.fingers.survey import find_finger
from fpad_sdk.interfaces import Capture, Patches, PatchExtractor
from fpad_sdk.simulator import simulate
from fpad_sdk.testing.suite import FactorySuite


def _cut(extractor: PatchExtractor, capture: Capture) -> Patches:
    """The patches of a capture, after checking their form."""
    patches = extractor.extract(capture, find_finger(capture))
    assert patches.pixels.dtype == np.uint8
    assert patches.pixels.shape == (len(patches.centres), extractor.size, extractor.size)
    assert patches.centres.shape == (len(patches.pixels), 2)
    assert ((patches.centres >= 0) & (patches.centres <= capture.pixels.shape[::-1])).all(), "centres are x, then y"
    return patches


def _same(one: Patches, other: Patches) -> bool:
    return np.array_equal(one.pixels, other.pixels) and np.array_equal(one.centres, other.centres)


class ExtractorConformance(FactorySuite):
    """Set `id`, and `settings` if the factory takes any."""

    kind = "extractor"

    @pytest.fixture
    def capture(self) -> Capture:
        """A print at 500 dpi. Override it to use one of your own."""
        return Capture(simulate(0, live=True), 500)

    def test_implements_the_protocol(self) -> None:
        extractor = self.make()
        assert isinstance(extractor, PatchExtractor)
        assert type(extractor.size) is type(extractor.revision) is int, "a model file stores them as JSON"
        assert extractor.size > 0

    def test_a_print_gives_patches_with_ridges(self, capture: Capture) -> None:
        patches = _cut(self.make(), capture)
        assert len(patches.pixels) > 0
        assert np.median(patches.pixels.std(axis=(1, 2))) > 2

    def test_centres_follow_the_finger(self, capture: Capture) -> None:
        width = capture.pixels.shape[1]
        wide = np.pad(capture.pixels, ((0, 0), (2 * width, 0)), constant_values=capture.pixels[0, 0])
        centres = _cut(self.make(), evolve(capture, pixels=wide)).centres
        assert np.median(centres[:, 0]) >= 1.5 * width

    def test_the_same_capture_gives_the_same_patches(self, capture: Capture) -> None:
        extractor = self.make()
        first = _cut(extractor, capture)
        kept = Patches(first.pixels.copy(), first.centres.copy())
        _cut(extractor, evolve(capture, pixels=capture.pixels[::-1].copy()))
        assert _same(first, kept), "a later call overwrote the patches of an earlier one"
        assert _same(_cut(extractor, capture), kept)
        assert _same(_cut(self.make(), capture), kept)

    def test_threads_get_the_same_patches(self, capture: Capture) -> None:
        extractor = self.make()
        captures = [capture, evolve(capture, pixels=capture.pixels[::-1].copy())]
        expected = [_cut(extractor, one) for one in captures]
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(lambda one: _cut(extractor, one), captures * 3))
        assert all(map(_same, found, expected * 3, strict=False))

    def test_leaves_the_capture_alone(self, capture: Capture) -> None:
        before = capture.pixels.copy()
        _cut(self.make(), capture)
        assert np.array_equal(capture.pixels, before)

    @pytest.mark.parametrize("shape", [(1, 1), (20, 300), (300, 20), (200, 200)])
    def test_survives_a_frame_with_nothing_to_cut(self, shape: tuple[int, int]) -> None:
        _cut(self.make(), Capture(np.full(shape, 255, np.uint8), 500))

    @pytest.mark.parametrize("minutiae", [[], [[0, 0, 0]], [[-50, 1e5, 7], [150, 150, -3]]])
    def test_survives_any_minutiae_of_the_host(self, capture: Capture, minutiae: list[list[float]]) -> None:
        extractor = self.make()
        patches = extractor.extract(capture, find_finger(capture), np.array(minutiae, np.float64).reshape(-1, 3))
        assert patches.pixels.shape == (len(patches.centres), extractor.size, extractor.size)
