"""The last check before a model is written: the exported file, through the engine, on the job's own captures."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from fpad_sdk.datasets.sample import Sample
from fpad_sdk.engine import PadEngine
from fpad_sdk.errors import DatasetError
from fpad_sdk.evaluation.evidence import measure
from fpad_sdk.evaluation.trials import Trial
from fpad_sdk.model.file import model_to_bytes
from fpad_sdk.model.measurement import Measurement
from fpad_sdk.model.schema import Model
from fpad_sdk.registry import Registry
from fpad_sdk.sensor import Sensor

# A network does better on captures that it trained on than on held-out ones. To do this much worse is a fault.
MAX_EXCESS_RATE, MAX_EXCESS_ERRORS = 0.2, 2


def check_exported(
    model: Model, samples: Sequence[Sample], registry: Registry, sensors: Mapping[str, Sensor] | None = None
) -> list[str]:
    """Refuse a model that is grossly worse than its stored estimate, which comes from the folds' networks.

    `samples` are the captures that it was made from. A validated reader that errs far more on them is a `DatasetError`.
    Any other gets a note, which is returned: it gives no decisions, so it is not refused.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.fpad")
        path.write_bytes(model_to_bytes(model))
        engine = PadEngine(path, allow_unvalidated=True, registry=registry)
    notes = []
    with engine:
        for profile in model.readers:
            key = profile.sensor.id
            own = [sample for sample in samples if sample.sensor == key]
            if not own or profile.measured is None:
                continue
            results = engine.score_batch([sample.path for sample in own], (sensors or {}).get(key, key))
            found = measure(map(Trial.of, own, results, strict=False), "on its own captures")
            if faults := "; ".join(_discrepancies(found, profile.measured)):
                note = f"The final network of '{key}' does far worse on its own captures than estimated: {faults}."
                if profile.validated:
                    raise DatasetError(f"{note} Nothing was written. Try another --seed, or add captures.")
                notes.append(note)
    return notes


def _discrepancies(found: Measurement, estimate: Measurement) -> Iterator[str]:
    pairs = [
        ("live captures were turned away", found.bpcer, estimate.bpcer),
        ("spoofs got in", found.apcer, estimate.apcer),
    ]
    if len(found.materials) > 1:
        pairs += [(f"'{name}' got in", rate, estimate.materials.get(name)) for name, rate in found.materials.items()]
    for what, rate, expected in pairs:
        excess = rate.value - expected.value if rate and expected else 0
        if rate and expected and excess > MAX_EXCESS_RATE and excess * rate.total > MAX_EXCESS_ERRORS:
            yield f"{rate.errors} of {rate.total} {what}, against {expected.errors} of {expected.total} held out"
