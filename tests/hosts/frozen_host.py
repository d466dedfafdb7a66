"""The host that `.ci/installs` freezes with PyInstaller. It must score every kind of file, and start only once."""

import io
import sys
import warnings

from PIL import Image

from fpad_sdk import PadEngine
from fpad_sdk.simulator import simulate

KINDS = {"PNG": {}, "BMP": {}, "JPEG": {"quality": 100}, "JPEG2000": {}, "TIFF": {"compression": "tiff_lzw"}}

assert sys.argv[1:] == [], "A worker process ran the host's script."
engine = PadEngine()
assert engine.look_up("acme-x1").sensor.dpi == 500, "A vendor's reader is missing."
for live in (True, False):
    image = Image.fromarray(simulate(900, live=live, finger=900))
    for kind, options in KINDS.items():
        file = io.BytesIO()
        image.save(file, kind, **options)
        result = engine.score(file.getvalue(), "virtual")
        assert result.is_live == live, (kind, result)
warnings.simplefilter("error", RuntimeWarning)  # A worker that fails only warns.
assert not any(result.is_live for result in engine.score_batch([image] * 1500, "virtual", processes=2))
# WSQ comes on standard input: importing its encoder here would hide a gap in the hook.
result = engine.score(sys.stdin.buffer.read(), "virtual")
assert result.score is not None, result
print(result.to_json())
