"""Decoding in a worker process, for the codecs that crash, hang or print on a damaged file: WSQ's, and libtiff."""

import os

from fpad_sdk._support.workers import WorkerError, Workers
from fpad_sdk.errors import ImageError

SECONDS, SECONDS_PER_MEGAPIXEL = 10.0, 1.0
_workers = Workers(min(os.cpu_count() or 1, 8), bare=True)


def decode_in_worker(codec: str, data: bytes, pixels: int, page: int = 0) -> tuple[tuple[int, int], bytearray]:
    """An image's size and its pixels' bytes. `ValueError` says how the codec failed."""
    try:
        return _workers.call(_decode, codec, data, page, seconds=SECONDS + SECONDS_PER_MEGAPIXEL * pixels / 1e6)
    except WorkerError as error:
        raise ValueError(f"its decoder {error}") from error
    except OSError as error:
        raise ImageError(
            f"WSQ and compressed TIFF are decoded in a child process, which can't start ({error}). "
            "Allow subprocesses, or convert the file to PNG."
        ) from error


def _decode(codec: str, data: bytes, page: int) -> tuple[tuple[int, int], bytearray]:
    """It runs in a bare worker, so it may use no name of this module."""
    try:
        if codec == "WSQ":
            import _wsq  # The codec itself: the `wsq` package around it would load and patch Pillow.

            pixels, width, height, _ = _wsq.decompress(data)
            return (width, height), bytearray(pixels)
        from io import BytesIO

        from PIL.TiffImagePlugin import TiffImageFile

        image = TiffImageFile(BytesIO(data))
        image.seek(page)
        pixels = image.tobytes()  # This may turn the image, so the size is read after it.
        return image.size, bytearray(pixels)
    except Exception as error:
        raise ValueError(str(error)) from None
