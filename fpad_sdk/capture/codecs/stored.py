"""What every decoder gives: an image of which only the header has been read, or `Damage`."""

import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from attrs import frozen

from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.limits import check_pixels

# Libraries quote the bytes that they stumbled over.
_QUOTATION = re.compile(r"""[:( ]*(\bb|(?<!\w))['"].*""", re.DOTALL)


@frozen(eq=False)
class Stored:
    """An image's size, and how to decode it.

    `decode` takes the reader's declared depth, which counts where the file states none of its own. `dpi` holds the
    resolutions that a biometric record states for the image, unchecked, and `non_live` what the record calls an
    image that is no live scan.
    """

    width: int
    height: int
    decode: Callable[[int | None], Grey]
    dpi: tuple[float, ...] = ()
    non_live: str | None = None

    def pixels(self, bits: int | None) -> Grey:
        """Decode the image, if its size is within the limit."""
        check_pixels(self.width, self.height)
        return self.decode(bits)


class Damage(Exception):
    """A file breaks its format's rules. The message is a clause that says how, without any of the file's bytes."""


@contextmanager
def as_damage(*errors: type[Exception]) -> Iterator[None]:
    """Turn a library's errors into `Damage`. Only the library's calls go inside, so that our own bugs show."""
    try:
        yield
    except errors as error:
        raise Damage(_QUOTATION.sub("", str(error))[:200] or type(error).__name__) from None


def part(data: bytes, start: int, length: int) -> bytes:
    """A slice that must be whole."""
    if start + length > len(data):
        raise Damage(f"a part of it should have {length} bytes, but {max(0, len(data) - start)} are left")
    return data[start : start + length]


def fields_at(data: bytes, start: int, layout: str) -> tuple[Any, ...]:
    """The values of a `struct` layout, which must be whole."""
    return struct.unpack(layout, part(data, start, struct.calcsize(layout)))
