"""A small verification application: NIST's Bozorth matcher behind PAD. It needs the `minutiae` extra.

python examples/verify.py READER ENROLMENT ATTEMPT...

Each is a touch: a multi-page file of its frames, or one image.
"""

import logging
import sys
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import islice

import cv2
import nbis
from attrs import evolve

from fpad_sdk import Decision, ImageError, PadEngine
from fpad_sdk.capture.image import Capture
from fpad_sdk.capture.read import ImageLike, open_all, read_capture

# The frames from the finger's landing to its lift, or one still.
type Touch = list[ImageLike] | Iterator[ImageLike] | ImageLike

MAX_TOUCHES = 3
MATCH_SCORE = 40  # A common operating point for Bozorth. Choose yours from your own captures.
audit = logging.getLogger("audit")


class Outcome(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"  # An attack and a wrong finger look alike, so that a client can't tune a spoof.
    NO_USABLE_CAPTURE = "no usable capture"


class Verifier:
    """The host names the reader, here and once. A client that could name it would pick the weakest."""

    def __init__(self, engine: PadEngine, reader: str) -> None:
        self._engine, self._sensor = engine, engine.look_up(reader).sensor
        settings = nbis.NbisExtractorSettings(
            min_quality=0.0, get_center=False, check_fingerprint=False, compute_nfiq2=False, ppi=None
        )
        self._mindtct = nbis.new_nbis_extractor(settings)
        self._templates: dict[str, nbis.Minutiae] = {}

    def enrol(self, user: str, touches: Iterable[Touch]) -> Outcome:
        found = self._live_capture(user, touches)
        if isinstance(found, Outcome):
            return found
        self._templates[user] = self._template(found)
        return Outcome.ACCEPTED

    def verify(self, user: str, touches: Iterable[Touch]) -> Outcome:
        """`touches` asks the person for a new one each time it is advanced."""
        found = self._live_capture(user, touches)
        if isinstance(found, Outcome):
            return found
        matches = user in self._templates and self._templates[user].compare(self._template(found)) >= MATCH_SCORE
        return Outcome.ACCEPTED if matches else Outcome.REJECTED

    def _live_capture(self, user: str, touches: Iterable[Touch]) -> Capture | Outcome:
        for touch in islice(touches, MAX_TOUCHES):
            frames: list[Capture] = []
            try:
                result = self._engine.score_touch(self._kept(touch, frames), self._sensor)
            except ImageError as error:
                audit.warning("%s %s", user, error)
                continue
            audit.info("%s %s", user, result.to_json())
            if result.is_live:
                return frames[result.frame]
            if result.decision is Decision.ATTACK:
                return Outcome.REJECTED
        return Outcome.NO_USABLE_CAPTURE

    def _kept(self, touch: Touch, frames: list[Capture]) -> Iterator[Capture]:
        """Keep a copy of each frame, so that the matcher gets the very pixels that PAD passed."""
        for frame in touch if isinstance(touch, list | tuple | Iterator) else [touch]:
            capture = read_capture(frame, self._sensor)
            frames.append(evolve(capture, pixels=capture.pixels.copy()))  # A driver may reuse its buffer.
            yield frames[-1]

    def _template(self, capture: Capture) -> nbis.Minutiae:
        return self._mindtct.extract_minutiae(cv2.imencode(".png", capture.near(500).pixels)[1].tobytes())


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    reader, enrolment, *attempts = sys.argv[1:]
    engine = PadEngine()

    def frames_in(path: str) -> Touch:
        for decode in open_all(path, engine.look_up(reader).sensor):
            yield decode()

    verifier = Verifier(engine, reader)
    print("enrolment:", verifier.enrol("user", [frames_in(enrolment)]))
    print("verification:", verifier.verify("user", map(frames_in, attempts)))
