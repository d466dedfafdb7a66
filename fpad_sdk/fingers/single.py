"""Is a frame plainly one print? Any other goes to slap segmentation, and gets no decision from an exported graph."""

import math

from fpad_sdk.fingers.frames import Frames
from fpad_sdk.fingers.mask import area_of, cell_places, centroid, dilated, eroded, majority, smoothed
from fpad_sdk.graph.tensor import Tensor

_LEAST_CONTRAST = 2
_FAINTEST = 0.1
_ELLIPTIC = 0.93
_LARGEST_AREA = 800


def is_single_print(frames: Frames, contrast: Tensor, grey: Tensor) -> Tensor:
    """Is all the texture in one oval of a print's size?"""
    smooth = smoothed(contrast)
    low, high = smooth.min(2, 3), smooth.max(2, 3)
    floor = (2 * low + 1).at_most(high / 6).at_least(_FAINTEST * high).at_least(_LEAST_CONTRAST)
    textured = dilated(eroded(majority((contrast > floor).float()), 3, 3), 3)
    area = area_of(textured)
    places = cell_places(frames) - centroid(frames, textured)
    moments = textured.reshape(0, 1, 1, -1) @ ((places @ [[1, 1, 0], [0, 0, 1]]) * (places @ [[1, 0, 0], [0, 1, 1]]))
    yy, xy, xx = (moments[..., column] for column in range(3))
    # No shape has more area for its second moments than an ellipse. Two that touch have 0.89 of that.
    ellipse = (yy * xx - xy * xy).at_least(0).apply("Sqrt") * (4 * math.pi)
    return (area * area >= _ELLIPTIC * ellipse) & (area < _LARGEST_AREA)
