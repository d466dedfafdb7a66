"""Captures that arrive as text. A data URL is decoded; other text is named in an error, and never repeated there."""

import binascii
import re
from urllib.parse import unquote_to_bytes

import cv2
import numpy as np

from fpad_sdk.capture.codecs.formats import format_of
from fpad_sdk.errors import ImageError

_BYTE_ORDER_MARK = rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?"
_START = _BYTE_ORDER_MARK + rb"\s{0,100}"
_DATA_URL = re.compile(_START + rb"data:[\w.+/*-]{0,100}((?:;[^;,]{0,200}){0,10}),", re.IGNORECASE)
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
# UTF-8 with no control characters but NUL, which ends a C string and is every other byte of ASCII in UTF-16.
_CHARACTERS = _BYTE_ORDER_MARK + rb"((?:[\0\t\n\r -~]++|[\xc2-\xf4][\x80-\xbf]{1,3})*+)"
# What that can't hold. A frame's dark border may be printable for many rows, so its middle tells sooner.
_NO_CHARACTER = re.compile(rb"[\x01-\x08\x0e-\x1f]|[\0-\x7f][\x80-\xbf]")
_HEAD = 4096  # As much as is looked at to tell what kind of text it is.
_SHORTEST, _STRAY_PIXELS = 8, 16

_ENVELOPE = "This is {}, not an image. The host must take the capture out of it, and pass that."
_BASE64 = "This is Base64 text, not an image. Decode it first (base64.b64decode), or pass it as a data URL."
_DECIMAL = "This is decimal text, not an image. Parse its numbers first, and pass them as bytes or an array."
# No raw frame spells these by chance.
_CERTAIN = {
    rb'(?:\[\s*)?(?:\{\s*"[^"]*"\s*:|"(?:data:|[\w+/\\-]{40}))|\[(?:[\s\[]*-?\d+\s*,){8}': _ENVELOPE.format("JSON"),
    rb"<\?xml\s": _ENVELOPE.format("XML"),
    rb"(?:[\d.]{1,9};){32}": _DECIMAL,  # These characters are neighbours, so their histogram has no gap.
}
# These name what is known to be text. The first that fits counts.
_LIKELY = {
    rb"<[A-Za-z_!?]": _ENVELOPE.format("XML"),
    rb"[\[({]?(?:[\s,;\[\]]++|-?\d{1,5}+(?:\.\d*+)?+(?!\d))*+[-)}\s]*\Z": _DECIMAL,
    rb"[\[({]?(?:0[xX]|\\x|[\dA-Fa-f\s,:-])*+[\])};\s\\]*\Z": (
        "This is hexadecimal text, not an image. Decode it first (bytes.fromhex)."
    ),
    rb"(?:[\w+/=%-]{16,}+\s*+)*+[\w+/=%-]*+\s*\Z": _BASE64,
}


def is_data_url(data: bytes) -> bool:
    """Whether the bytes start as a data URL (RFC 2397) does."""
    return _DATA_URL.match(data) is not None


def without_data_url(data: bytes) -> bytes:
    """The content of a data URL, whatever media type it claims. Any other bytes come back as they are."""
    if not (header := _DATA_URL.match(data)):
        return data
    body = unquote_to_bytes(data[header.end() :])
    return _from_letters(body) if header[1].rstrip().lower().endswith(b"base64") else body


def from_base64(text: str | bytes) -> bytes:
    """Decode Base64, bare or as a data URL: either alphabet of RFC 4648, with or without line breaks and padding.

    Raises:
        ImageError: The text has a stray character, or a length that Base64 can't have.
    """
    data = text.encode(errors="replace") if isinstance(text, str) else text
    return without_data_url(data) if is_data_url(data) else _from_letters(data)


def _from_letters(text: bytes) -> bytes:
    letters = text.translate(_FROM_URL_SAFE, b" \t\r\n").rstrip(b"=")
    try:
        return binascii.a2b_base64(letters + b"=" * (-len(letters) % 4), strict_mode=True)
    except binascii.Error:
        raise ImageError("The Base64 is damaged. Check that it was passed on whole and unchanged.") from None


def certain_text(data: bytes) -> str | None:
    """What to tell the caller about text that is no path and no raw frame, whatever follows its start; or None."""
    if start := re.match(rb"\s*([\w+/-]{16})[\w+/=\s-]*+\Z", data[:_HEAD]):
        return _BASE64 if format_of(_from_letters(start[1])) else None
    return _first_fit(_CERTAIN, data)


def text_complaint(data: bytes, bits: int | None = None) -> str | None:
    """What to tell the caller about bytes that are text, or None if they may be a raw frame of this depth."""
    if complaint := certain_text(data):
        return complaint
    middle = len(data) // 2
    if _NO_CHARACTER.search(data, middle, middle + _HEAD) or not (characters := re.fullmatch(_CHARACTERS, data)):
        return None
    text = characters[1].replace(b"\0", b"")
    if len(text) < _SHORTEST or _are_grey_levels(text, bits):
        return None
    if complaint := certain_text(text) or _first_fit(_LIKELY, text):
        return complaint
    return "This is text, not an image. Pass the capture's own bytes, or its pixels as a 2-D array."


def _first_fit(kinds: dict[bytes, str], data: bytes) -> str | None:
    head = data[:_HEAD]
    return next((cure for pattern, cure in kinds.items() if re.match(b"%s(?:%s)" % (_START, pattern), head)), None)


def _are_grey_levels(text: bytes, bits: int | None) -> bool:
    """A dim frame can be all printable too. Its histogram is unbroken, while an alphabet skips runs of levels."""
    counts = cv2.calcHist([np.frombuffer(text, np.uint8)], [0], None, [256], [0, 256]).ravel().astype(np.int64)
    stray = min(_STRAY_PIXELS, len(text) // _STRAY_PIXELS)
    levels = np.flatnonzero((counts > 0) & (counts.cumsum() > stray) & (counts[::-1].cumsum()[::-1] > stray))
    if bits == 4:  # With two pixels to a byte, or 17 levels to a step, a dim frame has gaps, but no bright low nibble.
        return bool((levels % 16 < 8).all())
    return bool((np.diff(levels) <= 2).all())
