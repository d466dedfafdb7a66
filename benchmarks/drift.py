"""Replay real live captures through the engine and the monitor, and print after how many it raised a drift alarm.

python benchmarks/drift.py [DATA] [--model FILE] [--split test]

Each change runs twice: after 200 unchanged captures, and from a device's first capture. People come one after
another, which is the harder order for staying quiet. A set with fewer captures than a replay needs is repeated.
"""

import argparse
import os
import tempfile
from itertools import cycle, islice
from pathlib import Path

import cv2

from fpad_sdk import PadEngine
from fpad_sdk.capture.read import read_capture
from fpad_sdk.cli.output import say_table
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.evaluation.stress import processing
from fpad_sdk.hosts.audit import AuditLog
from fpad_sdk.hosts.monitor.assess import assess
from fpad_sdk.hosts.monitor.records import read_logs

BEFORE, AFTER = 200, 200
# A blur's sigma is in pixels at 500 dpi.
CHANGES = {
    "unchanged": lambda pixels, scale: pixels,
    "blur 1": lambda pixels, scale: processing.blurred(pixels, scale),
    "blur 2": lambda pixels, scale: processing.blurred(pixels, 2 * scale),
    "gain 0.7": lambda pixels, scale: processing.linear(pixels, 0.7),
    "gain 0.5": lambda pixels, scale: processing.linear(pixels, 0.5),
    "contrast 0.5": lambda pixels, scale: processing.faded(pixels, 0.5),
}


def noticed(records, changed_from, model, folder):
    log = AuditLog(folder / "audit.jsonl")
    for record in records:
        log.write(record)
    (report,) = assess(read_logs([log.path]), model)[0].devices
    log.path.unlink()
    alarms = sorted((alarm.capture - changed_from, alarm.signal) for alarm in report.alarms if alarm.is_drift)
    return ", ".join(f"{signal} {count}" for count, signal in alarms) or "quiet"


def replay(engine, sensor, paths, model, folder):
    captures = [read_capture(path, sensor).pixels for path in paths]
    results = {
        name: [engine.score(processing.as_grey(change(pixels, sensor.dpi / 500)), sensor) for pixels in captures]
        for name, change in CHANGES.items()
    }
    before = list(islice(cycle(results["unchanged"]), BEFORE))
    for name, changed in results.items():
        after = list(islice(cycle(changed), BEFORE, BEFORE + AFTER))
        # The monitor sorts by time, and a replay's order is its own.
        records = [result.to_dict() | {"time": None} for result in before + after]
        later, at_once = noticed(records, BEFORE, model, folder), noticed(records[BEFORE:], 0, model, folder)
        yield sensor.id, len(paths), name, later, at_once


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=os.environ.get("FPAD_DATA"))
    parser.add_argument("--model", type=Path)
    parser.add_argument("--split", default="test")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    engine, paths = PadEngine(options.model), {}
    for sample in sorted(load_dataset(options.data), key=lambda sample: sample.subject):
        if sample.live and sample.split == options.split:
            paths.setdefault(sample.sensor, []).append(sample.path)
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            row
            for key, own in paths.items()
            for row in replay(engine, engine.look_up(key).sensor, own, options.model, Path(folder))
        ]
    say_table(("reader", "captures", "change", f"after {BEFORE} unchanged", "from the first capture"), rows)


if __name__ == "__main__":
    main()
