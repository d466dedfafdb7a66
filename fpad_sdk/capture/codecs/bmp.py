"""BMP, as most readers' SDKs write it."""

from functools import partial

from PIL.BmpImagePlugin import BmpImageFile

from fpad_sdk.capture.codecs.pillow import from_pil, opened
from fpad_sdk.capture.codecs.stored import Stored


def images_in(data: bytes) -> list[Stored]:
    """The file's one picture."""
    image = opened(BmpImageFile, data)
    return [Stored(image.width, image.height, partial(from_pil, image))]
