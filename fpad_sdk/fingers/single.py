"""Is a frame plainly one print? Any other goes to slap segmentation, and gets no decision from an exported graph."""

import math

from fpad_sdk.fingers import parameters as p
from fpad_sdk.fingers.frames import Frames
from fpad_sdk.fingers.mask import area_of, cell_places, dilated, eroded, majority, ridge_mask, second_order, smoothed
from fpad_sdk.graph.tensor import Tensor


def is_single_print(frames: Frames, contrast: Tensor, grey: Tensor) -> Tensor:
    """Is the texture one oval of a print's size, with no faint print and no blot beside it?"""
    smooth = smoothed(contrast)
    low, high = smooth.min(2, 3), smooth.max(2, 3)
    floor = (2 * low + 1).at_most(high / 6).at_least(p.PLAIN_SHARE * high).at_least(p.PLAIN_CONTRAST)
    textured = dilated(eroded(majority((contrast > floor).float()), 3, 3), 3)
    platen = 1 - dilated(ridge_mask(contrast), 5)
    # Residue is hazy or dark, but seldom both, and seldom broad.
    broad = _densest(platen * (contrast - low).at_least(0).at_most(p.HAZE_CAP), p.HAZE_SIDE) > p.HAZE
    ink = (dilated(smoothed(grey), p.HAZE_SIDE) - grey).at_most(3 * (contrast - low - 1))
    faint = broad | (_densest(platen * ink.at_least(0).at_most(p.INK_CAP), p.SPOT_SIDE) > p.INK)
    blot = _densest(platen * (grey < p.BLOT_SHARE * grey.max(2, 3)).float(), p.SPOT_SIDE) > 0.99
    return _is_oval(frames, textured, smooth / high.at_least(1)) & ~(faint | blot)


def _is_oval(frames: Frames, mask: Tensor, firmness: Tensor) -> Tensor:
    """No shape has more area for its second moments than an ellipse. A piece beside one enlarges that ellipse."""
    area, places = area_of(mask), cell_places(frames)
    weights = (mask / (divisor := area.at_least(1))).reshape(0, 1, 1, -1)
    moments = weights @ second_order(places) - second_order(weights @ places)
    yy, xy, xx = (moments[..., column] for column in range(3))
    ellipse, firmness = (
        (yy * xx - xy * xy).at_least(0).apply("Sqrt") * (4 * math.pi),
        area_of(mask * firmness) / divisor,
    )
    # A patchy print has a ragged outline of its own, so it is allowed more. An ellipse is 4 standard deviations wide.
    return ((ellipse - area) * firmness < p.PLAIN_EXCESS) & (xx < (p.PLAIN_WIDTH / 4) ** 2) & (area < p.PLAIN_AREA)


def _densest(values: Tensor, side: int) -> Tensor:
    """The highest mean of a square. What lies outside the frame counts as 0, as residue gathers at a platen's rim."""
    return values.apply("AveragePool", kernel_shape=(side, side), pads=(side // 2,) * 4, count_include_pad=1).max(2, 3)
