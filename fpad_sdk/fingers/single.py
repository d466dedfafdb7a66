"""Is a frame plainly one print? Any other goes to slap segmentation, and gets no decision from an exported graph."""

import math

from fpad_sdk.fingers.frames import Frames
from fpad_sdk.fingers.mask import area_of, dilated, eroded, majority, smoothed
from fpad_sdk.graph.tensor import Tensor, arange

_LEAST_CONTRAST = 2
_FAINTEST = 0.1
_ELLIPTIC = 0.93
_LARGEST_AREA = 800


def is_single_print(frames: Frames, contrast: Tensor, grey: Tensor) -> Tensor:
    """N truths: is all the texture in one oval of a print's size?"""
    smooth = smoothed(contrast)
    low, high = smooth.min(2, 3, keepdims=True), smooth.max(2, 3, keepdims=True)
    floor = (2 * low + 1).at_most(high / 6).at_least(_FAINTEST * high).at_least(_LEAST_CONTRAST)
    textured = dilated(eroded(majority((contrast > floor).float()), 3, 3), 3)
    area = area_of(textured)
    weights = textured / area.at_least(1)[:, None, None, None]
    y, x = arange(contrast.length(2))[:, None], arange(contrast.length(3))
    y, x = (place - (weights * place).sum(2, 3, keepdims=True) for place in (y, x))
    yy, xy, xx = (area_of(weights * one * other) for one, other in ((y, y), (x, y), (x, x)))
    # No shape has more area for its second moments than an ellipse. Two that touch have 0.89 of that.
    ellipse = (yy * xx - xy * xy).at_least(0).apply("Sqrt") * (4 * math.pi)
    return (area >= _ELLIPTIC * ellipse) & (area < _LARGEST_AREA)
