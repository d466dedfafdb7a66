"""One made-up picture in every form that users bring, written without the SDK's code."""

import base64
import io
import struct
import zlib
from functools import cache

import numpy as np
import pytest
from PIL import Image

HEIGHT, WIDTH = 96, 85  # An odd width shows mistakes of padding.
_y, _x = np.mgrid[:HEIGHT, :WIDTH]
PICTURE = np.clip(140 + 140 * np.sin(np.hypot(_x - 20, _y - 30) / 1.5) + _x // 8, 0, 255).astype(np.uint8)
PICTURE.flags.writeable = False
DEEP = PICTURE.astype(np.uint16) * 257
TWELVE = (PICTURE.astype(np.uint16) << 4) | (PICTURE >> 4)


def saved(image, kind, **options):
    buffer = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(buffer, kind, **options)
    return buffer.getvalue()


def shuffled_palette():
    greys = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(np.argsort(greys).astype(np.uint8)[PICTURE])
    image.putpalette(np.repeat(greys, 3).tobytes())
    return image


def top_down_bmp():
    data = bytearray(saved(PICTURE[::-1], "BMP"))
    struct.pack_into("<i", data, 22, -HEIGHT)
    return bytes(data)


def png(width, height, rows, depth=8, colour=0):
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0)
    stream = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    chunks = [b"IHDR" + header, b"IDAT" + stream, b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def tiff(pixels, bits, photometric=1, order="<", size=(WIDTH, HEIGHT), rows_per_strip=None):
    tags = {256: size[0], 257: size[1], 258: bits, 259: 1, 262: photometric, 273: 8}
    tags |= {278: rows_per_strip or size[1], 279: len(pixels)}
    entries = b"".join(struct.pack(order + "HHII", tag, 4, 1, value) for tag, value in tags.items())
    header = (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 8 + len(pixels))
    return header + pixels + struct.pack(order + "H", len(tags)) + entries + bytes(4)


def pgm(values, maximum):
    body = values.astype(">u2" if maximum > 255 else np.uint8).tobytes()
    return b"P5\n# a comment\n%d %d\n%d\n" % (WIDTH, HEIGHT, maximum) + body


def packed(values, bits, order="big"):
    """Rows of `bits` bits a value, each padded to a whole byte."""
    places = np.arange(bits)[:: -1 if order == "big" else 1]
    stream = (values[..., None].astype(np.int64) >> places & 1).astype(np.uint8)
    return np.packbits(stream.reshape(len(values), -1), axis=1, bitorder=order)


@cache
def wsq():
    codec = pytest.importorskip("_wsq", reason="the wsq package is not installed")
    return codec.compress(PICTURE.tobytes(), HEIGHT, WIDTH, 4)


def record_2005(images, compression=0, depth=8, size=(WIDTH, HEIGHT), ansi=False, scale=(1, 500, 500), impression=0):
    fingers = b"".join(struct.pack(">IBBBBBHHx", 14 + len(one), 1, 1, 1, 60, impression, *size) + one for one in images)
    header = struct.pack(">HHBB4HBB2x", 0, 31, len(images) % 256, scale[0], 500, 500, *scale[1:], depth, compression)
    rest = (b"\x00\x33\x00\x01" if ansi else b"") + header + fingers
    return b"FIR\x00010\x00" + (14 + len(rest)).to_bytes(6) + rest


def record_2011(
    images,
    compression=0,
    depth=8,
    size=(WIDTH, HEIGHT),
    certified=False,
    extended=b"",
    scale=(1, 500, 500),
    impression=0,
):
    body = b""
    for one in images:
        block = bytes(14) + b"\x02" + bytes(10) + (b"\x01\x78\xab\x01" if certified else b"")
        block += struct.pack(
            ">BBB4HBBBHHI", 1, 0, scale[0], 500, 500, *scale[1:], depth, compression, impression, *size, len(one)
        )
        body += struct.pack(">I", 4 + len(block) + len(one) + len(extended)) + block + one + extended
    return b"FIR\x00020\x00" + struct.pack(">IHBB", 16 + len(body), len(images), certified, 1) + body


def bir_block(images, compression=0, depth=8, size=(WIDTH, HEIGHT), scale=(1, 500, 500), impression=0, padded=True):
    """WINBIO_BDB_ANSI_381_HEADER and its records, with or without a C compiler's padding."""
    pad = bytes(2 * padded)
    fingers = b"".join(
        struct.pack("<IHH6B", 14 + len(pad + one), *size, 2, 1, 1, 254, impression, 0) + pad + one for one in images
    )
    sampling = (500, 500, *scale[1:], len(images), scale[0], depth, compression)
    header = struct.pack("<II4H4H4BH", 0x46495200, 0x30313000, 0, 0, 0, 31, *sampling, 0) + pad
    return struct.pack("<Q", 8 + len(header + fingers)) + header + fingers


def bir(standard, vendor=b"", order="hsv", gap=0, flags=0x28):
    """A WINBIO_BIR whose header, standard and vendor's blocks lie in this order, with a gap before each."""
    header = struct.pack("<HBBB3xIBBb25x4H", 0x17C, 0x11, 0x11, flags, 8, 2, 1, -2, 0x1B, 0x401, 0, 0)
    blocks, places, body = {"h": header, "s": standard, "v": vendor}, {}, b""
    for key in order:
        body += bytes(gap)
        places[key] = struct.pack("<II", len(blocks[key]), 32 + len(body) if blocks[key] else 0)
        body += blocks[key]
    return places["h"] + places["s"] + places["v"] + bytes(8) + body


def lossless_jpeg(pixels=PICTURE, table=0x10, predictor=4, depth=8):
    """T.81's lossless process, with predictor 1 or 4, and by default with the table's id as NBIS writes it."""
    values = pixels.astype(int)
    guesses = np.roll(values, 1, 1)
    if predictor != 1:
        guesses[1:, 1:] += values[:-1, 1:] - values[:-1, :-1]
    guesses[:, 0] = [1 << depth - 1, *values[:-1, 0]]
    bits = ""
    for difference in (values - guesses).ravel().tolist():
        size = abs(difference).bit_length()  # Its Huffman code is its own value in five bits.
        bits += f"{size:05b}" + (
            f"{difference if difference > 0 else difference + (1 << size) - 1:0{size}b}" * bool(size)
        )
    bits += "1" * (-len(bits) % 8)
    segments = {
        0xE0: b"JFIF\0\1\2\1\1\xf4\1\xf4\0\0",
        0xFE: b"NIST_COM 2\nCOMPRESSION JPEGL",
        0xC3: struct.pack(">BHHB3B", depth, *pixels.shape, 1, 0, 0x11, 0),
        0xC4: bytes([table, 0, 0, 0, 0, 17, *[0] * 11, *range(17)]),
        0xDA: bytes([1, 0, 0, predictor, 0, 0]),
    }
    head = b"".join(struct.pack(">BBH", 255, marker, 2 + len(body)) + body for marker, body in segments.items())
    return b"\xff\xd8" + head + int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0") + b"\xff\xd9"


def tagged(kind, fields):
    """An ANSI/NIST-ITL record of tagged fields, with its type."""
    values = {number: value if isinstance(value, bytes) else str(value).encode() for number, value in fields.items()}
    rest = b"".join(b"\x1d%d.%03d:%s" % (kind, *field) for field in values.items()) + b"\x1c"
    tag = b"%d.001:" % kind
    return kind, tag + b"%09d" % (len(tag) + 9 + len(rest)) + rest


def type_4(image, compression=0, size=(WIDTH, HEIGHT), impression=0):
    return 4, struct.pack(
        ">IBB6sBHHB", 18 + len(image), 1, impression, b"\2" + b"\xff" * 5, 0, *size, compression
    ) + image


def type_14(image, compression="NONE", depth=8, size=(WIDTH, HEIGHT), scale=(1, 500, 500), impression=0, more=()):
    fields = {
        2: 1,
        3: impression,
        6: size[0],
        7: size[1],
        8: scale[0],
        9: scale[1],
        10: scale[2],
        11: compression,
        12: depth,
    }
    return tagged(14, fields | {13: 2, **dict(more), 999: image})


def transaction(*records, pixels_per_mm="19.69"):
    records = [tagged(2, {2: "00", 18: "DOE, JANE"}), *records]
    content = "\x1e".join([f"1\x1f{len(records)}", *(f"{kind}\x1f01" for kind, _ in records)])
    header = tagged(1, {2: "0500", 3: content, 4: "TEST", 11: pixels_per_mm, 12: pixels_per_mm})
    return b"".join(record for _, record in [header, *records])


def _mode(mode):
    return Image.fromarray(PICTURE).convert(mode)


def _turned(kind):
    exif = Image.Exif()
    exif[274] = 6
    return saved(np.rot90(PICTURE), kind, exif=exif, quality=100)


LOSSLESS = {
    "png": lambda: saved(PICTURE, "PNG"),
    "png rgb": lambda: saved(_mode("RGB"), "PNG"),
    "png rgba": lambda: saved(_mode("RGBA"), "PNG"),
    "png grey and alpha": lambda: saved(_mode("LA"), "PNG"),
    "png palette": lambda: saved(shuffled_palette(), "PNG"),
    "png 16-bit": lambda: saved(DEEP, "PNG"),
    "png 16-bit rgb": lambda: png(WIDTH, HEIGHT, np.dstack([DEEP] * 3), 16, 2),
    "png spare rows": lambda: png(WIDTH, HEIGHT, [*PICTURE, *PICTURE[:3]]),
    "png animation of one": lambda: saved(PICTURE, "PNG", save_all=True),
    "png turned": lambda: _turned("PNG"),
    "bmp": lambda: saved(PICTURE, "BMP"),
    "bmp 24-bit": lambda: saved(_mode("RGB"), "BMP"),
    "bmp 32-bit": lambda: saved(_mode("RGBA"), "BMP"),
    "bmp palette": lambda: saved(shuffled_palette(), "BMP"),
    "bmp top-down": top_down_bmp,
    "tiff": lambda: saved(PICTURE, "TIFF"),
    "tiff strips": lambda: saved(PICTURE, "TIFF", tiffinfo={278: 10}),
    "tiff big": lambda: saved(PICTURE, "TIFF", big_tiff=True),
    "tiff lzw": lambda: saved(PICTURE, "TIFF", compression="tiff_lzw"),
    "tiff deflate 16-bit": lambda: saved(DEEP, "TIFF", compression="tiff_adobe_deflate"),
    "tiff packbits palette": lambda: saved(shuffled_palette(), "TIFF", compression="packbits"),
    "tiff palette": lambda: saved(shuffled_palette(), "TIFF"),
    "tiff float": lambda: saved((PICTURE / 255).astype(np.float32), "TIFF"),
    "tiff cmyk": lambda: saved(_mode("CMYK"), "TIFF"),
    "tiff turned": lambda: saved(np.rot90(PICTURE), "TIFF", tiffinfo={274: 6}),
    "tiff lzw turned": lambda: saved(np.rot90(PICTURE), "TIFF", tiffinfo={274: 6}, compression="tiff_lzw"),
    "tiff white is zero": lambda: tiff((~PICTURE).tobytes(), 8, photometric=0),
    "tiff 16-bit white is zero": lambda: tiff((~DEEP).tobytes(), 16, photometric=0),
    "tiff 16-bit big-endian": lambda: tiff((DEEP & 0xFF00).astype(">u2").tobytes(), 16, order=">"),
    "tiff 12-bit": lambda: tiff(packed(TWELVE, 12).tobytes(), 12),
    "pgm": lambda: pgm(PICTURE, 255),
    "pgm 16-bit": lambda: pgm(DEEP, 65535),
    "pgm 12-bit": lambda: pgm(TWELVE, 4095),
    "pgm maximum 1000": lambda: pgm(np.rint(PICTURE / 255 * 1000), 1000),
    "pgm as text": lambda: b"P2 %d %d 4095 " % (WIDTH, HEIGHT) + b" ".join(b"%d" % value for value in TWELVE.flat),
    "ppm": lambda: saved(_mode("RGB"), "PPM"),
    "jpeg 2000": lambda: saved(PICTURE, "JPEG2000"),
    "jpeg 2000 codestream": lambda: saved(PICTURE, "JPEG2000", no_jp2=True),
    "jpeg 2000 16-bit": lambda: saved(DEEP, "JPEG2000"),
    "iso 2005": lambda: record_2005([PICTURE.tobytes()]),
    "iso 2005 png": lambda: record_2005([saved(PICTURE, "PNG")], 5),
    "iso 2005 jpeg 2000": lambda: record_2005([saved(PICTURE, "JPEG2000")], 4),
    "iso 2005 12-bit": lambda: record_2005([TWELVE.astype(">u2").tobytes()], 0, 12),
    "iso 2005 packed": lambda: record_2005([packed(TWELVE.reshape(1, -1), 12).tobytes()], 1, 12),
    "ansi 381": lambda: record_2005([PICTURE.tobytes()], ansi=True),
    "iso 2011": lambda: record_2011([PICTURE.tobytes()]),
    "iso 2011 png": lambda: record_2011([saved(PICTURE, "PNG")], 6, certified=True),
    "iso 2011 jpeg 2000": lambda: record_2011([saved(PICTURE, "JPEG2000")], 5, extended=b"\0\3\0\6hi"),
    "iso 2011 packed rows": lambda: record_2011([packed(TWELVE, 12).tobytes()], 1, 12),
    "nist type-4": lambda: transaction(type_4(PICTURE.tobytes())),
    "nist type-14": lambda: transaction(type_14(PICTURE.tobytes())),
    "nist type-14 16-bit": lambda: transaction(type_14(DEEP.astype(">u2").tobytes(), depth=16)),
    "nist type-14 png": lambda: transaction(type_14(saved(PICTURE, "PNG"), "PNG")),
    "nist type-14 jpeg 2000": lambda: transaction(type_14(saved(PICTURE, "JPEG2000"), "JP2L")),
    "nist type-14 lossless jpeg": lambda: transaction(type_14(lossless_jpeg(), "JPEGL")),
    "lossless jpeg": lambda: lossless_jpeg(table=0),
    "lossless jpeg from nbis": lossless_jpeg,
    "lossless jpeg from nbis, predictor 1": lambda: lossless_jpeg(predictor=1),
    "bir": lambda: bir(bir_block([PICTURE.tobytes()])),
    "bir with a vendor's block": lambda: bir(bir_block([PICTURE.tobytes()]), b"vendor"),
    "bir in another order": lambda: bir(bir_block([PICTURE.tobytes()]), saved(~PICTURE, "PNG"), "vsh", gap=5),
    "bir unpadded": lambda: bir(bir_block([PICTURE.tobytes()], padded=False)),
    "bir png": lambda: bir(bir_block([saved(PICTURE, "PNG")], 5)),
    "bir packed": lambda: bir(bir_block([packed(TWELVE, 12).tobytes()], 1, 12)),
    "bir around a big-endian record": lambda: bir(record_2005([PICTURE.tobytes()], ansi=True)),
    "png ink in the alpha": lambda: saved(np.dstack([PICTURE * 0, ~PICTURE]), "PNG"),
    "png 16-bit ink in the alpha": lambda: png(WIDTH, HEIGHT, np.dstack([DEEP * 0, ~DEEP]), 16, 4),
    "data url": lambda: b"data:image/png;base64," + base64.b64encode(saved(PICTURE, "PNG")),
}
LOSSY = {
    "jpeg": lambda: saved(PICTURE, "JPEG", quality=95),
    "jpeg progressive rgb": lambda: saved(_mode("RGB"), "JPEG", quality=95, progressive=True),
    "jpeg cmyk": lambda: saved(_mode("CMYK"), "JPEG", quality=95),
    "jpeg with junk": lambda: saved(PICTURE, "JPEG", quality=95).replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
    "jpeg turned": lambda: _turned("JPEG"),
    "wsq": wsq,
    "iso 2005 wsq": lambda: record_2005([wsq()], 2),
    "iso 2011 wsq": lambda: record_2011([wsq()], 2),
    "nist type-4 wsq": lambda: transaction(type_4(wsq(), 1)),
    "iso 2011 jpeg": lambda: record_2011([saved(PICTURE, "JPEG", quality=95)], 3),
}
FILES = LOSSLESS | LOSSY

FINGERS = [PICTURE, ~PICTURE, PICTURE[::-1]]


def _frames(kind, **options):
    return saved(PICTURE, kind, save_all=True, append_images=[*map(Image.fromarray, FINGERS[1:])], **options)


SEVERAL = {
    "iso 2005": lambda: record_2005([one.tobytes() for one in FINGERS]),
    "iso 2011": lambda: record_2011([saved(one, "PNG") for one in FINGERS], 6, extended=b"\0\3\0\6hi"),
    "bir": lambda: bir(bir_block([one.tobytes() for one in FINGERS])),
    "nist": lambda: transaction(
        type_4(FINGERS[0].tobytes()),
        (8, struct.pack(">I", 12) + b"14.001:9"),  # A signature.
        type_14(saved(FINGERS[1], "PNG"), "PNG"),
        tagged(10, {2: 1, 11: "PNG", 999: saved(PICTURE[:9], "PNG")}),  # A face.
        tagged(14, {2: 1, 13: 9, 18: "9\x1fXX"}),  # An amputated finger.
        type_14(FINGERS[2].tobytes()),
    ),
    "tiff": lambda: _frames("TIFF"),
    "tiff lzw": lambda: _frames("TIFF", compression="tiff_lzw"),
    "apng": lambda: _frames("PNG"),
    "apng behind a default picture": lambda: _frames("PNG", default_image=True),
    "mpo": lambda: _frames("MPO", quality=100),
    "pgm": lambda: pgm(FINGERS[0], 255) + pgm(FINGERS[1].astype(int) * 257, 65535) + b"\n" + pgm(FINGERS[2], 255),
}
