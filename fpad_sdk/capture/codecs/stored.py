"""An image in a file, of which only the header has been read."""

from collections.abc import Callable

from attrs import frozen

from fpad_sdk.capture.image import Grey
from fpad_sdk.capture.limits import check_pixels


@frozen(eq=False)
class Stored:
    """An image's size, and how to decode it.

    `decode` takes the reader's declared depth, which counts where the file states none of its own. `dpi` holds the
    resolutions that a biometric record states for the image, unchecked.
    """

    width: int
    height: int
    decode: Callable[[int | None], Grey]
    dpi: tuple[float, ...] = ()

    def pixels(self, bits: int | None) -> Grey:
        """Decode the image, if its size is within the limit."""
        check_pixels(self.width, self.height)
        return self.decode(bits)
