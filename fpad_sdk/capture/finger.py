"""The public import path of the finger check."""

from fpad_sdk.fingers.survey import Finger, find_finger

__all__ = ["Finger", "find_finger"]
