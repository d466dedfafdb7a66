"""JPEG 2000, as a bare codestream or in its container."""

import io

from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from fpad_sdk.capture.codecs.pillow import from_pil, pillow_errors
from fpad_sdk.capture.codecs.stored import Damage, Stored, fields_at
from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.limits import check_pixels
from fpad_sdk.errors import ImageError

_CODESTREAM, _END = b"\xff\x4f\xff\x51", b"\xff\xd9"


def images_in(data: bytes) -> list[Stored]:
    """The file's one picture."""
    with pillow_errors():
        image = Jpeg2KImageFile(io.BytesIO(data))

    def decode(bits: int | None) -> Grey:
        if (start := data.find(_CODESTREAM)) < 0 or (end := data.find(_END, start)) < 0:
            raise Damage("its end marker is missing")
        width, height, sign_and_depth = fields_at(data, start, ">8xII26xB")
        check_pixels(width, height)  # The container's header may understate it.
        if data.find(_CODESTREAM + b"\0", end) >= 0:
            raise ImageError("The JPEG 2000 file holds several pictures. Save each as a file of its own.")
        depth = (sign_and_depth & 0x7F) + 1
        if depth > 8 and len(image.getbands()) > 1:  # Pillow rounds their white over to black.
            raise ImageError(
                "JPEG 2000 with several channels of over 8 bits is not read. Save it as grey with no alpha."
            )
        return from_pil(image, 16 if 8 < depth < 16 else bits)  # Pillow shifts those depths up to 16 bits.

    return [Stored(image.width, image.height, decode)]
