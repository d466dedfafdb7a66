"""Data URLs, buffers and lists; and that no error repeats a capture."""

import array
import base64
import ctypes
import json
import mmap
import traceback
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest

from capture_files import HEIGHT, PICTURE, TWELVE, WIDTH, packed, saved
from fpad_sdk import FpadError, ImageError, Sensor, SettingError
from fpad_sdk.capture.read import read_all, read_capture
from fpad_sdk.capture.text import from_base64

PLAIN, FRAMED = Sensor("plain", 500), Sensor("framed", 500, width=WIDTH, height=HEIGHT)
PNG, RAW = saved(PICTURE, "PNG"), PICTURE.tobytes()
BASE64 = base64.b64encode(PNG).decode()
URLS = {
    "plain": f"data:image/png;base64,{BASE64}",
    "wrong type": f"DATA:image/bmp;charset=utf-8;BASE64,{BASE64}\n",
    "no type": f" data:;base64, {BASE64}",
    "wrapped": "data:image/png;base64," + base64.encodebytes(PNG).decode(),
    "url-safe": "data:image/png;base64," + base64.urlsafe_b64encode(PNG).decode().rstrip("="),
    "escaped": f"data:image/png;base64,{quote(BASE64, safe='')}",
    "percent-encoded": f"data:image/png,{quote(PNG)}",
    "raw frame": "data:application/octet-stream;base64," + base64.b64encode(RAW).decode(),
}


def mapped(data):
    memory = mmap.mmap(-1, len(data))
    memory.write(data)
    return memory


BUFFERS = {
    "array": lambda data: array.array("B", data),
    "signed array": lambda data: array.array("b", data),
    "ctypes": lambda data: (ctypes.c_ubyte * len(data)).from_buffer_copy(data),
    "ctypes chars": lambda data: ctypes.create_string_buffer(data, len(data)),
    "mmap": mapped,
    "numpy": lambda data: np.frombuffer(data, np.uint8),
    "strided view": lambda data: memoryview(np.frombuffer(data, np.uint8).repeat(2))[::2],
    "list": list,
    "tuple": tuple,
}


@pytest.mark.parametrize("form", [str, str.encode])
@pytest.mark.parametrize("name", URLS)
def test_a_data_url_gives_its_picture(name, form):
    np.testing.assert_array_equal(read_capture(form(URLS[name]), FRAMED).pixels, PICTURE)


@pytest.mark.parametrize("data", [PNG, RAW], ids=["file", "frame"])
@pytest.mark.parametrize("name", BUFFERS)
def test_a_buffer_is_read_as_its_bytes(name, data):
    np.testing.assert_array_equal(read_capture(BUFFERS[name](data), FRAMED).pixels, PICTURE)


def test_deep_and_shaped_buffers():
    deep = Sensor("deep", 500, width=WIDTH, bits=12)
    np.testing.assert_array_equal(read_capture(array.array("H", TWELVE.flat), deep).pixels, PICTURE)
    np.testing.assert_array_equal(read_capture(np.ctypeslib.as_ctypes(PICTURE.copy()), PLAIN).pixels, PICTURE)


def test_what_only_resembles_bytes_is_refused():
    released = memoryview(RAW)
    released.release()
    pointer = ctypes.pointer(ctypes.c_ubyte())
    for value, cause in [([256], "0 to 255"), ([0.5], "0 to 255"), ([], "empty"), (released, "open"), (pointer, "LP_")]:
        with pytest.raises(ImageError, match=cause):
            read_capture(value, FRAMED)


@pytest.mark.parametrize("level", b'A0 {["<')
def test_a_flat_frame_that_spells_text_is_still_a_frame(level):
    assert (read_capture(bytes([level]) * len(RAW), FRAMED).pixels == level).all()


TEXTS = {
    "base64": (BASE64, "Base64"),
    "short base64": (BASE64[:120], "Base64"),
    "base64 jpeg": (base64.b64encode(saved(PICTURE, "JPEG")).decode(), "Base64"),
    "base64 frame": (base64.urlsafe_b64encode(RAW).decode(), "Base64"),
    "hex": (RAW.hex(), "hexadecimal"),
    "json": (json.dumps({"width": WIDTH, "pixels": BASE64}, indent=1), "JSON.*take the capture out"),
    "json string": (json.dumps(BASE64), "JSON"),
    "json list": (json.dumps(list(RAW)), "JSON"),
    "xml": (f"<?xml version='1.0'?><a>{BASE64}</a>", "XML"),
    "bare xml": (f"<Capture><Data type='X'>{BASE64}</Data></Capture>", "XML"),
    "bare xml with a name": (f"\ufeff\n<!-- Zoë -->\n<s:Envelope>{BASE64}</s:Envelope>", "XML"),
    "damaged url": (f"data:image/png;base64,{BASE64[:99]}*{BASE64[99:]}", "Base64 is damaged"),
    "cut url": (f"data:image/png;base64,{BASE64[:200]}", "truncated"),
    "repr": (str(RAW), "text of|ot an image"),
}


def assert_says_nothing_of(text, error):
    said = "".join(traceback.format_exception(error))
    assert not any(text[start : start + 12] in said for start in range(24, len(text) - 12))


@pytest.mark.parametrize("form", [str, str.encode])
@pytest.mark.parametrize("name", TEXTS)
def test_text_is_named_for_what_it_is_and_never_repeated(name, form):
    text, cause = TEXTS[name]
    with pytest.raises(ImageError, match=cause) as caught:
        read_capture(form(text), FRAMED)
    assert_says_nothing_of(text[:1000].replace(" ", "") + text[-200:], caught.value)


def test_text_of_a_frames_length_is_not_scored():
    for text in (BASE64, json.dumps({"image": BASE64})):
        with pytest.raises(ImageError, match="not an image"):
            read_capture(text.encode(), Sensor("swipe", 500, width=len(text)))


WHITE = b"\xff" * 30_000 + RAW[:600]
ENCODED = {
    "base64": (base64.b64encode(RAW), "Base64"),
    "url-safe": (base64.urlsafe_b64encode(RAW[1:]).rstrip(b"="), "Base64"),
    "wrapped": (base64.encodebytes(RAW).replace(b"\n", b"\r\n"), "Base64"),
    "mostly white": (base64.b64encode(WHITE), "Base64"),
    "starts as a bmp": (base64.b64encode(b"\x04\xc0" + RAW), "Base64"),
    "c string": (base64.b64encode(RAW) + bytes(500), "Base64"),
    "utf-16": (base64.b64encode(RAW).decode().encode("utf-16"), "Base64"),
    "short": (base64.b64encode(RAW[:30]), "Base64"),
    "hex": (RAW.hex().encode(), "hexadecimal"),
    "hex of mostly white": (WHITE.hex().upper().encode(), "hexadecimal"),
    "hex with hyphens": (RAW.hex("-").upper().encode(), "hexadecimal"),
    "hex with spaces": (RAW.hex(" ").encode(), "hexadecimal"),
    "c array": (b"{" + b", ".join(b"0x%02x" % value for value in RAW) + b"};", "hexadecimal"),
    "decimal": (b",".join(b"%d" % value for value in RAW), "decimal text"),
    "decimal rows": (b"\n".join(b" ".join(b"%d" % value for value in row) for row in PICTURE), "is decimal"),
    "semicolons": (b";".join(b"%d" % value for value in RAW), "is decimal"),
    "signed": (b";".join(b"%d" % value for value in PICTURE.view(np.int8).flat), "is decimal"),
    "fractions": (b"\t".join(b"%.3f" % (value / 255) for value in RAW), "is decimal"),
    "short xml": (b"<a>b</a>", "XML"),
    "prose": (b"Error: the device is busy, so try again later.\n" * 100, "is text"),
}


@pytest.mark.parametrize("bits", [None, 4, 12])
@pytest.mark.parametrize("name", ENCODED)
def test_text_is_never_a_frame_whatever_its_length(name, bits):
    text, cause = ENCODED[name]
    with pytest.raises(ImageError, match=cause):
        read_capture(text, Sensor("any-length", 500, width=1, bits=bits))


@pytest.mark.parametrize(("level", "noise"), [(52, 1), (61, 2), (77, 3), (110, 3), (80, 9)])
def test_a_dim_frame_whose_bytes_are_all_printable_is_still_a_frame(level, noise):
    frame = np.random.default_rng(0).normal(level, noise, PICTURE.shape).round().astype(np.uint8)
    frame[0, :3], frame[9, 9] = list(b"<A>"), 126  # And a hot pixel.
    np.testing.assert_array_equal(read_capture(frame.tobytes(), FRAMED).pixels, frame)


def test_a_dim_frame_of_4_bits_is_still_a_frame():
    values = PICTURE[:, :84] // 64 + 4
    sensor = Sensor("nibbles", 500, width=84, bits=4, packing="msb-first")
    np.testing.assert_array_equal(read_capture(packed(values, 4).tobytes(), sensor).pixels, values * 17)


def test_one_decoder_takes_every_form_of_base64():
    bare = base64.urlsafe_b64encode(PNG).rstrip(b"=")
    assert {from_base64(text) for text in (BASE64, bare, base64.encodebytes(PNG), URLS["url-safe"])} == {PNG}
    for text in ("QUJD*", "QUJDé", "QUJDR", "QQ==QQ=="):
        with pytest.raises(ImageError, match="damaged"):
            from_base64(text)


def test_other_ways_into_a_message(engine):
    class Quoting(Sensor):
        def unpack(self, frame):
            raise ValueError(frame.hex())

    for image, sensor in [(Path(BASE64), PLAIN), ("virtual", BASE64)]:
        with pytest.raises(FpadError) as caught:
            engine.score(image, sensor)
        assert_says_nothing_of(BASE64, caught.value)
    for data, sensor, content in [(RAW, Quoting("q", 500), RAW.hex()[:12]), (b"P5 SECRET 9 255 ", PLAIN, "SECRET")]:
        with pytest.raises(ImageError) as caught:
            read_capture(data, sensor)
        assert content not in str(caught.value)


def test_a_long_path_that_exists_is_a_path(tmp_path):
    path = tmp_path.joinpath("a" * 200, "b" * 200)
    path.parent.mkdir()
    path.write_bytes(PNG)
    np.testing.assert_array_equal(read_capture(str(path), PLAIN).pixels, PICTURE)


@pytest.mark.parametrize("read", [read_capture, read_all])
def test_a_readers_id_in_place_of_its_sensor_names_the_cure(read, live):
    with pytest.raises(SettingError, match="look_up"):
        read(live, "virtual")
