"""A truncated or damaged file gives an image or an `ImageError`, prints nothing, and the process lives."""

import contextlib

import numpy as np
import pytest
from PIL import ImageFile

import capture_files as files
from capture_files import FILES, HEIGHT, LOSSLESS, PICTURE, SEVERAL, WIDTH
from fpad_sdk import ImageError, Sensor
from fpad_sdk.capture.read import read_all, read_capture

PLAIN = Sensor("plain", 500)
TRIES = 60
EVERY = FILES | {f"several in {name}": make for name, make in SEVERAL.items()}


@pytest.fixture(autouse=True)
def silence(capfd, recwarn, caplog):
    yield
    assert capfd.readouterr() == ("", "")
    assert [str(warning.message) for warning in recwarn] == []
    assert caplog.get_records("call") == []


@pytest.fixture(params=[False, True], ids=["strict host", "forgiving host"])
def host(request, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", request.param)


def tries(name):
    """Few where each failure costs a new child process."""
    return 6 if any(word in name for word in ("wsq", "lzw", "deflate", "packbits")) else TRIES


@pytest.mark.parametrize("name", FILES)
def test_a_truncated_file_never_gives_another_picture(name, host):
    data = FILES[name]()
    whole = read_capture(data, PLAIN).pixels
    for length in [*np.linspace(0, len(data) - 8, tries(name) // 2, dtype=int), 5, 20, 40, len(data) - 5]:
        with contextlib.suppress(ImageError):
            np.testing.assert_array_equal(read_capture(data[:length], PLAIN).pixels, whole, f"cut at {length}")


@pytest.mark.parametrize("name", [name for name in SEVERAL if name != "pgm"])  # Netpbm states no count.
def test_a_truncated_file_never_loses_a_picture_silently(name, host):
    data = SEVERAL[name]()
    whole = [capture.pixels for capture in read_all(data, PLAIN)]
    for length in np.linspace(0, len(data) - 8, tries(name) // 2, dtype=int):
        with contextlib.suppress(ImageError):
            np.testing.assert_array_equal([capture.pixels for capture in read_all(data[:length], PLAIN)], whole)


@pytest.mark.parametrize("name", EVERY)
def test_a_damaged_file_gives_an_image_or_an_image_error(name, recwarn):
    data, random = EVERY[name](), np.random.default_rng(0)
    for attempt in range(tries(name)):
        damaged = bytearray(data)
        # Headers lie at either end.
        for position in random.integers(*[(0, 160), (-160, 0), (0, len(data))][attempt % 3], size=2):
            damaged[position] = random.integers(256)
        with contextlib.suppress(ImageError):
            for capture in read_all(damaged, PLAIN):
                assert capture.pixels.ndim == 2 and capture.pixels.dtype == np.uint8 and capture.pixels.size
    # Pillow's warnings about odd tags are the host's to filter.
    recwarn.list[:] = [warning for warning in recwarn if not warning.filename.endswith("TiffImagePlugin.py")]


def test_a_flipped_bit_in_a_png_never_gives_another_picture(host):
    data = LOSSLESS["png palette"]()
    for position in range(0, len(data), 37):
        damaged = bytearray(data)
        damaged[position] ^= 4
        with contextlib.suppress(ImageError):
            np.testing.assert_array_equal(read_capture(damaged, PLAIN).pixels, PICTURE)


@pytest.mark.parametrize(
    "data",
    [
        files.png(WIDTH, HEIGHT, PICTURE[:-1]),
        files.png(WIDTH, HEIGHT, np.dstack([PICTURE] * 3)[:50], colour=2),
        files.png(WIDTH, HEIGHT, [*PICTURE[:-1], PICTURE[-1, :40]]),
        files.png(900, 900, np.ones((899, 900), np.uint8)),
        FILES["jpeg"]()[:2000] + b"\xff\xd9",
        FILES["jpeg"]()[:2000] + bytes(9000),
        files.lossless_jpeg()[:2000] + b"\xff\xd9",
        files.tiff(PICTURE.tobytes(), 8, rows_per_strip=50),
        files.record_2011([FILES["jpeg 2000"]()[:2000]], 5),
    ],
    ids=["png", "png rgb", "png half a row", "png large", "jpeg closed", "jpeg padded", "lossless", "tiff", "iso"],
)
def test_missing_rows_in_a_well_formed_file_are_not_painted_over(data, host):
    with pytest.raises(ImageError, match="truncated"):
        read_capture(data, PLAIN)
