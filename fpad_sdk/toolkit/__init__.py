"""The parts of the SDK that a plugin may build on. Importing this package imports no torch."""

from fpad_sdk._support import extras
from fpad_sdk._support.atomic import write_atomically
from fpad_sdk._support.checks import whole_number
from fpad_sdk._support.outputs import OutputKind, check_outputs, write_output
from fpad_sdk.capture.image import windows_at
from fpad_sdk.graph.serialise import LEAST_WEIGHT
from fpad_sdk.graph.session import Session
from fpad_sdk.model.schema import Pipeline
from fpad_sdk.scoring.known_answers import CAPTURE_BATCHES

__all__ = [
    "CAPTURE_BATCHES",
    "LEAST_WEIGHT",
    "OutputKind",
    "Pipeline",
    "Session",
    "check_outputs",
    "extras",
    "whole_number",
    "windows_at",
    "write_atomically",
    "write_output",
]
