"""Our own parsers on arbitrary input: an image or an `ImageError`, with memory in proportion to the input.

They are seeded and quick. For a long run, set FPAD_FUZZ to the number of examples for each test.
"""

import contextlib
import os
import tracemalloc
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import capture_files as files
from fpad_sdk import ImageError, Sensor, SettingError
from fpad_sdk.capture.packing import Packing
from fpad_sdk.capture.read import read_all, read_capture

fuzz = settings(max_examples=int(os.environ.get("FPAD_FUZZ", "50")))
PLAIN = Sensor("plain", 500)
# Tiny images, so that nearly every change falls on the structure.
SIZE, RAW = (4, 2), bytes(range(0, 240, 30))
SEEDS = {
    "iso 2005": files.record_2005([RAW, RAW], size=SIZE),
    "ansi 381": files.record_2005([RAW[:5]], 1, 5, SIZE, ansi=True),
    "iso 2011": files.record_2011([RAW, RAW], size=SIZE, certified=True, extended=b"\0\3\0\6hi"),
    "nist": files.transaction(files.type_4(RAW, size=SIZE), files.type_14(RAW, size=SIZE), files.tagged(13, {3: 4})),
    "bir": files.bir(files.bir_block([RAW, RAW], size=SIZE), b"vendor"),
}
EXTREMES = [b"\0" * 4, b"\xff" * 4, b"\xff\xff", b"\x7f\xff\xff\xff", b"999999999", b"\x1c", b"\x1d", b"\x1e", b"\x1f"]
PATCHES = st.binary(min_size=1, max_size=4) | st.sampled_from(EXTREMES)
EDITS = st.lists(
    st.tuples(st.integers(0, 400), PATCHES, st.sampled_from([0, 0, 0, -1, 1, 400])), min_size=1, max_size=4
)


def assert_images_or_an_image_error(data, sensor):
    with contextlib.suppress(ImageError):
        for capture in read_all(data, sensor):
            assert capture.pixels.ndim == 2 and capture.pixels.dtype == np.uint8 and capture.pixels.size


@pytest.mark.parametrize("name", SEEDS)
@fuzz
@given(EDITS)
def test_an_edited_record(name, edits):
    data = bytearray(SEEDS[name])
    assert read_all(data, PLAIN)
    for position, patch, shift in edits:
        position %= len(data)
        data[position : position + len(patch) + shift] = patch
    tracemalloc.start()
    try:
        assert_images_or_an_image_error(data, PLAIN)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


@fuzz
@given(
    st.sampled_from(
        [*SEEDS.values(), b"\xff\xa0\xff", b"P5 ", b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"II*\0", b"data:,"]
    ),
    st.integers(4, 100),
    st.binary(max_size=200) | st.text(max_size=200).map(str.encode),
)
def test_a_sound_start_with_any_rest(start, length, rest):
    assert_images_or_an_image_error(start[:length] + rest, PLAIN)


@fuzz
@given(
    st.fixed_dictionaries(
        {"width": st.integers(1, 9)},
        optional={
            "height": st.integers(1, 4),
            "bits": st.integers(2, 16),
            "packing": st.sampled_from(get_args(Packing)),
            "stride": st.integers(1, 20),
            "header_bytes": st.integers(0, 5),
        },
    ),
    st.binary(min_size=90, max_size=90),
    st.integers(0, 90),
)
def test_any_raw_layout(layout, data, length):
    with contextlib.suppress(SettingError):
        sensor = Sensor("raw", 500, **layout)
        for end in (length, sensor.frame_bytes):
            assert_images_or_an_image_error(data[:end], sensor)


@fuzz
@given(
    st.sampled_from([files.record_2005, files.record_2011, lambda *facts: files.bir(files.bir_block(*facts))]),
    st.integers(2, 16),
    st.tuples(st.integers(1, 20), st.integers(1, 20)),
    st.integers(1, 3),
)
def test_any_packed_record_gives_its_fingers(record, depth, size, count):
    values = np.random.default_rng(depth).integers(1 << depth, size=(count, size[1], size[0]))
    values[:, 0, 0] = (1 << depth) - 1
    data = record([files.packed(one.reshape(1, -1), depth).tobytes() for one in values], 1, depth, size)
    found = [read_capture(data, PLAIN, finger).pixels for finger in range(count)]
    np.testing.assert_allclose(found, values * 255 / ((1 << depth) - 1), atol=1)
