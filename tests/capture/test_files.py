import io
import os
import re
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import capture_files as files
from capture_files import FILES, FINGERS, HEIGHT, LOSSLESS, LOSSY, PICTURE, SEVERAL, TWELVE, WIDTH, saved
from fpad_sdk import ImageError, Sensor
from fpad_sdk.capture.codecs import record
from fpad_sdk.capture.codecs.formats import FORMATS
from fpad_sdk.capture.read import IMAGE_SUFFIXES, read_all, read_capture

PLAIN = Sensor("plain", 500)


def pixels(image, sensor=PLAIN, finger=None):
    return read_capture(image, sensor, finger).pixels


def patched(data, offset, layout, *values):
    data = bytearray(data)
    struct.pack_into(layout, data, offset, *values)
    return bytes(data)


@pytest.mark.parametrize("name", LOSSLESS)
def test_a_lossless_file_gives_the_picture(name):
    np.testing.assert_array_equal(pixels(LOSSLESS[name]()), PICTURE)


@pytest.mark.parametrize("name", LOSSY)
def test_a_lossy_file_gives_nearly_the_picture(name):
    assert np.abs(pixels(LOSSY[name]()).astype(int) - PICTURE).mean() < 6


@pytest.mark.parametrize("name", ["tiff white is zero", "tiff 16-bit white is zero", "tiff 12-bit", "pgm 16-bit"])
def test_a_file_that_the_host_opened_with_pillow_gives_the_picture(name):
    np.testing.assert_array_equal(pixels(Image.open(io.BytesIO(FILES[name]()))), PICTURE)


def test_content_tells_the_format_however_it_is_passed(tmp_path):
    data, path = FILES["bmp"](), tmp_path / "empreinte é 指.png"
    path.write_bytes(data)
    for image in (path, str(path), bytearray(data), memoryview(data)):
        np.testing.assert_array_equal(pixels(image), PICTURE)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM", "JPEG2000"])
def test_12_bits_in_a_16_bit_file_need_a_declared_depth(kind):
    with pytest.raises(ImageError, match="bits=12"):
        pixels(saved(TWELVE, kind))
    np.testing.assert_array_equal(pixels(saved(TWELVE, kind), Sensor("deep", 500, bits=12)), PICTURE)


def test_12_bits_in_16_bit_colour_are_not_read_as_a_black_picture():
    data = files.png(WIDTH, HEIGHT, np.dstack([TWELVE] * 3).astype(">u2"), 16, 2)
    with pytest.raises(ImageError, match="bits=12"):
        pixels(data)


def test_a_black_ground_and_a_grey_frame_are_not_taken_for_truncation():
    assert not pixels(saved(PICTURE * 0, "PNG")).any()
    assert (pixels(saved(np.full_like(PICTURE, 128), "JPEG")) == 128).all()


@pytest.mark.parametrize("name", SEVERAL)
def test_a_file_with_several_fingers_asks_which(name):
    data = SEVERAL[name]()
    slack = 3 if name == "mpo" else 0
    np.testing.assert_allclose([capture.pixels for capture in read_all(data, PLAIN)], np.int16(FINGERS), atol=slack)
    np.testing.assert_allclose(pixels(data, finger=np.int64(2)), np.int16(FINGERS[2]), atol=slack)
    with pytest.raises(ImageError, match=r"3 images.*finger=0 to 2"):
        pixels(data)
    for wrong in (3, -1, True, 1.0, "1"):
        with pytest.raises(ImageError, match="There is no finger="):
            pixels(data, finger=wrong)


def test_an_mpos_thumbnail_is_not_a_finger():
    data = saved(PICTURE, "MPO", save_all=True, append_images=[Image.fromarray(PICTURE[::4, ::4])], quality=100)
    second_entry = data.index(b"\0\0\3\0", data.index(b"MPF\0") + 40) + 16
    assert pixels(patched(data, second_entry, "<I", 0x010001)).shape == PICTURE.shape


def test_pictures_that_could_go_unjudged_are_refused():
    animation = SEVERAL["apng"]()
    control = animation.index(b"acTL")
    understated = patched(animation, control + 4, ">I", 1)
    understated = patched(understated, control + 12, ">I", zlib.crc32(understated[control : control + 12]))
    for data, cause in [
        (understated, "other frames than it announces"),
        (animation[: control - 4] + animation[control + 16 :], "other frames than it announces"),
        (FILES["jpeg 2000 codestream"]() * 2, "several pictures"),
        (files.record_2011([animation], 6), "several pictures"),
        (FILES["nist type-14"]() + files.type_14(PICTURE.tobytes())[1], "past the records that it lists"),
    ]:
        with pytest.raises(ImageError, match=cause):
            read_all(data, PLAIN)


def test_a_tiffs_thumbnail_is_not_a_finger():
    thumbnail = Image.fromarray(PICTURE[::4, ::4])
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    np.testing.assert_array_equal(pixels(saved(PICTURE, "TIFF", save_all=True, append_images=[thumbnail])), PICTURE)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"hello", "Not an image file"),
        (saved(PICTURE, "GIF"), "GIF"),
        (b"FMR\0 20\0" + bytes(40), "minutiae template"),
        (b"FIR\x00030\x00" + bytes(40), "unknown version"),
        (files.record_2011([]), "holds no image"),
        (files.record_2011([files.record_2011([PICTURE.tobytes()])], 6), "no known format"),
        (files.record_2011([bytes(100)]), "take 8160 bytes, but it has 100"),
        (cv2.imencode(".jp2", np.dstack([files.DEEP] * 3))[1].tobytes(), "several channels of over 8 bits"),
        (files.lossless_jpeg(predictor=5), "lossless JPEG is not read.*djpegl"),
        (files.lossless_jpeg(TWELVE, table=0, depth=12), "lossless JPEG is not read"),
        (saved(PICTURE > 100, "PNG"), "1 bit"),
        (saved(PICTURE, "PNG")[:900], "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(ImageError, match=rf"bad\.png: .*{cause}"):
        pixels(tmp_path / "bad.png")


def test_what_is_no_file_is_refused(tmp_path):
    for path, cause in [(tmp_path, "folder"), (tmp_path / "x", "No such file"), ("", "No such file"), ("a\0", "null")]:
        with pytest.raises(ImageError, match=cause):
            pixels(path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    with pytest.raises(ImageError, match="a pipe or a device"):
        pixels(tmp_path / "pipe.png")


HUGE = {
    "png": lambda: files.png(8000, 4001, PICTURE),
    "bmp": lambda: patched(FILES["bmp"](), 18, "<ii", 60000, 60000),
    "tiff": lambda: files.tiff(bytes(10), 8, size=(60000, 60000)),
    "pgm": lambda: b"P5 60000 60000 255 ...",
    "jpeg": lambda: patched(data := FILES["jpeg"](), data.index(b"\xff\xc0") + 5, ">HH", 60000, 60000),
    "jpeg 2000": lambda: patched(FILES["jpeg 2000 codestream"](), 8, ">II", 60000, 60000),
    "jpeg 2000 behind a small header": lambda: patched(
        data := FILES["jpeg 2000"](), data.index(b"\xff\x4f\xff\x51") + 8, ">II", 60000, 60000
    ),
    "wsq": lambda: patched(data := files.wsq(), data.index(b"\xff\xa2") + 6, ">HH", 60000, 60000),
    "nist": lambda: files.transaction(files.type_14(files.png(60000, 60000, PICTURE), "PNG")),
    "iso": lambda: files.record_2011([files.png(60000, 60000, PICTURE)], 6),
}


@pytest.mark.parametrize("name", HUGE)
def test_too_many_pixels_are_refused_from_the_header(name):
    with pytest.raises(ImageError, match="32 megapixels"):
        pixels(HUGE[name]())


def test_the_other_limits(tmp_path):
    with (tmp_path / "large.png").open("wb") as file:
        file.truncate(128_000_001)
    for image in (tmp_path / "large.png", bytes(128_000_001)):
        with pytest.raises(ImageError, match="128 MB"):
            pixels(image)
    for write in (files.record_2005, files.record_2011):
        with pytest.raises(ImageError, match="256 images"):
            read_all(write([b"\0"] * 257, size=(1, 1)), PLAIN)
    with pytest.raises(ImageError, match="128 megapixels"):
        read_all(files.record_2011([files.png(5000, 6000, PICTURE)] * 5, 6), PLAIN)


def test_a_bug_in_a_parser_is_not_blamed_on_the_file(monkeypatch):
    monkeypatch.setattr(record, "unpack_rows", lambda *_: np.zeros(3))
    with pytest.raises(ValueError, match="reshape"):
        pixels(FILES["iso 2005"]())


def test_the_manual_lists_the_table_of_formats():
    manual = (Path(__file__).parents[2] / "docs/captures.md").read_text()
    rows = re.findall(r"^\| (.+?) \| (`\..+?) \|", manual, re.MULTILINE)
    listed = {name: suffixes.replace("`", "") for name, suffixes in rows}
    assert listed == {kind.name: kind.suffixes for kind in FORMATS if kind.decoder} | {"raw frame": ".raw"}
    assert set(" ".join(listed.values()).split()) == IMAGE_SUFFIXES


def test_a_capture_is_one_image():
    capture = read_capture(PICTURE, PLAIN)
    assert read_capture(capture, PLAIN) is read_capture(capture, PLAIN, 0) is capture
    with pytest.raises(ImageError, match="There is no finger=5"):
        read_capture(capture, PLAIN, 5)
    with pytest.raises(ImageError, match="read at 500 dpi"):
        read_capture(capture, Sensor("fine", 1000))


def test_the_real_samples(real_data):
    folder = real_data / "formats"
    probe = np.asarray(Image.open(folder / "probe.bmp"))[..., 0]
    np.testing.assert_array_equal(pixels(folder / "probe.bmp"), probe)
    np.testing.assert_array_equal(pixels(folder / "probe.png"), probe)
    assert np.abs(pixels(folder / "probe.jpeg").astype(int) - probe).max() <= 25
    expected = Image.open(real_data / "FVC2002/DB1_B/101_1.png")
    np.testing.assert_array_equal(pixels(folder / "fvc2002-db1-101_1.tif"), expected)
    record = pixels(folder / "annexc.fir")
    assert record.shape == (625, 375) and (folder / "annexc.fir").read_bytes().endswith(record.tobytes())
    assert (pixels(folder / "iso-2005.fir").shape, pixels(folder / "ansi-381.fir").shape) == ((620, 620), (376, 211))
    with pytest.raises(ImageError, match="39794-4"):
        pixels(folder / "iso-39794-4.der")
    assert [one.pixels.shape for one in read_all(folder / "twofingers.fir", PLAIN)] == [(250, 250)] * 2
