"""How large a capture may be. Every limit is checked before anything is decoded, and raises `ImageError`."""

from fpad_sdk.errors import ImageError

MAX_PIXELS = 32_000_000
MAX_BYTES = 128_000_000
MAX_IMAGES = 256
MAX_TOTAL_PIXELS = 4 * MAX_PIXELS


def check_pixels(width: int, height: int) -> None:
    """Refuse an image that is empty or too large."""
    if width < 1 or height < 1:
        raise ImageError(f"The image is empty ({width} x {height} pixels). Capture it again.")
    if width * height > MAX_PIXELS:
        raise ImageError(f"The image has {width} x {height} pixels, past the limit of 32 megapixels. Crop it.")


def check_total_pixels(pixels: int) -> None:
    """Refuse a file whose images are too large together."""
    if pixels > MAX_TOTAL_PIXELS:
        raise ImageError("The file's images add up to more than the limit of 128 megapixels. Split it.")


def check_bytes(size: int) -> None:
    """Refuse a file, a buffer or an array that is too large."""
    if size > MAX_BYTES:
        raise ImageError(
            f"The capture has {size:,} bytes, past the limit of 128 MB. Crop it, or save it as 8-bit grey."
        )


def check_count(images: int) -> None:
    """Refuse a file with too many images."""
    if images > MAX_IMAGES:
        raise ImageError(f"The file holds more than the limit of {MAX_IMAGES} images. Split it.")
