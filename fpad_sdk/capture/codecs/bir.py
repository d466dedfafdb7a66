"""A WINBIO_BIR, the Windows Biometric Framework's raw capture: ANSI INCITS 381 in winbio_types.h's C structures."""

from fpad_sdk.capture.codecs import iso
from fpad_sdk.capture.codecs.record import FingerImage, stored
from fpad_sdk.capture.codecs.stored import Damage, Stored, fields_at, part
from fpad_sdk.errors import ImageError

_ENCRYPTED = 0x02  # WINBIO_DATA_FLAG_PRIVACY.
_IDENTIFIER = b"\0RIF"
# The sizes of WINBIO_BDB_ANSI_381_HEADER and _RECORD: as a C compiler pads them, and as the header's comments count.
_SIZES = ((40, 16), (38, 14))


def images_in(data: bytes) -> list[Stored]:
    """The images of the standard data block. A vendor's block and a signature are never read."""
    _, header, size, start = fields_at(data, 0, "<4I")
    block = part(data, start, size) if size else b""
    if part(data, header + 4, 1)[0] & _ENCRYPTED:
        raise ImageError("The WINBIO_BIR is encrypted. Capture with a driver that gives raw images in the clear.")
    if block.startswith(b"FIR\0"):
        return iso.images_in(block)
    if block[8:12] != _IDENTIFIER:
        raise ImageError(
            "The WINBIO_BIR has no ANSI 381 image in its standard block, and a vendor's data are not read. Capture "
            "with WINBIO_DATA_FLAG_RAW, or decode it with the vendor's SDK and pass the pixels."
        )
    across, down, _, units, depth, compression = fields_at(block, 28, "<HH4B")
    for header_size, record_size in _SIZES:
        if (fingers := iso.finger_blocks(block, header_size, "little")) is not None:
            sampling = units, across, down, depth, compression
            return stored(_view(sampling, finger, record_size) for finger in fingers)
    raise Damage("its fingers' lengths don't add up to its standard block's")


def _view(sampling: tuple[int, ...], finger: bytes, record_size: int) -> FingerImage:
    width, height, impression = fields_at(finger, 4, "<HH4xB")
    return iso.view(sampling, impression, width, height, finger[record_size:])
