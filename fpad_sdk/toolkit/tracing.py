"""What a `GraphExtractor` is written with."""

from fpad_sdk.fingers.frames import Frames, read_reduced
from fpad_sdk.fingers.mask import area_of, eroded, lattice, ridge_mask
from fpad_sdk.fingers.survey import cut_patches
from fpad_sdk.graph.tensor import Tensor, concat, where

__all__ = [
    "Frames",
    "Tensor",
    "area_of",
    "concat",
    "cut_patches",
    "eroded",
    "lattice",
    "read_reduced",
    "ridge_mask",
    "where",
]
