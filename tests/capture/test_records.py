"""Biometric records: what they state about their images, and which of them are refused."""

import numpy as np
import pytest

import capture_files as files
from capture_files import PICTURE, tagged, transaction, type_4, type_14
from fpad_sdk import ImageError, Sensor
from fpad_sdk.capture.read import open_all, read_all, read_capture

PLAIN = Sensor("plain", 500)
RAW = PICTURE.tobytes()
RECORDS = {
    "iso 2005": lambda **facts: files.record_2005([RAW], **facts),
    "ansi 381": lambda **facts: files.record_2005([RAW], ansi=True, **facts),
    "iso 2011": lambda **facts: files.record_2011([files.saved(PICTURE, "PNG")], 6, certified=True, **facts),
    "type-14": lambda **facts: transaction(type_14(RAW, **facts)),
    "bir": lambda **facts: files.bir(files.bir_block([RAW], **facts)),
}
WITH_IMPRESSION = RECORDS | {"type-4": lambda **facts: transaction(type_4(RAW, **facts))}


@pytest.mark.parametrize("record", RECORDS)
@pytest.mark.parametrize(
    ("scale", "stated"), [((1, 250, 250), 250), ((1, 374, 374), 374), ((1, 500, 626), 626), ((2, 394, 394), 1001)]
)
def test_another_resolution_is_refused_naming_both(record, scale, stated):
    with pytest.raises(ImageError, match=f"states {stated} dpi, and the reader 'plain' has 500 dpi"):
        read_capture(RECORDS[record](scale=scale), PLAIN)


@pytest.mark.parametrize("record", RECORDS)
@pytest.mark.parametrize(
    "scale", [(1, 375, 625), (2, 197, 197), (1, 0, 0), (1, 1, 1), (1, 72, 72), (1, 65535, 65535), (0, 250, 250)]
)
def test_a_near_missing_or_senseless_resolution_passes(record, scale):
    np.testing.assert_array_equal(read_capture(RECORDS[record](scale=scale), PLAIN).pixels, PICTURE)


def test_a_type_4_image_has_the_transactions_resolution():
    with pytest.raises(ImageError, match="states 1000 dpi"):
        read_capture(transaction(type_4(RAW), pixels_per_mm="39.37"), PLAIN)
    for figure in ("19.69", "00.00", "", "nan"):
        assert read_capture(transaction(type_4(RAW), pixels_per_mm=figure), PLAIN).pixels.tobytes() == RAW
    assert read_all(transaction(type_14(RAW, scale=("", "x", "")), pixels_per_mm="39.37"), PLAIN)


def test_only_the_chosen_images_resolution_counts():
    data = transaction(type_14(RAW, scale=(1, 1000, 1000)), type_14(RAW))
    np.testing.assert_array_equal(read_capture(data, PLAIN, finger=1).pixels, PICTURE)


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([], "holds no image"),
        ([tagged(10, {999: files.saved(PICTURE, "PNG")})], "holds no image"),
        ([type_14(RAW[:-1])], "take 8160 bytes"),
        ([type_14(RAW, "JPEGL")], "no known format"),
        ([(4, bytes(4))], "should have 18 bytes"),
        ([(14, tagged(10, {})[1])], "Type-14 record is not where"),
        ([type_4(b"\0", size=(1, 1))] * 257, "256 images"),
        ([tagged(9, {})] * 1000, "1,000 records"),
        ([type_14(files.png(5000, 6000, PICTURE), "PNG")] * 5, "128 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_transaction_is_refused_with_its_cause(records, cause):
    with pytest.raises(ImageError, match=cause):
        read_all(transaction(*records), PLAIN)


@pytest.mark.parametrize("record", WITH_IMPRESSION)
def test_only_inked_and_latent_impressions_are_refused(record):
    kinds = dict.fromkeys([2, 3, 11, 31], "inked") | dict.fromkeys([4, 5, 6, 7, 12, 15, 32, 39], "latent")
    for code, kind in kinds.items():
        data = WITH_IMPRESSION[record](impression=code)
        with pytest.raises(ImageError, match=f"{kind} impression, and only a live scan"):
            read_capture(data, PLAIN)
        np.testing.assert_array_equal(read_all(data, PLAIN)[0].pixels, PICTURE)
    for code in (0, 1, 8, 9, 10, 20, 24, 28, 29, 41, 255):
        np.testing.assert_array_equal(read_capture(WITH_IMPRESSION[record](impression=code), PLAIN).pixels, PICTURE)


def test_the_2015_edition_tells_ink_by_the_capture_technology():
    for technology, kind in {2: "inked", 17: "on tape", 18: "latent", 22: "latent"}.items():
        with pytest.raises(ImageError, match=kind):
            read_capture(transaction(type_14(RAW, more={901: technology})), PLAIN)
    for record in (type_14(RAW, more={901: 3}), type_14(RAW, impression="")):
        assert read_capture(transaction(record), PLAIN).pixels.tobytes() == RAW


def test_scoring_refuses_the_inked_image_of_a_record_and_judges_the_other(engine, live):
    size = live.shape[::-1]
    data = transaction(*(type_14(live.tobytes(), size=size, impression=code) for code in (2, 0)))
    assert engine.score(data, "virtual", finger=1).score == engine.score(live, "virtual").score
    for refused in (lambda: engine.score(data, "virtual", finger=0), open_all(data, PLAIN)[0]):
        with pytest.raises(ImageError, match="inked"):
            refused()


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ((3, type_4(RAW)[1]), "Type-3 is a grey image at 250 ppi"),
        ((5, type_4(RAW)[1]), "Type-5 is a black-and-white"),
        ((6, type_4(RAW)[1]), "Type-6 is a black-and-white"),
        (tagged(13, {3: 4, 999: RAW}), "Type-13 is a latent"),
        (tagged(15, {3: 10, 999: RAW}), "Type-15 is a palm"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_type_that_is_not_scored_is_named_with_the_reason(record, cause):
    with pytest.raises(ImageError, match=cause):
        read_capture(transaction(record), PLAIN)
    np.testing.assert_array_equal(read_capture(transaction(record, type_14(RAW)), PLAIN).pixels, PICTURE)


DER = bytes.fromhex("64820430 a0078001 03810207 e3a18204 23") + RAW
UNREAD = {
    "encrypted": files.bir(files.bir_block([RAW]), flags=0x2A),
    "no ANSI 381 image": files.bir(b"", vendor=RAW),
    "WINBIO_BIR file is truncated": files.bir(files.bir_block([RAW]))[:-100],
    "don't add up": files.bir(files.bir_block([RAW]) + b"\xff" * 20),
    "39794-4 format is not read. Export": DER,
    "39794-4": b"d\x40" + DER[4:68],
    "ISO/IEC 39794-4": b'<?xml version="1.0"?>\n<fir:FingerImageData xmlns:fir="http://standards.iso.org/iso-iec/39794/-4">',
}


@pytest.mark.parametrize("cause", UNREAD)
def test_a_record_that_is_not_read_is_never_taken_for_a_raw_frame(cause):
    with pytest.raises(ImageError, match=cause):
        read_capture(UNREAD[cause], Sensor("any-length", 500, width=1))


def test_nists_reference_transactions(real_data):
    files.wsq()  # Skips without the codec.
    for name, widths in {"type-4-14-slaps": [1608, 1572, 804], "type-14-amp-nqm-utf8": [804, 1572, 1608]}.items():
        captures = read_all(real_data / f"formats/{name}.an2", PLAIN)
        assert [capture.pixels.shape for capture in captures] == [(1000, width) for width in widths]


def test_scoring_a_capture_takes_no_other_finger(engine, live):
    with pytest.raises(ImageError, match="There is no finger=5"):
        engine.score(read_capture(live, PLAIN), "virtual", finger=5)
