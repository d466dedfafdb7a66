"""Captures that arrive as text. A data URL is decoded; other text is named in an error, and never repeated there."""

import binascii
import re
from urllib.parse import unquote_to_bytes

from fpad_sdk.capture.codecs.formats import format_of
from fpad_sdk.errors import ImageError

_START = rb"(?:\xef\xbb\xbf)?\s{0,100}"
_DATA_URL = re.compile(_START + rb"data:[\w.+/*-]{0,100}((?:;[^;,]{0,200}){0,10}),", re.IGNORECASE)
_JSON = re.compile(_START + rb'(?:\[\s*)?(?:\{\s*"[^"]*"\s*:|"(?:data:|[\w+/\\-]{40}))|\[(?:[\s\[]*-?\d+\s*,){8}')
_XML = re.compile(_START + rb"<\?xml\s")
_BASE64 = re.compile(rb"[A-Za-z0-9+/_=\s-]{16,}")
_HEX = re.compile(rb"[0-9A-Fa-f\s]{64,}")
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_HEAD = 4096  # As much as is looked at to tell what kind of text it is.

_ENVELOPE = "This is {}, not an image. The host must take the capture out of it, and pass that."
_DECODE_BASE64 = "This is Base64 text, not an image. Decode it first (base64.b64decode), or pass it as a data URL."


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
    """What to tell the caller about text that no raw frame would spell by chance, or None."""
    head = data[:_HEAD]
    if _JSON.match(head):
        return _ENVELOPE.format("JSON")
    if _XML.match(head):
        return _ENVELOPE.format("XML")
    start = head.lstrip()[:16]
    if _BASE64.fullmatch(head) and start.translate(None, b"+/_-").isalnum() and len(start) == 16:
        return _DECODE_BASE64 if format_of(_from_letters(start)) else None
    return None


def likely_text(data: bytes) -> str | None:
    """What to tell the caller about bytes that look like an encoded raw frame, or None."""
    head = data[:_HEAD]
    if _HEX.fullmatch(head) and len(set(head)) > 4:
        return "It looks like hexadecimal text: decode it first (bytes.fromhex)."
    if _BASE64.fullmatch(head) and len(head) >= 64:
        return "It looks like Base64 text: decode it first (base64.b64decode), or pass it as a data URL."
    return None
