import numpy as np
import pytest

from fpad_sdk.errors import ModelError, PluginError
from fpad_sdk.training.generators.check import checked_output
from paper_patches import drawn_patches, rows_of

PATCHES = drawn_patches(each=8)
GIVEN, SOURCES = rows_of(PATCHES, "dim", "bright"), rows_of(PATCHES, "dim")
RNG = np.random.default_rng(0)


def check(change=lambda pixels: pixels, **labelled):
    labels = PATCHES.labels[SOURCES]
    for key, value in {"sensor": 1, "generated": True, **labelled}.items():
        labels[key] = value
    pixels = change(PATCHES.pixels[rows_of(PATCHES, "bright")])
    chunks = [(pixels[start : start + 24], labels[start : start + 24]) for start in range(0, len(pixels), 24)]
    return sum(len(labels) for _, labels in checked_output(chunks, PATCHES, GIVEN, "mine"))


def white_where(chosen):
    return lambda pixels: np.where(chosen[:, None, None], np.uint8(255), pixels)


def test_sound_output_passes_even_with_a_few_blank_patches():
    assert check() == check(white_where(np.arange(64) % 8 == 0)) == 64


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (white_where(np.ones(64, bool)), "are blank"),
        (white_where(PATCHES.labels["live"][SOURCES] == 0), "32 of its 32 spoof patches for 'bright' are blank"),
        (lambda pixels: pixels // 16 + 100, "are blank"),
        (lambda pixels: RNG.integers(256, size=pixels.shape, dtype=np.uint8), "show no ridges"),
        (
            lambda pixels: pixels[:1] // 2 + RNG.integers(9, size=pixels.shape, dtype=np.uint8) + pixels[:1] // 3,
            "copies",
        ),
        (lambda pixels: pixels[:0], "made no patches"),
    ],
)
def test_a_failed_generator_is_an_error(change, fault):
    with pytest.raises(ModelError, match=f"'mine'.*{fault}"):
        check(change)


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ({"change": lambda pixels: pixels / 255}, "uint8"),
        ({"change": lambda pixels: pixels[:, 1:]}, "uint8"),
        ({"generated": False}, "`generated`"),
        ({"capture": 20}, "not given"),
        ({"sensor": 2}, "not given"),
        ({"live": 1}, "attack as bona fide"),
    ],
)
def test_a_breach_of_the_protocol_is_an_error(arguments, fault):
    with pytest.raises(PluginError, match=fault):
        check(**arguments)
