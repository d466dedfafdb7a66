"""The public import path of the ridge period."""

from fpad_sdk.fingers.period import ridge_period

__all__ = ["ridge_period"]
