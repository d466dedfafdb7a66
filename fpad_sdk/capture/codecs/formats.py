"""Which format a file's bytes are in, by their content."""

import re
from functools import partial

from attrs import evolve

from fpad_sdk.capture.codecs.stored import Stored
from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.limits import check_count
from fpad_sdk.errors import ImageError

_RECORDS = _ISO, _NIST = "ISO 19794-4", "ANSI/NIST-ITL"
_SIGNATURES = {
    "PNG": rb"\x89PNG",
    "BMP": rb"BM",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "PGM": rb"P[1-6]\s",
    "JPEG": rb"\xff\xd8\xff",
    "JPEG 2000": rb"\x00\x00\x00\x0cjP  |\xff\x4f\xff\x51\x00",
    "WSQ": rb"\xff\xa0\xff",
    _ISO: rb"FIR\x00",
    _NIST: rb"0?1\.0{0,8}1:\d",
    "GIF": rb"GIF8[79]a",
    "WebP": rb"RIFF....WEBP",
    "PDF": rb"%PDF-",
    "minutiae template": rb"FMR\x00",
}
_KINDS = list(_SIGNATURES)
_ANY_SIGNATURE = re.compile(b"|".join(b"(%s)" % signature for signature in _SIGNATURES.values()), re.DOTALL)
_NOT_READ = ("GIF", "WebP", "PDF", "minutiae template")
# Codecs quote the bytes that they stumbled over.
_QUOTATION = re.compile(r"""[:( ]*(\bb|(?<!\w))['"].*""", re.DOTALL)

# A raw frame's first pixels can spell these short signatures by chance.
WEAKLY_SIGNED = ("BMP", "PGM", "JPEG", "WSQ")
READABLE = ", ".join(name for name in _SIGNATURES if name not in _NOT_READ)


def format_of(data: bytes) -> str | None:
    """The name of the format whose signature the bytes start with, if any."""
    match = _ANY_SIGNATURE.match(data)
    return _KINDS[match.lastindex - 1] if match and match.lastindex else None


def unreadable(subject: str, error: Exception) -> ImageError:
    """The `ImageError` for whatever a codec raised, without any of the file's bytes."""
    if isinstance(error, ImageError):
        return error
    cause = _QUOTATION.sub("", str(error))[:200] or type(error).__name__
    return ImageError(
        f"{subject} is truncated, damaged or of a kind that can't be read ({cause}). "
        "Copy it again from its source, or save it as a grey PNG."
    )


def images_in(data: bytes, kind: str) -> list[Stored]:
    """The images of a file. Reads headers alone."""
    if kind in _NOT_READ:
        raise ImageError(f"A {kind} file is not read. Save the capture itself as one of: {READABLE}.")
    try:
        images = _record_images(data, kind) if kind in _RECORDS else _pictures(data, kind)
    except Exception as error:
        raise unreadable(f"The {kind} file", error) from None
    return [Stored(image.width, image.height, partial(_decode, kind, image), image.dpi) for image in images]


def _pictures(data: bytes, kind: str) -> list[Stored]:
    # Each decoder is imported when it is first needed, so that a process starts fast.
    image = None
    if kind == "PNG":
        from fpad_sdk.capture.codecs import png

        image = png.plain_image(data)
    elif kind == "JPEG":
        from fpad_sdk.capture.codecs import jpeg

        image = jpeg.plain_image(data)
    elif kind == "WSQ":
        from fpad_sdk.capture.codecs import wsq

        image = wsq.image_in(data)
    elif kind == "BMP":
        from fpad_sdk.capture.codecs import bmp

        image = bmp.plain_image(data)
    elif kind == "TIFF":
        from fpad_sdk.capture.codecs import tiff

        image = tiff.plain_image(data)
    if image:
        return [image]
    from fpad_sdk.capture.codecs import pillow

    return pillow.images_in(data, kind)


def _decode(kind: str, image: Stored, bits: int | None) -> Grey:
    try:
        return image.decode(bits)
    except Exception as error:
        raise unreadable(f"The {kind} file", error) from None


def _record_images(data: bytes, kind: str) -> list[Stored]:
    from fpad_sdk.capture.codecs import iso, nist, record

    images: list[Stored] = []
    for finger in iso.finger_images(data) if kind == _ISO else nist.finger_images(data):
        check_count(len(images) + 1)
        image = _embedded(finger.data) if finger.coding == "compressed" else record.uncompressed(finger)
        images.append(evolve(image, dpi=finger.dpi))
    if not images:
        raise ImageError("The record holds no image of a finger. Capture it again, or export it with its images.")
    return images


def _embedded(data: bytes) -> Stored:
    """The image inside a record. Its content names its format, as writers mix up the standards' codes."""
    kind = format_of(data)
    if kind is None or kind in _RECORDS:
        raise ValueError("it holds a compressed image in no known format")
    image, *others = images_in(data, kind)
    if others:
        raise ValueError("one of its images holds several pictures")
    return image
