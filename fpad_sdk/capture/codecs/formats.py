"""The table of formats. Folder scans, messages and the manual follow it, and a file's content tells its format."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import NamedTuple

from attrs import evolve

from fpad_sdk.capture.codecs.stored import Damage, Stored
from fpad_sdk.capture.image import Grey
from fpad_sdk.errors import ImageError


class Format(NamedTuple):
    """A kind of file. `decoder` names a module of this package, which is imported when a file first needs it."""

    name: str
    suffixes: str
    signature: bytes  # A pattern for its start, without groups.
    decoder: str = ""
    weak: bool = False  # A raw frame's first pixels can spell so short a signature by chance.
    record: bool = False  # It holds images in other formats.
    cure: str = ""  # For one that has no decoder.


def _is_bir(data: bytes) -> bool:
    """A WINBIO_BIR has no magic number. Its offsets lead to CBEFF's version numbers, or to a finger image record."""
    size, header, _, standard = struct.unpack("<4I", data[:16].ljust(16))
    versions, identifier = data[header + 2 : header + 4], data[standard + 8 : standard + 16]
    return (size == 48 and header >= 32 and versions == b"\x11\x11") or identifier == b"\0RIF\x00010"


FORMATS = (
    Format("PNG", ".png .apng", rb"\x89PNG", "png"),
    Format("BMP", ".bmp", rb"BM", "bmp", weak=True),
    Format("TIFF", ".tif .tiff", rb"II[*+]\x00|MM\x00[*+]", "tiff"),
    Format("PGM", ".pgm .ppm .pnm", rb"P[1-6]\s", "pgm", weak=True),
    Format("JPEG", ".jpg .jpeg .jpl .mpo", rb"\xff\xd8\xff", "jpeg", weak=True),
    Format("JPEG 2000", ".jp2 .j2k .j2c .jpc .jpf .jpx", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51\0", "jpeg2000"),
    Format("WSQ", ".wsq", rb"\xff\xa0\xff", "wsq", weak=True),
    Format("ISO/IEC 19794-4", ".fir .iso", rb"FIR\x00", "iso", record=True),
    Format("ANSI/NIST-ITL", ".an2 .an2k .ebts .eft .nist .nst", rb"0?1\.0{0,8}1:\d", "nist", record=True),
    Format("WINBIO_BIR", ".bir", rb"(?!)", "bir", record=True),  # See `_is_bir`.
    Format(
        "ISO/IEC 39794-4",
        "",
        # In DER, the tag [APPLICATION 4], a length and the version block. In XML, the namespace.
        rb"\x64.{1,5}\xa0.\x80\x01.\x81\x02|[\s\xef\xbb\xbf]{0,8}<[^\0]{0,2000}?iso-iec/39794/-4",
        cure="Export the record as ISO/IEC 19794-4, or take its image out and pass that.",
    ),
    Format("GIF", "", rb"GIF8[79]a"),
    Format("WebP", "", rb"RIFF....WEBP"),
    Format("PDF", "", rb"%PDF-"),
    Format("minutiae template", "", rb"FMR\x00"),
)
_BIR = next(kind for kind in FORMATS if kind.decoder == "bir")
# One pattern for all, because every raw frame is tried against each.
_SIGNATURES = re.compile(b"|".join(b"(%s)" % kind.signature for kind in FORMATS), re.DOTALL)
READABLE = ", ".join(kind.name for kind in FORMATS if kind.decoder)


def format_of(data: bytes) -> Format | None:
    """The format whose signature the bytes have, if any."""
    match = _SIGNATURES.match(data)
    kind = FORMATS[match.lastindex - 1] if match and match.lastindex else None
    return _BIR if not (kind and kind.decoder) and _is_bir(data) else kind


def images_in(data: bytes, kind: Format) -> list[Stored]:
    """The images of a file. Reads headers alone."""
    if not kind.decoder:
        cure = kind.cure or f"Save the capture itself as one of: {READABLE}."
        raise ImageError(f"The {kind.name} format is not read. {cure}")
    with damage_to(f"The {kind.name} file"):
        images = import_module(f"{__package__}.{kind.decoder}").images_in(data)
    return [evolve(image, decode=partial(_decode, kind, image)) for image in images]


def _decode(kind: Format, image: Stored, bits: int | None) -> Grey:
    with damage_to(f"The {kind.name} file"):
        return image.decode(bits)


@contextmanager
def damage_to(subject: str) -> Iterator[None]:
    """Report a decoder's `Damage` as an `ImageError`."""
    try:
        yield
    except Damage as damage:
        raise ImageError(
            f"{subject} is truncated, damaged or of a kind that can't be read ({damage}). "
            "Copy it again from its source, or save it as a grey PNG."
        ) from None
