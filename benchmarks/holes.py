"""The attacks that are hardest for a patch network, on the test split: `python benchmarks/holes.py MANIFEST [MODEL]`"""

import sys
from collections import defaultdict

import cv2
import numpy as np

from fpad_sdk import Decision, PadEngine
from fpad_sdk.capture.read import read_capture
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.datasets.splits import select
from fpad_sdk.evaluation.stress import processing as ops
from fpad_sdk.evaluation.stress.changes import covered


def beside(live, pixels):
    """The pixels to the right of a live capture, on its platen."""
    frame = np.full((len(live), pixels.shape[1] + 32), np.quantile(live, 0.95), np.uint8)
    top = (len(live) - len(pixels)) // 2
    frame[top : top + len(pixels), 16:-16] = pixels
    return np.hstack([live, frame])


def piece(spoof, millimetres):
    """The square of the spoof with the deepest ridges."""
    side, pixels = round(millimetres / 25.4 * spoof.dpi), spoof.pixels
    depth = cv2.blur(cv2.absdiff(pixels, ops.blurred(pixels, spoof.dpi / 150)).astype(np.float32), (side, side))
    inside = depth[side // 2 : -side, side // 2 : -side]
    top, left = np.unravel_index(inside.argmax(), inside.shape)
    return pixels[top : top + side, left : left + side]


def attacks(spoof, live, number):
    for share in (0.5, 0.7):
        for contrast in (0.5, 0.7, 1):
            yield f"over {share:.0%} of a finger, contrast {contrast}", covered(live, spoof, share, contrast, number)
    for contrast in (0.1, 0.25):
        yield f"faint, contrast {contrast}", ops.faded(spoof.pixels, contrast)
        yield f"faint beside a finger, contrast {contrast}", beside(live.pixels, ops.faded(spoof.pixels, contrast))
    for millimetres in (5, 6):
        yield f"{millimetres} mm beside a finger", beside(live.pixels, piece(spoof, millimetres))
    yield "40 levels lighter", ops.linear(spoof.pixels, 1, 40)
    yield "shrunk to 0.7", ops.scaled(spoof.pixels, 0.7)


def main(data, model=None):
    engine, test = PadEngine(model), select(load_dataset(data), "test")
    for key in sorted({one.sensor for one in test}):
        sensor, errors = engine.look_up(key).sensor, defaultdict(list)
        own = [one for one in test if one.sensor == key]
        live, spoofs = ([read_capture(one.path, sensor) for one in own if one.live is kind] for kind in (True, False))
        for number, spoof in enumerate(spoofs):
            for name, frame in attacks(spoof, live[number * 7 % len(live)], number):
                errors[f"let in: {name}"].append(engine.score(frame, key).is_live)
        for one in live:
            decision = engine.score(ops.blurred(one.pixels, 0.8), key).decision
            errors["called an attack: live, blurred by sigma 0.8"].append(decision is Decision.ATTACK)
        for name, found in errors.items():
            print(f"{key:24}{name:52}{sum(found):4} of {len(found)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
