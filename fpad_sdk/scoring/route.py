"""One reader's way from a capture to its result."""

from attrs import frozen
from numpy.typing import ArrayLike

from fpad_sdk.capture.image import Capture
from fpad_sdk.capture.read import ImageLike, read_capture
from fpad_sdk.fingers.small import is_small_reader
from fpad_sdk.interfaces import Backend, PatchExtractor
from fpad_sdk.result import Result
from fpad_sdk.scoring.catalogue import Entry
from fpad_sdk.scoring.decision import DecisionRule
from fpad_sdk.scoring.fusion import judge
from fpad_sdk.scoring.preparation import Prepared, prepare


@frozen(eq=False)
class Route:
    """Everything that one reader's captures pass through."""

    entry: Entry
    extractor: PatchExtractor
    backend: Backend
    rule: DecisionRule

    def prepare(
        self, image: ImageLike | Capture, minutiae: ArrayLike | None = None, finger: int | None = None
    ) -> Prepared:
        """Read a capture and cut its fingers' patches."""
        sensor = self.entry.sensor
        capture = read_capture(image, sensor, finger)
        # A profile that was measured on large frames says nothing about small ones, whatever size the host declares.
        trained = self.entry.reader.sensor
        if trained is not sensor and trained.height and trained.width and not is_small_reader(trained):
            sensor = trained
        return prepare(capture, self.entry.pipeline.dpi, self.extractor, minutiae, sensor=sensor)

    def finish(self, prepared: Prepared, threshold: float | None) -> Result:
        """Run the network once on the patches of all fingers, and judge each finger."""
        return judge(self.rule, prepared, self.backend.run(prepared.patches.pixels), threshold)
