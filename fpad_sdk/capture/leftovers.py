"""Prints that the division into fingers pooled with a neighbour or set aside. Lengths are in cells of 0.8 mm.

A cast often shows too few ridges for the finger check, and then looks like a scrap of the live finger beside it.
Among that finger's patches it would get one or two, and pass.
"""

from collections.abc import Iterator

import numpy as np

from fpad_sdk.capture.candidates import COMPACT, LINE_WIDTH, contrast_of, is_patchy_print, is_writing
from fpad_sdk.capture.finger import Finger, Texture, check_region
from fpad_sdk.capture.regions import Region
from fpad_sdk.result import Reason

# The least area, and share of the frame's highest contrast, of a fingertip and of a piece of one.
_TIP_AREA, _TIP_CONTRAST = 60, 0.18
_PIECE_AREA, _PIECE_CONTRAST = 25, 0.35
_PIECE_WIDTH = 5
# A latent print with usable ridges is smaller than this.
_FAINT_AREA = 130
# A platen of one inch takes one finger.
_ONE_FINGER_PLATEN = 32
# The sides of a creased print fill more of their hull than two ovals do.
_CREASED = 0.82


def leftover_prints(texture: Texture, regions: list[Region], segments: list[Finger]) -> Iterator[tuple[Region, Finger]]:
    """The outlines that could each be a print, but are the main part of no segment."""
    parts = [(part, region) for region in regions for part in region.parts if part.area >= _PIECE_AREA]
    if len(parts) <= len(segments):
        return
    filled = [part.filled(texture.contrast.shape) for part, _ in parts]
    main = {int(np.argmax([np.count_nonzero(cells[one.mask]) for cells in filled])) for one in segments}
    roomy = max(texture.contrast.shape) > _ONE_FINGER_PLATEN
    if not roomy and is_patchy_print([part for part, _ in parts]):
        return
    for index, ((part, region), cells) in enumerate(zip(parts, filled, strict=True)):
        creased = any(parts[other][1] is region for other in main) and (not roomy or region.solidity > _CREASED)
        if index in main or creased:
            continue
        share = contrast_of(texture, cells) / texture.contrast.max()
        tip = part.area >= _TIP_AREA and share >= _TIP_CONTRAST and part.sides[0] > LINE_WIDTH
        piece, faint = share >= _PIECE_CONTRAST, roomy and part.area >= _FAINT_AREA
        if tip or piece or faint:
            finger = check_region(texture, texture.contrast & cells)
            has_ridges = finger.reason is None or (piece and finger.reason is Reason.POOR_CAPTURE)
            plump = tip or (piece and part.sides[0] >= _PIECE_WIDTH and part.solidity > COMPACT)
            if has_ridges or (plump and not is_writing(texture, part, cells)):
                yield part, finger
