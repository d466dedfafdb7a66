"""`fpad update`."""

import fpad_sdk
from fpad_sdk.cli import options
from fpad_sdk.cli.calibrate import say_errors_before_and_after
from fpad_sdk.cli.output import say
from fpad_sdk.cli.readers import say_reader


def update(
    data: options.Data,
    sensor: options.Sensor,
    output: options.Output,
    model: options.StartingModel = None,
    seed: options.Seed = 0,
) -> None:
    """Teach a reader to stop a new material, from 5 or more spoofs of it and 20 or more live captures.

    Nothing that the reader stopped before gets in afterwards. If it would not get better, no model is written.
    """
    done = fpad_sdk.update(data, output, sensor=sensor, model=model, seed=seed, progress=True)
    say(f"{done.reader.sensor.id}: errors on these captures, each held out in turn:")
    say_errors_before_and_after(done.before, done.after)
    say_reader(done.reader)
    say(*(f"Note: {note}" for note in done.notes), f"Wrote {output}")
